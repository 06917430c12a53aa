package runner_test

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/runner/runnertest"
)

func (f *fixture) waitForCommand(command string) {
	assert.Eventually(f.t, func() bool { return slices.Contains(f.journal.Peek(f.t), command) }, time.Minute, 10*time.Millisecond)
}

// holdNetworkUntil keeps the job of network from beginning its plan until the engine has been given a command.
func (f *fixture) holdNetworkUntil(command string) {
	emit := f.runner.Emit
	f.runner.Emit = func(event api.Event) {
		if event.Module == "network" && event.Type == api.EventStep && event.Step == api.StepPlan {
			f.waitForCommand(command)
		}
		emit(event)
	}
}

func (f *fixture) requireAppShownInItsTurn() {
	networkEnded := false
	for _, event := range f.events {
		networkEnded = networkEnded || event.Type == api.EventResult
		require.True(f.t, networkEnded || event.Module != "app", "%+v came before network had ended", event)
	}
}

func TestAnEarlyInitIsShownInItsModulesTurn(t *testing.T) {
	f := twoModules(t)
	var before []string
	f.runner.Approve = func(_ context.Context, proposal runner.Proposal) error {
		if proposal.Module == "network" {
			f.waitForCommand("init app")
			before = f.journal.Take(t)
		}
		return nil
	}
	f.mustApply(runner.Options{})
	require.ElementsMatch(t, []string{"init network", "plan network", "show network", "init app"}, before)
	require.Equal(t, []string{"apply network", "plan app", "show app", "apply app"}, f.commands())
	require.Equal(t, []string{api.StepInit, api.StepPlan, api.StepApply}, f.steps("app"))

	f.requireAppShownInItsTurn()
	require.Equal(t, 2, strings.Count(f.messages(api.EventLog), "- Installing providers"))
}

func TestTheSecondModuleOfAFolderSeesWhatEarlierOnesHaveWritten(t *testing.T) {
	const file = `modules:
- {name: gen, path: gen, hooks: {afterApply: 'echo made > ../made.txt'}}
- {name: a, path: app, needs: [gen]}
- {name: b, path: app, needs: [gen]}`
	f := newFixture(t, file, map[string]runnertest.Module{"gen": network, "app": {Config: "terraform {}"}})
	f.runner.Approve = func(_ context.Context, proposal runner.Proposal) error {
		if proposal.Module == "gen" {
			f.waitForCommand("init a")
		}
		return nil
	}
	f.mustApply(runner.Options{})
	seen, err := filepath.Glob(f.runner.Host.WorkDir + "/runs/*/demo/default/*/*~b/source/made.txt")
	require.NoError(t, err)
	require.Len(t, seen, 1)
}

func TestAFailedEarlyInitIsRepeatedAndReported(t *testing.T) {
	f := twoModules(t)
	f.folders["app"] = runnertest.Module{Config: app.Config, Fault: runnertest.FailInit}.Snapshot()
	_, err := f.apply(runner.Options{})
	require.EqualError(t, err, "module app failed in init: init has failed")
	require.Equal(t, 2, strings.Count(strings.Join(f.commands(), "\n"), "init app"))
	require.Equal(t, []string{api.StepInit}, f.steps("app"))
}

func TestUnchangedModulesArePlannedSideBySide(t *testing.T) {
	f := twoModules(t)
	f.mustApply(runner.Options{})
	f.holdNetworkUntil("plan app")
	for _, opts := range []runner.Options{{}, {PlanOnly: true}} {
		require.Equal(t, "network unchanged, app unchanged", statuses(f.mustApply(opts)))
		require.Equal(t, []string{"plan app", "plan network"}, f.commands())
		require.Equal(t, []string{api.StepPlan}, f.steps("app"))
		require.Equal(t, "terraform_data.network: Refreshing state...\nterraform_data.app: Refreshing state...", f.messages(api.EventLog))
		f.requireAppShownInItsTurn()
	}
}

func TestAnEarlyPlanIsVoidOnceAModuleBeforeItHasChanges(t *testing.T) {
	f := twoModules(t)
	f.mustApply(runner.Options{})
	f.holdNetworkUntil("plan app")
	f.runner.Host.Environ = append(f.runner.Host.Environ, runnertest.Drift("network"))
	require.Equal(t, "network applied, app unchanged", statuses(f.mustApply(runner.Options{})), "the output is the same")
	require.Equal(t, []string{"plan app", "plan network", "show network", "apply network", "plan app"}, f.commands())
	require.Equal(t, 1, strings.Count(f.messages(api.EventLog), "terraform_data.app"))
}

func TestAnEarlyPlanLeavesNoTraceInAModuleThatIsSkipped(t *testing.T) {
	f := twoModules(t)
	f.mustApply(runner.Options{})
	f.holdNetworkUntil("plan app")
	f.runner.Host.Environ = append(f.runner.Host.Environ, runnertest.Drift("network"))
	f.runner.Approve = func(context.Context, runner.Proposal) error { return assert.AnError }
	results, _ := f.apply(runner.Options{})
	require.Equal(t, "network declined, app skipped", statuses(results))
	require.Empty(t, f.steps("app"))
}

// An early plan that finds changes is never applied. So a module that has drifted is planned twice if it was planned early.
func TestWhichModulesArePlannedEarly(t *testing.T) {
	const withHook = "modules: [{name: network, path: network, args: {cidr: one}, hooks: {beforePlan: 'true'}}, {name: app, path: app}]"
	for name, test := range map[string]struct {
		file   string
		opts   runner.Options
		change func(*fixture)
		plans  int
	}{
		"one that is as it was": {plans: 2},
		"one at a time":         {opts: runner.Options{Parallelism: 1}, plans: 1},
		"with --plan-json":      {opts: runner.Options{PlanJSONDir: t.TempDir()}, plans: 1},
		"after a hook":          {file: withHook, plans: 1},
		"in the folder of another": {
			file:  "modules: [{name: network, path: network}, {name: app, path: network, inputs: {cidr: network.subnet}}]",
			plans: 1,
		},
		"with a path that leads outside": {file: strings.Replace(networkThenApp, "one", "../one", 1), plans: 1},
		"one that was edited":            {change: func(f *fixture) { f.addFile("app", "notes.txt", "new") }, plans: 1},
		"after one that was edited":      {change: func(f *fixture) { f.addFile("network", "notes.txt", "new") }, plans: 1},
		"after one whose state was written": {
			change: func(f *fixture) { f.cluster.SetState(demo.State("network"), f.cluster.State(demo.State("network"))) },
			plans:  1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := twoModules(t)
			if test.file != "" {
				f.file = test.file
			}
			f.mustApply(runner.Options{})
			if test.change != nil {
				test.change(f)
			}
			f.runner.Host.Environ = append(f.runner.Host.Environ, runnertest.Drift("app"))
			require.Equal(t, "network unchanged, app applied", statuses(f.mustApply(test.opts)))
			commands := strings.Join(f.commands(), ", ")
			require.Equal(t, test.plans, strings.Count(commands, "plan app"), commands)
			require.True(t, strings.HasSuffix(commands, "plan app, show app, apply app"), commands)
		})
	}
}
