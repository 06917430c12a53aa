package upkeep

import (
	"context"
	"errors"
	"time"
)

// expireAndCompact is a round on an embedded etcd.
func (u *Upkeep) expireAndCompact(ctx context.Context) error {
	expireErr := u.expireRound(ctx)
	if u.rounds%roundsPerDefragment == 0 {
		u.defragmentDue = true
	}
	_, compactErr := u.Member.Space.Compact(ctx, u.compactTo, time.Hour)
	return errors.Join(expireErr, compactErr)
}

func (u *Upkeep) expireRound(ctx context.Context) error {
	full := u.rounds%roundsPerFullRound == 0
	u.rounds++
	return u.expire(ctx, full)
}

// expire removes what retention no longer keeps, and what nothing needs. One part that fails does not stop the others.
func (u *Upkeep) expire(ctx context.Context, full bool) error {
	versions, pruneErr := u.States.Prune(ctx, u.Retention)
	u.pruned.WithLabelValues("retention").Add(float64(versions))
	chunks, collectErr := u.Blobs.CollectAbandoned(ctx, time.Now())
	errs := []error{pruneErr, collectErr}
	for _, chore := range u.Chores {
		if full || !chore.Rarely {
			errs = append(errs, chore.Run(ctx))
		}
	}
	if full {
		unused, err := u.collectAll(ctx)
		chunks += unused
		errs = append(errs, err)
	}
	if versions+chunks > 0 {
		u.Log.Info("upkeep", "expired_versions", versions, "leftover_chunks", chunks)
	}
	return errors.Join(errs...)
}

// collectAll reads every manifest, unless the store is as the last collection found it. Time alone frees no chunk.
func (u *Upkeep) collectAll(ctx context.Context) (chunks int, err error) {
	rev, err := u.Store.Revision(ctx)
	if err != nil || rev == u.collectedAt {
		return 0, err
	}
	chunks, err = u.Blobs.CollectAll(ctx)
	if err == nil {
		u.collectedAt = rev
	}
	return chunks, err
}
