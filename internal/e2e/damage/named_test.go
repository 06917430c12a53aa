package damage

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
	"tfstate/internal/store/cluster/damagetest"
)

func inflict(member *harness.Member, harm damagetest.Harm, place damagetest.Place) damagetest.Damage {
	member.TB.Helper()
	random := rand.New(rand.NewPCG(*damageSeed, 0))
	done, err := damagetest.Kind{Harm: harm, Place: place}.Apply(member.DataDir(), random)
	require.NoError(member.TB, err)
	return done
}

var netStateKey = damagetest.LiveKey("tfstate/state/prod/net")

// requireDoctorReportsDamage requires that doctor tells of damage that the member has mended by itself.
func requireDoctorReportsDamage(member *harness.Member) {
	member.TB.Helper()
	require.Regexp(member.TB, `(?m)^warn .*damage`, member.CLI("doctor").Output())
}

// An idle cluster has compacted, so etcd compares no hashes. A follower with a flipped bit in a state's key must
// not answer "no state", or an apply would create everything again.
func TestAnApplyThroughAFollowerWithAFlippedKeyCreatesNothing(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.QuickElections, quickUpkeep)
	leader := cluster.WaitHealthy()
	follower := cluster.Without(leader)[0]
	workspace := follower.Workspace("tofu", leader.CreateToken("ci", "write:*"), "prod/net", harness.Resource("network"))
	workspace.Apply()
	applied := leader.Admin().Want(200, "GET", netState, nil).Body
	leader.WaitCompacted()
	follower.WaitCompacted()

	follower.Stop()
	inflict(follower, damagetest.Flip, netStateKey)
	follower.Start()
	follower.WaitReady()
	require.Contains(t, workspace.OK("apply", "-auto-approve"), "0 added, 0 changed, 0 destroyed")
	cluster.RequireEverywhere(netState, applied)
	leader.Admin().Want(200, "LOCK", netState, harness.LockJSON("first"))
	follower.Admin().Want(423, "LOCK", netState, harness.LockJSON("second"))

	require.NotZero(t, follower.Metric(lastDamageMetric))
	require.Zero(t, leader.Metric(lastDamageMetric))
	requireDoctorReportsDamage(follower)
	cluster.WaitSound()
}

// A lone member has no other copy. It repairs what its own files prove, and names its backup for the rest.
func TestALoneMemberRepairsOrNamesItsBackup(t *testing.T) {
	t.Parallel()
	for _, age := range []age{fresh, compacted} {
		t.Run(string(age), func(t *testing.T) {
			t.Parallel()
			o := newOriginal(t, history{members: 1, age: age})
			after := func(t *testing.T, harm damagetest.Harm, place damagetest.Place, want outcome) *trial {
				tr := newTrial(t, o, 0)
				tr.noteDamage(inflict(tr.victim, harm, place))
				require.Equal(t, want, tr.startVictim())
				return tr
			}
			t.Run("a flipped key", func(t *testing.T) {
				requireDoctorReportsDamage(after(t, damagetest.Flip, netStateKey, repaired).victim)
			})
			t.Run("a flipped value", func(t *testing.T) {
				tr := after(t, damagetest.Flip, damagetest.LiveValue("tfstate/state/prod/net"), servesRest)
				tr.victim.Admin().Want(500, "GET", netState, nil)
				tr.victim.Admin().WantBody("/states/large", largeState)
			})
			t.Run("a WAL that is cut off", func(t *testing.T) {
				tr := after(t, damagetest.Cut, damagetest.WALEntry, servesNone)
				require.Contains(t, tr.victim.Log(), tr.newestBackup())
				requireRestorable(tr.victim, tr.newestBackup())
			})
		})
	}
}

// requireRestorable requires that the backup which a member has named makes a server again.
func requireRestorable(member *harness.Member, backup string) {
	member.TB.Helper()
	member.Stop()
	keyFile := member.DataFile(damagetest.KeyFile)
	restored := harness.NewSingleMember(member.TB)
	restored.OK("backup", "restore", backup, "--key-file", keyFile)
	restored.Args = append(restored.Args, "--key-file", keyFile)
	restored.Start()
	restored.WaitReady()
	restored.OK("cluster", "check")
}

// A member whose files are unusable rejoins by itself, however often. It keeps the newest three of the copies that it sets aside.
func TestAMemberWithUnusableFilesRejoinsEveryTime(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, newOriginal(t, history{members: 3, age: fresh}), 2)
	others := tr.cluster.Without(tr.victim)

	// While the others have no quorum, its files may be needed. So it waits, and leaves them where they are.
	kinds := damagetest.UnusableKinds()
	inflict(tr.victim, kinds[0].Harm, kinds[0].Place)
	harness.StartAll(tr.victim, others[0])
	tr.victim.Admin().Want(503, "GET", netState, nil)
	require.Equal(t, 1, tr.victim.CLI("doctor").ExitCode)
	require.Empty(t, setAside(tr.victim))
	others[1].Start()
	require.Equal(t, rejoined, tr.awaitHealed())
	requireDoctorReportsDamage(tr.victim)

	made := setAside(tr.victim)
	for _, kind := range kinds[1:] {
		tr.victim.Stop()
		t.Log(inflict(tr.victim, kind.Harm, kind.Place))
		harness.WriteFile(t, tr.victim.DataFile("etcd/mark"), []byte(kind.String()))
		require.Equal(t, rejoined, tr.startVictim())
		made = append(made, folderMarked(tr.victim, kind.String()))
		require.ElementsMatch(t, made[max(0, len(made)-3):], setAside(tr.victim))
	}
}

// folderMarked returns the folder that was set aside with this text in its file "mark".
func folderMarked(member *harness.Member, text string) string {
	member.TB.Helper()
	for _, folder := range setAside(member) {
		mark, _ := os.ReadFile(filepath.Join(folder, "mark"))
		if string(mark) == text {
			return folder
		}
	}
	member.TB.Fatalf("the files were not kept after: %s", text)
	return ""
}

// A member that joins afresh applies the raft log, if that is still whole. The others then copy from it.
func TestWhenEveryCopyIsDamagedAWholeLogMendsAll(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, newOriginal(t, history{members: 3, age: fresh}), 2)
	for _, member := range tr.cluster.Members {
		inflict(member, damagetest.Flip, damagetest.LiveValue("tfstate/state/written-last"))
	}
	// Only its value could repair this key, so the member sets its files aside.
	inflict(tr.victim, damagetest.Flip, damagetest.LiveValue("tfstate/state/prod/net"))
	inflict(tr.victim, damagetest.Flip, netStateKey)
	harness.StartAll(tr.cluster.Members...)
	for _, client := range tr.original.clients {
		harness.Eventually(t, func() error { return tr.probe(client) })
	}
	tr.cluster.WaitSound()
}
