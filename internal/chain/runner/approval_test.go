package runner_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/runner/runnertest"
	"tfstate/internal/problem"
)

func TestADeclinedPlanIsNotApplied(t *testing.T) {
	f := twoModules(t)
	f.runner.Approve = func(_ context.Context, proposal runner.Proposal) error {
		return problem.New(problem.Invalid, "no").Hint("%s asked for %s", proposal.Module, proposal.Counts())
	}
	results, err := f.apply(runner.Options{})
	require.EqualError(t, err, "the plan of module network was not approved")
	require.Equal(t, "network asked for +1 ~0 -0", problem.HintOf(err))
	require.Equal(t, "network declined, app skipped", statuses(results))
	require.NotRegexp(t, "apply|plan app", strings.Join(f.commands(), ", "))
}

// applyAwaiting runs a chain whose new plans all await approval. It returns those, and what Approve was asked.
func (f *fixture) applyAwaiting(approved runner.Plans) (results []api.ModuleResult, plans runner.Plans, asked []runner.Proposal) {
	plans.Modules = map[string]runner.SavedPlan{}
	f.runner.Approve = func(_ context.Context, proposal runner.Proposal) error {
		asked = append(asked, proposal)
		return runner.ErrAwaiting
	}
	f.runner.SavePlan = func(module string, plan runner.SavedPlan) { plans.Modules[module] = plan }
	results = f.mustApply(runner.Options{Approved: approved, Parallelism: 1})
	return results, plans, asked
}

func TestApprovedPlansAreAppliedOnAnotherMachine(t *testing.T) {
	f := twoModules(t)
	results, plans, _ := f.applyAwaiting(runner.Plans{})
	require.Equal(t, "network awaiting, app awaiting", statuses(results))
	require.True(t, plans.Modules["app"].Provisional)
	delete(plans.Modules, "app") // a provisional plan is not stored
	require.Equal(t, api.Changes{Add: 1, Outputs: 1}, results[0].Changes)

	f.runner.Host.WorkDir = t.TempDir()
	results, plans, _ = f.applyAwaiting(plans)
	require.Equal(t, "network applied, app awaiting", statuses(results))
	require.Equal(t, api.Changes{Add: 1, Outputs: 1}, results[0].Changes)
	require.Equal(t, []string{"init network", "show network", "apply network", "init app", "plan app", "show app"}, f.commands())

	plans.Settled = []string{"network"}
	results, _, asked := f.applyAwaiting(plans)
	require.Equal(t, "network unchanged, app applied", statuses(results))
	require.Equal(t, []string{"init app", "show app", "apply app"}, f.commands())
	require.Empty(t, asked)
}

func TestWhatAPlanHasBuiltInACalledModuleIsThereForItsApply(t *testing.T) {
	const dir = ".terraform/modules/fn"
	const hooks = "hooks: {afterPlan: '/bin/mkdir -p " + dir + " && echo built > " + dir + "/fn.zip', beforeApply: '/bin/cat " + dir + "/fn.zip'}"
	f := oneModule(t, hooks, runnertest.Module{})
	_, plans, _ := f.applyAwaiting(runner.Plans{})
	f.runner.Host.WorkDir = t.TempDir()
	results, _, _ := f.applyAwaiting(plans)
	require.Equal(t, "app applied", statuses(results))
	require.Contains(t, strings.Split(f.messages(api.EventLog), "\n"), "built")
}

func TestWhatAnApplyHasLeftInACalledModuleFailsNoLaterPlan(t *testing.T) {
	f := oneModule(t, "", runnertest.Module{})
	f.mustApply(runner.Options{})
	dataDirs, err := filepath.Glob(f.runner.Host.WorkDir + "/runs/*/demo/default/*/*/source/app/.terraform")
	require.NoError(t, err)
	require.Len(t, dataDirs, 1)
	build := filepath.Join(dataDirs[0], "build")
	require.NoError(t, os.WriteFile(build, nil, 0o600))
	require.NoError(t, os.Truncate(build, 300<<20))

	f.runner.Host.Environ = append(f.runner.Host.Environ, runnertest.Drift("app"))
	results, plans, _ := f.applyAwaiting(runner.Plans{})
	require.Equal(t, "app awaiting", statuses(results))
	require.Empty(t, plans.Modules["app"].DataDir)
}

func TestAPlanThatHoldsItsWorkDirectoryIsVoidInAnother(t *testing.T) {
	// The hook stands in for a called module, whose files are not read beforehand.
	const hook = `hooks: {beforePlan: 'echo "TF_VAR_dir=$PWD" > "$TFSTATE_ENV_FILE"'}`
	f := oneModule(t, hook, runnertest.Module{Outputs: map[string]string{"zip": "$dir/fn.zip"}})
	_, plans, _ := f.applyAwaiting(runner.Plans{})
	f.runner.Host.WorkDir = t.TempDir()
	results, _, _ := f.applyAwaiting(plans)
	require.Equal(t, "app awaiting", statuses(results))
	require.Contains(t, f.messages(api.EventWarning), "it was made in another work directory")
}

func TestAVoidPlanIsMadeAgain(t *testing.T) {
	t.Parallel()
	for reason, change := range map[string]func(*fixture){
		"its source or its inputs have changed": func(f *fixture) { f.addFile("app", "notes.txt", "new") },
		"its state has changed":                 func(f *fixture) { f.cluster.SetState(demo.State("app"), "{}") },
		"it was made in another work directory": func(f *fixture) { f.runner.Host.WorkDir = f.t.TempDir() },
	} {
		t.Run(reason, func(t *testing.T) {
			f := oneModule(t, "", runnertest.Module{Config: "locals { here = path.cwd }"})
			_, plans, _ := f.applyAwaiting(runner.Plans{})
			change(f)
			results, _, asked := f.applyAwaiting(plans)
			require.Equal(t, "app awaiting", statuses(results))
			require.Contains(t, f.messages(api.EventWarning), "the approved plan is void, since "+reason)
			require.Len(t, asked, 1)
			require.True(t, asked[0].Replaces)
			require.Equal(t, api.Changes{Add: 1}, asked[0].Changes)
		})
	}
}

func TestAModuleThatCannotBePlannedBeforeAnApprovalWaits(t *testing.T) {
	failing := app
	failing.Fault = runnertest.FailPlan
	f := newFixture(t, networkThenApp, map[string]runnertest.Module{"network": network, "app": failing})
	results, _, asked := f.applyAwaiting(runner.Plans{})
	require.Equal(t, "network awaiting, app waiting", statuses(results))
	require.Equal(t, []string{"network"}, results[1].WaitingFor)
	require.Contains(t, f.messages(api.EventWarning), "it cannot be planned before network is applied")
	require.Len(t, asked, 1)
}

func TestNothingIsAppliedAfterADenialWhateverTheServerSaysOfIt(t *testing.T) {
	f := twoModules(t)
	f.runner.Check = func(_ context.Context, proposal runner.Proposal) (api.Verdict, error) {
		if proposal.Module == "app" {
			return api.Verdict{Result: api.VerdictPassed}, nil
		}
		return api.Verdict{Result: api.VerdictDenied, Policies: []api.PolicyResult{{Policy: "tags", Level: api.PolicyDeny, Message: "no owner"}}}, nil
	}
	results, err := f.apply(runner.Options{})
	require.EqualError(t, err, "the plan of module network was denied by policy tags")
	require.Equal(t, "network denied, app planned", statuses(results))
	require.Contains(t, f.messages(api.EventWarning), "policy tags denies: no owner")
	require.NotContains(t, strings.Join(f.commands(), " "), "apply")
}
