package blob

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/store"
)

// Collect deletes the chunks in scope that nothing needs, and returns how many
// it found. It is safe beside writers, readers and other collectors. It deletes
// nothing if any manifest of the scope cannot be read.
func (s *Store) Collect(ctx context.Context, scope Scope) (int, error) {
	garbage, err := s.findGarbage(ctx, scope)
	if err != nil {
		return 0, err
	}
	err = s.sweep(ctx, garbage)
	return len(garbage), err
}

// findGarbage returns the chunks that, at one revision, no manifest lists and that are older than every upload key.
func (s *Store) findGarbage(ctx context.Context, scope Scope) ([]*store.KeyValue, error) {
	uploads, err := s.kv.Read(ctx, clientv3.OpGet(scope.under(uploadPrefix), clientv3.WithPrefix(), clientv3.WithKeysOnly()))
	if err != nil {
		return nil, err
	}
	rev := uploads.Revision()
	oldestUpload := int64(math.MaxInt64)
	for _, kv := range uploads.All(0) {
		oldestUpload = min(oldestUpload, kv.CreateRevision)
	}
	needed, err := s.listedChunks(ctx, scope, rev)
	if err != nil {
		return nil, err
	}

	var garbage []*store.KeyValue
	chunks := store.Range{Prefix: scope.under(chunkPrefix), Rev: rev, KeysOnly: true, PageSize: 256}
	for kv, err := range s.kv.Scan(ctx, chunks) {
		if err != nil {
			return nil, err
		}
		if !needed[string(kv.Key)] && kv.ModRevision < oldestUpload {
			garbage = append(garbage, kv)
		}
	}
	return garbage, nil
}

// listedChunks returns the keys of the chunks that the scope's manifests list at rev.
func (s *Store) listedChunks(ctx context.Context, scope Scope, rev int64) (map[string]bool, error) {
	// Most chunks are in many manifests, so IDs are gathered first and each key is spelled only once.
	ids := map[chunkID]bool{}
	for kv, err := range s.kv.Scan(ctx, store.Range{Prefix: scope.under(manifestPrefix), Rev: rev, PageSize: 64}) {
		if err != nil {
			return nil, err
		}
		m, err := s.openManifest(kv)
		if err != nil {
			return nil, err
		}
		for i := range m.len() {
			ids[m.id(i)] = true
		}
	}
	keys := make(map[string]bool, len(ids))
	for id := range ids {
		keys[scope.chunkKey(id)] = true
	}
	return keys, nil
}

// sweep deletes those of kvs that have not been put again since they were read.
func (s *Store) sweep(ctx context.Context, kvs []*store.KeyValue) error {
	for batch := range slices.Chunk(kvs, store.MaxOps/2) {
		c := s.kv.Change()
		for _, kv := range batch {
			c.DeleteIfUnchanged(string(kv.Key), kv.ModRevision)
		}
		if _, err := c.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// CollectAbandoned removes the keys of uploads that have failed or are past their deadline, and collects their scopes.
func (s *Store) CollectAbandoned(ctx context.Context, now time.Time) (int, error) {
	var dead []*store.KeyValue
	var scopes []Scope
	err := store.Each(ctx, s.kv, store.Range{Prefix: uploadPrefix}, func(key string, rec store.Record[upload]) bool {
		if rec.Value.Deadline.Before(now) {
			dead = append(dead, &store.KeyValue{Key: []byte(key), ModRevision: rec.Rev})
			scopes = append(scopes, scopeIn(key))
		}
		return true
	})
	if err != nil {
		return 0, err
	}
	if err := s.sweep(ctx, dead); err != nil {
		return 0, err
	}
	return s.collectEach(ctx, slices.Compact(scopes))
}

// CollectAll collects every scope. It finds what an interrupted collection left behind.
func (s *Store) CollectAll(ctx context.Context) (int, error) {
	var scopes []Scope
	for kv, err := range s.kv.Scan(ctx, store.Range{Prefix: chunkPrefix, KeysOnly: true, PageSize: 256}) {
		if err != nil {
			return 0, err
		}
		scope := scopeIn(string(kv.Key))
		if len(scopes) == 0 || scope != scopes[len(scopes)-1] {
			scopes = append(scopes, scope)
		}
	}
	return s.collectEach(ctx, scopes)
}

// collectEach goes on past a scope that fails, so that one damaged state does not fill the database.
func (s *Store) collectEach(ctx context.Context, scopes []Scope) (total int, err error) {
	for _, scope := range scopes {
		n, scopeErr := s.Collect(ctx, scope)
		total += n
		err = errors.Join(err, scopeErr)
		if store.Interrupted(scopeErr) {
			break
		}
	}
	return total, err
}
