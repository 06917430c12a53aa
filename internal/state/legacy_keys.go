package state

import (
	"bytes"
	"context"
	"errors"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// This file is what package legacy needs of this one.

// LegacyKeys is the keys under which an older backend keeps the same state, in the same external etcd.
// The service lets it add to the transactions of a lock and of a write, so that neither program can miss the other.
type LegacyKeys interface {
	// Locking adds the older backend's lock to change and returns its key, or fails with why the state cannot be locked.
	Locking(ctx context.Context, change *store.Change, id string, lease store.Lease, ttl time.Duration) (key string, err error)
	// BeforeWriting is called once a write is known to be a whole state, and so may take the state over.
	BeforeWriting(ctx context.Context, mode Mode) error
	// Writing adds to change the conditions that a write depends on, or says why the write must be refused.
	// If the writer's lock has ended, endedLockRev is the revision at which it was taken or last written under.
	Writing(ctx context.Context, change *store.Change, mode Mode, endedLockRev int64) (refusalReason string, err error)
}

// WithLegacyKeys returns the service for one request about a state that may have legacy keys.
func (s *Service) WithLegacyKeys(keys LegacyKeys) *Service {
	with := *s
	with.legacy = keys
	return &with
}

// RefuseLockFor is the error for a lock that the older backend's own lock is in the way of.
func RefuseLockFor(holder api.LockInfo, cause error) error {
	return &LockRefusal{Holder: holder, Held: true, cause: cause}
}

// HeadInfo is what package legacy needs to know of a state.
type HeadInfo struct {
	// Written is set if the state has, or has ever had, a current version.
	Written bool
	// LockID is the ID of the lock that is held, if any.
	LockID string
	// Unresolved is set if the refused write that was asked about still awaits a decision.
	Unresolved bool
}

// HeadInfo describes a state, and its refused write with the given number unless that is 0. It checks no right.
func (s *Service) HeadInfo(ctx context.Context, name api.StateName, refused uint64) (HeadInfo, error) {
	snap, err := s.load(ctx, name, "")
	if err != nil {
		return HeadInfo{}, err
	}
	info := HeadInfo{Written: snap.everWritten(), LockID: snap.lock.Value.Info.ID}
	if refused == 0 {
		return info, nil
	}
	rec, err := store.Get[refusal](ctx, s.kv, refusedKey(name, refused))
	info.Unresolved = rec.Exists()
	return info, err
}

// TakeOver stores content from the legacy keys, whoever holds the lock. With a reason it is kept as a refused write,
// and otherwise it becomes the first version. AddTo adds to the transaction that stores it.
//
// It reports false if a condition of that transaction failed, or if there already has been a first version.
func (s *Service) TakeOver(
	ctx context.Context, name api.StateName, content []byte, reason string, addTo func(change *store.Change, number uint64),
) (stored bool, err error) {
	snap, err := s.load(ctx, name, "")
	if err != nil {
		return false, err
	}
	if reason == "" && snap.everWritten() {
		return false, nil
	}
	// This upload does not wait for a slot, because the request that has led here may hold the last one.
	unlimited := *s
	unlimited.uploads = s.limits.NewUploadSlots()
	caller := auth.Caller{Actor: audit.System}
	err = unlimited.ingest(ctx, snap, source{caller: caller, body: bytes.NewReader(content)}, func(doc *document) error {
		ver := s.nextVersion(snap, caller, doc)
		ver.Flags = []versionFlag{flagInherited}
		ver.Reason = reason
		change := s.newChange(snap)
		// This leaves head.Changes as it is. To a run that has read the content from the legacy keys, nobody has written.
		addToHistory(change, snap, ver)
		if !ver.refused() {
			change.Put(currentKey(name), ver)
		}
		addTo(change, ver.Number)
		event := audit.Event{Action: "state.inherit", Target: string(name), Version: ver.Number, Detail: reason}
		return s.commitDocument(ctx, change, doc, caller, event)
	})
	if errors.Is(err, store.ErrChanged) {
		return false, nil
	}
	return err == nil, err
}

// Archive puts content into the history as a refused write that has been dismissed, unless the history has it already.
func (s *Service) Archive(ctx context.Context, name api.StateName, content []byte) error {
	caller := auth.Caller{Actor: audit.System, Grants: []acl.Grant{acl.Everything}}
	out, err := s.Write(ctx, caller, Upload{
		Name: name, Body: bytes.NewReader(content), Size: int64(len(content)),
		Mode: ModeAside, Why: "it was in the etcdv3 backend's key, which was cleared",
	})
	if problem.KindOf(err) == problem.Conflict && out.Version != nil {
		_, err = s.Dismiss(ctx, caller, name, out.Version.Version)
	}
	return err
}
