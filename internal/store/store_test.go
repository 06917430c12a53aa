package store_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/keyring"
	"tfstate/internal/store/storetest"
)

// faultyKV passes transactions to a real etcd, through a fault if one is set.
type faultyKV struct {
	clientv3.KV
	fault func(ctx context.Context, commit func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error)
}

type faultyTxn struct {
	clientv3.Txn
	kv  *faultyKV
	ctx context.Context
}

func (f *faultyKV) Txn(ctx context.Context) clientv3.Txn {
	return &faultyTxn{Txn: f.KV.Txn(context.WithoutCancel(ctx)), kv: f, ctx: ctx}
}

func (t *faultyTxn) If(conditions ...clientv3.Cmp) clientv3.Txn {
	t.Txn = t.Txn.If(conditions...)
	return t
}

func (t *faultyTxn) Then(ops ...clientv3.Op) clientv3.Txn {
	t.Txn = t.Txn.Then(ops...)
	return t
}

func (t *faultyTxn) Else(ops ...clientv3.Op) clientv3.Txn {
	t.Txn = t.Txn.Else(ops...)
	return t
}

func (t *faultyTxn) Commit() (*clientv3.TxnResponse, error) {
	if fault := t.kv.fault; fault != nil {
		t.kv.fault = nil
		return fault(t.ctx, t.Txn.Commit)
	}
	return t.Txn.Commit()
}

// openFaulty returns a store whose attempts never time out, so that only changeLeader ends one early.
func openFaulty(t *testing.T) (s *store.Store, kv *faultyKV, changeLeader func()) {
	t.Helper()
	etcd := storetest.Start(t, 1<<30)
	kv = &faultyKV{KV: etcd.Backend.KV}
	changed := make(chan struct{})
	etcd.Backend.KV = kv
	etcd.Backend.AttemptTimeout = time.Hour
	etcd.Backend.Hold = time.Hour
	etcd.Backend.LeaderChanged = func() <-chan struct{} { return changed }
	return etcd.Open(t), kv, func() {
		close(changed)
		changed = make(chan struct{})
	}
}

// commit requires that the change which build makes is applied.
func commit(t *testing.T, s *store.Store, build func(c *store.Change)) {
	t.Helper()
	c := s.Change()
	build(c)
	require.NoError(t, store.Committed(c.Commit(t.Context())))
}

func put(t *testing.T, s *store.Store, key, value string) {
	t.Helper()
	commit(t, s, func(c *store.Change) { c.Put(key, value) })
}

func get(t *testing.T, s *store.Store, key string) store.Record[string] {
	t.Helper()
	rec, err := store.Get[string](t.Context(), s, key)
	require.NoError(t, err)
	return rec
}

func TestCommitWhoseAnswerIsLostCountsAsApplied(t *testing.T) {
	t.Parallel()
	s, kv, _ := openFaulty(t)
	kv.fault = func(_ context.Context, commit func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error) {
		_, err := commit()
		require.NoError(t, err)
		put(t, s, "k", "the next writer's")
		return nil, rpctypes.ErrTimeoutDueToLeaderFail
	}
	c := s.Change()
	c.Put("k", "ours")
	applied, err := c.WithReceipt("receipt", "").Commit(t.Context())
	require.NoError(t, err)
	require.True(t, applied)
	require.Equal(t, "the next writer's", get(t, s, "k").Value, "the repeat must not be applied")
}

func TestProposalLostWithItsLeaderIsResentAndAppliedOnce(t *testing.T) {
	t.Parallel()
	s, kv, changeLeader := openFaulty(t)
	var delayed func() (*clientv3.TxnResponse, error)
	kv.fault = func(ctx context.Context, commit func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error) {
		delayed = commit
		changeLeader()
		<-ctx.Done() // an hour away, unless the change of leader ends the attempt
		return nil, ctx.Err()
	}
	c := s.Change()
	c.Put("k", "ours")
	applied, err := c.WithReceipt("receipt", "").Commit(t.Context())
	require.NoError(t, err)
	require.True(t, applied)

	put(t, s, "k", "the next writer's")
	resp, err := delayed()
	require.NoError(t, err)
	require.False(t, resp.Succeeded)
	require.Equal(t, "the next writer's", get(t, s, "k").Value)
}

func TestFailedConditionAppliesNothing(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	put(t, s, "k", "first")
	stale := get(t, s, "k")
	put(t, s, "k", "second")

	c := s.Change()
	c.IfUnchanged("k", stale.Rev)
	c.Put("k", "third")
	applied, err := c.WithReceipt("receipt", "").Commit(t.Context())
	require.NoError(t, err)
	require.False(t, applied)
	require.Equal(t, "second", get(t, s, "k").Value)
	require.False(t, get(t, s, "receipt").Exists())
}

