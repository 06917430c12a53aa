package submitted

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

func TestAHookIsShownWithThePlanAndCannotApplyAnother(t *testing.T) {
	t.Parallel()
	member, project := startMemberWithWorker(t)
	destroyed := filepath.Join(t.TempDir(), "destroyed")
	module := `resource "terraform_data" "r" {
  provisioner "local-exec" {
    when    = destroy
    command = "touch ` + destroyed + `"
  }
}`
	entry := "name: m, path: m, hooks: {afterApply: [tofu plan -detailed-exitcode, tofu destroy -auto-approve]}"
	project.Write("chain.yaml", harness.ChainFile("tofu", entry)+"protected: true\napproval: manual\n", "m/main.tf", module)
	project.OK("chain", "submit", ".")
	chain := project.Instance(member.API(member.AdminToken()), "c")
	digest := chain.WaitForNewPlan("")
	review := project.OK("chain", "review", "c")

	project.OK("chain", "approve", "c", "--plan", digest)
	status := chain.WaitUntil(func(s api.ChainStatus) bool { return s.Phase == api.PhaseFailed || s.Phase == api.PhaseSucceeded })
	require.NoFileExists(t, destroyed)
	require.Contains(t, status.Message, "the hook afterApply")
	require.Contains(t, member.OK("state", "pull", "chains/c/default/m"), "terraform_data")
	log := project.Run("chain", "logs", "c").Output()
	require.Contains(t, log, "No changes.", "a hook may still plan")
	require.Contains(t, log, "may be changed only while its plan is applied")
	require.Regexp(t, `Hook: +m: afterApply: tofu plan -detailed-exitcode; tofu destroy -auto-approve`, review)
}

// The page on security states this limit.
func TestCodeWhosePlanHasNoChangesIsRecordedWithoutApproval(t *testing.T) {
	t.Parallel()
	member, project := startMemberWithWorker(t)
	project.Write("chain.yaml", harness.ChainFile("tofu", "name: m, path: m")+"protected: true\napproval: manual\n", "m/main.tf", `resource "terraform_data" "r" {}`)
	project.OK("chain", "submit", ".")
	project.OK("chain", "approve", "c", "--plan", project.Instance(member.API(member.AdminToken()), "c").WaitForNewPlan(""), "--wait")

	marks := filepath.Join(t.TempDir(), "marks")
	entry := "name: m, path: m, hooks: {beforePlan: echo $TFSTATE_OPERATION >> " + marks + "}"
	project.Write("chain.yaml", harness.ChainFile("tofu", entry)+"protected: true\napproval: manual\n")
	project.OK("chain", "submit", ".", "--wait")
	project.OK("chain", "delete", "c", "--yes", "--wait")
	text, err := os.ReadFile(marks)
	require.NoError(t, err)
	require.Equal(t, []string{api.RunApply, api.RunDestroy}, strings.Fields(string(text)))
}
