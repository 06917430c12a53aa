package space

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// fillDatabase writes 1 MiB documents to the paths that next gives, until the client is refused for lack of space.
func fillDatabase(client harness.HTTPClient, next func(i uint64) string) {
	client.TB.Helper()
	for i := range uint64(200) {
		reply, err := client.Try(client.TB.Context(), "POST", next(i), fixture.Noise("L", i+1, i, 1<<20))
		require.NoError(client.TB, err)
		if reply.Status == 507 {
			return
		}
		require.Equal(client.TB, 200, reply.Status, "%s", reply.Body)
	}
	client.TB.Fatal("the database never filled up")
}

// A cluster over its quota still starts, and makes room by pruning old versions without an operator.
func TestAFullClusterRestartsAndRecoversByItself(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.QuickElections)
	a, b, _ := cluster.Three()
	admin := a.Admin()
	admin.Want(200, "POST", "/states/small", fixture.Small("L", 1, "old"))
	admin.Want(200, "POST", "/states/small", fixture.Small("L", 2, "new"))
	for serial := range uint64(40) {
		admin.Want(200, "POST", "/states/app", fixture.Noise("L", serial, serial, 600<<10))
	}
	admin.Want(409, "POST", "/states/app", fixture.Small("other", 1, "refused"))
	admin.Want(200, "LOCK", "/states/app", harness.LockJSON("long"))

	// The quota is now below the data. Not even the newest ten versions fit, so the alarm stands until the next restart.
	for _, member := range cluster.Members {
		member.Kill()
		member.Env = []string{harness.QuickElections, "TFSTATE_CLUSTER_QUOTA=2MiB"}
	}
	harness.StartAll(cluster.Members...)
	a.Admin().Want(507, "POST", "/states/small", fixture.Small("L", 3, ""))
	for _, member := range cluster.Members {
		member.WaitForStatus("/readyz", 503)
		member.WaitForStatus("/readyz?allow_full=true", 200)
	}
	for _, member := range cluster.Members {
		member.Kill()
		member.Env = []string{harness.QuickElections, "TFSTATE_CLUSTER_QUOTA=12MiB"}
	}
	harness.StartAll(cluster.Members...)
	b.Admin().WantBody("/states/app", fixture.Noise("L", 39, 39, 600<<10))

	// Far more than the quota goes through, and nobody does anything.
	admin = b.Admin()
	for serial := uint64(40); serial < 80; serial++ {
		admin.PostUntilAccepted("/states/app?ID=long", fixture.Noise("L", serial, serial, 600<<10))
	}
	cluster.WaitHealthy()
	history := a.History("app")
	require.GreaterOrEqual(t, len(history), 11)
	require.Less(t, len(history), 30)
	require.Equal(t, api.StatusRefused, history[len(history)-1].Status, "an unresolved refused write is never pruned")
	require.Len(t, a.History("small"), 2)
	require.True(t, harness.CLIJSON[api.Check](a, "cluster", "check").Sound)
	for _, member := range cluster.Members {
		require.Contains(t, member.Log(), "defragmented the database")
	}
}

// Near the quota, the token that is growing may begin no apply. Its running one still saves, and other tokens go on.
func TestNearTheQuotaOnlyTheGrowingTokenWaits(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		member := harness.StartMember(t, "TFSTATE_CLUSTER_QUOTA=32MiB")
		greedy, other := member.CreateToken("greedy", "write:*"), member.CreateToken("other", "write:other")
		running := member.Workspace(engine, greedy, "running", harness.GatedResource("slow")).ApplyUpToGate()
		next := member.Workspace(engine, greedy, "next", harness.Resource("one"))
		filler := member.Client(greedy)
		var fillers uint64
		fillDatabase(filler, func(i uint64) string { fillers = i; return fmt.Sprint("/states/filler/", i) })
		// The upload that was refused is removed again, so a save under a lock takes the database past the limit for good.
		filler.Want(200, "LOCK", "/states/filler/last", []byte(`{"ID":"last","Operation":"OperationTypePlan"}`))
		filler.Want(200, "POST", "/states/filler/last?ID=last", fixture.Noise("L", 1, 0, 3<<19))

		harness.RequireFailure(t, next.Run("apply", "-auto-approve"), "greedy is growing", "cluster.quota")
		next.OK("plan")
		harness.RequireSuccess(t, running.Finish())
		member.Workspace(engine, other, "other", harness.Resource("one")).Apply()
		require.Contains(t, member.OK("cluster", "status"), "warning: the database is nearly full")
		require.Regexp(t, `greedy .* over its share +newest versions: filler/last and \d+ more`, member.OK("cluster", "space"))

		// Nothing can be pruned: it takes an operator's purge, and no more than that.
		for i := range fillers {
			member.Admin().Want(200, "DELETE", fmt.Sprint("/api/v1/state?purge=true&name=filler/", i), nil)
		}
		member.WaitForSpaceBelow(24 << 20)
		next.Apply()
	})
}

