//go:build programs

package relay_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/mirror/relay"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/install"
	"tfstate/internal/terraform/providers"
	"tfstate/internal/terraform/providers/providertest"
)

// The server has no TLS, so no engine could use its mirror directly.
func TestBothWaysInstallTheSameVersions(t *testing.T) {
	t.Setenv("TFSTATE_CLUSTER_QUOTA", "64MiB")
	server := daemontest.Start(t)
	noWayOut := origintest.Start(t)
	noWayOut.Cut()
	provider := origintest.Provider("some", "").Name
	zh := map[string]string{}
	for _, version := range []string{"1.0.0", "1.1.0", "2.0.0"} {
		id := origintest.Provider("some", version)
		archive := origintest.Zip(t, id, []byte(version))
		zh[version] = fmt.Sprintf("%x", sha256.Sum256(archive))
		_, err := client.Call(t.Context(), server.Admin, api.PutArchive, api.PutArchiveParams{ArchiveID: id, SHA256: zh[version], Body: archive})
		require.NoError(t, err)
	}
	locking := func(version, hash string) string {
		return fmt.Sprintf("provider %q {\n version = %q\n hashes = [\"zh:%s\"]\n}\n", provider, version, hash)
	}

	for _, name := range []string{"terraform", "tofu"} {
		for _, throughFolder := range []bool{false, true} {
			run := func(constraint, lockFile string) (installed string, err error) {
				dir := t.TempDir()
				main := fmt.Sprintf("terraform {\n required_providers {\n some = { source = %q, version = %q }\n }\n}\n", provider, constraint)
				require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(main), 0o600))
				require.NoError(t, os.WriteFile(filepath.Join(dir, ".terraform.lock.hcl"), []byte(lockFile), 0o600))
				env := append(noWayOut.Env(), "HOME="+t.TempDir(), "CHECKPOINT_DISABLE=1")
				i := relay.Init{
					Client: server.Admin, Cache: providers.Cache{Dir: t.TempDir()},
					Module: providers.Module{Engine: name, Private: t.TempDir(), Scratch: t.TempDir(), LockFile: []byte(lockFile), Env: env},
					Engine: engine.Engine{
						Binary: install.Binary{Name: name, Path: providertest.Engine(t, name)}, Dir: dir, Env: env,
						Mask: func(line string) string { return line }, Log: func(line string) { t.Log(line) },
					},
				}
				if throughFolder {
					i = i.ThroughFolder()
				}
				err = i.Run(t.Context())
				versions, _ := filepath.Glob(filepath.Join(dir, ".terraform", "providers", provider, "*"))
				return fmt.Sprint(versions), err
			}
			t.Log(name, "through a folder:", throughFolder)

			installed, err := run("~> 1.0", "")
			require.NoError(t, err)
			require.Contains(t, installed, "/1.1.0]")
			installed, err = run("~> 1.0", locking("1.0.0", zh["1.0.0"]))
			require.NoError(t, err)
			require.Contains(t, installed, "/1.0.0]")
			_, err = run("~> 1.0", locking("1.0.0", zh["2.0.0"]))
			require.ErrorContains(t, err, "Failed to install provider")
			_, err = run(">= 3.0", "")
			require.Contains(t, problem.HintOf(err), "--provider '"+provider+"@>= 3.0.0'")
		}
	}
	const inits = 2 * 2 * 3
	require.Contains(t, server.Do(server.AdminToken, "GET", "/metrics", "").Body,
		fmt.Sprintf(`{code="200",method="GET",route="/api/v1/mirror/archive"} %d`+"\n", inits), "one download for each that installs")
}
