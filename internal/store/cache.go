package store

import (
	"context"
	"slices"
	"sync"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/problem"
)

// Cache keeps in memory the records under one prefix.
// While the store does not change, bringing it up to date costs one small read.
type Cache[T any] struct {
	store  *Store
	prefix string

	mu      sync.Mutex
	rev     int64
	records map[string]Record[T]
}

// NewCache returns an empty cache. T may have fewer fields than the records do.
func NewCache[T any](s *Store, prefix string) *Cache[T] {
	return &Cache[T]{store: s, prefix: prefix}
}

// Local returns the records as this member has them, by their keys without the prefix.
// The caller must change neither the map nor the records.
func (c *Cache[T]) Local(ctx context.Context) (map[string]Record[T], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rev, err := c.store.LocalRevision(ctx)
	if err != nil {
		return c.records, err
	}
	if rev == c.rev {
		return c.records, nil
	}
	listKeys := clientv3.OpGet(c.prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithSerializable())
	got, err := c.store.Read(ctx, listKeys)
	if err != nil {
		return nil, err
	}
	keys := got.All(0)
	if len(keys) != len(c.records) || slices.ContainsFunc(keys, c.stale) {
		records, err := c.reload(ctx, keys)
		if err != nil {
			return nil, err
		}
		c.records = records
	}
	c.rev = got.Revision()
	return c.records, nil
}

// stale reports whether the cache lacks this revision of a key.
func (c *Cache[T]) stale(kv *KeyValue) bool {
	return c.records[c.nameOf(kv)].Rev != kv.ModRevision
}

func (c *Cache[T]) nameOf(kv *KeyValue) string { return string(kv.Key[len(c.prefix):]) }

// reload returns the records of keys, and reads only those that have changed.
// It makes a new map because earlier callers may still be using the old one.
func (c *Cache[T]) reload(ctx context.Context, keys []*KeyValue) (map[string]Record[T], error) {
	records := make(map[string]Record[T], len(keys))
	var gets []clientv3.Op
	for _, kv := range keys {
		if c.stale(kv) {
			gets = append(gets, clientv3.OpGet(string(kv.Key), clientv3.WithSerializable()))
		} else {
			records[c.nameOf(kv)] = c.records[c.nameOf(kv)]
		}
	}
	for batch := range slices.Chunk(gets, MaxLocalGets) {
		got, err := c.store.Read(ctx, batch...)
		if err != nil {
			return nil, err
		}
		for i := range batch {
			rec, err := Decode[T](c.store, got.First(i))
			if problem.KindOf(err) == problem.Damaged {
				continue // One damaged record must not hide the others. A check of the store reports it.
			}
			if err != nil {
				return nil, err
			}
			if rec.Exists() {
				records[c.nameOf(got.First(i))] = rec
			}
		}
	}
	return records, nil
}

// Current is Local, once this member has caught up with a quorum.
func (c *Cache[T]) Current(ctx context.Context) (map[string]Record[T], error) {
	if _, err := c.store.Revision(ctx); err != nil {
		return nil, err
	}
	return c.Local(ctx)
}
