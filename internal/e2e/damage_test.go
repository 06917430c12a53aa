package e2e

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"google.golang.org/protobuf/proto"

	"tfstate/internal/api"
	"tfstate/internal/fixture"
)

// rot flips one bit of the newest large chunk in the member's database file, as a failing disk would. The member may be running.
func (m *member) rot() {
	m.tb.Helper()
	path := m.file("etcd/member/snap/db")
	content := readFile(m.tb, path)
	db, err := bbolt.Open(writeFile(m.tb, filepath.Join(m.tb.TempDir(), "copy"), content), 0o600, &bbolt.Options{ReadOnly: true})
	require.NoError(m.tb, err)
	var chunk []byte
	require.NoError(m.tb, db.View(func(tx *bbolt.Tx) error {
		return tx.Bucket([]byte("key")).ForEach(func(_, value []byte) error {
			var kv mvccpb.KeyValue
			err := proto.Unmarshal(value, &kv)
			if bytes.HasPrefix(kv.Key, []byte("tfstate/chunk/")) && len(kv.Value) > 1000 {
				chunk = kv.Value
			}
			return err
		})
	}))
	require.NoError(m.tb, db.Close())
	require.NotEmpty(m.tb, chunk)

	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	require.NoError(m.tb, err)
	defer f.Close()
	for _, rest, found := bytes.Cut(content, chunk); found; _, rest, found = bytes.Cut(rest, chunk) {
		_, err := f.WriteAt([]byte{chunk[len(chunk)-1] ^ 1}, int64(len(content)-len(rest)-1))
		require.NoError(m.tb, err)
	}
}

func TestDamageIsFoundNamedAndRepaired(t *testing.T) {
	t.Parallel()
	m, first := lone(t, "TFSTATE_BACKUP_INTERVAL=1s", "TFSTATE_BACKUP_KEEP=1"), fixture.Small("L", 0, "")
	m.admin().want(200, "POST", "/states/app", first)
	m.admin().want(200, "POST", "/states/app", someState)
	require.Contains(t, m.ok("cluster", "check"), "sound")
	file := m.saveBackup()
	m.waitLog("made a backup")
	m.stop()
	m.rot()
	m.start()
	m.waitReady()

	r, err := m.admin().try(t.Context(), "GET", "/states/app", nil)
	require.True(t, err != nil && bytes.HasPrefix(someState, r.body), "the read must break off, and give no wrong byte")
	pulled := m.cli("state", "pull", "app")
	failedWith(t, pulled)
	require.Empty(t, pulled.stdout)
	failedWith(t, m.cli("cluster", "check"), "version 2 of app", "tfstate state push app FILE --force", "tfstate state rollback app --version 1")
	require.EqualValues(t, 1, m.metric("tfstate_damaged_items"))

	// Backups go on, but one with damage in it does not push out the sound one.
	m.waitLog("records are damaged")
	sound, err := filepath.Glob(m.file("backups/*.backup"))
	require.NoError(t, err)
	require.Len(t, sound, 1)
	m.ok("backup", "verify", sound[0])
	failedWith(t, m.cli("backup", "verify", m.saveBackup()), "already damaged when it was made")

	out := filepath.Join(m.home, "out")
	m.ok("backup", "export", file, out)
	m.ok("state", "push", "app", filepath.Join(out, "app.tfstate"), "--force", "--yes")
	m.admin().holds("/states/app", someState)
	require.True(t, cliJSON[api.Check](m, "cluster", "check").Sound)
}

func TestAMemberThatRottedWhileStoppedMendsItselfOnce(t *testing.T) {
	t.Parallel()
	f := formed(t, quickElections)
	a, _, c := f.three()
	a.admin().want(200, "POST", "/states/app", someState)
	for range 2 {
		f.waitHealthy()
		f.requireEverywhere("/states/app", someState)
		c.stop()
		c.rot()
		startAll(c)
	}
	eventually(t, func() error { return expect(c.metric("tfstate_stood_down") == 1, "still up") })
	c.requireStoodDown("check its disk")
	kept, err := filepath.Glob(c.file("etcd.corrupt-*"))
	require.NoError(t, err)
	require.Len(t, kept, 1)
	a.admin().want(200, "POST", "/states/app", fixture.Small("L", 2, ""))
}

func TestAMemberThatRotsWhileRunningIsFoundAndReplaced(t *testing.T) {
	t.Parallel()
	f := formed(t, quickElections, "TFSTATE_UPKEEP_INTERVAL=1s")
	leader := f.waitHealthy()
	other := f.without(leader)[0]
	other.admin().want(200, "POST", "/states/app", someState)
	// Hashes are compared when there is something to compact, so nothing happens while nothing is written.
	time.Sleep(4 * time.Second)
	leader.rot()
	failedWith(t, other.cli("cluster", "check"), "on "+leader.name+": version 1 of app", "so rebuild "+leader.name)

	s, serial := other.admin(), uint64(0)
	eventually(t, func() error {
		serial++
		s.want(200, "POST", "/states/busy", fixture.Small("L", serial, ""))
		return expect(strings.Contains(leader.log(), "it gets the data from the others instead"), "not found yet")
	})
	s.want(200, "POST", "/states/busy", fixture.Small("L", serial+1, ""))
	f.waitHealthy()
	f.requireEverywhere("/states/app", someState)
	require.True(t, cliJSON[api.Check](other, "cluster", "check").Sound)
}
