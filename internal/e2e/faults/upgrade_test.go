//go:build faults

package faults

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// Members of the first release serve beside current ones, all through an upgrade and back.
// In each mix either kind leads, gives its data to a wiped member of the other kind, and serves an apply.
func TestRollingUpgrade(t *testing.T) {
	released, current := harness.FirstRelease(t), harness.Binary(t)
	cluster := harness.NewCluster(t, 3, faultEnv...)
	for _, member := range cluster.Members {
		member.Program = []string{released}
	}
	cluster.Form()
	u := &upgrade{faultRun: startRunWith(t, cluster, *faultSeed, light, firstProtocol), applied: map[*harness.Member]*harness.Workspace{}}
	for _, member := range cluster.Members {
		u.applied[member] = member.Workspace("tofu", u.token, "applied", "")
	}
	u.applyThroughEach()

	for _, binary := range []string{current, released} {
		for i, member := range cluster.Members {
			u.note("member %s becomes %s", member.Name, binary)
			u.restartAs(member, binary)
			u.applyThroughEach()
			if i < len(cluster.Members)-1 {
				changed, unchanged := member, cluster.Members[i+1]
				u.rejoinUnder(changed, unchanged)
				u.rejoinUnder(unchanged, changed)
			}
			cluster.WaitSound()
		}
	}
	require.Empty(t, u.finish())
	for _, member := range cluster.Members {
		require.Empty(t, harness.Glob(t, member.DataFile("etcd.*")), "member %s took its data for damaged", member.Name)
		require.NotContains(t, member.Log(), "serves nothing")
	}
}

// A current member heals from two of the first release, and so does not need the upgrade to be finished.
func TestRollingUpgradeSurvivesDamage(t *testing.T) {
	cluster := harness.NewCluster(t, 3, faultEnv...)
	upgraded := cluster.Members[0]
	for _, member := range cluster.Without(upgraded) {
		member.Program = []string{harness.FirstRelease(t)}
	}
	cluster.Form()
	r := startRunWith(t, cluster, *faultSeed, light, firstProtocol)
	for _, name := range []string{"flip when idle", "unusable files", "revert"} {
		cluster.WaitHealthy()
		r.awaitWrites()
		r.note("%s", name)
		fileFaults[name](r, upgraded)
	}
	require.Empty(t, r.finish())
}

type upgrade struct {
	*faultRun
	// applied has a workspace for each member. All have the same state, to which each apply adds a resource.
	applied   map[*harness.Member]*harness.Workspace
	resources string
}

func (u *upgrade) restartAs(member *harness.Member, binary string) {
	member.Program = []string{binary}
	member.Restart()
	u.cluster.WaitHealthy()
	u.awaitWrites()
}

func (u *upgrade) applyThroughEach() {
	for _, member := range u.cluster.Members {
		u.resources += harness.Resource(fmt.Sprint("r", len(u.resources)))
		u.applied[member].Write("main.tf", u.resources)
		require.Contains(u.t, u.applied[member].OK("apply", "-auto-approve"), "1 added, 0 changed, 0 destroyed")
	}
}

// rejoinUnder wipes a member while another leads, and so sends it the data. It then kills that leader.
func (u *upgrade) rejoinUnder(leader, wiped *harness.Member) {
	u.makeLeader(leader)
	u.note("member %s is wiped while %s leads", wiped.Name, leader.Name)
	processFaults["wipe"](u.faultRun, wiped)
	u.cluster.WaitHealthy()
	u.awaitWrites()
	processFaults["kill"](u.faultRun, leader)
	u.cluster.WaitHealthy()
	u.awaitWrites()
}

// makeLeader restarts whoever leads until this member does. A leader that stops hands over to another.
func (u *upgrade) makeLeader(member *harness.Member) {
	harness.Eventually(u.t, func() error {
		leader := u.cluster.WaitHealthy()
		if leader == member {
			return nil
		}
		leader.Restart()
		return fmt.Errorf("member %s leads", leader.Name)
	})
}
