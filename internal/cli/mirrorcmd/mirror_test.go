package mirrorcmd

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command/commandtest"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/install/mirrortest"
)

// Nothing here names a provider that is not in a folder, so no registry is asked.

func start(t *testing.T) *commandtest.CLI {
	cli := commandtest.New(t, Mirror)
	t.Chdir(t.TempDir())
	return cli
}

func useServer(t *testing.T) {
	t.Setenv("TFSTATE_CLUSTER_QUOTA", "64MiB")
	s := daemontest.Start(t)
	t.Setenv("TFSTATE_SERVER", s.URL)
	t.Setenv("TFSTATE_TOKEN", s.AdminToken)
}

func write(t *testing.T, path string, content []byte) {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, content, 0o600))
}

func inFolder(t *testing.T, id api.ArchiveID, program string) []byte {
	archive := origintest.Zip(t, id, []byte(program))
	write(t, filepath.Join("folder", id.Name, id.FileName()), archive)
	return archive
}

func listed(t *testing.T, cli *commandtest.CLI) (all []api.Archive) {
	require.NoError(t, json.Unmarshal([]byte(cli.OK("mirror", "list", "--json")), &all))
	return all
}

var some = origintest.Provider("some", "1.0.0")

func TestAddChecksEveryHashThatItIsGiven(t *testing.T) {
	cli := start(t)
	useServer(t)
	archive := inFolder(t, some, "right")
	hashes := filepath.Join("folder", some.Name, "1.0.0.json")
	write(t, hashes, []byte(`{"archives":{"`+some.Platform+`":{"hashes":["h1:other"]}}}`))
	require.Contains(t, cli.Fails("mirror", "add", "--dir", "folder"), "has none of the hashes that "+hashes)
	require.NoError(t, os.Remove(hashes))

	lockFile := func(hash string) []byte {
		return fmt.Appendf(nil, "\uFEFFprovider %q {\r\n version = \"1.0.0\"\r\n hashes = [%q]\r\n}\r\n", some.Name, hash)
	}
	write(t, "good/.terraform.lock.hcl", lockFile(fmt.Sprintf("zh:%x", sha256.Sum256(archive))))
	write(t, "bad.hcl", lockFile("h1:other"))
	require.Contains(t, cli.Fails("mirror", "add", "--dir", "folder", "--lock-file", "good", "bad.hcl"), "none of the hashes that bad.hcl")
	require.Empty(t, listed(t, cli))
	require.Contains(t, cli.OK("mirror", "add", "--dir", "folder", "--lock-file", "good"), "checked: a lock file")

	t.Log("an unpacked copy of the same files is no conflict")
	write(t, filepath.Join("unpacked", some.Name, "1.0.0", some.Platform, some.Program()), []byte("right"))
	require.Contains(t, cli.OK("mirror", "add", "--dir", "unpacked"), "already")
}

func TestALockFileIsHeldAgainstEveryPlatformInAFolder(t *testing.T) {
	cli := start(t)
	other := api.ArchiveID{Name: some.Name, Version: some.Version, Platform: "plan9_arm"}
	const lockFile = "provider %q {\n version = \"1.0.0\"\n hashes = [\"zh:%x\", \"zh:%x\"]\n}\n"
	write(t, "lock.hcl", fmt.Appendf(nil, lockFile, some.Name, sha256.Sum256(inFolder(t, some, "a")), sha256.Sum256(inFolder(t, other, "b"))))
	export := []string{"mirror", "export", "all.zip", "--dir", "folder", "--lock-file", "lock.hcl"}

	inFolder(t, other, "altered")
	require.Contains(t, cli.Fails(export...), "for plan9_arm has none of the hashes that lock.hcl")
	inFolder(t, other, "b")
	cli.OK(export...)
}

func TestMistakesAreNamedBeforeAnyRequest(t *testing.T) {
	cli := start(t)
	write(t, "empty.hcl", nil)
	write(t, "broken.hcl", []byte("provider {"))
	write(t, "port.hcl", []byte(`provider "host.test:8443/a/b" { version = "1.0.0" }`))
	for args, cause := range map[string]string{
		"add":                               "say what to add",
		"add stray":                         "follows no --lock-file",
		"add --lock-file none.hcl":          "none.hcl",
		"add --lock-file empty.hcl":         "locks no provider",
		"add --lock-file broken.hcl":        "broken.hcl:1",
		"add --lock-file port.hcl":          "has a port",
		"add --dir .":                       "has no provider",
		"add --provider hashicorp/random":   "registry.opentofu.org/hashicorp/random for tofu",
		"add --engine pulumi@1.0.0":         "unknown engine",
		"add --engine tofu@newest":          "neither a version nor a constraint",
		"add --dir . --platform linux/arm":  "not a platform",
		"export --lock-file a.hcl port.hcl": "name the file to write first",
		"import empty.hcl":                  "cut short",
		"rm tofu@":                          "VERSION is empty",
		"rm tofu --platform=":               "--platform is empty",
		"import .":                          "not a file",
	} {
		require.Contains(t, cli.Fails(append([]string{"mirror"}, strings.Fields(args)...)...), cause, args)
	}
}

func TestAnExportNeedsNoServerAndIsVerifiedWhole(t *testing.T) {
	cli := start(t)
	inFolder(t, origintest.Provider("first", "1.0.0"), "sound")
	inFolder(t, some, "planted")
	engines, key := mirrortest.Serve(t, mirrortest.Release{Name: "tofu", Version: "1.9.0"}, mirrortest.Release{Name: "tofu", Version: "1.9.1", BadChecksum: true})
	export := []string{"mirror", "export", "m.zip", "--dir", "folder", "--engine-mirror", engines, "--engine-mirror-key", key, "--engine"}
	require.Contains(t, cli.Fails(append(export, "tofu")...), "does not match its checksum")
	require.NoFileExists(t, "m.zip")
	printed := cli.OK(append(export, "tofu@v1.9.0")...)
	file, err := os.ReadFile("m.zip")
	require.NoError(t, err)
	sum := fmt.Sprintf("%x", sha256.Sum256(file))
	require.Contains(t, printed, "3 archives to m.zip. Its SHA-256 is "+sum)

	useServer(t)
	for cause, damaged := range map[string][]byte{
		"is damaged at " + some.Name: bytes.Replace(file, []byte("planted"), []byte("PLANTED"), 1),
		"no sound manifest.json":     bytes.Replace(file, []byte(`"1.9.0"`), []byte(`"1.9.7"`), 1),
		"cut short":                  file[:len(file)-30],
	} {
		write(t, "damaged.zip", damaged)
		require.Contains(t, cli.Fails("mirror", "import", "damaged.zip"), cause)
	}
	require.Contains(t, cli.Fails("mirror", "import", "m.zip", "--sha256", strings.Repeat("0", 64)), "not the one that was given")
	require.Empty(t, listed(t, cli))

	cli.OK("mirror", "import", "m.zip", "--sha256", sum)
	require.Len(t, listed(t, cli), 3)
	require.Equal(t, 3, strings.Count(cli.OK("mirror", "import", "m.zip"), "already"))

	require.Contains(t, cli.Fails("mirror", "rm", "tofu", "1.9.1", "--yes"), "no such archive")
	cli.OK("mirror", "rm", "tofu@1.9.0", "--yes")
	require.Len(t, listed(t, cli), 2)
}
