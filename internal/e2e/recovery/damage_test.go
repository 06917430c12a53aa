package recovery

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

const databaseFile = "etcd/member/snap/db"

// corruptDatabase flips one bit of the newest large chunk in the member's database file, as a failing disk would.
// The member may be running.
func corruptDatabase(member *harness.Member) {
	tb := member.TB
	tb.Helper()
	path := member.DataFile(databaseFile)
	content := readWhileUnchanged(tb, path)
	chunk := newestLargeChunk(tb, content)
	flipped := []byte{chunk[len(chunk)-1] ^ 1}

	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(tb, err)
	defer file.Close()
	// A running member may be moving the page just now, so go on until no intact copy turns up.
	for bytes.Contains(content, chunk) {
		for _, end := range endsOf(chunk, content) {
			_, err := file.WriteAt(flipped, int64(end-1))
			require.NoError(tb, err)
		}
		time.Sleep(250 * time.Millisecond)
		content = harness.ReadFile(tb, path)
	}
}

// readWhileUnchanged returns a file as it was at one moment, by reading it until two reads agree.
// A single read of a database in use can mix pages from before and after a commit, and bbolt panics on such a file.
func readWhileUnchanged(tb testing.TB, path string) []byte {
	tb.Helper()
	var content []byte
	harness.Eventually(tb, func() error {
		content = harness.ReadFile(tb, path)
		return harness.Check(bytes.Equal(content, harness.ReadFile(tb, path)), "%s keeps changing", path)
	})
	return content
}

// newestLargeChunk returns a stored chunk's bytes, given the bytes of a database file.
func newestLargeChunk(tb testing.TB, database []byte) []byte {
	tb.Helper()
	path := harness.WriteFile(tb, filepath.Join(tb.TempDir(), "copy"), database)
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true})
	require.NoError(tb, err)
	var chunk []byte
	require.NoError(tb, db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("key")).ForEach(func(_, value []byte) error {
			var pair mvccpb.KeyValue
			if err := proto.Unmarshal(value, &pair); err != nil {
				return err
			}
			if bytes.HasPrefix(pair.Key, []byte("tfstate/chunk/")) && len(pair.Value) > 1000 {
				chunk = pair.Value
			}
			return nil
		})
	}))
	require.NoError(tb, db.Close())
	require.NotEmpty(tb, chunk)
	return chunk
}

// endsOf returns the offset just after each copy of part in whole.
func endsOf(part, whole []byte) []int {
	var ends []int
	offset := 0
	for {
		found := bytes.Index(whole[offset:], part)
		if found < 0 {
			return ends
		}
		offset += found + len(part)
		ends = append(ends, offset)
	}
}

// A flipped bit on a single server never reaches a client. The check names the state and the repair, and the repair works.
func TestDamageIsFoundNamedAndRepaired(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_BACKUP_INTERVAL=1s", "TFSTATE_BACKUP_KEEP=1")
	first := fixture.Small("L", 0, "")
	member.Admin().Want(200, "POST", "/states/app", first)
	member.Admin().Want(200, "POST", "/states/app", harness.SomeState)
	require.Contains(t, member.OK("cluster", "check"), "sound")
	file := member.SaveBackup()
	member.WaitLog("made a backup")
	member.Stop()
	corruptDatabase(member)
	member.Start()
	member.WaitReady()

	reply, err := member.Admin().Try(t.Context(), "GET", "/states/app", nil)
	require.Error(t, err, "the read must break off")
	require.True(t, bytes.HasPrefix(harness.SomeState, reply.Body), "the read must give no wrong byte")
	pulled := member.CLI("state", "pull", "app")
	harness.RequireFailure(t, pulled, "tfstate cluster check")
	require.Empty(t, pulled.Stdout)
	harness.RequireFailure(t, member.CLI("cluster", "check"), "version 2 of app", "tfstate state push app FILE --force",
		"tfstate state rollback app --version 1")
	require.EqualValues(t, 1, member.Metric("tfstate_damaged_items"))

	// Backups go on, but one with damage in it does not push out the sound one.
	member.WaitLog("records are damaged")
	sound := harness.Glob(t, member.DataFile("backups/*.backup"))
	require.Len(t, sound, 1)
	member.OK("backup", "verify", sound[0])
	harness.RequireFailure(t, member.CLI("backup", "verify", member.SaveBackup()), "already damaged when it was made")

	out := filepath.Join(member.Home, "out")
	member.OK("backup", "export", file, out)
	member.OK("state", "push", "app", filepath.Join(out, "app.tfstate"), "--force", "--yes")
	member.Admin().WantBody("/states/app", harness.SomeState)
	require.True(t, harness.CLIJSON[api.Check](member, "cluster", "check").Sound)
}

