// Package store keeps records in etcd, sealed (encrypted and authenticated) with the store's data keys.
// It repeats requests through an election, and resolves commits whose outcome is unknown.
//
// Begin with Get and Scan for reading, Change for writing, and Update for the loop that combines them.
//
// The package uses only etcd's client interfaces, so the etcd behind them may be embedded or external.
package store

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"tfstate/internal/store/keyring"
)

// Prefix begins every key that tfstate writes.
const Prefix = "tfstate/"

// Backend is the etcd to store in.
type Backend struct {
	KV    clientv3.KV
	Lease clientv3.Lease
	// Watcher is needed only by Follow and Watch.
	Watcher clientv3.Watcher
	// LeaderChanged returns a channel that is closed at the next change of leader.
	LeaderChanged func() <-chan struct{}
	// AttemptTimeout is the timeout of one attempt under one leader.
	AttemptTimeout time.Duration
	// Hold is how long an operation keeps trying, over all its attempts.
	Hold time.Duration
	// Room, if set, fails when there is no room for a change that adds something.
	Room func() error
	// Pin, if set, keeps the revisions from now on from being compacted, until release is called.
	Pin func() (release func())
	// External marks an external etcd. Its members take turns at answering, and one may be behind
	// another, so every read asks a quorum.
	External bool
	// Prefix replaces the usual one, if it is set.
	Prefix string
}

func (b Backend) prefix() string { return cmp.Or(b.Prefix, Prefix) }

// Store is an open store.
type Store struct {
	backend Backend
	// unprefixed reaches the whole etcd, whereas backend.KV reaches only the keys under the store's prefix.
	unprefixed clientv3.KV
	ring       func() *keyring.Ring
	// identityMu is held while unlocked is replaced. Readers do not need it.
	identityMu sync.Mutex
	unlocked   atomic.Pointer[unlockedIdentity]
	hints      rangeHints
	gate       Gate
}

// Open unlocks the store in backend, creating it if a quorum confirms that
// there is none. A store that exists opens without quorum and without a write.
func Open(ctx context.Context, backend Backend, ring func() *keyring.Ring) (*Store, error) {
	s := &Store{backend: backend, unprefixed: backend.KV, ring: ring}
	s.backend.KV = namespace.NewKV(backend.KV, backend.prefix())
	if err := s.loadIdentity(ctx); err != nil {
		return nil, err
	}
	return s, nil
}

// Hold is how long an operation keeps trying.
func (s *Store) Hold() time.Duration { return s.backend.Hold }

// Pin returns the newest revision, and keeps it readable until release is called.
func (s *Store) Pin(ctx context.Context) (rev int64, release func(), err error) {
	release = func() {}
	if s.backend.Pin != nil {
		release = s.backend.Pin()
	}
	rev, err = s.Revision(ctx)
	if err != nil {
		release()
		return 0, nil, err
	}
	return rev, release, nil
}
