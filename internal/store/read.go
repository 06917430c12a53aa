package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/problem"
)

// KeyValue is a key as etcd holds it.
type KeyValue = mvccpb.KeyValue

// Snapshot is the answer to several reads made at one revision.
type Snapshot struct{ resp *clientv3.TxnResponse }

// MaxLocalGets is the most gets in one Read if all are serializable. On an external etcd, Read adds one.
const MaxLocalGets = MaxOps - 1

// Read runs up to MaxOps gets as one linearizable read, unless all of them are serializable.
func (s *Store) Read(ctx context.Context, gets ...clientv3.Op) (Snapshot, error) {
	isLinearizable := slices.ContainsFunc(gets, linearizable)
	switch {
	case s.backend.External && !isLinearizable && len(gets) > 0:
		// One linearizable get makes the whole transaction ask a quorum. See Backend. Its key is one that etcd's user may read.
		return s.read(ctx, append(slices.Clip(gets), clientv3.OpGet(string(gets[0].KeyBytes()), clientv3.WithCountOnly())))
	case s.backend.External, !isLinearizable:
		return s.read(ctx, gets)
	case s.hasAskedQuorum(ctx):
		return s.read(ctx, asSerializable(gets))
	}
	began := time.Now()
	got, err := s.read(ctx, gets)
	if err == nil {
		s.noteQuorumRead(ctx, began)
	}
	return got, err
}

func (s *Store) read(ctx context.Context, gets []clientv3.Op) (Snapshot, error) {
	resp, err := retry(ctx, s, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return s.backend.KV.Txn(ctx).Then(gets...).Commit()
	})
	return Snapshot{resp}, err
}

func linearizable(get clientv3.Op) bool { return !get.IsSerializable() }

// Revision is the revision that the reads saw.
func (sn Snapshot) Revision() int64 { return sn.resp.Header.Revision }

// All returns what the i-th get found.
func (sn Snapshot) All(i int) []*KeyValue { return sn.resp.Responses[i].GetResponseRange().GetKvs() }

// Count returns how many keys lie in the i-th get's range.
func (sn Snapshot) Count(i int) int { return int(sn.resp.Responses[i].GetResponseRange().GetCount()) }

// First returns the first key that the i-th get found, or nil.
func (sn Snapshot) First(i int) *KeyValue {
	if kvs := sn.All(i); len(kvs) > 0 {
		return kvs[0]
	}
	return nil
}

// Record is a decoded value. The zero Record stands for an absent key.
type Record[T any] struct {
	Value T
	// Rev is the revision of the key's last change, for Change.IfUnchanged.
	Rev int64
}

// Exists reports whether the key was there.
func (r Record[T]) Exists() bool { return r.Rev != 0 }

// Decode opens a record that Change.Put stored. A nil kv gives the zero Record.
func Decode[T any](s *Store, kv *KeyValue) (Record[T], error) {
	var rec Record[T]
	if kv == nil {
		return rec, nil
	}
	plain, err := s.Unseal(nil, kv)
	if err != nil {
		return rec, err
	}
	if err := json.Unmarshal(plain, &rec.Value); err != nil {
		return rec, problem.New(problem.Damaged, "record %q cannot be read: %w", kv.Key, err)
	}
	rec.Rev = kv.ModRevision
	return rec, nil
}

// Get reads and decodes one record.
func Get[T any](ctx context.Context, s *Store, key string, opts ...clientv3.OpOption) (Record[T], error) {
	got, err := s.Read(ctx, clientv3.OpGet(key, opts...))
	if err != nil {
		return Record[T]{}, err
	}
	return Decode[T](s, got.First(0))
}

// Descending spells n so that higher numbers sort first. etcd pages cheaply in
// ascending order only, and users want the newest first.
func Descending(n uint64) string { return fmt.Sprintf("%016x", ^n) }

// Revision returns the newest revision that a quorum knows.
func (s *Store) Revision(ctx context.Context) (int64, error) { return s.revision(ctx) }

// LocalRevision returns the newest revision that this member has.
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
