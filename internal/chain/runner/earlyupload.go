package runner

import (
	"context"
	"crypto/sha256"
	"maps"
	"time"
)

// A module that has changed needs a new record, whatever its plan finds. So the parts of that record are uploaded during the plan.
// A plan may write files, so the parts are made again after it. An early upload is used only if it has the very same bytes.

// earlyUploadsLast is well within the hour after which the server drops an upload that no record has claimed.
const earlyUploadsLast = 10 * time.Minute

// earlyUploads has the IDs of those uploads, and the hashes of their bytes. Both are by the name of the part.
type earlyUploads struct {
	began  time.Time
	ids    map[string]string
	hashes map[string][sha256.Size]byte
}

// uploadEarly begins those uploads, where they are worth it. The job must not change until finish has returned.
// That waits for them, or stops them if the plan has failed.
func (j *job) uploadEarly(ctx context.Context) (finish func(planErr error)) {
	// Any other module is stored with its whole source, which is too much to pack twice.
	isContained := j.snapshot.Place != nil && j.isContained()
	hasChanged := j.last.Fingerprint != j.record.Fingerprint
	if j.early != nil || !j.mayPassUnread() || !isContained || !hasChanged {
		return func(error) {}
	}
	ctx, stop := context.WithCancel(ctx)
	done := make(chan *earlyUploads)
	go func() { done <- j.tryUploads(ctx) }()
	return func(planErr error) {
		defer stop()
		if planErr != nil {
			stop()
		}
		j.earlyUploads = <-done
	}
}

// tryUploads returns nil after an error, which storeRecord will meet again.
func (j *job) tryUploads(ctx context.Context) *earlyUploads {
	source, err := j.packSource(ctx)
	if err != nil {
		return nil
	}
	defer source.Close()
	if newLayoutDigest(source) == j.last.SourceDigest {
		source = nil
	}
	parts, err := j.changedParts(ctx, j.last, source)
	if err != nil {
		return nil
	}
	early := &earlyUploads{began: time.Now(), hashes: map[string][sha256.Size]byte{}}
	for part, content := range parts {
		early.hashes[part] = sha256.Sum256(content)
	}
	early.ids, err = j.uploadParts(ctx, j.last.Parts, parts)
	if err != nil {
		return nil
	}
	return early
}

// take removes from changed the parts that have been uploaded already. It returns storedIDs, with the IDs of those uploads.
// Each is given once, since only one record can claim it.
func (e *earlyUploads) take(storedIDs map[string]string, changed map[string][]byte) map[string]string {
	// Round makes the wall clock count. The monotonic clock stands still while a laptop sleeps.
	if e == nil || time.Since(e.began.Round(0)) > earlyUploadsLast {
		return storedIDs
	}
	ids := map[string]string{}
	maps.Copy(ids, storedIDs)
	for part, content := range changed {
		if e.hashes[part] == sha256.Sum256(content) {
			ids[part] = e.ids[part]
			delete(changed, part)
		}
	}
	clear(e.hashes)
	return ids
}
