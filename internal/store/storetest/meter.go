package storetest

import (
	"context"
	"slices"
	"sync"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/store"
)

// Cost is work that etcd has done.
type Cost struct {
	Requests int
	// QuorumReads is how many of those had a linearizable get.
	QuorumReads int
	// KeysCounted is how many keys lay in the ranges that were read. etcd visits each, whatever the limit.
	KeysCounted int
	// KeysRead is how many keys the answers held, with or without their values.
	KeysRead int
}

// Meter adds up the cost of a store's requests.
type Meter struct {
	mu    sync.Mutex
	spent Cost
}

// Take returns the cost since the last call.
func (m *Meter) Take() Cost {
	m.mu.Lock()
	defer m.mu.Unlock()
	spent := m.spent
	m.spent = Cost{}
	return spent
}

// OpenMetered opens the store afresh, as a start does, and measures what follows.
func (e Etcd) OpenMetered(tb testing.TB) (*store.Store, *Meter) {
	tb.Helper()
	meter := &Meter{}
	e.Backend.KV = meteredKV{KV: e.Backend.KV, meter: meter}
	kv := e.Open(tb)
	meter.Take()
	return kv, meter
}

// meteredKV looks only at transactions, since the store sends nothing else.
type meteredKV struct {
	clientv3.KV
	meter *Meter
}

func (kv meteredKV) Txn(ctx context.Context) clientv3.Txn {
	return meteredTxn{txn: kv.KV.Txn(ctx), meter: kv.meter}
}

type meteredTxn struct {
	txn   clientv3.Txn
	meter *Meter
	// asksQuorum is set if it has a linearizable get.
	asksQuorum bool
}

func (t meteredTxn) If(conditions ...clientv3.Cmp) clientv3.Txn {
	t.txn = t.txn.If(conditions...)
	return t
}

func (t meteredTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	t.txn = t.txn.Then(ops...)
	t.asksQuorum = slices.ContainsFunc(ops, func(op clientv3.Op) bool { return op.IsGet() && !op.IsSerializable() })
	return t
}

func (t meteredTxn) Else(ops ...clientv3.Op) clientv3.Txn {
	t.txn = t.txn.Else(ops...)
	return t
}

func (t meteredTxn) Commit() (*clientv3.TxnResponse, error) {
	resp, err := t.txn.Commit()
	if err != nil {
		return nil, err
	}
	t.meter.mu.Lock()
	defer t.meter.mu.Unlock()
	t.meter.spent.Requests++
	if t.asksQuorum {
		t.meter.spent.QuorumReads++
	}
	for _, answer := range resp.Responses {
		t.meter.spent.KeysCounted += int(answer.GetResponseRange().GetCount())
		t.meter.spent.KeysRead += len(answer.GetResponseRange().GetKvs())
	}
	return resp, nil
}
