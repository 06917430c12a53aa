package state

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/store"
)

// nextPrune says when retention may next find something in a state, even if its head stays as it is.
// The zero value stands for never.
type nextPrune struct {
	at time.Time
	// atAnyChange is set if that waits for an unlock or a dismissal. Neither changes the head.
	atAnyChange bool
}

// pruneSchedule lets Prune pass over the states in which it would find nothing. It is kept only in memory.
type pruneSchedule struct {
	mu        sync.Mutex
	retention Retention
	// rev is the store's revision when the heads were last listed. It is 0 at first, so that all count as changed.
	rev  int64
	next map[api.StateName]nextPrune
}

// dueForPruning returns the states that have changed since the last call, and those whose time has come.
// Each stays due until its entry in the schedule is replaced. The caller holds the schedule's lock.
func (s *Service) dueForPruning(ctx context.Context, retention Retention) ([]api.StateName, error) {
	schedule := s.pruning
	if schedule.next == nil || schedule.retention != retention {
		schedule.retention = retention
		schedule.rev = 0
		schedule.next = map[api.StateName]nextPrune{}
	}
	rev, err := s.kv.Revision(ctx)
	if err != nil {
		return nil, err
	}
	now := s.now()
	if rev != schedule.rev {
		if err := s.scheduleChanged(ctx, now); err != nil {
			return nil, err
		}
		schedule.rev = rev
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(schedule.next)), func(name api.StateName) bool {
		at := schedule.next[name].at
		return at.IsZero() || at.After(now)
	}), nil
}

// scheduleChanged makes the states due that may have changed since the schedule's revision. It reads no record.
func (s *Service) scheduleChanged(ctx context.Context, now time.Time) error {
	schedule := s.pruning
	for name, next := range schedule.next {
		if next.atAnyChange {
			schedule.next[name] = nextPrune{at: now}
		}
	}
	for kv, err := range s.kv.Scan(ctx, store.Range{Prefix: headPrefix, KeysOnly: true, PageSize: 4096}) {
		if err != nil {
			return err
		}
		if kv.ModRevision > schedule.rev {
			schedule.next[nameIn(kv.Key, headPrefix)] = nextPrune{at: now}
		}
	}
	return nil
}

func (p *pruneSchedule) set(name api.StateName, next nextPrune) {
	if next == (nextPrune{}) {
		delete(p.next, name)
	} else {
		p.next[name] = next
	}
}

// earlier returns the earlier of two times, of which the zero time stands for never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
