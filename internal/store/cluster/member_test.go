package cluster

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/config"
	"tfstate/internal/host/datadir"
)

// startEmptyMembers starts members that list each other on loopback, and share a key.
func startEmptyMembers(t *testing.T, names ...string) []*Member {
	t.Helper()
	cfg := loneConfig(t)
	cfg.FoundAlone = false
	cfg.ElectionTimeout = 500 * time.Millisecond
	// Each port is held until just before its member opens it.
	var reserved []net.Listener
	for _, name := range names {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		reserved = append(reserved, listener)
		peerPort := listener.Addr().(*net.TCPAddr).Port
		cfg.Members = append(cfg.Members, config.Member{Name: name, Host: "127.0.0.1", Port: peerPort - 1})
	}
	var members []*Member
	for i, listed := range cfg.Members {
		cfg.Name = listed.Name
		cfg.PeerListen = listed.PeerAddress()
		cfg.Dir = datadir.Dir(t.TempDir())
		require.NoError(t, reserved[i].Close())
		members = append(members, start(t, cfg))
	}
	return members
}

// eventually repeats a step that an election on a busy machine can make fail.
func eventually(t *testing.T, step func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, step, time.Minute, 50*time.Millisecond)
}

func TestThreeMembersFormAClusterAndOneIsRemoved(t *testing.T) {
	t.Parallel()
	members := startEmptyMembers(t, "a", "b", "c")
	a, b, c := members[0], members[1], members[2]
	require.Error(t, b.Readiness.Ready(t.Context()))
	require.False(t, b.Monitor.Status(t.Context()).Initialized)

	eventually(t, func(collect *assert.CollectT) {
		status, err := b.Admin().Init(t.Context())
		require.NoError(collect, err)
		require.Len(collect, status.Members, 3)
	})
	require.True(t, a.Founder.Founded(), "the first of the list founds, whoever is asked")
	require.False(t, b.Founder.Founded())
	for _, m := range members {
		await(t, m, m.Serving())
		require.True(t, m.Record.get().Voted)
	}

	eventually(t, func(collect *assert.CollectT) {
		_, err := c.Admin().Init(t.Context())
		require.ErrorContains(collect, err, "it already exists")
		require.True(collect, b.Monitor.AllUseKey(t.Context(), b.cfg.Ring().ID()))
		view, _ := b.Monitor.View()
		require.Equal(collect, 1, view.FailuresTolerated())
		checks, err := b.Admin().Check(t.Context())
		require.NoError(collect, err)
		for _, check := range checks {
			require.Equal(collect, 1, check.States)
		}
	})

	eventually(t, func(collect *assert.CollectT) {
		_ = b.Admin().Remove(t.Context(), "a", func() error { return nil }) // a try that fails may still have removed it
		require.True(collect, isClosed(a.StoodDown()))
	})
	require.ErrorContains(t, a.Readiness.WhyNotServing(), "was removed from the cluster")
	require.True(t, HasData(a.cfg.Dir))
	eventually(t, func(collect *assert.CollectT) { require.NoError(collect, c.Readiness.Ready(t.Context())) })
}

func TestAMemberServesNothingWhileItsDataIsInDoubt(t *testing.T) {
	t.Parallel()
	m := start(t, loneConfig(t))
	await(t, m, m.Serving())
	for state, wantErr := range map[dataState]string{
		dataTrusted:     "",
		dataInDoubt:     "not yet known whose is right",
		dataQuarantined: "holds damaged data",
		dataToReplace:   "holds damaged data",
	} {
		m.selfCheck.setDataState(state)
		requireOutcome(t, wantErr, m.Readiness.WhyNotServing())
		require.Equal(t, state == dataTrusted, m.Readiness.MayActAsLeader(), state)
	}
}