// waitRebuilt waits until the damaged members have set their data aside, and all is sound again.
func waitRebuilt(cluster *harness.Cluster, damaged ...*harness.Member) {
	cluster.TB.Helper()
	for _, member := range damaged {
		member.WaitLog("it gets the data from the others instead")
	}
	// The member closes its ports for a moment as it starts over.
	for _, member := range damaged {
		harness.Eventually(cluster.TB, func() error {
			_, after, _ := strings.Cut(member.Log(), "it gets the data from the others instead")
			return harness.Check(strings.Contains(after, "msg=ready"), "member %s is not back", member.Name)
		})
	}
	cluster.WaitHealthy()
	cluster.RequireEverywhere("/states/app", harness.SomeState)
	cluster.Members[0].OK("cluster", "check")
	for _, member := range cluster.Members {
		kept := harness.Glob(cluster.TB, member.DataFile("etcd.corrupt-*"))
		require.Equal(cluster.TB, slices.Contains(damaged, member), len(kept) == 1, "member %s", member.Name)
	}
}

// startClusterWithState returns three members that all have SomeState on disk.
func startClusterWithState(t *testing.T, env ...string) *harness.Cluster {
	t.Helper()
	cluster := harness.StartCluster(t, append(env, harness.QuickElections)...)
	cluster.Members[0].Admin().Want(200, "POST", "/states/app", harness.SomeState)
	cluster.RequireEverywhere("/states/app", harness.SomeState)
	waitOnDisk(cluster.Members[0], cluster.Members...)
	return cluster
}

// waitOnDisk waits until the members read SomeState from their database files, and no longer from memory.
func waitOnDisk(writer *harness.Member, members ...*harness.Member) {
	writer.TB.Helper()
	// Once a later change is in a file, all of the state is.
	lockAndWaitOnDisk(writer, "written-later", members)
	// etcd answers reads from a cache of its last commit, until the next write.
	lockAndWaitOnDisk(writer, "written-last", members)
}

func lockAndWaitOnDisk(writer *harness.Member, state string, members []*harness.Member) {
	tb := writer.TB
	tb.Helper()
	writer.Admin().Want(200, "LOCK", "/states/"+state, harness.LockJSON("a"))
	for _, member := range members {
		harness.Eventually(tb, func() error {
			written := bytes.Contains(harness.ReadFile(tb, member.DataFile(databaseFile)), []byte(state))
			return harness.Check(written && member.Metric(harness.SizeInUseMetric) > 400<<10, "not on disk yet")
		})
	}
}

// A member that finds a damaged value at its start gets the data from the others.
func TestAMemberDamagedWhileStoppedMendsItself(t *testing.T) {
	t.Parallel()
	cluster := startClusterWithState(t)
	_, _, c := cluster.Three()
	c.Stop()
	corruptDatabase(c)
	harness.StartAll(c)
	waitRebuilt(cluster, c)
}

// When a starting member differs from a damaged leader, it is the leader that is rebuilt.
func TestASoundMemberThatMeetsADamagedOneAtItsStartStays(t *testing.T) {
	t.Parallel()
	cluster := startClusterWithState(t)
	leader := cluster.WaitHealthy()
	sound := cluster.Without(leader)[0]
	sound.Stop()
	corruptDatabase(leader)
	sound.Start()
	waitRebuilt(cluster, leader)
}

