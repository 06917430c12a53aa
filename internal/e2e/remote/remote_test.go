package remote

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/e2e/harness"
)

const password = "planted-password"

// mainFile can be applied only with the password, which no laptop has.
const mainFile = `
variable "names" {
  type    = set(string)
  default = ["a"]
}
variable "size" {}
variable "password" { sensitive = true }
resource "terraform_data" "r" {
  for_each = var.names
  input    = "size ${var.size} in ${terraform.workspace}"
  provisioner "local-exec" { command = "test \"$TF_VAR_password\" && echo got $TF_VAR_password" }
}
output "size" { value = var.size }
output "inputs" { value = [for r in terraform_data.r : r.input] }
`

// team is a member with a separate worker, and a user who may not read the secret.
type team struct {
	*harness.Member
	project *harness.Project
	token   string
}

func newTeam(tb testing.TB, member *harness.Member, workerFor ...*harness.Member) team {
	tb.Helper()
	tm := team{Member: member, project: member.Project(), token: member.CreateToken("bob", "write:acme/*", "submit:default")}
	tm.project.StartWorker("worker-1", harness.RemoteEnv(member.CreateToken("worker", "work:default"), workerFor...))
	set := tm.project.Command("secret", "set", "password")
	set.Stdin = strings.NewReader(password)
	harness.RequireSuccess(tb, harness.Run(tb, set))
	return tm
}

func startTeam(tb testing.TB) team {
	tb.Helper()
	member := harness.StartMember(tb, "TFSTATE_WORKER_ENABLED=false")
	return newTeam(tb, member, member)
}

// laptop returns an initialized folder for a workspace with remote execution.
func (tm team) laptop(engine, block, name, main string) *harness.Workspace {
	tm.TB.Helper()
	tm.OK("workspace", "set", "acme/"+name, "--execution", "remote", "--var", "size=1", "--env", "TF_VAR_password=from:password")
	laptop := tm.CloudWorkspace(engine, tm.token, block, fmt.Sprintf("name = %q", name), main)
	laptop.OK("init")
	return laptop
}

// waitForRun waits until the newest run of a workspace has this result.
func (tm team) waitForRun(name, result string) {
	tm.TB.Helper()
	var newest api.Run
	harness.Eventually(tm.TB, func() error {
		runs := harness.CLIJSON[[]api.Run](tm.Member, "workspace", "runs", "acme/"+name)
		if len(runs) > 0 {
			newest = runs[0]
		}
		return harness.Check(newest.Result == result, "the newest run is %+v", newest)
	})
}

// running is a command whose output can be read while it runs.
type running struct {
	*exec.Cmd
	tb  testing.TB
	log string
}

// start begins a command whose standard input stays open, as a terminal's would.
func start(laptop *harness.Workspace, args ...string) running {
	tb := laptop.TB
	tb.Helper()
	log, err := os.Create(filepath.Join(tb.TempDir(), "log"))
	require.NoError(tb, err)
	defer log.Close()
	cmd := exec.CommandContext(tb.Context(), laptop.Program, args...)
	cmd.Dir = laptop.Dir
	cmd.Env = slices.Concat(laptop.Env, []string{"TF_INPUT=1"})
	cmd.Stdout = log
	cmd.Stderr = log
	_, err = cmd.StdinPipe()
	require.NoError(tb, err)
	require.NoError(tb, cmd.Start())
	return running{Cmd: cmd, tb: tb, log: log.Name()}
}

func (r running) waitForOutput(text string) string {
	r.tb.Helper()
	var output string
	harness.Eventually(r.tb, func() error {
		output = string(harness.ReadFile(r.tb, r.log))
		return harness.Check(strings.Contains(output, text), "the output lacks %q: %s", text, output)
	})
	return output
}

// requireSuccess waits for the command's last words, and then for its end.
func (r running) requireSuccess(text string) {
	r.tb.Helper()
	output := r.waitForOutput(text)
	require.NoError(r.tb, r.Wait(), output)
}

