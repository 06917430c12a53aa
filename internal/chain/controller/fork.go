package controller

import (
	"encoding/json"
	"slices"
	"strings"

	"tfstate/internal/chain/applied"
	"tfstate/internal/store/blob"
)

// This file is for package fork, which brings back what one member held alone.

// KeyPrefix begins the key of a submitted instance. CHAIN/INSTANCE/ follows it.
const KeyPrefix = submittedPrefix

// Disposable reports whether key is one that every controller writes anew.
func Disposable(key string) bool { return key == controllerKey }

// AboutRuns reports whether key holds a run, or what runs leave behind. CHAIN/INSTANCE/ follows its first slash.
func AboutRuns(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return slices.Contains([]string{runPrefix, logPrefix, outputsPrefix, droppedPrefix, remotePrefix}, prefix+"/")
}

// Summarize reads the record of a submitted instance.
func Summarize(record []byte) (applied.Summary, error) {
	var stored instanceRecord
	if err := json.Unmarshal(record, &stored); err != nil {
		return applied.Summary{}, err
	}
	uploads := map[string]blob.Ref{"submission": stored.Spec.Document}
	if stored.Spec.Sources.ID != "" {
		uploads["sources"] = stored.Spec.Sources
	}
	if stored.Plan != nil {
		uploads["plan"] = stored.Plan.Blob
	}
	return applied.Summary{Time: stored.Spec.Time, Actor: stored.Spec.By, Uploads: uploads}, nil
}
