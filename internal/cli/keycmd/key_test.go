package keycmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command/commandtest"
	"tfstate/internal/store/keyring"
)

// newKeyFile returns a CLI, and the path of the key file that its commands use.
func newKeyFile(t *testing.T) (*commandtest.CLI, string) {
	t.Helper()
	cli := commandtest.New(t, Key, Keygen, stepWithoutWait("activate", activate), stepWithoutWait("retire", retire))
	path := cli.DataDir.KeyFile()
	require.NoError(t, os.WriteFile(path, []byte(cli.OK("keygen")), 0o600))
	return cli, path
}

func load(t *testing.T, path string) *keyring.Ring {
	t.Helper()
	ring, err := keyring.Load(path)
	require.NoError(t, err)
	return ring
}

// statuses returns the status of each key of one kind, oldest first.
func statuses(t *testing.T, path string, kind keyring.Kind) (all []string) {
	t.Helper()
	for _, e := range entriesOf(load(t, path)) {
		if e.Kind == kind {
			all = append(all, e.Status)
		}
	}
	return all
}

// memberWith returns the status of a member that has loaded this key file.
func memberWith(name string, ring *keyring.Ring) api.Member {
	member := api.Member{Name: name, Joined: true, SealedWith: ring.ID(), Generations: &api.Keys{}, Authorities: &api.Keys{}}
	member.Generations.Held, member.Generations.Active = ring.IDs(keyring.Generation)
	member.Authorities.Held, member.Authorities.Active = ring.IDs(keyring.ClientAuthority)
	return member
}

func setMembers(cli *commandtest.CLI, members ...api.Member) {
	commandtest.Reply(cli, api.GetCluster, api.ClusterStatus{Quorum: true, Members: members})
}

func TestTheThreeStepsOfARotation(t *testing.T) {
	for kind, flag := range map[keyring.Kind]string{keyring.Generation: "", keyring.ClientAuthority: " --authority"} {
		cli, path := newKeyFile(t)
		step := func(name string) string { return cli.OK(strings.Fields("key " + name + flag)...) }
		require.Contains(t, step("activate"), "is already active")
		require.Contains(t, step("retire"), "older than the active one")

		require.Contains(t, step("add"), "`tfstate key activate"+flag+"`")
		require.Equal(t, []string{"active", "added"}, statuses(t, path, kind))

		setMembers(cli, memberWith("a", load(t, path)), api.Member{Name: "not-joined"})
		require.Contains(t, step("activate"), "`tfstate key retire"+flag+"`")
		require.Equal(t, []string{"old", "active"}, statuses(t, path, kind))

		setMembers(cli, memberWith("a", load(t, path)))
		require.Contains(t, cli.Fails(strings.Fields("key retire"+flag)...), "not confirmed")
		step("retire --yes")
		require.Equal(t, []string{"active"}, statuses(t, path, kind))
	}
}

func TestRetireKeepsTheKeyOfOlderBackups(t *testing.T) {
	cli, path := newKeyFile(t)
	oldID := load(t, path).ID()
	cli.OK("key", "add")
	setMembers(cli, memberWith("a", load(t, path)))
	cli.OK("key", "activate")
	setMembers(cli, memberWith("a", load(t, path)))
	kept := path + ".retired-" + oldID
	require.Contains(t, cli.OK("key", "retire", "--yes"), kept)
	require.True(t, load(t, kept).Has(oldID))
	require.False(t, load(t, path).Has(oldID))
}

func TestRetireLosesNoKeyThatWasAddedDuringTheQuestion(t *testing.T) {
	cli, path := newKeyFile(t)
	cli.OK("key", "add")
	setMembers(cli, memberWith("a", load(t, path)))
	cli.OK("key", "activate")
	setMembers(cli, memberWith("a", load(t, path)))
	result := cli.RunAnswering(func() { cli.Run("key", "add", "--authority") }, "key", "retire")
	require.Contains(t, result.Stderr, "nothing was done")
	require.Equal(t, []string{"active", "added"}, statuses(t, path, keyring.ClientAuthority))
	require.Equal(t, []string{"old", "active"}, statuses(t, path, keyring.Generation))
}

func TestActivateLosesNoKeyThatWasAddedWhileItAskedTheMembers(t *testing.T) {
	cli, path := newKeyFile(t)
	cli.OK("key", "add")
	ring := load(t, path)
	other := filepath.Join(t.TempDir(), "other.key")
	require.NoError(t, os.WriteFile(other, ring.Marshal(), 0o600))
	cli.OK("key", "add", "--authority", "--key-file", other)
	commandtest.Handle(cli, api.GetCluster, func(api.NoParams) (api.ClusterStatus, error) {
		return api.ClusterStatus{Quorum: true, Members: []api.Member{memberWith("a", ring)}}, os.Rename(other, path)
	})
	require.Contains(t, cli.Fails("key", "activate"), "has changed meanwhile")
	require.Equal(t, []string{"active", "added"}, statuses(t, path, keyring.ClientAuthority))
}

// stepWithoutWait returns a top-level command for a step that does not wait for the members to catch up.
func stepWithoutWait(use string, step func(rotation) error) func() *cobra.Command {
	return func() *cobra.Command {
		return newStep(use, "", func(r rotation) error {
			r.waitFor = 0
			return step(r)
		})
	}
}

func TestAStepIsRefusedWhileAMemberIsBehind(t *testing.T) {
	cli, path := newKeyFile(t)
	original := load(t, path)
	cli.OK("key", "add")
	added := load(t, path)

	commandtest.Reply(cli, api.GetCluster, api.ClusterStatus{})
	require.Contains(t, cli.Fails("activate"), "the cluster is not serving")
	setMembers(cli, memberWith("a", added), memberWith("b", original))
	require.Contains(t, cli.Fails("activate"), "member b does not have")
	setMembers(cli, memberWith("a", added), api.Member{Name: "down", Joined: true})
	require.Contains(t, cli.Fails("activate"), "member down does not have")
	require.Equal(t, []string{"active", "added"}, statuses(t, path, keyring.Generation))

	setMembers(cli, memberWith("a", added))
	cli.OK("activate")
	require.Contains(t, cli.Fails("retire", "--yes"), "member a has not moved")
	notResealed := memberWith("a", load(t, path))
	notResealed.SealedWith = original.ID()
	setMembers(cli, notResealed)
	require.Contains(t, cli.Fails("retire", "--yes"), "member a has not moved")
	forked := memberWith("a", load(t, path))
	forked.PendingForks = 1
	setMembers(cli, forked)
	require.Contains(t, cli.Fails("retire", "--yes"), "member a has yet to hand over the data of a fork")
	require.Equal(t, []string{"old", "active"}, statuses(t, path, keyring.Generation))
}

func TestTheKeyFileKeepsItsModeAndTheLinkToIt(t *testing.T) {
	cli, path := newKeyFile(t)
	require.NoError(t, os.Chmod(path, 0o640))
	link := filepath.Join(t.TempDir(), "link")
	require.NoError(t, os.Symlink(path, link))
	cli.OK("key", "add", "--key-file", link)
	require.Equal(t, []string{"active", "added"}, statuses(t, path, keyring.Generation))
	info, err := os.Stat(path)
	require.NoError(t, err)
	require.EqualValues(t, 0o640, info.Mode().Perm())
}

func TestKeygenMakesItsOutputFilePrivate(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "cluster.key"))
	require.NoError(t, err)
	defer file.Close()
	require.NoError(t, file.Chmod(0o644))
	makePrivate(file)
	info, err := file.Stat()
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
}