func requireAll(tb testing.TB, text string, parts ...string) {
	tb.Helper()
	for _, part := range parts {
		require.Contains(tb, text, part)
	}
	require.NotContains(tb, text, password)
}

func TestPlanAndApplyWithTheirFlags(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		tm := startTeam(t)
		laptop := tm.laptop(engine, harness.CloudBlock, "app", mainFile)
		two := `names=["a","b"]`

		planned := laptop.Run("plan", "-detailed-exitcode", "-var", two, "-var", "size=7")
		require.Equal(t, 2, planned.ExitCode, planned.Stderr)
		requireAll(t, planned.Stdout, "on worker worker-1", "Plan: 2 to add", "size 7 in app")

		harness.RequireFailure(t, laptop.Answer("no\n", "apply"), "Apply discarded")
		applied := harness.RequireSuccess(t, laptop.Answer("yes\n", "apply", "-var", two))
		requireAll(t, applied, "Do you want to perform these actions", "got (sensitive)", "Apply complete! Resources: 2 added", `"size 1 in app"`)

		requireAll(t, laptop.OK("apply", "-auto-approve", "-var", "size=2", `-target=terraform_data.r["a"]`, `-replace=terraform_data.r["a"]`, "-var", two),
			"will be replaced, as requested", "1 added, 0 changed, 1 destroyed")
		requireAll(t, laptop.OK("apply", "-auto-approve", "-refresh-only", "-var", two, "-var", "size=9"),
			"0 added, 0 changed, 0 destroyed", `size = "9"`, `"size 1 in app"`)

		// A saved plan holds up nothing, and holds for as long as the state stays the same.
		laptop.OK("plan", "-out=overtaken")
		laptop.OK("plan", "-out=saved", "-destroy")
		requireAll(t, laptop.OK("show", "saved"), `terraform_data.r["b"] will be destroyed`, "2 to destroy")
		require.True(t, json.Valid([]byte(laptop.OK("show", "-json", "saved"))))
		requireAll(t, laptop.OK("apply", "saved"), "2 destroyed")
		harness.RequireFailure(t, laptop.Run("apply", "overtaken"), "Saved plan is discarded")
		require.Empty(t, laptop.Resources())

		laptop.Write("broken.tf", `output "x" { value = var.missing }`)
		failed := laptop.Run("apply", "-auto-approve")
		require.Equal(t, 1, failed.ExitCode)
		requireAll(t, failed.Stdout, "on broken.tf line 1", "Error: Reference to undeclared input variable")
		require.NotContains(t, tm.Log(), password)
	})
}

func TestTheRemoteBackendRunsInItsWorkingDirectoryAndReadsAnotherWorkspace(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		tm := startTeam(t)
		network := tm.laptop(engine, harness.RemoteBlock, "network", mainFile)
		requireAll(t, network.OK("apply", "-auto-approve"), "1 added")

		app := tm.laptop(engine, harness.RemoteBlock, "app", "")
		tm.OK("workspace", "set", "acme/app", "--working-directory", "prod")
		app.Write("modules/text/main.tf", `output "text" { value = file("${path.module}/../../text.txt") }`)
		app.Write("text.txt", "from above")
		app.Write("prod/backend.tf", harness.BlockFor(harness.RemoteBlock, tm.Address(), `name = "app"`))
		app.Write("prod/main.tf", fmt.Sprintf(`
module "text" { source = "../modules/text" }
data "terraform_remote_state" "network" {
  backend = "remote"
  config  = { hostname = %q, organization = "acme", workspaces = { name = "network" } }
}
output "both" { value = "${module.text.text}, ${data.terraform_remote_state.network.outputs.inputs[0]}" }
`, tm.Address()))
		app.Dir = app.Path("prod")
		app.OK("init")
		requireAll(t, harness.RequireSuccess(t, app.Answer("yes\n", "apply")), `both = "from above, size 1 in network"`)
	})
}

