// Package makers serves the real tofu and the real provider random under their makers' host names, on loopback.
// Those are what docs/guide/air-gap.md fetches.
package makers

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/providers"
)

// Sites are the makers' sites, and the one version that each has.
type Sites struct {
	*origintest.Internet
	TofuVersion, RandomVersion string
}

// Start serves them until the test ends.
func Start(t *testing.T) Sites {
	internet := origintest.Start(t, append(origintest.TofuHosts, providers.TofuHost)...)
	return Sites{Internet: internet, TofuVersion: releaseTofu(t, internet), RandomVersion: releaseRandom(t, internet)}
}

func releaseTofu(t *testing.T, internet *origintest.Internet) (version string) {
	program := harness.Tool(t, "tofu")
	cmd := exec.CommandContext(t.Context(), program, "version") //nolint:gosec // it is the tests' own tofu
	printed := harness.RequireSuccess(t, harness.Run(t, cmd))
	id := api.ArchiveID{Name: "tofu", Version: regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(printed), Platform: api.ThisPlatform}
	internet.ReleaseTofu(id, origintest.Zip(t, id, harness.ReadFile(t, program)))
	return id.Version
}

func releaseRandom(t *testing.T, internet *origintest.Internet) (version string) {
	const name = providers.TofuHost + "/hashicorp/random"
	program := harness.At(t, harness.Glob(t, harness.RepoPath(".tools", "providers", name, "*", api.ThisPlatform, "terraform-provider-*")), 0)
	id := api.ArchiveID{Name: name, Version: filepath.Base(filepath.Dir(filepath.Dir(program))), Platform: api.ThisPlatform}
	internet.Release(id, origintest.Zip(t, id, harness.ReadFile(t, program)))
	return id.Version
}
