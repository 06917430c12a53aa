package store

import (
	"context"
	"iter"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
)

// Foreign reads the keys outside the store's prefix, which other programs keep in a shared etcd.
// It needs no open store.
type Foreign struct{ raw *Store }

// NewForeign returns the whole of an etcd.
func NewForeign(backend Backend) Foreign { return Foreign{&Store{backend: backend}} }

// Foreign returns the whole of the etcd that the store is in.
func (s *Store) Foreign() Foreign {
	backend := s.backend
	backend.KV = s.unprefixed
	return NewForeign(backend)
}

// Read is as Store.Read.
func (f Foreign) Read(ctx context.Context, gets ...clientv3.Op) (Snapshot, error) {
	return f.raw.Read(ctx, gets...)
}

// Scan is as Store.Scan.
func (f Foreign) Scan(ctx context.Context, r Range) iter.Seq2[*KeyValue, error] {
	return f.raw.Scan(ctx, r)
}

// Ours reports whether key lies under the store's prefix.
func (f Foreign) Ours(key string) bool { return strings.HasPrefix(key, f.raw.backend.prefix()) }

// IfForeignUnchanged is IfUnchanged for another program's key.
func (c *Change) IfForeignUnchanged(key string, rev int64) {
	c.foreignConditions = append(c.foreignConditions, unchangedSince(key, rev))
}

// PutForeign stores value as it is under another program's key.
func (c *Change) PutForeign(key string, value []byte, opts ...clientv3.OpOption) {
	c.foreignOps = append(c.foreignOps, clientv3.OpPut(key, string(value), opts...))
}

// DeleteForeignIfUnchanged is DeleteIfUnchanged for another program's key.
func (c *Change) DeleteForeignIfUnchanged(key string, rev int64) {
	c.foreignOps = append(c.foreignOps, deleteIfUnchanged(key, rev))
}

// txn sends one transaction with the given conditions and operations, and with c's foreign ones.
// The foreign ones must not get the store's prefix, so they are added underneath the client that adds it.
func (c *Change) txn(
	ctx context.Context, conditions []clientv3.Cmp, ops, otherwise []clientv3.Op,
) (*clientv3.TxnResponse, error) {
	kv := c.store.backend.KV
	if len(c.foreignConditions)+len(c.foreignOps) > 0 {
		withForeign := foreignKV{KV: c.store.unprefixed, conditions: c.foreignConditions, ops: c.foreignOps}
		kv = namespace.NewKV(withForeign, c.store.backend.prefix())
	}
	return kv.Txn(ctx).If(conditions...).Then(ops...).Else(otherwise...).Commit()
}

// foreignKV adds conditions and operations to every transaction that is sent through it.
type foreignKV struct {
	clientv3.KV
	conditions []clientv3.Cmp
	ops        []clientv3.Op
}

func (kv foreignKV) Txn(ctx context.Context) clientv3.Txn {
	return &foreignTxn{Txn: kv.KV.Txn(ctx), foreign: kv}
}

type foreignTxn struct {
	clientv3.Txn
	foreign foreignKV
}

func (t *foreignTxn) If(conditions ...clientv3.Cmp) clientv3.Txn {
	t.Txn = t.Txn.If(slices.Concat(conditions, t.foreign.conditions)...)
	return t
}

func (t *foreignTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	t.Txn = t.Txn.Then(slices.Concat(ops, t.foreign.ops)...)
	return t
}

func (t *foreignTxn) Else(ops ...clientv3.Op) clientv3.Txn {
	t.Txn = t.Txn.Else(ops...)
	return t
}