func TestTheQueueAndCtrlC(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		tm := startTeam(t)
		first := tm.laptop(engine, harness.CloudBlock, "app", harness.Resource("made")+harness.HeldResource)
		second := tm.laptop(engine, harness.CloudBlock, "app", harness.Resource("made")+harness.Resource("later"))

		interrupted := start(first, "apply", "-auto-approve")
		interrupted.waitForOutput("terraform_data.made: Creation complete")
		tm.project.WaitAtGate()
		queued := start(second, "apply", "-auto-approve")
		queued.waitForOutput("The run is queued: it waits for run 2 of bob")
		requireAll(t, second.OK("plan"), "Plan:")

		require.NoError(t, interrupted.Process.Signal(os.Interrupt))
		interrupted.waitForOutput("successfully cancelled")
		_ = interrupted.Wait() // The clients' exit status after an interrupt says nothing.
		// The interrupted apply has saved all three of its resources.
		queued.requireSuccess("1 added, 0 changed, 2 destroyed")
		require.Contains(t, tm.OK("workspace", "logs", "acme/app", "2"), "Interrupt received")
	})
}

func TestPoliciesAndThePlansPage(t *testing.T) {
	t.Parallel()
	tm := startTeam(t)
	tm.project.Write("policy/p.rego", `package main
deny contains "b is not allowed" if input.resource_changes[_].index == "b"`)
	tm.project.OK("policy", "put", "no-b", "policy", "--match", "workspaces/acme/*")
	laptop := tm.laptop("tofu", harness.CloudBlock, "app", mainFile)
	id := api.InstanceOfWorkspace("acme/app")
	decide := func(token string, params api.ApproveParams) error {
		plan, err := client.Call(t.Context(), tm.API(token), api.GetPlan, api.GetPlanParams{InstanceID: id})
		require.NoError(t, err)
		params.InstanceID = id
		params.Plan = plan.Digest
		_, err = client.Call(t.Context(), tm.API(token), api.ApproveChain, params)
		return err
	}

	// Someone else answers the question, on the plan's page.
	asking := start(laptop, "apply")
	asking.waitForOutput("Enter a value")
	require.NoError(t, decide(tm.CreateToken("eve", "approve:acme/app"), api.ApproveParams{}))
	asking.requireSuccess("1 added")

	for _, args := range [][]string{{"plan"}, {"apply", "-auto-approve"}} {
		denied := laptop.Run(append(args, "-var", `names=["b"]`)...)
		require.Equal(t, 1, denied.ExitCode)
		requireAll(t, denied.Stdout, "b is not allowed", "a policy denies this plan")
	}
	require.Equal(t, []string{`terraform_data.r["a"]`}, laptop.Resources())
	require.ErrorContains(t, decide(tm.token, api.ApproveParams{Override: "urgent"}), "takes an administrator")
	require.NoError(t, decide(tm.AdminToken(), api.ApproveParams{Override: "urgent"}))
	tm.waitForRun("app", api.RunSucceeded)
	require.Equal(t, []string{`terraform_data.r["b"]`}, laptop.Resources())
}

func TestARemoteApplyOutlastsTheLeader(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.QuickElections, "TFSTATE_WORKER_ENABLED=false")
	leader := cluster.WaitHealthy()
	follower := cluster.Without(leader)[0]
	tm := newTeam(t, follower, leader, follower)
	laptop := tm.laptop("tofu", harness.CloudBlock, "app", harness.HeldResource)
	applying := start(laptop, "apply", "-auto-approve")
	applying.waitForOutput("terraform_data.first: Creation complete")
	tm.project.WaitAtGate()
	leader.Kill()
	tm.project.OpenGate()
	applying.requireSuccess("Apply complete! Resources: 2 added")
	require.Len(t, laptop.Resources(), 2)
}
