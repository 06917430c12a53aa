package cloud

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

const chainOfWorkspaces = `apiVersion: tfstate/v1
name: c
engine: ENGINE
workspace: "${instance}"
approval: manual
protected: true
instances: {stage: {}}
modules:
  - {name: app, path: app, state: "acme/app-${instance}", backend: replace}
`

// Code that was applied by hand in a workspace plans no change as a chain, and then lives on as one, on a worker too.
func TestAChainTakesOverCodeThatUsesTheWorkspace(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		member := harness.StartMember(t)
		const main = `resource "terraform_data" "a" { triggers_replace = "web-${terraform.workspace}" }` + "\n"
		member.OK("workspace", "set", "acme/app-stage")
		byHand := member.CloudWorkspace(engine, member.CreateToken("ann", "write:acme/*"), harness.RemoteBlock, `prefix = "app-"`, main)
		byHand.Env = append(byHand.Env, "TF_WORKSPACE=stage")
		byHand.OK("init")
		byHand.Apply()

		file := strings.Replace(chainOfWorkspaces, "ENGINE", engine, 1)
		project := member.Project().Write(
			"chain.yaml", strings.Replace(file, "workspace:", "# workspace:", 1),
			"app/main.tf", main,
			"app/backend.tf", string(harness.ReadFile(t, byHand.Path("backend.tf"))))
		plan := []string{"chain", "plan", ".", "--instance", "stage", "--detailed-exitcode"}
		withoutKey := project.Run(plan...)
		require.Equal(t, 2, withoutKey.ExitCode, withoutKey.Output())
		require.Contains(t, withoutKey.Stderr, "add `workspace: NAME`")
		project.Write("chain.yaml", file)
		withKey := project.Run(plan...)
		require.Zero(t, withKey.ExitCode, withKey.Output())
		require.NotContains(t, withKey.Stderr, "warning")

		inits := func() int {
			return strings.Count(string(harness.ReadFile(t, filepath.Join(project.Home, "calls"))), " init ")
		}
		initsBefore := inits()
		project.Write("app/more.tf", `output "name" { value = terraform.workspace }`)
		project.Apply("--instance", "stage")
		require.Equal(t, initsBefore, inits(), "the gateway's new address is no reason for an init")
		applied := member.NewestVersion("acme/app-stage")
		require.Equal(t, "OperationTypeApply", applied.Operation)
		require.Empty(t, applied.Flags)
		require.Contains(t, project.OK("chain", "exec", ".", "app", "--instance", "stage", "--", engine, "output", "name"), `"stage"`)

		// The plan waits for approval, so another gateway applies it. The first may not lock for an apply.
		project.Write("app/more.tf", `resource "terraform_data" "b" {
  provisioner "local-exec" {
    when    = destroy
    command = "test ${terraform.workspace} = stage"
  }
}`)
		submitted := project.Run("chain", "submit", ".", "--instance", "stage", "--wait")
		digest := regexp.MustCompile(`--plan (\w+)`).FindStringSubmatch(submitted.Output())
		require.NotNil(t, digest, submitted.Output())
		project.OK("chain", "approve", "c", "--instance", "stage", "--plan", digest[1], "--wait")
		require.Equal(t, 2, *member.NewestVersion("acme/app-stage").Resources)
		harness.RequireFailure(t, byHand.Run("plan"), "no apply may begin")

		project.OK("chain", "delete", "c", "--instance", "stage", "--yes", "--wait")
		require.Zero(t, *member.NewestVersion("acme/app-stage").Resources)
		require.Empty(t, member.Locks())
	})
}
