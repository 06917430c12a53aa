package store

import (
	"context"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
)

// This file reaches the keys outside the store's prefix, which other programs keep in an etcd that is shared with them.

// Foreign reads other programs' keys. It needs no open store.
type Foreign struct{ raw *Store }

// NewForeign returns the whole of an etcd.
func NewForeign(backend Backend) Foreign { return Foreign{&Store{backend: backend}} }

// Foreign returns the whole of the etcd that the store is in.
func (s *Store) Foreign() Foreign {
	backend := s.backend
	backend.KV = s.whole
	return NewForeign(backend)
}

// Read is as Store.Read.
func (f Foreign) Read(ctx context.Context, gets ...clientv3.Op) (Snapshot, error) {
	return f.raw.Read(ctx, gets...)
}

// Ours reports whether key lies under the store's prefix.
func (f Foreign) Ours(key string) bool { return strings.HasPrefix(key, f.raw.backend.prefix()) }

// IfForeignUnchanged is IfUnchanged for another program's key.
func (c *Change) IfForeignUnchanged(key string, rev int64) {
	c.foreignConditions = append(c.foreignConditions, clientv3.Compare(clientv3.ModRevision(key), "=", rev))
}

// PutForeign stores value as it is under another program's key.
func (c *Change) PutForeign(key string, value []byte, opts ...clientv3.OpOption) {
	c.foreignOps = append(c.foreignOps, clientv3.OpPut(key, string(value), opts...))
}

// DeleteForeignIfUnchanged is DeleteIfUnchanged for another program's key.
func (c *Change) DeleteForeignIfUnchanged(key string, rev int64) {
	c.foreignOps = append(c.foreignOps, deleteIfUnchanged(key, rev))
}

// txn sends a transaction of our keys, together with c's foreign ones. Those cannot go through the client that adds the prefix.
func (c *Change) txn(ctx context.Context, conditions []clientv3.Cmp, ops, otherwise []clientv3.Op) (*clientv3.TxnResponse, error) {
	s := c.store
	if len(c.foreignConditions)+len(c.foreignOps) == 0 {
		return s.backend.KV.Txn(ctx).If(conditions...).Then(ops...).Else(otherwise...).Commit()
	}
	whole := beside{KV: s.whole, conditions: c.foreignConditions, ops: c.foreignOps}
	return namespace.NewKV(whole, s.backend.prefix()).Txn(ctx).If(conditions...).Then(ops...).Else(otherwise...).Commit()
}

// beside adds conditions and operations to a transaction, after the prefix has been put on its own.
type beside struct {
	clientv3.KV
	conditions []clientv3.Cmp
	ops        []clientv3.Op
}

func (b beside) Txn(ctx context.Context) clientv3.Txn { return &besideTxn{b.KV.Txn(ctx), b} }

type besideTxn struct {
	clientv3.Txn
	more beside
}

func (t *besideTxn) If(conditions ...clientv3.Cmp) clientv3.Txn {
	t.Txn = t.Txn.If(slices.Concat(conditions, t.more.conditions)...)
	return t
}

func (t *besideTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	t.Txn = t.Txn.Then(slices.Concat(ops, t.more.ops)...)
	return t
}

func (t *besideTxn) Else(ops ...clientv3.Op) clientv3.Txn {
	t.Txn = t.Txn.Else(ops...)
	return t
}
