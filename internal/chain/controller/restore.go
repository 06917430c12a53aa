package controller

import (
	"cmp"
	"context"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain"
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
	return count, cmp.Or(scanErr, pauseErr, s.markFollowedAsRestored(ctx), s.endRestoredRemotes(ctx, whyRestored))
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
	if rec.isFollowed() {
		// The newest commit is then taken even if it is the one in force, which ends the mark of the restore.
		rec.Following = new(*rec.Following)
		rec.Following.Request = ""
	}
	if rec.Deleting != nil {
		rec.Deleting = rec.Deleting.withFailure(whyRestored)
	}
	change := s.replace(old, rec)
	change.Join(runChange)
	_, err := change.Commit(ctx)
	return err
}

// A followed file may list instances that were added after the backup. Their resources exist, and the store knows nothing
// of them. So the first commit that comes into force after a restore adds its new instances paused.

func (s *Service) markFollowedAsRestored(ctx context.Context) error {
	var markErr error
	scanErr := store.Each(ctx, s.Store, store.Range{Prefix: followedPrefix}, func(_ string, followed store.Record[followedRecord]) bool {
		change := s.Store.Change()
		change.Put(restoredKey(followed.Value.Chain), struct{}{})
		_, markErr = change.Commit(ctx)
		return markErr == nil
	})
	return cmp.Or(scanErr, markErr)
}

// isFirstSinceRestore reports whether an instance of a followed file is from that first commit.
// The instances are submitted in the order of the file, so it makes the change for the last of them remove the mark.
func (s *Service) isFirstSinceRestore(ctx context.Context, change *store.Change, parsed *chain.Chain) (bool, error) {
	mark, err := store.Get[struct{}](ctx, s.Store, restoredKey(parsed.Chain))
	if err != nil || !mark.Exists() {
		return false, err
	}
	listed := parsed.Instances
	if len(listed) == 0 || listed[len(listed)-1] == parsed.Instance {
		change.Delete(restoredKey(parsed.Chain))
	}
	return true, nil
}
