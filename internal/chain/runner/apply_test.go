package runner_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/runner/runnertest"
	"tfstate/internal/problem"
)

func TestApplyPassesOutputsOnAndRecordsEachModule(t *testing.T) {
	f := twoModules(t)
	results := f.mustApply(runner.Options{Parallelism: 1})
	require.Equal(t, "network applied, app applied", statuses(results))
	require.Equal(t, api.Changes{Add: 1, Outputs: 1}, results[0].Changes)
	require.Equal(t, []string{"init network", "plan network", "show network", "apply network", "init app", "plan app", "show app", "apply app"}, f.commands())
	require.Equal(t, map[string]any{"cidr": "one"}, f.appliedValues("network"))
	require.Equal(t, map[string]any{"subnet": "subnet of one"}, f.appliedValues("app"))

	record := f.cluster.Record("app")
	require.Equal(t, api.ProgressDone, record.Progress)
	require.Equal(t, []string{"network"}, record.Needs)
	require.EqualValues(t, 1, record.StateVersion)
	require.False(t, f.cluster.Locked(demo.Name()))
	require.NoDirExists(t, filepath.Join(f.instanceDir(), "scratch"))

	outputs, err := f.runner.Outputs(t.Context(), f.chain())
	require.NoError(t, err)
	require.JSONEq(t, `"subnet of one"`, string(outputs["network"]["subnet"].Value))
}

func (f *fixture) instanceDir() string {
	return filepath.Join(f.runner.Host.WorkDir, "runs", "01234567", demo.Chain, demo.Instance)
}

func TestARepeatedApplyOnlyPlans(t *testing.T) {
	f := oneModule(t, "", runnertest.Module{})
	f.mustApply(runner.Options{})
	writes := len(f.cluster.Requests(api.RecordModule.Spec))

	require.Equal(t, "app unchanged", statuses(f.mustApply(runner.Options{})))
	require.Equal(t, []string{"plan app"}, f.commands())
	require.Len(t, f.cluster.Requests(api.RecordModule.Spec), writes, "an equal record was stored again")
}

func TestWhenInitIsRepeated(t *testing.T) {
	f := oneModule(t, "", runnertest.Module{})
	plan := func(opts runner.Options) []string {
		opts.PlanOnly = true
		f.mustApply(opts)
		return f.commands()
	}
	withInit := []string{"init app", "plan app", "show app"}
	require.Equal(t, withInit, plan(runner.Options{}))
	require.Equal(t, withInit, plan(runner.Options{Reinit: true}))

	f.addFile("app", "notes.txt", "init does not read this")
	require.Equal(t, []string{"plan app", "show app"}, plan(runner.Options{}))

	f.addFile("app", "random.tf", `resource "random_id" "this" {}`)
	require.Equal(t, withInit, plan(runner.Options{}), "it needs another provider")

	f.runner.Host.Environ = append(f.runner.Host.Environ, "TF_CLI_ARGS_init=-upgrade")
	require.Equal(t, withInit, plan(runner.Options{}))

	require.NoError(t, os.Remove(filepath.Join(f.instanceDir(), "trees/local/source/app/.terraform/terraform.tfstate")))
	require.Equal(t, []string{"plan app", "init app", "plan app", "show app"}, plan(runner.Options{}), "the engine asks for one")
}

func TestChangedPlansOnlyWhatDiffersFromTheLastSuccess(t *testing.T) {
	f := twoModules(t)
	f.mustApply(runner.Options{})
	changed := func() []string {
		f.mustApply(runner.Options{Changed: true})
		return f.commands()
	}
	require.Empty(t, changed())

	f.addFile("network", "notes.txt", "new")
	require.Equal(t, []string{"plan network"}, changed(), "its source has changed, and its output has not")

	f.cluster.SetState(demo.State("app"), f.cluster.State(demo.State("app")))
	require.Equal(t, []string{"plan app"}, changed(), "someone else has written its state")

	f.given.Vars = map[string]string{"cidr": "two"}
	require.Equal(t, []string{"plan network", "show network", "apply network", "plan app", "show app", "apply app"}, changed())
	require.Empty(t, changed())
}

