package guides

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/providers"
)

// The page runs in a network namespace that has only loopback, and with no engine on PATH.
// Until its step "unplug", stand-ins there serve the real tofu and the real provider under their makers' host names.
func TestAirGap(t *testing.T) {
	t.Parallel()
	if !harness.InOwnNamespaces(t) {
		return
	}
	interfaces, err := net.Interfaces()
	require.NoError(t, err)
	for _, each := range interfaces {
		require.Equal(t, each.Flags&net.FlagLoopback != 0, each.Flags&net.FlagUp != 0, "only loopback is up: %s", each.Name)
	}
	internet := origintest.Start(t, append(origintest.TofuHosts, providers.TofuHost)...)
	tofu := releaseTofu(t, internet)
	random := releaseRandom(t, internet)

	shell := newShell(t)
	shell.env[0] = pathWithoutEngines(t)
	// The quota keeps the mirror from asking the test's disk for 8 GiB.
	shell.env = append(append(shell.env, internet.Env()...), "TFSTATE_ENGINE_MIRROR_KEY="+internet.KeyFile, "TFSTATE_CLUSTER_QUOTA=64MiB")
	shell.standIns = append(shell.standIns, standIn{"1.11.5", tofu}, standIn{"3.9.0", random}, standIn{"linux_amd64", api.ThisPlatform})
	r := reader{t: t, shell: shell}
	r.unplug = func() {
		internet.Cut()
		r.runUnseen("unplug", "unset HTTPS_PROXY SSL_CERT_FILE TFSTATE_ENGINE_MIRROR_KEY; if command -v tofu terraform; then false; fi")
	}
	r.follow("guide/air-gap.md")
}

// releaseTofu returns its version.
func releaseTofu(t *testing.T, internet *origintest.Internet) string {
	program := harness.Tool(t, "tofu")
	printed := harness.RequireSuccess(t, harness.Run(t, exec.CommandContext(t.Context(), program, "version")))
	id := api.ArchiveID{Name: "tofu", Version: regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(printed), Platform: api.ThisPlatform}
	internet.ReleaseTofu(id, origintest.Zip(t, id, harness.ReadFile(t, program)))
	return id.Version
}

// releaseRandom returns its version.
func releaseRandom(t *testing.T, internet *origintest.Internet) string {
	const name = providers.TofuHost + "/hashicorp/random"
	program := harness.At(t, harness.Glob(t, harness.RepoPath(".tools", "providers", name, "*", api.ThisPlatform, "terraform-provider-*")), 0)
	id := api.ArchiveID{Name: name, Version: filepath.Base(filepath.Dir(filepath.Dir(program))), Platform: api.ThisPlatform}
	internet.Release(id, origintest.Zip(t, id, harness.ReadFile(t, program)))
	return id.Version
}

// pathWithoutEngines returns a PATH with only the programs that the page and its shell need.
func pathWithoutEngines(t *testing.T) string {
	dir := t.TempDir()
	require.NoError(t, os.Symlink(harness.Binary(t), filepath.Join(dir, "tfstate")))
	for _, name := range []string{"env", "cat"} {
		require.NoError(t, os.Symlink(harness.Tool(t, name), filepath.Join(dir, name)))
	}
	return "PATH=" + dir
}