// Each member admits changes by itself, so one that is refused on one member must not find room on another.
func TestATokenThatUsesEveryMemberHarmsNoOther(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, "TFSTATE_CLUSTER_QUOTA=32MiB")
	a := cluster.Members[0]
	greedy, prod := a.CreateToken("greedy", "write:dev/x"), a.CreateToken("prod", "write:prod/*")
	for serial := range uint64(30) {
		a.Client(prod).Want(200, "POST", "/states/prod/db", fixture.Noise("L", serial, serial, 600<<10))
	}
	var clients errgroup.Group
	for i, member := range cluster.Members {
		clients.Go(func() error {
			var reply harness.Response
			for seed := range uint64(40) {
				reply, _ = member.Client(greedy).Try(t.Context(), "POST", "/states/dev/x", fixture.Noise("L", 1, 100*uint64(i+1)+seed, 400<<10))
			}
			return harness.Check(strings.Contains(string(reply.Body), "greedy is growing"), "%d %s", reply.Status, reply.Body)
		})
	}
	require.NoError(t, clients.Wait())
	for i, member := range cluster.Members {
		client, lock := member.Client(prod), harness.LockJSON(member.Name)
		client.Want(200, "LOCK", "/states/prod/db", lock)
		client.Want(200, "POST", "/states/prod/db?ID="+member.Name, fixture.Noise("L", uint64(30+i), uint64(30+i), 600<<10))
		client.Want(200, "UNLOCK", "/states/prod/db", lock)
	}
	require.Len(t, a.History("prod/db"), 33)
}

// A full database can still be backed up, and takes writes again after a restart with a higher quota.
func TestRaisingTheQuotaEndsAFullDatabase(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_CLUSTER_QUOTA=4MiB")
	fillDatabase(member.Admin(), func(i uint64) string { return fmt.Sprint("/states/", i) })
	member.OK("backup", "save", member.Home+"/while-full.backup")
	member.Env = nil
	member.Restart()
	member.Admin().Want(200, "POST", "/states/app", harness.SomeState)
}

// One member that is short of disk is a warning. New applies are refused only when a majority is.
func TestLowDiskRefusesAppliesOnlyOnAMajority(t *testing.T) {
	t.Parallel()
	const short = "TFSTATE_CLUSTER_MIN_FREE_DISK=1PiB"
	cluster := harness.NewCluster(t, 3, harness.QuickElections)
	a, b, c := cluster.Three()
	c.Env = []string{harness.QuickElections, short}
	cluster.Form()
	require.Contains(t, a.OK("cluster", "status"), "warning: member c has only")
	c.Admin().Want(200, "LOCK", "/states/running", harness.LockJSON("a"))
	harness.Eventually(t, func() error {
		return harness.Check(strings.Contains(a.OK("cluster", "status"), "the last backup of member c failed"), "no warning")
	})

	b.Env = c.Env
	b.Restart()
	harness.Eventually(t, func() error { return harness.Check(a.Metric("tfstate_refusing_applies") == 1, "not refusing") })
	a.Admin().WantError(409, "the disk is nearly full", "LOCK", "/states/next", harness.LockJSON("b"))
	a.Admin().Want(200, "POST", "/states/running?ID=a", harness.SomeState)
}

// Defragmenting pauses a member, so none is defragmented while another is down.
func TestDefragmentationWaitsForEveryMember(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.QuickElections, "TFSTATE_CLUSTER_QUOTA=16MiB", "TFSTATE_UPKEEP_INTERVAL=500ms")
	a, b, c := cluster.Three()
	c.Stop()
	for i := range 4 {
		a.Admin().Want(200, "LOCK", fmt.Sprint("/states/", i), harness.LockJSON("a")) // a save under a lock may go nearer to the quota
	}
	const nearlyFull = 16 << 20 / 100 * 82
	for i := uint64(0); harness.At(t, a.ClusterStatus().Members, 0).Size < nearlyFull; i++ {
		reply, err := a.Admin().Try(t.Context(), "POST", fmt.Sprint("/states/", i%4, "?ID=a"), fixture.Noise("L", i, i, 400<<10))
		require.NoError(t, err)
		if reply.Status == 507 {
			break // The size in the status lags behind the writes.
		}
		require.Equal(t, 200, reply.Status, "%s", reply.Body)
	}
	for i := range 4 {
		a.OK("state", "unlock", fmt.Sprint(i), "--yes")
		a.OK("state", "rm", fmt.Sprint(i), "--purge", "--yes")
	}
	a.WaitForSpaceBelow(1 << 20)
	time.Sleep(3 * time.Second) // three chances for the leader to do what it must not
	require.NotContains(t, a.Log()+b.Log(), "defragmented")

	c.Start()
	a.WaitLog("defragmented the database")
	b.WaitLog("defragmented the database")
}

// A database file that is mostly free space is defragmented, even when the quota is far away.
func TestAMostlyEmptyFileShrinksFarFromTheQuota(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_UPKEEP_INTERVAL=200ms")
	admin := member.Admin()
	admin.Want(200, "POST", "/states/kept", harness.SomeState)
	admin.Want(200, "POST", "/states/large", fixture.Noise("L", 1, 1, 90<<20))
	member.OK("state", "rm", "large", "--purge", "--yes")
	member.WaitForSpaceBelow(4 << 20)
	member.WaitLog("defragmented the database")
	require.Less(t, member.Metric("etcd_mvcc_db_total_size_in_bytes"), float64(32<<20))
	admin.WantBody("/states/kept", harness.SomeState)
}
