package guides

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/guides/makers"
	"tfstate/internal/e2e/harness"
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
	internet := makers.Start(t)

	shell := newShell(t)
	shell.env[0] = pathWithoutEngines(t)
	// The quota keeps the mirror from asking the test's disk for 8 GiB.
	shell.env = append(append(shell.env, internet.Env()...), "TFSTATE_ENGINE_MIRROR_KEY="+internet.KeyFile, "TFSTATE_CLUSTER_QUOTA=64MiB")
	shell.standIns = append(shell.standIns, standIn{"1.11.5", internet.TofuVersion}, standIn{"3.9.0", internet.RandomVersion},
		standIn{"linux_amd64", api.ThisPlatform})
	r := reader{t: t, shell: shell}
	r.unplug = func() {
		internet.Cut()
		r.runUnseen("unplug", "unset HTTPS_PROXY SSL_CERT_FILE TFSTATE_ENGINE_MIRROR_KEY; if command -v tofu terraform; then false; fi")
	}
	r.follow("guide/air-gap.md")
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
