package mirror

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/install/mirrortest"
)

func fileOf(member *harness.Member, archive []byte) string {
	return member.DataFile(fmt.Sprintf("mirror/%x", sha256.Sum256(archive)))
}

func waitForCopy(t *testing.T, member *harness.Member, archive []byte) {
	t.Helper()
	harness.Eventually(t, func() error {
		got, _ := os.ReadFile(fileOf(member, archive))
		return harness.Check(string(got) == string(archive), "member %s has no sound copy", member.Name)
	})
}

// The steps share one cluster, and each builds on those before it.
func TestTheMirrorOfThreeMembers(t *testing.T) {
	t.Parallel()
	const unlisted = "unlisted.test"
	internet := origintest.Start(t, unlisted)
	script := "#!/bin/sh\n[ $1 = version ] && echo OpenTofu v7.1.0 && exit\nexec " + harness.Tool(t, "tofu") + ` "$@"`
	engines, key := mirrortest.Serve(t, mirrortest.Release{Name: "tofu", Version: "7.1.0", Binary: []byte(script)})
	cluster := harness.StartCluster(t, append(internet.Env(), harness.SmallQuota, harness.QuickElections,
		"TFSTATE_ENGINE_MIRROR="+engines, "TFSTATE_ENGINE_MIRROR_KEY="+key,
		"TFSTATE_MIRROR_UPSTREAM=true", "TFSTATE_MIRROR_ALLOWED_HOSTS=*.example.test,"+strings.TrimPrefix(engines, "http://"))...)
	a, b, c := cluster.Three()
	admin := newUser(t, internet, a.CreateToken("admin", "admin:*"), a, b, c)
	reader := a.CreateToken("reader", "read:nothing")

	locked := origintest.Provider("locked", "1.2.0")
	lockedZip := internet.ReleaseStub(locked)
	admin.Write("main.tf", requiring(locked))
	harness.RequireSuccess(t, byHand(t, admin, "terraform", "init"))
	lockPath := filepath.Join(admin.Dir, ".terraform.lock.hcl")
	lockFile := string(harness.ReadFile(t, lockPath))
	require.Contains(t, lockFile, fmt.Sprintf("zh:%x", sha256.Sum256(lockedZip)))

	t.Log("add takes a lock file that the registry has made")
	require.Regexp(t, `Added .*/locked 1.2.0 .*signed by [0-9A-F]{16}, a lock file`, admin.OK("mirror", "add", "--lock-file", lockPath))
	require.Contains(t, admin.OK("mirror", "add", "--lock-file", lockPath), "already")

	t.Log("add takes a folder that `providers mirror` has made")
	folder := origintest.Provider("folder", "0.3.0")
	internet.ReleaseStub(folder)
	maker := newUser(t, internet, reader, a).Write("main.tf", requiring(folder))
	harness.RequireSuccess(t, byHand(t, maker, "tofu", "providers", "mirror", "made"))
	require.Contains(t, admin.OK("mirror", "add", "--dir", filepath.Join(maker.Dir, "made")), "checked: the folder's hashes")

	t.Log("an archive that twelve ask three members for is downloaded once")
	wanted := origintest.Provider("wanted", "2.0.0")
	wantedZip := internet.ReleaseStub(wanted)
	var asking errgroup.Group
	for i := range 12 {
		asker := cluster.Members[i%3].API(reader)
		asking.Go(func() error {
			got, err := client.Download(t.Context(), asker, api.PullArchive, wanted)
			if err != nil {
				return err
			}
			return harness.Check(string(got) == string(wantedZip), "the archive differs")
		})
	}
	require.NoError(t, asking.Wait())
	require.Equal(t, 1, internet.Requests(origintest.AddressOf(wanted)))

	t.Log("both engines fill the mirror on demand, by hand")
	for i, engine := range []string{"terraform", "tofu"} {
		onDemand := origintest.Provider("ondemand", fmt.Sprint("3.0.", i))
		waitFor := internet.ReleaseStub(onDemand)
		user := newUser(t, internet, reader, a).Write("main.tf", requiring(onDemand))
		configure(t, user, networkMirror(cluster.Members[i]), credentials(cluster.Members[i], reader))
		harness.RequireSuccess(t, byHand(t, user, engine, "init"))
		waitForCopy(t, c, waitFor)
	}

	t.Log("so does a chain on a machine with no way out of its own, for its engine too")
	cutOff := origintest.Start(t)
	cutOff.Cut()
	inChain := origintest.Provider("inchain", "1.0.0")
	internet.ReleaseStub(inChain)
	harness.RequireSuccess(t, initChain(newUser(t, cutOff, a.CreateToken("chains", "write:chains/*"), a, b, c).Write(
		"chain.yaml", harness.ChainFile("tofu", "name: app, path: app")+"engineVersion: '>= 7'\n", "app/main.tf", requiring(inChain)), "tofu"))
	require.Regexp(t, `(?s)inchain +1.0.0 .*\ntofu +7.1.0 .*signed by`, a.OK("mirror", "list"))

	t.Log("a host that is not listed is not asked")
	a.Client(reader).WantError(404, "may not fetch from", "GET", "/mirror/providers/"+unlisted+"/acme/some/index.json", nil)
	require.Zero(t, internet.Requests(unlisted+"/.well-known/terraform.json"))

	t.Log("with no way out, both engines install from each member, and the lock file stays as it is")
	internet.Cut()
	internet.Handle(origintest.AddressOf(locked), http.NotFound) // A member may still have a connection.
	user := newUser(t, internet, reader, a).Write("main.tf", requiring(locked), ".terraform.lock.hcl", lockFile)
	install := func(engine string, member *harness.Member) {
		configure(t, user, networkMirror(member), credentials(member, reader))
		harness.RequireSuccess(t, byHand(t, user, engine, "init"))
		// Tofu words the comment at the top otherwise.
		_, pins, _ := strings.Cut(lockFile, "provider ")
		require.True(t, strings.HasSuffix(string(harness.ReadFile(t, filepath.Join(user.Dir, ".terraform.lock.hcl"))), pins))
	}
	for _, member := range cluster.Members {
		install("terraform", member)
		install("tofu", member)
	}

	t.Log("a damaged archive is not served, and comes back")
	waitForCopy(t, b, lockedZip)
	harness.WriteFile(t, fileOf(b, lockedZip), []byte(strings.Replace(string(lockedZip), "locked", "LOCKED", 1)))
	install("tofu", b)
	waitForCopy(t, b, lockedZip)
	require.Equal(t, 1.0, b.Metric("tfstate_mirror_damaged_archives_total"))

	t.Log("two members take an archive while the third is down, and that gets all of them back after it is rebuilt")
	c.Wipe()
	late := origintest.Provider("late", "1.0.0")
	lateZip := origintest.Zip(t, late, []byte("late"))
	admin.Write("folder/"+late.Name+"/"+late.FileName(), string(lateZip)).OK("mirror", "add", "--dir", "folder")
	require.FileExists(t, fileOf(a, lateZip))
	require.FileExists(t, fileOf(b, lateZip))
	require.Regexp(t, `mirror .*what member c has`, a.CLI(a.WithServeFlags("doctor")...).Output())
	c.Start()
	for _, archive := range [][]byte{lockedZip, wantedZip, lateZip} {
		waitForCopy(t, c, archive)
	}

	t.Log("other bytes are refused until the archive is removed, which frees every disk")
	admin.Write("folder/"+late.Name+"/"+late.FileName(), string(origintest.Zip(t, late, []byte("other"))))
	harness.RequireFailure(t, admin.Run("mirror", "add", "--dir", "folder"), "with other bytes", "tfstate mirror rm "+late.Name)
	admin.OK("mirror", "rm", wanted.Name, "--yes")
	for _, member := range []*harness.Member{a, b} {
		harness.Eventually(t, func() error {
			return harness.Check(!harness.Exists(fileOf(member, wantedZip)), "%s has it", member.Name)
		})
	}

	t.Log("export carries the mirror to another cluster")
	admin.OK("mirror", "export", "all.zip")
	other := harness.StartMember(t, harness.SmallQuota)
	other.OK("mirror", "import", filepath.Join(admin.Dir, "all.zip"))
	require.Equal(t, a.OK("mirror", "list"), other.OK("mirror", "list"))
}

func TestArchivesGiveWayToTheStates(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, harness.SmallQuota)
	id := origintest.Provider("some", "1.0.0")
	archive := origintest.Zip(t, id, nil)
	project := member.Project().Write("folder/"+id.Name+"/"+id.FileName(), string(archive))
	project.OK("mirror", "add", "--dir", "folder")

	// With this, every disk is short of space.
	member.Env = append(member.Env, "TFSTATE_CLUSTER_MIN_FREE_DISK=500TiB")
	member.Stop()
	member.Start()
	member.WaitLog("since the states need the space")
	member.WaitLog("this member lacks archives")
	require.NoFileExists(t, fileOf(member, archive))
	require.Equal(t, 1.0, member.Metric("tfstate_mirror_missing_archives"))
	harness.RequireFailure(t, project.Run("mirror", "add", "--dir", "folder"), "for the states", "cluster.quota")
}
