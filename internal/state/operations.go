package state

import (
	"context"
	"io"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
)

// Operations is what a request can do with states. Service implements it.
// On an external etcd, legacy.Service does, and also looks in the keys of older backends.
// An HTTP handler uses only this, so it need not know which of the two it has.
type Operations interface {
	Document(ctx context.Context, caller auth.Caller, name api.StateName, number uint64) (Document, error)
	Outputs(ctx context.Context, caller auth.Caller, name api.StateName, to Recipient) error
	Write(ctx context.Context, caller auth.Caller, up Upload) (api.Outcome, error)

	Lock(ctx context.Context, caller auth.Caller, name api.StateName, info api.LockInfo, ttl time.Duration) (api.Outcome, error)
	Unlock(ctx context.Context, caller auth.Caller, name api.StateName, r Release) (api.Outcome, error)
	Locks(ctx context.Context, caller auth.Caller, after string, limit int) (api.Page[api.Lock], error)
	OwnLock(ctx context.Context, caller auth.Caller, name api.StateName, lockID string) (string, error)
	LockedWith(ctx context.Context, name api.StateName, lockID, jwt string) (took, held bool, err error)

	Describe(ctx context.Context, caller auth.Caller, name api.StateName) (api.State, error)
	List(ctx context.Context, caller auth.Caller, q ListQuery) (api.Page[api.State], error)
	ListRefused(ctx context.Context, caller auth.Caller, q ListQuery) (api.Page[api.State], error)
	History(ctx context.Context, caller auth.Caller, name api.StateName, before uint64, limit int) ([]api.Version, error)

	Rollback(ctx context.Context, caller auth.Caller, name api.StateName, number uint64) (api.Outcome, error)
	Dismiss(ctx context.Context, caller auth.Caller, name api.StateName, number uint64) (api.Outcome, error)
	Delete(ctx context.Context, caller auth.Caller, name api.StateName) (api.Outcome, error)
	Restore(ctx context.Context, caller auth.Caller, name api.StateName) (api.Outcome, error)
	Purge(ctx context.Context, caller auth.Caller, name api.StateName) (api.Outcome, error)
	Move(ctx context.Context, caller auth.Caller, req MoveRequest) (api.Outcome, error)

	// WithSpelling returns the operations for a client that wrote the state's name exactly like this.
	// "a" and "/a" name one state here, but terraform-backend-etcd kept them under different keys.
	WithSpelling(spelling string) Operations
}

// Document is the bytes of a state, ready to be sent.
type Document struct {
	Body io.Reader
	Size int64
	// Version is 0 for a state that is still in an older backend's keys.
	Version uint64
	// Encrypted is set if OpenTofu has encrypted it, so that compressing it would gain nothing.
	Encrypted bool
}

// Document opens the version with the given number, or the current one for 0.
func (s *Service) Document(ctx context.Context, caller auth.Caller, name api.StateName, number uint64) (Document, error) {
	content, err := s.Read(ctx, caller, name, number)
	if err != nil {
		return Document{}, err
	}
	return Document{Body: content.Body, Size: content.Version.Size, Version: content.Version.Version, Encrypted: content.Version.Encrypted}, nil
}

// WithSpelling implements Operations. The spelling makes no difference to the store itself.
func (s *Service) WithSpelling(string) Operations { return s }
