package access

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// The cluster key is replaced while clients write and read, and none of their requests fails.
func TestKeyRotationUnderLoad(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3, harness.QuickElections)
	a, b, c := cluster.Three()
	distributeKey(cluster.KeyFile, a, b, c)
	cluster.Form()
	a.Admin().Want(200, "POST", "/states/old", harness.SomeState)
	oldBackup := a.SaveBackup()
	authority := harness.ReadFile(t, a.DataFile("ca.pem"))
	token := a.CreateToken("load", "write:*")
	load := startWritingAndReading(cluster, token)
	defer load.Finish()

	key := ownKeyFile(a)
	a.OK("key", "add")
	distributeKey(key, b)
	harness.RequireFailure(t, a.CLI("key", "activate"), "member c does not have")
	distributeKey(key, c)
	a.OK("key", "activate")
	distributeKey(key, b, c)
	a.OK("key", "retire", "--yes")
	distributeKey(key, b, c)
	harness.Eventually(t, func() error {
		for _, shown := range a.ClusterStatus().Members {
			if shown.Generations == nil || len(shown.Generations.Held) > 1 {
				return fmt.Errorf("member %s has not retired the old key", shown.Name)
			}
		}
		return nil
	})
	load.Finish()
	require.Empty(t, load.Failures)
	require.NotZero(t, load.Requests)
	require.Len(t, b.Audit("--action", "key.rotate"), 1)
	require.Equal(t, authority, harness.ReadFile(t, c.DataFile("ca.pem")), "clients are not affected")

	// Members that have run since before the rotation accept one that has only ever known the new key.
	c.Wipe()
	c.Start()
	cluster.WaitHealthy()
	a.Restart()
	cluster.RequireEverywhere("/states/old", harness.SomeState)

	retired := harness.Glob(t, key+".retired-*")
	require.Len(t, retired, 1)
	harness.RequireFailure(t, a.CLI("backup", "verify", oldBackup), "wrong key file")
	a.OK("backup", "verify", oldBackup, "--key-file", retired[0])
	a.OK("backup", "verify", a.SaveBackup())
	harness.RequireFailure(t, a.CLI("backup", "verify", a.SaveBackup(), "--key-file", cluster.KeyFile), "wrong key file")

	// A file that would lock the member out of its data is not taken.
	distributeKey(cluster.KeyFile, b)
	b.WaitLog("keeping the key in use")
	require.Contains(t, a.OK("cluster", "status"), "do not stop member b")
	b.Admin().WantBody("/states/old", harness.SomeState)
}

// The authority that clients trust can be replaced without changing the key that seals the data.
func TestAuthorityRotatesByItself(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	token := member.CreateToken("ci", "write:*")
	stale := member.Workspace("terraform", token, "app", harness.Resource("one"))
	generation := harness.At(t, member.ClusterStatus().Members, 0).SealedWith
	waitForAuthorities := func(want int) {
		harness.Eventually(t, func() error {
			count := bytes.Count(harness.ReadFile(t, member.DataFile("ca.pem")), []byte("BEGIN"))
			return harness.Check(count == want, "ca.pem has %d authorities, and not %d", count, want)
		})
	}
	member.OK("key", "add", "--authority")
	harness.RequireFailure(t, member.CLI("key", "add", "--authority"), "is not active yet")
	waitForAuthorities(2)
	stale.Apply()
	updated := member.Workspace("terraform", token, "app", harness.Resource("one"))

	member.OK("key", "activate", "--authority")
	member.OK("key", "retire", "--authority", "--yes")
	waitForAuthorities(1)
	updated.RequireNoChanges()
	harness.RequireFailure(t, stale.Run("plan"), "certificate")
	require.Equal(t, generation, harness.At(t, member.ClusterStatus().Members, 0).SealedWith)
}

func ownKeyFile(member *harness.Member) string { return filepath.Join(member.Home, "cluster.key") }

// distributeKey gives each member its own copy of a key file, as an operator would on separate machines.
func distributeKey(source string, members ...*harness.Member) {
	for _, member := range members {
		path := ownKeyFile(member)
		member.SetFlag("--key-file", path)
		staged := harness.WriteFile(member.TB, path+".new", harness.ReadFile(member.TB, source))
		require.NoError(member.TB, os.Rename(staged, path))
	}
}

// startWritingAndReading keeps writing a state through each member, and reading it back through the next one.
func startWritingAndReading(cluster *harness.Cluster, token string) *harness.Load {
	ctx := cluster.TB.Context()
	load := &harness.Load{}
	for i, member := range cluster.Members {
		writer := member.Client(token)
		reader := cluster.Members[(i+1)%len(cluster.Members)].Client(token)
		path := fmt.Sprint("/states/", i)
		estate := fixture.NewEstate(1, 100<<10)
		load.Run(func() {
			estate.Edit()
			doc := estate.Bytes()
			load.Measure(func() error {
				written, writeErr := writer.Try(ctx, "POST", path, doc)
				read, readErr := reader.Try(ctx, "GET", path, nil)
				return harness.Check(bytes.Equal(read.Body, doc), "%d %v, then %d %v", written.Status, writeErr,
					read.Status, readErr)
			})
		})
	}
	return load
}