func TestAFailureHoldsUpOnlyItsDependents(t *testing.T) {
	broken := network
	broken.Fault = runnertest.FailPlan
	f := newFixture(t,
		"modules: [{name: network, path: network}, {name: app, path: app}, {name: dns, path: dns, needs: []}]",
		map[string]runnertest.Module{"network": broken, "app": app, "dns": {}})
	results, err := f.apply(runner.Options{})
	require.EqualError(t, err, "module network failed in plan: the plan has failed")
	require.Equal(t, "network failed, dns applied, app skipped", statuses(results))
	require.Equal(t, "held up by network", results[2].Message)
	require.Empty(t, f.cluster.Record("network").Name)
}

func TestAFailedApplyIsRecordedWithWhatItFinished(t *testing.T) {
	f := oneModule(t, "", runnertest.Module{Fault: runnertest.FailApply})
	f.cluster.SetRecord(api.AppliedModule{Name: "app", Engine: "terraform", Progress: api.ProgressDone, Needs: []string{"gone"}})
	results, err := f.apply(runner.Options{})
	require.EqualError(t, err, "module app failed in apply: the apply has failed")
	require.Equal(t, api.Changes{Add: 1}, results[0].Changes)
	record := f.cluster.Record("app")
	require.Equal(t, api.ProgressFailed, record.Progress)
	require.Equal(t, []string{"gone"}, record.FormerNeeds)

	f.mustApply(runner.Options{Changed: true})
	require.Equal(t, []string{"plan app"}, f.commands(), "--changed does not pass over a failure")
	require.Empty(t, f.cluster.Record("app").FormerNeeds)
}

func TestNothingIsAppliedUnlessItsInputsAreStored(t *testing.T) {
	f := oneModule(t, "", runnertest.Module{})
	runnertest.Refuse(f.cluster, api.RecordModule, problem.NoSpace)
	_, err := f.apply(runner.Options{})
	require.ErrorContains(t, err, "module app failed in apply: the cluster says")
	require.Equal(t, []string{"init app", "plan app", "show app"}, f.commands())
}

func TestTheGatewaysReasonReplacesTheEngines(t *testing.T) {
	f := oneModule(t, "", runnertest.Module{})
	runnertest.Refuse(f.cluster, api.PullState, problem.Forbidden)
	_, err := f.apply(runner.Options{})
	require.ErrorContains(t, err, "module app failed in plan: cannot read chains/demo/default/app: the cluster says")
}

func TestAnInterruptStopsTheRun(t *testing.T) {
	f := twoModules(t)
	ctx, interrupt := context.WithCancelCause(t.Context())
	f.runner.Approve = func(context.Context, runner.Proposal) error {
		interrupt(problem.New(problem.Conflict, "someone pressed Ctrl-C"))
		return nil
	}
	results, err := f.applyWith(ctx, runner.Options{Parallelism: 1})
	require.EqualError(t, err, "someone pressed Ctrl-C")
	require.Equal(t, "network interrupted, app skipped", statuses(results))
	require.Equal(t, []string{"init network", "plan network", "show network"}, f.commands())
	require.False(t, f.cluster.Locked(demo.Name()))
}

func TestAPlanPassesOnTheOutputsThatItKnows(t *testing.T) {
	f := twoModules(t)
	require.Equal(t, "network planned, app planned", statuses(f.mustApply(runner.Options{PlanOnly: true})))
	require.Equal(t, []string{"init network", "plan network", "show network", "init app", "plan app", "show app"}, f.commands())
	require.Contains(t, f.messages(api.EventPlan), "subnet:subnet of one")
	require.Empty(t, f.cluster.Requests(api.RecordModule.Spec))

	f.folders["network"] = runnertest.Module{Config: network.Config, Outputs: map[string]string{"subnet": "unknown"}}.Snapshot()
	results := f.mustApply(runner.Options{PlanOnly: true})
	require.Equal(t, "network planned, app waiting", statuses(results))
	require.Equal(t, []string{"network.subnet"}, results[1].WaitingFor)
}

func TestAPlanWaitsForARemoteStateThatWillChange(t *testing.T) {
	f := twoModules(t)
	f.folders["app"] = runnertest.Module{Config: `data "terraform_remote_state" "network" {}`}.Snapshot()
	results := f.mustApply(runner.Options{PlanOnly: true})
	require.Equal(t, []string{"the state of network"}, results[1].WaitingFor)
}

