package state

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

const (
	// keepLockRecords is how long the ID of a lock is remembered, counted from its beginning.
	keepLockRecords = 90 * 24 * time.Hour
	// leastLockRecords is how many of a state's newest ended locks no shortage of space can take, once it has been written.
	leastLockRecords = 10
)

// endedLock is the record of a lock that is no longer held.
type endedLock struct {
	key        string
	name       api.StateName
	credential string
	began      time.Time
	bytes      int64
	// needed is set for one of the leastLockRecords.
	needed bool
}

// noLockToForget says until when ForgetLocks would find nothing, if the store stays at the revision rev.
type noLockToForget struct {
	rev   int64
	until time.Time
}

// ForgetLocks drops what is remembered of locks that have ended and began over 90 days ago.
// It reads nothing while the store has not changed and no lock has reached that age.
func (s *Service) ForgetLocks(ctx context.Context) error {
	rev, err := s.kv.Revision(ctx)
	if err != nil {
		return err
	}
	now := s.now()
	last := s.lastForgetting.Load()
	if last != nil && last.rev == rev && now.Before(last.until) {
		return nil
	}
	until := now.Add(keepLockRecords)
	err = s.forgetLocks(ctx, func(lock endedLock) bool {
		until = earlier(until, lock.began.Add(keepLockRecords))
		return now.Sub(lock.began) > keepLockRecords
	})
	if err == nil {
		s.lastForgetting.Store(&noLockToForget{rev: rev, until: until})
	}
	return err
}

// ForgetLocksForSpace drops the oldest ended locks of the credentials in excess, ahead of their time.
// A late write under such a lock is refused and kept.
func (s *Service) ForgetLocksForSpace(ctx context.Context, excess space.Excess) error {
	return s.forgetLocks(ctx, func(lock endedLock) bool {
		if lock.needed || excess[lock.credential] <= 0 {
			return false
		}
		excess[lock.credential] -= lock.bytes
		return true
	})
}

// forgetLocks asks choose about each ended lock, the oldest first. A name that was only ever locked goes with its last lock.
func (s *Service) forgetLocks(ctx context.Context, choose func(endedLock) bool) error {
	// The heads are read first. A lock that is taken after that changes its head, which is then not deleted.
	unwritten := map[api.StateName]int64{}
	err := store.Each(ctx, s.kv, store.Range{Prefix: headPrefix}, func(key string, rec store.Record[head]) bool {
		if rec.Value == (head{}) {
			unwritten[nameIn([]byte(key), headPrefix)] = rec.Rev
		}
		return true
	})
	if err != nil {
		return err
	}
	ended, locked, err := s.endedLocks(ctx)
	if err != nil {
		return err
	}
	newer := map[api.StateName]int{}
	for i, lock := range slices.Backward(ended) {
		ended[i].needed = newer[lock.name] < leastLockRecords && unwritten[lock.name] == 0
		newer[lock.name]++
	}
	var deletes []func(*store.Change)
	for _, lock := range ended {
		if !choose(lock) {
			continue
		}
		deletes = append(deletes, func(c *store.Change) { c.Delete(lock.key) })
		newer[lock.name]--
	}
	for name, rev := range unwritten {
		if newer[name] == 0 && !locked[name] {
			deletes = append(deletes, func(c *store.Change) { c.DeleteIfUnchanged(headKey(name), rev) })
		}
	}
	for batch := range slices.Chunk(deletes, store.MaxOps/2) {
		change := s.kv.Change()
		for _, add := range batch {
			add(change)
		}
		if _, err := change.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// endedLocks returns them oldest first, and also the names of the states that are locked now.
func (s *Service) endedLocks(ctx context.Context) (ended []endedLock, locked map[api.StateName]bool, err error) {
	for kv, err := range s.kv.Scan(ctx, store.Range{Prefix: lockRecordPrefix}) {
		if err != nil {
			return nil, nil, err
		}
		rec, err := store.Decode[lockRecord](s.kv, kv)
		if err != nil {
			return nil, nil, err
		}
		ended = append(ended, endedLock{
			key: string(kv.Key), name: nameIn(kv.Key, lockRecordPrefix), credential: rec.Value.credential(),
			began: rec.Value.Began, bytes: space.SizeOf(len(kv.Key), len(kv.Value)).Bytes,
		})
	}
	// The held locks are read second. An ID is used only once, so a lock that is not held now never will be.
	held := map[string]bool{}
	locked = map[api.StateName]bool{}
	err = store.Each(ctx, s.kv, store.Range{Prefix: lockPrefix}, func(key string, rec store.Record[heldLock]) bool {
		name := nameIn([]byte(key), lockPrefix)
		held[lockRecordKey(name, rec.Value.Info.ID)] = true
		locked[name] = true
		return true
	})
	ended = slices.DeleteFunc(ended, func(lock endedLock) bool { return held[lock.key] })
	slices.SortFunc(ended, func(a, b endedLock) int { return cmp.Or(a.began.Compare(b.began), cmp.Compare(a.key, b.key)) })
	return ended, locked, err
}
