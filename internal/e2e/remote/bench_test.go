package remote

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// BenchmarkRemotePlan plans a module with one provider through the cloud block, by turns on a warm worker and on the user's machine.
func BenchmarkRemotePlan(b *testing.B) {
	const rounds, target = 11, 1500 * time.Millisecond
	tm := startTeam(b)
	remote := tm.laptop("tofu", harness.CloudBlock, "remote", "")
	local := tm.CloudWorkspace("tofu", tm.token, harness.CloudBlock, `name = "local"`, "")
	for _, laptop := range []*harness.Workspace{remote, local} {
		laptop.Write("main.tf", `resource "random_pet" "name" {}`)
		laptop.OK("init", "-plugin-dir", harness.RepoPath(".tools", "providers"))
	}
	remote.OK("plan")
	timePlan := func(laptop *harness.Workspace) time.Duration {
		began := time.Now()
		require.Contains(b, laptop.OK("plan"), "Plan: 1 to add")
		return time.Since(began)
	}
	var remotes, locals []time.Duration
	for range rounds {
		remotes = append(remotes, timePlan(remote))
		locals = append(locals, timePlan(local))
	}
	slices.Sort(remotes)
	slices.Sort(locals)
	more := remotes[rounds/2] - locals[rounds/2]
	b.Logf("remote %s, local %s: %s more", remotes[rounds/2], locals[rounds/2], more)
	require.LessOrEqual(b, more, target)
}