// Two members with the same damage do not outvote the one whose data verifies.
func TestTheOneSoundCopyBeatsTwoThatAgree(t *testing.T) {
	t.Parallel()
	cluster := startClusterWithState(t)
	leader := cluster.WaitHealthy()
	sound := cluster.Without(leader)[0]
	other := cluster.Without(leader)[1]
	corruptDatabase(leader)
	corruptDatabase(other)
	harness.RequireFailure(t, sound.CLI("cluster", "check"), "on "+leader.Name+": version 1 of app",
		"Member "+sound.Name+" has a sound copy")
	waitRebuilt(cluster, leader, other)
}

// Damage is found without anyone asking. The damaged member serves no client, but keeps voting until the third member is back.
func TestDamageIsFoundByHashAndToleratedWhileTheQuorumNeedsIt(t *testing.T) {
	t.Parallel()
	cluster := startClusterWithState(t, "TFSTATE_UPKEEP_INTERVAL=1s")
	leader := cluster.WaitHealthy()
	sound := cluster.Without(leader)[0]
	absent := cluster.Without(leader)[1]
	absent.Stop()
	corruptDatabase(leader)

	// Hashes are compared after a compaction, which takes writes.
	admin := sound.Admin()
	serial := uint64(0)
	harness.Eventually(t, func() error {
		serial++
		admin.PostUntilAccepted("/states/busy", fixture.Small("L", serial, ""))
		return harness.Check(strings.Contains(sound.Log(), "a member's data is damaged"), "not found yet")
	})
	admin.PostUntilAccepted("/states/busy", fixture.Small("L", serial+1, ""))
	leader.Admin().Want(503, "GET", "/states/busy", nil)

	absent.Start()
	waitRebuilt(cluster, leader)
}

// When two members differ and neither is provably damaged, both stop serving until the third decides.
func TestTwoCopiesThatVerifyYetDifferWaitForTheThird(t *testing.T) {
	t.Parallel()
	cluster := startClusterWithState(t, "TFSTATE_UPKEEP_INTERVAL=1s")
	a, b, c := cluster.Three()
	b.WaitCompacted()
	c.Stop()
	b.Stop()
	a.Stop()
	// Nothing refers to an audit entry, so a copy that lacks one still verifies.
	db, err := bbolt.Open(b.DataFile(databaseFile), 0o600, nil)
	require.NoError(t, err)
	require.NoError(t, db.Update(func(tx *bbolt.Tx) error {
		cursor := tx.Bucket([]byte("key")).Cursor()
		for key, value := cursor.First(); key != nil; key, value = cursor.Next() {
			if bytes.Contains(value, []byte("tfstate/audit/")) {
				return cursor.Delete()
			}
		}
		return os.ErrNotExist
	}))
	require.NoError(t, db.Close())
	// Without a checkpoint, as on the first start after an upgrade, only the other members can show what is missing.
	require.NoError(t, os.Remove(b.DataFile("etcd/checkpoint.json")))
	harness.StartAll(a, b)

	harness.Eventually(t, func() error {
		return harness.Check(strings.Contains(a.Log()+b.Log(), "too few members have the same data"), "not found yet")
	})
	a.Admin().Want(503, "GET", "/states/app", nil)
	b.Admin().Want(503, "GET", "/states/app", nil)

	c.Start()
	waitRebuilt(cluster, b)
}

// Backups read everything. Without them, a member still finds damage to what nobody asks for.
func TestDamageIsFoundWhileBackupsAreOff(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_BACKUP_DISABLED=true", "TFSTATE_BACKUP_INTERVAL=1s")
	member.Admin().Want(200, "POST", "/states/app", harness.SomeState)
	waitOnDisk(member, member)
	corruptDatabase(member)
	member.WaitLog("found damaged data")
	require.NotZero(t, member.Metric("tfstate_damaged_items"))
}
