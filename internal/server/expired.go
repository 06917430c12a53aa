package server

import (
	"tfstate/internal/api"
	"tfstate/internal/auth"
)

// LockUse describes a request that Terraform, or its gateway, makes while it holds a lock.
type LockUse struct {
	Action LockAction
	State  api.StateName
	// LockID is empty only for a read, which names no lock.
	LockID string
}

// LockAction is what such a request does.
type LockAction int

// The actions under a lock.
const (
	ReadUnderLock LockAction = iota
	WriteUnderLock
	RenewLock
	ReleaseLock
)

// admitExpired lets an expired JWT or session finish what it has begun, since an apply that cannot save loses what it has created.
// While a command keeps it alive, it is good as before. Otherwise it is good only for a lock that it took in time.
// Expired is the error for every other case.
func admitExpired(r *Request, caller auth.Caller, expired error) error {
	if err := r.WaitForServices(); err != nil {
		return err
	}
	keepAlives, err := r.Tokens.KeepAlives(r.Context(), caller)
	if err != nil {
		return err
	}
	if keepAlives > 0 {
		r.Caller = caller
		return nil
	}

	if r.route.LockUse == nil {
		return expired
	}
	use, ok := r.route.LockUse(r)
	if !ok {
		return expired
	}
	took, held, err := r.States.LockedWith(r.Context(), use.State, use.LockID, caller.ExpiringID())
	switch {
	case err != nil:
		return err
	case held, took && use.Action == ReleaseLock:
		r.Caller = caller
	case took && use.Action == WriteUnderLock:
		// The lock has ended, so the write is only kept, as a refused one.
		r.Caller = caller.WithoutGrants()
	default:
		return expired
	}
	return nil
}
