// Package store keeps sealed records in etcd. It holds requests through an
// election, and resolves commits whose outcome is unknown.
//
// It uses etcd's client interfaces only, so the member behind them may be
// embedded or not, and one of many.
package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"

	"tfstate/internal/keyring"
	"tfstate/internal/problem"
)

const (
	// Prefix begins every key that tfstate writes.
	Prefix = "tfstate/"
	// format is the version of the key layout and of the records in it.
	format      = 1
	identityKey = "store"
)

// Backend is the etcd to store in.
type Backend struct {
	KV    clientv3.KV
	Lease clientv3.Lease
	// LeaderChanged returns a channel that is closed at the next change of leader.
	LeaderChanged func() <-chan struct{}
	// Patience is how long one attempt may take under one leader.
	Patience time.Duration
	// Hold is how long an operation keeps trying.
	Hold time.Duration
}

// Identity is the one record that is not sealed, since it holds the means to open the others.
type Identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	// Epoch tells apart copies of one store that have gone separate ways.
	Epoch uint64               `json:"epoch"`
	Keys  []keyring.WrappedKey `json:"keys"`
}

// Store is an open store.
type Store struct {
	backend  Backend
	identity Identity
	keys     *keyring.DataKeys
}

// Open unlocks the store in backend, creating it if a quorum confirms that
// there is none. A store that exists opens without quorum and without a write.
func Open(ctx context.Context, backend Backend, ring *keyring.Ring) (*Store, error) {
	backend.KV = namespace.NewKV(backend.KV, Prefix)
	s := &Store{backend: backend}
	raw, err := s.loadIdentity(ctx, ring)
	if err != nil {
		return nil, err
	}
	err = json.Unmarshal(raw, &s.identity)
	if s.identity.Format > format {
		return nil, problem.New(problem.Invalid, "the data has format %d, and this tfstate reads up to %d", s.identity.Format, format).
			Hint("run the newer tfstate that wrote it; nothing was changed")
	}
	if err != nil {
		return nil, problem.New(problem.Damaged, "the store's identity record is damaged: %w", err)
	}
	if s.keys, err = ring.Unwrap(s.identity.ID, s.identity.Keys); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) loadIdentity(ctx context.Context, ring *keyring.Ring) ([]byte, error) {
	for _, op := range []clientv3.Op{clientv3.OpGet(identityKey, clientv3.WithSerializable()), clientv3.OpGet(identityKey)} {
		got, err := s.Read(ctx, op)
		if err != nil {
			return nil, err
		}
		if kv := got.First(0); kv != nil {
			return kv.Value, nil
		}
	}
	id := rand.Text()
	fresh, err := json.Marshal(Identity{Format: format, ID: id, Epoch: 1, Keys: []keyring.WrappedKey{ring.NewDataKey(id, 1)}})
	if err != nil {
		return nil, err
	}
	kv, err := s.PutIfAbsent(ctx, identityKey, fresh)
	if err != nil {
		return nil, err
	}
	return kv.Value, nil
}

// Identity returns the store's identity as it was when it was opened.
func (s *Store) Identity() Identity { return s.identity }

// Keys returns the store's data keys.
func (s *Store) Keys() *keyring.DataKeys { return s.keys }

// Hold is how long an operation keeps trying.
func (s *Store) Hold() time.Duration { return s.backend.Hold }

// Ping succeeds if a quorum answers.
func (s *Store) Ping(ctx context.Context) error {
	_, err := s.Read(ctx, clientv3.OpGet(identityKey, clientv3.WithCountOnly()))
	return err
}
