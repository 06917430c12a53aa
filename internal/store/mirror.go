package store

import (
	"context"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/problem"
)

// Mirror keeps in memory the records under one prefix. While the store does not change, bringing it up to date costs one small read.
type Mirror[T any] struct {
	store  *Store
	prefix string

	mu      sync.Mutex
	rev     int64
	records map[string]Record[T]
}

// NewMirror returns an empty mirror. T may have fewer fields than the records do.
func NewMirror[T any](s *Store, prefix string) *Mirror[T] {
	return &Mirror[T]{store: s, prefix: prefix}
}

// Local returns the records as this member has them, by the rest of their keys. Neither the map nor the records may be changed.
func (m *Mirror[T]) Local(ctx context.Context) (map[string]Record[T], error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	rev, err := m.store.LocalRevision(ctx)
	if err != nil || rev == m.rev {
		return m.records, err
	}
	keys, err := m.store.Read(ctx, clientv3.OpGet(m.prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithSerializable()))
	if err != nil {
		return nil, err
	}
	stale := func(kv *KeyValue) bool { return m.records[string(kv.Key[len(m.prefix):])].Rev != kv.ModRevision }
	if len(keys.All(0)) != len(m.records) || slices.ContainsFunc(keys.All(0), stale) {
		records := make(map[string]Record[T], len(keys.All(0)))
		for _, kv := range keys.All(0) {
			name := string(kv.Key[len(m.prefix):])
			rec := m.records[name]
			if stale(kv) {
				rec, err = Get[T](ctx, m.store, string(kv.Key), clientv3.WithSerializable())
			}
			// One damaged record must not hide the others. A check of the store reports it.
			if err != nil && problem.KindOf(err) != problem.Damaged {
				return nil, err
			}
			if err = nil; rec.Exists() {
				records[name] = rec
			}
		}
		m.records = records
	}
	m.rev = keys.Revision()
	return m.records, nil
}

// Current is Local, once this member has caught up with a quorum.
func (m *Mirror[T]) Current(ctx context.Context) (map[string]Record[T], error) {
	if _, err := m.store.Revision(ctx); err != nil {
		return nil, err
	}
	return m.Local(ctx)
}

// Revision is the newest that a quorum knows.
func (s *Store) Revision(ctx context.Context) (int64, error) { return s.revision(ctx) }

// LocalRevision is the newest that this member has.
func (s *Store) LocalRevision(ctx context.Context) (int64, error) {
	return s.revision(ctx, clientv3.WithSerializable())
}

func (s *Store) revision(ctx context.Context, opts ...clientv3.OpOption) (int64, error) {
	got, err := s.Read(ctx, clientv3.OpGet(IdentityKey, append(opts, clientv3.WithCountOnly())...))
	if err != nil {
		return 0, err
	}
	return got.Revision(), nil
}
