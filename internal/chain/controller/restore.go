package controller

import (
	"cmp"
	"context"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/store"
)

const whyRestored = "the cluster was restored from a backup"

// PauseAll pauses every instance in a store that has just been restored, and returns how many there are.
// The restored states may be older than the infrastructure, and the restore may be only a drill, so nothing may run
// until someone resumes it. Active runs are cancelled, plans become void, and deletions must be retried.
func PauseAll(ctx context.Context, kv *store.Store, now time.Time) (int, error) {
	s := &Service{Config: Config{Store: kv, Now: func() time.Time { return now }}}
	count := 0
	var pauseErr error
	scanErr := store.Each(ctx, kv, store.Range{Prefix: submittedPrefix}, func(_ string, old storedInstance) bool {
		pauseErr = s.pauseRestored(ctx, old)
		count++
		return pauseErr == nil
	})
	return count, cmp.Or(scanErr, pauseErr, s.endRestoredRemotes(ctx, whyRestored))
}

func (s *Service) pauseRestored(ctx context.Context, old storedInstance) error {
	rec := old.Value
	runChange := s.Store.Change()
	if rec.Active != nil {
		run, err := s.loadRun(ctx, rec.id(), rec.Active.Number)
		if err != nil {
			return err
		}
		end := runEnd{result: api.RunCancelled, message: whyRestored, now: s.Now()}
		runChange.Put(runKey(rec.id(), rec.Active.Number), run.Value.finished(end, nil))
		rec = conclude(rec, end).record
	}
	rec.Paused = true
	rec.Queued = nil
	rec.Plan = nil
	if rec.Deleting != nil {
		rec.Deleting = rec.Deleting.withFailure(whyRestored)
	}
	change := s.replace(old, rec)
	change.Join(runChange)
	_, err := change.Commit(ctx)
	return err
}
