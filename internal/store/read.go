package store

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"slices"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/problem"
)

// KeyValue is a key as etcd holds it.
type KeyValue = mvccpb.KeyValue

// Snapshot is the answer to several reads made at one revision.
type Snapshot struct{ resp *clientv3.TxnResponse }

// Read runs up to MaxOps gets as one linearizable read, unless all of them are serializable.
func (s *Store) Read(ctx context.Context, gets ...clientv3.Op) (Snapshot, error) {
	if s.backend.Outside && !slices.ContainsFunc(gets, func(op clientv3.Op) bool { return !op.IsSerializable() }) {
		gets = append(slices.Clip(gets), clientv3.OpGet(IdentityKey, clientv3.WithCountOnly()))
	}
	resp, err := persist(ctx, s, func(ctx context.Context) (*clientv3.TxnResponse, error) {
		return s.backend.KV.Txn(ctx).Then(gets...).Commit()
	})
	return Snapshot{resp}, err
}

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

// Range selects the keys of a scan.
type Range struct {
	Prefix string
	// After skips this key and all before it.
	After string
	// Rev pins the scan to a revision. Otherwise each page is as new as can be.
	Rev      int64
	KeysOnly bool
	// Local reads this member's copy, which needs no quorum and may be behind.
	Local bool
	// PageSize is how many keys are in memory at once; 500 by default.
	PageSize int64
}

// Scan yields the keys of r in order. An error ends it.
func (s *Store) Scan(ctx context.Context, r Range) iter.Seq2[*KeyValue, error] {
	if r.PageSize == 0 {
		r.PageSize = 500
	}
	opts := []clientv3.OpOption{clientv3.WithRange(clientv3.GetPrefixRangeEnd(r.Prefix)), clientv3.WithLimit(r.PageSize), clientv3.WithRev(r.Rev)}
	if r.KeysOnly {
		opts = append(opts, clientv3.WithKeysOnly())
	}
	if r.Local {
		opts = append(opts, clientv3.WithSerializable())
	}
	return func(yield func(*KeyValue, error) bool) {
		from := max(r.Prefix, r.After+"\x00")
		for {
			page, err := s.Read(ctx, clientv3.OpGet(from, opts...))
			if err != nil {
				yield(nil, err)
				return
			}
			kvs := page.All(0)
			for _, kv := range kvs {
				if !yield(kv, nil) {
					return
				}
			}
			if int64(len(kvs)) < r.PageSize {
				return
			}
			from = string(kvs[len(kvs)-1].Key) + "\x00"
		}
	}
}

// Each calls visit with the decoded records of r, in order, while it returns true.
func Each[T any](ctx context.Context, s *Store, r Range, visit func(key string, rec Record[T]) bool) error {
	for kv, err := range s.Scan(ctx, r) {
		if err != nil {
			return err
		}
		rec, err := Decode[T](s, kv)
		if err != nil {
			return err
		}
		if !visit(string(kv.Key), rec) {
			break
		}
	}
	return nil
}

// Descending spells n so that higher numbers sort first. etcd pages cheaply in
// ascending order only, and users want the newest first.
func Descending(n uint64) string { return fmt.Sprintf("%016x", ^n) }
