package chaincmd

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command/commandtest"
)

var platform = api.InstanceID{Chain: "platform", Instance: api.DefaultInstance}

// newSubmitted returns a CLI whose server has a chain without runs. The chain has these statuses in turn.
func newSubmitted(t *testing.T, statuses ...api.Chain) *commandtest.CLI {
	cli := commandtest.New(t, Chain)
	var replies []api.ChainStatus
	for _, status := range statuses {
		replies = append(replies, api.ChainStatus{Chain: status})
	}
	commandtest.Reply(cli, api.GetChain, replies...)
	commandtest.ReplyList(cli, api.ListRuns)
	return cli
}

func TestWaysToNameAnInstance(t *testing.T) {
	for arguments, want := range map[string]string{
		"platform":                      "default",
		"platform/acme":                 "acme",
		"platform --instance acme":      "acme",
		"platform/acme --instance acme": "acme",
	} {
		cli := newSubmitted(t, api.Chain{})
		cli.OK(strings.Fields("chain status " + arguments)...)
		require.Equal(t, []api.InstanceID{{Chain: "platform", Instance: want}}, commandtest.Calls(cli, api.GetChain))
	}
}

func TestWrongArgumentsSendNoRequest(t *testing.T) {
	cli := commandtest.New(t, Chain)
	for commandLine, want := range map[string]string{
		"status platform/a --instance b":       "the instance is given twice",
		"status platform/":                     "the instance after the slash is empty",
		"status platform --instance=":          "--instance is empty",
		"retry platform --timeout 1m":          "--timeout needs --wait",
		"retry platform --wait --timeout soon": `--timeout cannot be "soon"`,
		"logs platform --step deploy":          `--step cannot be "deploy"`,
		"apply chain.yaml --parallelism 0":     "--parallelism must be from 1",
		"apply chain.yaml --var name":          "--var takes NAME=VALUE",
		"apply chain.yaml --only=":             "--only is empty",
		"graph chain.yaml --format png":        `--format cannot be "png"`,
		"destroy platform/a --instance b":      "no such file",
		"plan chain.yaml --destroy --target a": "a destroy takes whole modules",
		"apply . --prune --refresh-only":       "--prune cannot go with",
		"exec chain.yaml db tofu plan":         "usage: tfstate chain exec FILE MODULE -- COMMAND",
		"worker --concurrency 0":               "--concurrency must be from 1",
		"worker --run-timeout 1ms":             "--run-timeout must be from 1s",
		"worker --pool=":                       "--pool is empty",
		"worker --handover dir --pool p":       "--handover takes a directory, and no other flag",
	} {
		require.Contains(t, cli.Fails(strings.Fields("chain "+commandLine)...), want)
	}
}

func TestEachChangeCallsItsOperationAndSaysWhetherItDidAnything(t *testing.T) {
	seen := api.SeenParams{InstanceID: platform}
	requireChange(t, "pause", api.PauseChain, platform, "Paused platform.", "platform is paused already.")
	requireChange(t, "resume", api.ResumeChain, seen, "Resumed platform.", "platform is not paused.")
	requireChange(t, "retry", api.RetryChain, seen, "platform will run again.", "platform is due already.")
	requireChange(t, "cancel", api.CancelChain, seen, "Cancelled the run of platform;", "platform has no run to cancel.")
}

func requireChange[Params any](t *testing.T, verb string, op api.Operation[Params, api.Done], params Params, done, unchanged string) {
	t.Helper()
	cli := newSubmitted(t, api.Chain{})
	commandtest.Reply(cli, op, api.Done{Changed: true}, api.Done{})
	require.Contains(t, cli.OK("chain", verb, "platform"), done)
	require.Contains(t, cli.OK("chain", verb, "platform"), unchanged)
	require.Equal(t, []Params{params, params}, commandtest.Calls(cli, op))
}

func TestApproveNamesAPlanAndRejectDoesNot(t *testing.T) {
	cli := newSubmitted(t, api.Chain{})
	require.Contains(t, cli.Fails("chain", "approve", "platform"), "--plan is missing")
	commandtest.Reply(cli, api.ApproveChain, api.Done{Changed: true})
	cli.OK("chain", "approve", "platform", "--plan", "0123456789ab")
	require.Equal(t, []api.ApproveParams{{InstanceID: platform, Plan: "0123456789ab"}}, commandtest.Calls(cli, api.ApproveChain))

	commandtest.Reply(cli, api.RejectChain, api.Done{Changed: true})
	require.Contains(t, cli.Fails("chain", "reject", "platform", "--plan", " "), "--plan is empty")
	require.Equal(t, "Rejected the plan of platform.\n", cli.OK("chain", "reject", "platform"))
	require.Equal(t, []api.RejectParams{{InstanceID: platform}}, commandtest.Calls(cli, api.RejectChain))
}