func TestWithoutAnAnswerAReadIsUnavailableAndNeverEmpty(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, 1<<30)
	etcd.Open(t)
	etcd.Backend.Hold = time.Second
	s := etcd.Open(t)
	require.NoError(t, etcd.Member.Stop())
	_, err := store.Get[string](t.Context(), s, "k")
	require.Equal(t, problem.Unavailable, problem.KindOf(err))
}

func TestOpenRefusesAWrongKeyAndANewerFormat(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, 1<<30)
	identity := etcd.Open(t).Identity()
	require.Equal(t, identity, etcd.Open(t).Identity())
	require.EqualValues(t, 1, identity.Epoch)

	other, err := keyring.Generate(time.Now())
	require.NoError(t, err)
	_, err = store.Open(t.Context(), etcd.Backend, func() *keyring.Ring { return other })
	require.ErrorContains(t, err, "wrong key file")

	identity.Format = store.NewestFormat + 1
	newer, err := json.Marshal(identity)
	require.NoError(t, err)
	_, err = etcd.Backend.KV.Put(t.Context(), store.Prefix+"store", string(newer))
	require.NoError(t, err)
	_, err = store.Open(t.Context(), etcd.Backend, func() *keyring.Ring { return etcd.Ring })
	require.ErrorContains(t, err, "has format 3")
}

func TestAnotherMemberReadsWhatANewDataKeyHasSealed(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, 1<<30)
	ring := etcd.Ring
	open := func() *store.Store {
		s, err := store.Open(t.Context(), etcd.Backend, func() *keyring.Ring { return ring })
		require.NoError(t, err)
		return s
	}
	leader, follower := open(), open()
	put(t, leader, "old", "before")
	added, err := ring.Add(keyring.Generation, time.Now())
	require.NoError(t, err)
	ring, err = added.Activate(keyring.Generation)
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, leader.Rekey(t.Context(), func(c *store.Change) error {
			_, err := c.Commit(t.Context())
			return err
		}))
	}
	require.Len(t, leader.Identity().Keys, 2)
	put(t, leader, "new", "after")

	got, err := follower.Read(t.Context(), clientv3.OpGet("new"))
	require.NoError(t, err)
	_, err = follower.Keys().Open(nil, "new", got.First(0).Value)
	require.ErrorIs(t, err, keyring.ErrUnknownKey, "new data must get the new data key")
	require.Equal(t, "after", get(t, follower, "new").Value)
	require.Equal(t, "before", get(t, follower, "old").Value)
}

// A removed member closes its database while requests are still coming.
func TestLocalReadsFailCleanlyWhileTheMemberStops(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, 1<<30)
	etcd.Open(t)
	etcd.Backend.Hold = time.Second
	s := etcd.Open(t)
	failure := make(chan error)
	go func() {
		var err error
		for err == nil {
			err = s.Refresh(t.Context())
		}
		failure <- err
	}()
	require.NoError(t, etcd.Member.Stop())
	require.Equal(t, problem.Unavailable, problem.KindOf(<-failure))
}

func TestStoredJSONOfTheIdentity(t *testing.T) {
	t.Parallel()
	stored := `{"format":1,"id":"ID","epoch":2,"keys":[{"id":3,"generation":"g","wrapped":"a2V5"}]}`
	key := keyring.WrappedKey{ID: 3, Generation: "g", Wrapped: []byte("key")}
	got, err := json.Marshal(store.Identity{Format: 1, ID: "ID", Epoch: 2, Keys: []keyring.WrappedKey{key}})
	require.NoError(t, err)
	require.Equal(t, stored, string(got))
}

func TestCacheFollowsChangesAndSkipsADamagedRecord(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	cache := store.NewCache[string](s, "m/")
	put(t, s, "m/a", "first")
	put(t, s, "m/b", "first")
	put(t, s, "m/c", "first")
	before, err := cache.Current(t.Context())
	require.NoError(t, err)

	commit(t, s, func(c *store.Change) {
		c.Put("m/a", "second")
		c.Delete("m/b")
		c.PutSealed("m/damaged", []byte("not sealed"))
	})
	after, err := cache.Local(t.Context())
	require.NoError(t, err)
	require.Equal(t, map[string]store.Record[string]{"a": get(t, s, "m/a"), "c": get(t, s, "m/c")}, after)
	require.Equal(t, "first", before["a"].Value, "a map that was handed out must not change")
}
