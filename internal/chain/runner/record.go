package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"tfstate/internal/api"
	"tfstate/internal/client"
)

// A module's record says what was last applied, and how far that got. Its large parts are uploaded separately.

// recordSuccess records that the module is as the file says. A job that only plans records nothing.
func (j *job) recordSuccess(ctx context.Context) error {
	if j.onlyPlans() {
		return nil
	}
	j.record.Outputs = slices.Sorted(maps.Keys(j.config.Outputs))
	progress := api.ProgressDone
	if j.partial && j.last.Name != "" && j.last.Progress != api.ProgressDone {
		progress = api.ProgressFailed // what had failed may still be left to do
	}
	if err := j.storeRecord(ctx, progress); err != nil {
		return err
	}
	return j.rename(ctx)
}

// storeRecord stores the job's record with this progress, unless the store has it already.
func (j *job) storeRecord(ctx context.Context, progress string) error {
	if j.id.IsWorkspace() {
		return nil
	}
	stored, state := j.stored(j.name)
	source, release, err := j.sourceToStore(ctx, stored, progress)
	defer release()
	if err != nil {
		return err
	}
	next := j.record
	next.Name = j.storedName(j.name)
	next.Needs = j.storedNames(next.Needs)
	next.Progress = progress
	next.StateVersion = state.Version
	next.Who = UserAtHost()
	next.FormerNeeds = nil
	if progress != api.ProgressDone || j.partial {
		// Until a whole apply succeeds, the resources and outputs of the earlier ones may be left.
		next.FormerNeeds = droppedNeeds(stored, next)
		next.Outputs = stored.Outputs
	}
	changed, err := j.changedParts(ctx, stored, source)
	if err != nil {
		return err
	}
	next.Parts, err = j.uploadParts(ctx, j.earlyUploads.take(stored.Parts, changed), changed)
	if err != nil {
		return err
	}
	if sameRecord(stored, next) {
		return nil
	}
	params := api.RecordModuleParams{InstanceID: j.id, Lock: j.lockID, Body: next}
	if _, err := client.Call(ctx, j.Client, api.RecordModule, params); err != nil {
		return err
	}
	next.Time = time.Now() // The server has set the time of its own copy.
	j.mu.Lock()
	defer j.mu.Unlock()
	j.records[j.name] = next
	return nil
}

// droppedNeeds lists the present and former needs of the stored record that the next one does not have.
func droppedNeeds(stored, next api.AppliedModule) []string {
	var dropped []string
	for _, need := range slices.Concat(stored.Needs, stored.FormerNeeds) {
		if !slices.Contains(next.Needs, need) {
			dropped = append(dropped, need)
		}
	}
	return dropped
}

// sameRecord ignores who made a record, and when. It compares JSON, in which an empty list equals no list.
func sameRecord(a, b api.AppliedModule) bool {
	a.Who = b.Who
	a.Actor = b.Actor
	a.Time = b.Time
	textA, errA := json.Marshal(a)
	textB, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(textA, textB)
}

// changedParts returns the content of each part that differs from the stored record's. Source is nil if that does not.
func (j *job) changedParts(ctx context.Context, stored api.AppliedModule, source []byte) (map[string][]byte, error) {
	parts := map[string][]byte{}
	if source != nil {
		parts[api.PartSource] = source
	}
	if stored.Fingerprint != j.record.Fingerprint || stored.PinsDigest != j.record.PinsDigest {
		text, err := json.Marshal(j.inputs)
		if err != nil {
			return nil, err
		}
		parts[api.PartInputs] = text
	}
	if j.outputsPart != nil {
		storedOutputs, _ := j.downloadPart(ctx, j.name, api.PartOutputs) // A part that cannot be read counts as changed.
		if !bytes.Equal(storedOutputs, j.outputsPart) {
			parts[api.PartOutputs] = j.outputsPart
		}
	}
	return parts, nil
}

// uploadParts uploads the changed parts side by side. It returns the upload IDs of all parts, changed or not.
func (j *job) uploadParts(ctx context.Context, storedIDs map[string]string, changed map[string][]byte) (map[string]string, error) {
	ids := map[string]string{}
	maps.Copy(ids, storedIDs)
	var mu sync.Mutex
	var uploads errgroup.Group
	for part, content := range changed {
		uploads.Go(func() error {
			upload, err := client.Call(ctx, j.Client, api.UploadPart, api.UploadParams{InstanceID: j.id, Like: storedIDs[part], Body: content})
			mu.Lock()
			defer mu.Unlock()
			ids[part] = upload.ID
			return err
		})
	}
	err := uploads.Wait()
	return ids, err
}
