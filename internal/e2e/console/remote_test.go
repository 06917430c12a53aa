package console

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

func TestARemoteRunIsApprovedAndCancelledOnItsPages(t *testing.T) {
	t.Parallel()
	s := startSite(t, "write:acme/*")
	s.OK("workspace", "set", "acme/app", "--execution", "remote")
	laptop := s.member.CloudWorkspace("tofu", s.member.AdminToken(), harness.CloudBlock, `name = "app"`, harness.Resource("web"))
	laptop.OK("init")
	_, address, _ := strings.Cut(laptop.OK("plan", "-out=saved"), s.member.URL())

	tab := s.tab
	require.Equal(t, 200, tab.open(strings.Fields(address)[0]))
	tab.waitForText("Plan 1", "terraform_data.web", "tofu plan -out")
	tab.press("Approve")
	tab.press("Approve and apply")
	tab.waitForText("Run 2 has ended: applied")

	// No worker is in this pool, so the next run stays queued.
	s.OK("workspace", "set", "acme/app", "--pool", "empty")
	apply := exec.CommandContext(t.Context(), laptop.Program, "apply", "-auto-approve")
	apply.Dir = laptop.Dir
	apply.Env = laptop.Env
	wait := harness.Start(t, apply)
	tab.open("/ui/state?name=acme/app")
	tab.press("Its runs")
	tab.waitForText("apply 3")
	tab.checkLayout("workspace-runs", "/ui/chain?chain=workspaces&instance=acme/app")
	tab.press("apply 3")
	tab.waitForText("pool empty has none")
	tab.press("Cancel the run")
	tab.press("Cancel the run")
	tab.waitForText("cancelled")
	require.Equal(t, 1, wait().ExitCode)
}