func TestDeleteAsksWhatItWillDo(t *testing.T) {
	cli := newSubmitted(t, api.Chain{Paused: true, Deleting: true})
	require.Contains(t, cli.Fails("chain", "delete", "platform"), "Destroy all resources of platform")
	require.Contains(t, cli.Fails("chain", "delete", "platform", "--keep-resources"), "leave its resources as they are")

	commandtest.Reply(cli, api.DeleteChain, api.Done{Changed: true})
	require.Contains(t, cli.Run("chain", "delete", "platform", "--yes").Stderr, "It is paused, so nothing is destroyed")
	cli.OK("chain", "delete", "platform", "--yes", "--keep-resources")
	require.Equal(t, []api.DeleteChainParams{{InstanceID: platform}, {InstanceID: platform, KeepResources: true}},
		commandtest.Calls(cli, api.DeleteChain))
}

func TestTheStatusOfAChainThatAwaitsApproval(t *testing.T) {
	status := api.ChainStatus{
		Chain: api.Chain{
			Name: "platform", Instance: "acme", Pool: "default", Phase: api.PhaseAwaitingApproval, Paused: true,
			Generation: 2, SubmittedBy: "ci", Submitted: time.Date(2026, 1, 2, 12, 0, 0, 0, time.Local),
			Commits: map[string]string{"db": "0123456789abcdef"}, PendingPlan: "digest", PlanRun: "run-2",
		},
		Outputs: api.Outputs{"db": {"hosts": json.RawMessage(`[ "\u003ca>" ]`)}},
		Modules: []api.ModuleResult{{Name: "db", Status: api.ModuleAwaiting, Changes: api.Changes{Add: 1}}},
	}
	replaced := api.PlannedResource{Address: "vm.old", Actions: []string{"delete", "create"}}
	plan := api.Plan{
		Digest: "digest", Run: api.Run{StartedBy: "ann"}, Modules: []api.ModulePlan{{Name: "db", Changes: api.Changes{Destroy: 2}}},
		Destructive: 2, Changes: []api.PlannedChange{{Module: "db", PlannedResource: replaced}},
		Policies: []api.PolicyResult{{Module: "db", Policy: "tags", Level: api.PolicyWarn, Message: "no owner"}},
		Waiting:  []api.ModuleResult{{Name: "app", WaitingFor: []string{"db.url"}}},
	}
	require.Equal(t, `Chain:       platform, instance acme, in pool default
Phase:       AwaitingApproval (paused)
Generation:  2, submitted by ci at 2026-01-02 12:00:00
Commit:      0123456789ab for db
Output:      db.hosts = ["<a>"]
Started by:  ann

Destroys:    vm.old in db (replace)
Destroys:    1 more
Policy:      db: tags warns: no owner
Not planned: app, which waits for db.url

MODULE  RESULT    ADDED  CHANGED  DESTROYED  TIME
db      awaiting  -      -        -          0.0s  (the plan is +1 ~0 -0)

To read it:  tfstate chain review platform/acme
To apply it: tfstate chain approve platform/acme --plan digest
`, describeStatus(api.InstanceID{Chain: "platform", Instance: "acme"}, status, plan))
}

func TestLogsStayWithOneRunAndCanBeNarrowed(t *testing.T) {
	cli := commandtest.New(t, Chain)
	run := api.Run{Name: "run-7", Result: api.RunSucceeded, Modules: []api.ModuleResult{{Name: "a"}, {Name: "b"}}}
	commandtest.Handle(cli, api.GetRunLog, func(params api.LogParams) (api.Log, error) {
		if params.From == 0 {
			events := []api.Event{{Type: api.EventLog, Module: "a", Step: api.StepPlan, Message: "first page"}}
			return api.Log{Run: run, Events: events, Next: 1, More: true}, nil
		}
		return api.Log{Run: run, Events: []api.Event{{Type: api.EventLog, Module: "b", Step: api.StepApply, Message: "second page"}}}, nil
	})
	require.Contains(t, cli.OK("chain", "logs", "platform"), "a | first page\nb | second page\n\nMODULE")
	require.Equal(t, []api.LogParams{{InstanceID: platform}, {InstanceID: platform, Run: "run-7", From: 1}}, commandtest.Calls(cli, api.GetRunLog))

	require.Equal(t, "b | second page\n", cli.OK("chain", "logs", "platform", "--module", "b"))
	require.Equal(t, "a | first page\n", cli.OK("chain", "logs", "platform", "--step", "plan"))
	require.Contains(t, cli.Fails("chain", "logs", "platform", "--module", "c"), "its modules are: a, b")
}
