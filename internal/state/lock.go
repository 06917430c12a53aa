package state

import (
	"context"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// The operation in the lock of an apply or a destroy, and in that of a plan.
const (
	applyOperation = "OperationTypeApply"
	planOperation  = "OperationTypePlan"
)

// LockRefusal is the error of a LOCK that must be answered with lock JSON.
type LockRefusal struct {
	// Holder is the lock in the way. If there is none, its Info has the reason
	// and its ID is empty, which makes clients stop waiting and print that.
	Holder api.LockInfo
	// Held is set if a lock is in the way, so that waiting may help.
	Held  bool
	cause error
}

func (e *LockRefusal) Error() string { return e.cause.Error() }
func (e *LockRefusal) Unwrap() error { return e.cause }

// lockRequest is one call of Lock.
type lockRequest struct {
	caller auth.Caller
	info   api.LockInfo
	ttl    time.Duration
	// lease is granted by the first try that needs it, and used again by later tries.
	lease store.Lease
}

// Lock takes a state's lock, or fails at once with a LockRefusal. Repeating it
// renews the lock. With a ttl, the lock ends that long after its last use.
func (s *Service) Lock(
	ctx context.Context, caller auth.Caller, name api.StateName, info api.LockInfo, ttl time.Duration,
) (api.Outcome, error) {
	if err := caller.Require(acl.Plan, string(name)); err != nil {
		return api.Outcome{}, err
	}
	if info.Created.IsZero() {
		info.Created = s.now().UTC()
	}
	if info.Operation != planOperation {
		ctx = space.NewWork(ctx)
	}
	req := lockRequest{caller: caller, info: info, ttl: ttl}
	out, err := s.update(ctx, name, info.ID, func(snap snapshot) (api.Outcome, error) {
		taken, err := s.lockIfFree(ctx, snap, &req)
		return api.Outcome{Name: string(name), Changed: taken}, err
	})
	if _, refused := errors.AsType[*LockRefusal](err); refused {
		if req.lease != 0 {
			go s.kv.Revoke(context.WithoutCancel(ctx), req.lease)
		}
		return out, err
	}
	if s.mustReachUser(err) {
		refusal := s.refuseLock(err)
		if printsOnlyID(info.Version) {
			refusal.Holder.ID = refusal.Holder.Info
		}
		return out, refusal
	}
	return out, err
}

// lockIfFree reports whether it took the lock. It returns false without an error if the caller already holds it.
func (s *Service) lockIfFree(ctx context.Context, snap snapshot, req *lockRequest) (bool, error) {
	held := snap.lock.Value
	switch {
	case snap.moved.Exists():
		return false, snap.requireNotMoved()
	case snap.holds(req.info.ID) && held.Actor == req.caller.Name:
		return false, s.renewLock(ctx, snap)
	case snap.lock.Exists():
		return false, &LockRefusal{Holder: api.LockInfo(held.Info), Held: true, cause: snap.requireUnlocked()}
	case snap.lockRecord.Exists():
		return false, s.lockEnded(snap.name, req.info.ID)
	}
	if mayBeApply(req.info.Operation) {
		if err := s.requireMayApply(ctx, snap, req.caller); err != nil {
			return false, err
		}
	}
	if req.ttl > 0 && req.lease == 0 {
		lease, err := s.kv.Grant(ctx, req.ttl)
		if err != nil {
			return false, err
		}
		req.lease = lease
	}
	err := s.commitLock(ctx, snap, req)
	if store.LeaseEnded(err) {
		// The lease ran out before it was used. The next try gets a new one.
		req.lease = 0
		return false, store.ErrChanged
	}
	return err == nil, err
}

// requireMayApply refuses an apply whose state could not be saved. At its first write, it has already changed resources.
func (s *Service) requireMayApply(ctx context.Context, snap snapshot, caller auth.Caller) error {
	if err := snap.requireMayChange(caller); err != nil {
		return fmt.Errorf("%w: %w", errMayNotApply, err)
	}
	if s.limits.Headroom == nil {
		return nil
	}
	return s.limits.Headroom(ctx)
}

var errMayNotApply = errors.New("no apply may begin")

func (s *Service) renewLock(ctx context.Context, snap snapshot) error {
	held := snap.lock.Value
	if held.Lease == 0 {
		return nil
	}
	alive, err := s.kv.Renew(ctx, held.Lease)
	if err != nil {
		return err
	}
	if !alive {
		return s.lockEnded(snap.name, held.Info.ID)
	}
	return nil
}

func (s *Service) commitLock(ctx context.Context, snap snapshot, req *lockRequest) error {
	caller, info := req.caller, req.info
	held := heldLock{
		Info: lockInfo(info), Actor: caller.Name, Since: s.now().UTC(),
		TTL: int64(req.ttl / time.Second), Lease: req.lease,
		JWT: caller.ExpiringID(), ByWriter: caller.Proof != nil && caller.Can(acl.Write, string(snap.name)),
	}
	change := s.newChange(snap)
	if s.legacy != nil {
		key, err := s.legacy.Locking(ctx, change, info.ID, req.lease, req.ttl)
		if err != nil {
			return err
		}
		held.LegacyKey = key
	}
	change.Put(headKey(snap.name), snap.head.Value) // only to raise its revision; see head
	change.Put(lockKey(snap.name), held, clientv3.WithLease(req.lease))
	change.Put(lockRecordKey(snap.name, info.ID), lockRecord{
		Began: held.Since, Who: info.Who, Operation: info.Operation, JWT: held.JWT, Actor: caller.Name,
		ChangeCount: snap.head.Value.ChangeCount,
	})
	event := audit.Event{Action: "state.lock", Target: string(snap.name), Detail: held.describe()}
	return store.Committed(s.audit.Commit(ctx, change, caller.Actor, event))
}

// mustReachUser reports whether a failure to lock needs a person's attention. Terraform prints
// no body of a failed LOCK other than lock JSON, so such a failure must become a LockRefusal.
func (s *Service) mustReachUser(err error) bool {
	kind := problem.KindOf(err)
	aboutLegacyKeys := s.legacy != nil && (kind == problem.Conflict || kind == problem.Damaged)
	return kind == problem.NoSpace || kind == problem.Moved || aboutLegacyKeys || errors.Is(err, errMayNotApply)
}

// printsOnlyID reports whether a client of this version may show nothing of a refusal but the ID, as Terraform did
// before 1.15. A lock does not say whether it comes from OpenTofu, so this is true for that too. Given an ID,
// OpenTofu keeps trying for its -lock-timeout.
func printsOnlyID(clientVersion string) bool {
	var major, minor int
	if _, err := fmt.Sscanf(clientVersion, "%d.%d", &major, &minor); err != nil {
		return false
	}
	return major < 1 || major == 1 && minor < 15
}

func (s *Service) lockEnded(name api.StateName, lockID string) error {
	return s.refuseLock(problem.New(problem.Conflict, "lock %s on %s has ended, and an ID is used only once", lockID, name))
}

// refuseLock puts cause where Terraform prints it.
func (s *Service) refuseLock(cause error) *LockRefusal {
	reason := "tfstate refused the lock: " + cause.Error()
	if hint := problem.HintOf(cause); hint != "" {
		reason += "\nhint: " + hint
	}
	return &LockRefusal{Holder: api.LockInfo{Info: reason, Created: s.now().UTC()}, cause: cause}
}

// keepAlive renews an expiring lock now, and for as long as an upload under it runs, until stop is called.
func (s *Service) keepAlive(ctx context.Context, held heldLock) (stop func()) {
	if held.Lease == 0 {
		return func() {}
	}
	// A failure here needs no handling: the commit finds out whether the lock still holds.
	_, _ = s.kv.Renew(ctx, held.Lease)
	ctx, stop = context.WithCancel(ctx)
	go func() {
		tick := time.Tick(time.Duration(held.TTL) * time.Second / 3)
		for {
			select {
			case <-ctx.Done():
				return
			case <-tick:
				_, _ = s.kv.Renew(ctx, held.Lease)
			}
		}
	}()
	return stop
}

// UnderLock makes change apply only while the lock with this ID is held, and fails if it is not held now.
func (s *Service) UnderLock(ctx context.Context, change *store.Change, name api.StateName, lockID string) error {
	held, err := store.Get[heldLock](ctx, s.kv, lockKey(name))
	if err != nil {
		return err
	}
	if !held.Exists() || held.Value.Info.ID != lockID {
		return problem.New(problem.Conflict, "this run no longer holds the lock on %s", name).Hint("run it again")
	}
	change.IfUnchanged(lockKey(name), held.Rev)
	return nil
}

// LockedWith reports whether the JWT or the session with the ID jwt took a lock, and whether it still holds it.
// An empty lockID means whichever lock is held.
func (s *Service) LockedWith(ctx context.Context, name api.StateName, lockID, jwt string) (took, held bool, err error) {
	snap, err := s.load(ctx, name, lockID)
	if err != nil {
		return false, false, err
	}
	holdsSomeLock := snap.lock.Exists() && snap.lock.Value.JWT == jwt
	if lockID == "" {
		return holdsSomeLock, holdsSomeLock, nil
	}
	held = holdsSomeLock && snap.holds(lockID)
	tookEarlier := snap.lockRecord.Exists() && snap.lockRecord.Value.JWT == jwt
	return held || tookEarlier, held, nil
}

// Release says which lock to end.
type Release struct {
	// ID is empty for whichever lock is held, since Terraform's force-unlock sends no ID.
	ID string
	// Who matches that of the lock only if the request comes from the run that took it.
	Who string
}

// Unlock ends a lock. It succeeds if that lock has already ended, or if nothing is locked.
func (s *Service) Unlock(ctx context.Context, caller auth.Caller, name api.StateName, release Release) (api.Outcome, error) {
	if err := caller.Require(acl.Plan, string(name)); err != nil {
		return api.Outcome{}, err
	}
	snap, err := s.load(ctx, name, release.ID)
	if err != nil {
		return api.Outcome{}, err
	}
	out := api.Outcome{Name: string(name)}
	if !snap.lock.Exists() {
		return out, nil
	}
	held := snap.lock.Value
	if release.ID != "" && !snap.holds(release.ID) {
		if snap.lockRecord.Exists() {
			return out, nil // a late repeat, for a lock that has ended
		}
		return out, problem.New(problem.Conflict, "%s is locked by %s, under another ID", name, held.holder()).
			Hint("`tfstate state locks` shows the ID")
	}
	if held.Actor != caller.Name || held.ByWriter {
		if err := caller.Require(acl.Write, string(name)); err != nil {
			return out, fmt.Errorf("%s is locked by %s: %w", name, held.holder(), err)
		}
	}
	event := audit.Event{Action: "state.unlock", Target: string(name), Detail: held.describe()}
	if release.ID == "" || release.Who != held.Info.Who || held.Actor != caller.Name {
		event.Action = "state.force-unlock"
	}
	out.Changed, err = s.deleteLock(ctx, snap, caller.Actor, event)
	if out.Changed {
		out.Released = held.view(name)
	}
	return out, err
}

// deleteLock reports whether it ended the lock in snap. It does not try again when its condition fails: a lock's
// key never changes while it is held, so that lock has ended, and whichever came next is not the one that was meant.
func (s *Service) deleteLock(ctx context.Context, snap snapshot, by audit.Actor, event audit.Event) (bool, error) {
	held := snap.lock.Value
	change := s.kv.Change()
	change.IfUnchanged(lockKey(snap.name), snap.lock.Rev)
	change.Delete(lockKey(snap.name))
	if held.LegacyKey != "" {
		// Both locks were put in one transaction, so they have the same revision.
		change.DeleteForeignIfUnchanged(held.LegacyKey, snap.lock.Rev)
	}
	deleted, err := s.audit.CommitDeletes(ctx, change, by, event)
	if deleted && held.Lease != 0 {
		go s.kv.Revoke(context.WithoutCancel(ctx), held.Lease)
	}
	return deleted, err
}
