package state

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// Retention says what history to keep.
type Retention struct {
	// For keeps every version that was current, or was refused, within this time.
	For time.Duration
	// Versions keeps this many of the newest however old, and as many resolved refused writes.
	Versions int
	// DeletedFor keeps a deleted state.
	DeletedFor time.Duration
}

// expired returns those of a state's versions, given newest first, that r no longer keeps.
// Next is when the first of the others will expire, or zero if time alone ends none.
func (r Retention) expired(versions []store.Record[version], now time.Time) (out []store.Record[version], next time.Time) {
	var accepted, resolved int
	// An accepted version's age counts from when the next one replaced it.
	replaced := now
	for _, rec := range versions {
		ver := rec.Value
		var alwaysKept bool
		var keptUntil time.Time
		switch {
		case ver.refused() && ver.Resolution == "":
			alwaysKept = true
		case ver.refused():
			resolved++
			alwaysKept = resolved <= r.Versions
			keptUntil = ver.Time.Add(r.For)
		default:
			accepted++
			alwaysKept = accepted <= max(r.Versions, 1)
			keptUntil = replaced.Add(r.For)
			restorable := ver.Deleted.Add(r.DeletedFor)
			if ver.deleted() && restorable.After(keptUntil) {
				keptUntil = restorable
			}
			replaced = ver.Time
		}
		switch {
		case alwaysKept:
		case now.Before(keptUntil):
			next = earlier(next, keptUntil)
		default:
			out = append(out, rec)
		}
	}
	return out, next
}

// purges reports whether the state is deleted, and r no longer keeps it.
func (r Retention) purges(snap snapshot, now time.Time) bool {
	last := snap.current.Value
	if !last.deleted() || snap.lock.Exists() {
		return false
	}
	// A refused write that came after the deletion is somebody's only copy, so it holds up the purge.
	if snap.refusal.Value.Number > last.Number {
		return false
	}
	return now.Sub(last.Deleted) >= r.DeletedFor
}

// Prune applies retention to every state and returns how many versions it
// removed. It goes on past a state that fails, and is safe to run on several members at once.
//
// Only the first call reads every state. Later ones read those that have changed, or in which something has expired.
func (s *Service) Prune(ctx context.Context, retention Retention) (total int, err error) {
	s.pruning.mu.Lock()
	defer s.pruning.mu.Unlock()
	names, err := s.dueForPruning(ctx, retention)
	if err != nil {
		return 0, err
	}
	for _, name := range names {
		removed, next, stateErr := s.prune(ctx, name, retention)
		total += removed
		if stateErr == nil {
			s.pruning.set(name, next)
			continue
		}
		err = errors.Join(err, fmt.Errorf("prune %s: %w", name, stateErr))
		if store.Interrupted(stateErr) {
			break
		}
	}
	return total, err
}

// PruneOne applies retention to one state.
func (s *Service) PruneOne(ctx context.Context, name api.StateName, retention Retention) error {
	_, _, err := s.prune(ctx, name, retention)
	return err
}

// prune returns how many versions it removed, and when to come back.
func (s *Service) prune(ctx context.Context, name api.StateName, retention Retention) (removed int, next nextPrune, err error) {
	snap, err := s.loadWithHistory(ctx, name)
	if err != nil {
		return 0, next, err
	}
	now := s.now()
	// After a removal the state is looked at once more, since a change meanwhile may have held up a part of it.
	again := nextPrune{at: now}
	if retention.purges(snap, now) {
		removed, err = s.purgeExpired(ctx, snap)
		return removed, again, err
	}
	versions, err := s.versionsIfMoreThan(ctx, snap, retention.Versions)
	if err != nil {
		return 0, next, err
	}
	expired, nextExpiry := retention.expired(versions, now)
	if len(expired) > 0 {
		removed, err = s.removeAndCollect(ctx, name, expired, "expired")
		return removed, again, err
	}
	last := snap.current.Value
	next = nextPrune{at: nextExpiry, atAnyChange: snap.unresolved > 0 || last.deleted() && snap.lock.Exists()}
	purge := last.Deleted.Add(retention.DeletedFor)
	if last.deleted() && purge.After(now) {
		next.at = earlier(next.at, purge)
	}
	return 0, next, nil
}

// versionsIfMoreThan returns none of a history that is short. Most are, and it finds that out without reading them.
func (s *Service) versionsIfMoreThan(ctx context.Context, snap snapshot, most int) ([]store.Record[version], error) {
	if snap.head.Value.Last <= uint64(most) {
		return nil, nil
	}
	count, err := s.countVersions(ctx, snap.name)
	if err != nil || count <= most {
		return nil, err
	}
	return s.versions(ctx, snap.name)
}

// purgeExpired returns how many versions it removed. A state that has changed since snap is left for the next round.
func (s *Service) purgeExpired(ctx context.Context, snap snapshot) (int, error) {
	count, err := s.countVersions(ctx, snap.name)
	if err != nil {
		return 0, err
	}
	err = s.purge(ctx, audit.System, snap)
	if errors.Is(err, store.ErrChanged) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return count, nil
}

// versions returns all of a state's versions, newest first.
func (s *Service) versions(ctx context.Context, name api.StateName) (versions []store.Record[version], err error) {
	err = store.Each(ctx, s.kv, store.Range{Prefix: under(name, versionPrefix)}, func(_ string, rec store.Record[version]) bool {
		versions = append(versions, rec)
		return true
	})
	return versions, err
}

func (s *Service) removeAndCollect(
	ctx context.Context, name api.StateName, versions []store.Record[version], why string,
) (int, error) {
	removed, err := s.removeVersions(ctx, name, versions, why)
	if removed > 0 {
		_, collectErr := s.blobs.Collect(ctx, versions[0].Value.scope(name))
		err = errors.Join(err, collectErr)
	}
	return removed, err
}

// removeVersions needs no condition on the head: a version that is not the newest never becomes current again.
func (s *Service) removeVersions(
	ctx context.Context, name api.StateName, versions []store.Record[version], why string,
) (removed int, err error) {
	// Each version takes two operations, and the audit entry takes one.
	for batch := range slices.Chunk(versions, store.MaxOps/2-1) {
		change := s.kv.Change()
		for _, rec := range batch {
			removeVersion(change, name, rec)
		}
		oldest, newest := batch[len(batch)-1].Value.Number, batch[0].Value.Number
		detail := fmt.Sprintf("%s: %d of the versions from %d to %d", why, len(batch), oldest, newest)
		event := audit.Event{Action: "state.prune", Target: string(name), Detail: detail}
		applied, err := s.audit.CommitDeletes(ctx, change, audit.System, event)
		if !applied {
			return removed, err
		}
		removed += len(batch)
	}
	return removed, nil
}

func removeVersion(change *store.Change, name api.StateName, rec store.Record[version]) {
	change.IfUnchanged(versionKey(name, rec.Value.Number), rec.Rev)
	change.Delete(versionKey(name, rec.Value.Number))
	blob.Remove(change, rec.Value.scope(name), rec.Value.Blob)
}
