package store_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/store"
	"tfstate/internal/store/storetest"
)

func readTimes(ctx context.Context, t *testing.T, s *store.Store, times int, opts ...clientv3.OpOption) {
	t.Helper()
	for range times {
		_, err := store.Get[string](ctx, s, "key", opts...)
		require.NoError(t, err)
	}
}

func TestHowOftenReadsAskAQuorum(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, 1<<30)
	s, meter := etcd.OpenMetered(t)

	readTimes(t.Context(), t, s, 3)
	require.Equal(t, 3, meter.Take().QuorumReads, "without ShareQuorum")

	readTimes(store.ShareQuorum(t.Context(), 0), t, s, 3)
	require.Equal(t, 3, meter.Take().QuorumReads, "once the answer is too old")

	shared := store.ShareQuorum(t.Context(), time.Hour)
	readTimes(shared, t, s, 1, clientv3.WithSerializable())
	readTimes(shared, t, s, 3)
	require.Equal(t, 1, meter.Take().QuorumReads, "a serializable read vouches for no other")

	readTimes(store.ShareQuorum(shared, time.Hour), t, s, 3)
	require.Equal(t, 1, meter.Take().QuorumReads, "in a request within that one")

	reopened, meter := etcd.OpenMetered(t)
	readTimes(shared, t, reopened, 3)
	require.Equal(t, 1, meter.Take().QuorumReads, "in another store")

	etcd.Backend.External = true
	external, meter := etcd.OpenMetered(t)
	readTimes(store.ShareQuorum(t.Context(), time.Hour), t, external, 3)
	require.Equal(t, 3, meter.Take().QuorumReads, "on an external etcd")
}

func TestAFailedReadVouchesForNoOther(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, 1<<30)
	faulty := &faultyKV{KV: etcd.Backend.KV}
	etcd.Backend.KV = faulty
	s, meter := etcd.OpenMetered(t)
	shared := store.ShareQuorum(t.Context(), time.Hour)

	faulty.fault = func(context.Context, func() (*clientv3.TxnResponse, error)) (*clientv3.TxnResponse, error) {
		return nil, rpctypes.ErrPermissionDenied
	}
	_, err := store.Get[string](shared, s, "key")
	require.Error(t, err)

	readTimes(shared, t, s, 1)
	require.Equal(t, 1, meter.Take().QuorumReads)
}
