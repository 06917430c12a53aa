package cluster

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"golang.org/x/sync/errgroup"

	"tfstate/internal/host/datadir"
	"tfstate/internal/store/cluster/etcdfile"
)

// startCluster returns three members that serve. The first has founded the cluster.
func startCluster(t *testing.T) []*Member {
	t.Helper()
	members := startEmptyMembers(t, "a", "b", "c")
	eventually(t, func(collect *assert.CollectT) {
		_, err := members[0].Admin().Init(t.Context())
		require.NoError(collect, err)
	})
	for _, m := range members {
		await(t, m, m.Serving())
		require.NoError(t, m.Readiness.WhyNotServing())
	}
	return members
}

// writeMoreThanTheLogKeeps leaves a member that lacks these writes no way to catch up but a copy of the database.
func writeMoreThanTheLogKeeps(t *testing.T, through *Member) {
	t.Helper()
	var writers errgroup.Group
	writers.SetLimit(50)
	for range 3 * raftEntriesKept {
		writers.Go(func() error {
			return retryPut(t, through, "filler")
		})
	}
	require.NoError(t, writers.Wait())
}

// retryPut outlasts an election, which a busy machine can cause.
func retryPut(t *testing.T, through *Member, key string) (err error) {
	for range 20 {
		if _, err = through.life.currentNode().client.Put(t.Context(), key, ""); err == nil {
			break
		}
	}
	return err
}

// damageKey changes a key in a running member's database. Its index in memory still has the right one.
func damageKey(t *testing.T, m *Member, key, damaged string) {
	t.Helper()
	n := m.life.currentNode()
	eventually(t, func(collect *assert.CollectT) { require.NoError(collect, n.sync(t.Context())) })
	n.server.Backend().ForceCommit()
	defer n.server.Backend().ForceCommit()
	tx := n.server.Backend().BatchTx()
	tx.LockOutsideApply()
	defer tx.Unlock()
	revisions, records := tx.UnsafeRange(schema.Key, []byte{0}, []byte{0xff}, 0)
	for i, record := range records {
		if bytes.Contains(record, []byte(key)) {
			tx.UnsafePut(schema.Key, bytes.Clone(revisions[i]), bytes.ReplaceAll(record, []byte(key), []byte(damaged)))
		}
	}
}

func TestAMemberDoubtsACopyOfTheDatabaseWithADamagedKey(t *testing.T) {
	t.Parallel()
	// Both of the others get the damage, since either may be the one that sends its database.
	damageOthers := func(t *testing.T, members []*Member) {
		require.NoError(t, retryPut(t, members[0], "a sound key"))
		writeMoreThanTheLogKeeps(t, members[0])
		for _, m := range members[:2] {
			damageKey(t, m, "a sound key", "a wrong key")
		}
	}
	requireDistrust := func(collect require.TestingT, m *Member) {
		require.Regexp(collect, "whose is right|holds damaged data|data is damaged", m.Readiness.WhyNotServing())
	}

	t.Run("when it joins", func(t *testing.T) {
		t.Parallel()
		members := startCluster(t)
		require.NoError(t, members[2].Stop())
		damageOthers(t, members)
		wiped := *members[2].cfg
		wiped.Dir = datadir.Dir(t.TempDir())
		joined := start(t, wiped)
		await(t, joined, joined.Serving())
		requireDistrust(t, joined)
	})

	t.Run("when it has fallen behind", func(t *testing.T) {
		t.Parallel()
		members := startCluster(t)
		behind := members[2].life.currentNode()
		for _, m := range members[:2] {
			m.life.currentNode().server.CutPeer(types.ID(behind.id()))
		}
		damageOthers(t, members)
		for _, m := range members[:2] {
			m.life.currentNode().server.MendPeer(types.ID(behind.id()))
		}
		eventually(t, func(collect *assert.CollectT) { requireDistrust(collect, members[2]) })
	})
}

func TestOfTwoMembersThatDifferNeitherServes(t *testing.T) {
	t.Parallel()
	members := startCluster(t)
	require.NoError(t, members[2].Stop())
	require.NoError(t, retryPut(t, members[0], "a sound key"))
	damageKey(t, members[1], "a sound key", "a wrong key")
	members[1].selfCheck.doubt()
	eventually(t, func(collect *assert.CollectT) {
		require.ErrorContains(collect, members[0].Readiness.WhyNotServing(), "whose is right")
	})
}

func TestALearnerIsNotTheOnlyVoter(t *testing.T) {
	t.Parallel()
	members := []*membership.Member{{ID: 1}, {ID: 2, RaftAttributes: membership.RaftAttributes{IsLearner: true}}}
	require.True(t, isOnlyVoter(&etcdfile.Data{Log: &etcdfile.Log{MemberID: 1}, Members: members}))
	require.False(t, isOnlyVoter(&etcdfile.Data{Log: &etcdfile.Log{MemberID: 2}, Members: members}))
}