func TestOnly(t *testing.T) {
	f := twoModules(t)
	results, err := f.apply(runner.Options{Only: []string{"ap"}})
	require.EqualError(t, err, "--only ap: demo has no such module")
	require.Nil(t, results)

	onlyApp := runner.Options{Only: []string{"app"}}
	_, err = f.apply(onlyApp)
	require.EqualError(t, err, "module app failed in inputs: it needs network.subnet, which has not been applied")

	// A state does not list an output that is null. Only the record tells that from one which was never applied.
	f.cluster.SetState(demo.State("network"), `{"outputs": {}}`)
	f.cluster.SetRecord(api.AppliedModule{Name: "network", Progress: api.ProgressDone, StateVersion: 1, Outputs: []string{"subnet"}})
	require.Equal(t, "app applied", statuses(f.mustApply(onlyApp)))
	require.Equal(t, map[string]any{"subnet": nil}, f.appliedValues("app"))

	f.cluster.SetState(demo.State("network"), `{"outputs": {"subnet": {"value": "stored"}}}`)
	f.mustApply(onlyApp)
	require.Equal(t, map[string]any{"subnet": "stored"}, f.appliedValues("app"))
}

func TestLocksOfOthers(t *testing.T) {
	f := oneModule(t, "", runnertest.Module{Fault: runnertest.FailInit})
	f.cluster.Lock(demo.State("app"))
	_, err := f.apply(runner.Options{FailIfLocked: true})
	require.EqualError(t, err, "chains/demo/default/app is locked by ann@elsewhere: it is in use")
	require.True(t, runner.IsBusy(err))

	f.cluster.Lock(demo.Name())
	_, err = f.apply(runner.Options{})
	require.ErrorContains(t, err, "chains/demo/default is locked by ann@elsewhere")
	require.True(t, runner.IsBusy(err))
	require.Empty(t, f.commands())

	f.runner.Emit = func(event api.Event) {
		if strings.HasPrefix(event.Message, "waiting up to 1m0s") {
			f.cluster.Unlock(demo.Name())
		}
	}
	_, err = f.apply(runner.Options{LockTimeout: time.Minute})
	require.False(t, runner.IsBusy(err))
	require.Equal(t, []string{"init app"}, f.commands())
}

func TestAStateThatWasNotSavedStopsEveryRun(t *testing.T) {
	f := oneModule(t, "", runnertest.Module{Fault: runnertest.FailToSave})
	const refused = "chains/demo/default/app has a refused write, version 1"
	_, err := f.apply(runner.Options{})
	require.ErrorContains(t, err, "module app failed in apply: "+refused)
	kept, _ := filepath.Glob(filepath.Join(f.runner.Host.WorkDir, "errored/*/demo/default/app/*/errored.tfstate"))
	require.Len(t, kept, 1)

	_, err = f.apply(runner.Options{PlanOnly: true})
	require.ErrorContains(t, err, refused)
	require.Empty(t, f.commands())
	require.Len(t, f.cluster.Requests(api.SetStateAside.Spec), 1, "it was uploaded twice")

	f.cluster.DeleteState(demo.State("app"))
	f.mustApply(runner.Options{PlanOnly: true})
	require.Contains(t, f.messages(api.EventWarning), "never reported its end")
	require.FileExists(t, kept[0])
}

func TestTheStateOfAKilledRunIsUploadedByTheNext(t *testing.T) {
	f := oneModule(t, "", runnertest.Module{})
	f.mustApply(runner.Options{PlanOnly: true})
	require.NoError(t, os.WriteFile(filepath.Join(f.instanceDir(), "trees/local/source/app/errored.tfstate"), []byte(stateWithAResource), 0o600))
	runnertest.Refuse(f.cluster, api.SetStateAside, problem.Forbidden)

	_, err := f.apply(runner.Options{})
	require.ErrorContains(t, err, "the state of module app is not saved, and its only copy is "+filepath.Join(f.runner.Host.WorkDir, "errored"))
	require.Contains(t, problem.HintOf(err), "tfstate state push chains/demo/default/app FILE")
	require.Empty(t, f.commands())
}
