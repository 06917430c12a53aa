package daemon

import (
	"slices"
	"time"

	"tfstate/internal/daemon/upkeep"
	"tfstate/internal/server/backend"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/state"
	"tfstate/internal/state/inspect"
	"tfstate/internal/store/space"
)

var (
	storedStates  = metric("tfstate_states", "States stored, including deleted ones that can be restored.")
	heldLocks     = metric("tfstate_locks", "Locks held.")
	oldestLockAge = metric("tfstate_oldest_lock_age_seconds", "Age of the oldest held lock, or 0.")
	refusedWrites = metric("tfstate_unresolved_refused_writes", "Refused writes that have been neither adopted nor dismissed.")
)

// statesFeature is Terraform's http backend, and the operations on states.
func (d *daemon) statesFeature() feature {
	d.transfer = backend.NewTransfer(d.cfg.Gzip, d.cfg.Limits.UploadTime, d.metrics)
	return feature{
		routes: slices.Concat(backend.Routes(d.transfer), v1.StateRoutes(d.transfer), v1.InspectRoutes()),
		open: func(s *openStore) {
			s.states = state.New(s.kv, s.blobs, s.Audit, d.limits(), time.Now)
			s.states.RaiseFormat = s.raiseFormat
			s.States = s.states
			s.Inspect = inspect.New(s.states, s.Secrets.ToMask, time.Now)
		},
		measures: func(s *openStore) []space.Measure { return []space.Measure{s.states.Measure} },
		pruners:  func(s *openStore) []upkeep.Pruner { return []upkeep.Pruner{s.states.ForgetLocksForSpace} },
		chores: func(s *openStore) []upkeep.Chore {
			return []upkeep.Chore{{Run: s.states.ForgetLocks, Rarely: true}}
		},
		collect: d.collectStates,
	}
}

func (d *daemon) limits() state.Limits {
	l := d.cfg.Limits
	return state.Limits{Size: l.StateSize, Uploads: l.Uploads, UploadTime: l.UploadTime, Headroom: d.checkHeadroom}
}

func (d *daemon) retention() state.Retention {
	h := d.cfg.History
	return state.Retention{For: h.KeepFor, Versions: h.KeepVersions, DeletedFor: h.KeepDeletedFor}
}

func (d *daemon) collectStates(s scrape) {
	// A member counts in its own copy. With an external etcd there is none, and the scrape would only wait.
	if s.store == nil || (d.cfg.UsesExternalEtcd() && !s.ready) {
		return
	}
	totals, err := s.store.states.Totals(s.ctx)
	if err != nil {
		return
	}
	var lockAge time.Duration
	if totals.Locks > 0 {
		lockAge = max(0, time.Since(totals.OldestLock))
	}
	s.gauge(storedStates, float64(totals.States))
	s.gauge(heldLocks, float64(totals.Locks))
	s.gauge(oldestLockAge, lockAge.Seconds())
	s.gauge(refusedWrites, float64(totals.Refused))
}
