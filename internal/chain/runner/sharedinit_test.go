package runner_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/runner/runnertest"
)

// twoAlike returns a chain of the modules a and b, which need the same from init. Entry has further keys for b.
func twoAlike(t *testing.T, entry string, module runnertest.Module) *fixture {
	file := "modules: [{name: a, path: a}, {name: b, path: b, needs: [], " + entry + "}]"
	return newFixture(t, file, map[string]runnertest.Module{"a": module, "b": module})
}

func (f *fixture) inits() int { return strings.Count(strings.Join(f.commands(), "\n"), "init ") }

func TestModulesThatAreAlikeShareAnInit(t *testing.T) {
	f := twoAlike(t, "", runnertest.Module{})
	f.mustApply(runner.Options{Parallelism: 1})
	require.Equal(t, []string{"init a", "plan a", "show a", "apply a", "plan b", "show b", "apply b"}, f.commands())
	require.Equal(t, []string{api.StepInit, api.StepPlan, api.StepApply}, f.steps("b"))
	require.Contains(t, f.messages(api.EventLog), "Using the init of module a")

	f.mustApply(runner.Options{})
	require.Zero(t, f.inits(), "the copy is kept like any init")
	f.mustApply(runner.Options{Reinit: true})
	require.Equal(t, 2, f.inits())

	require.NoError(t, os.RemoveAll(f.instanceDir()))
	require.Equal(t, "a unchanged, b unchanged", statuses(f.mustApply(runner.Options{})))
	require.Equal(t, 1, f.inits(), "on a new machine")
}

func TestEachModuleReportsItsOwnFailedInit(t *testing.T) {
	f := twoAlike(t, "", runnertest.Module{Fault: runnertest.FailInit})
	_, err := f.apply(runner.Options{})
	require.EqualError(t, err, "module a failed in init: init has failed; module b failed in init: init has failed")
	require.Equal(t, 2, f.inits())
}

func TestWhichModulesNeedAnInitOfTheirOwn(t *testing.T) {
	withFile := func(name, text string) func(*fixture) { return func(f *fixture) { f.addFile("b", name, text) } }
	for name, test := range map[string]struct {
		entry, config string
		change        func(*fixture)
	}{
		"another provider":       {change: withFile("more.tf", `resource "random_id" "this" {}`)},
		"another constraint":     {change: withFile("more.tf", "terraform {\n required_providers {}\n}")},
		"a lock file":            {change: withFile(".terraform.lock.hcl", "# pinned")},
		"providers of its own":   {change: withFile("terraform.d", "")},
		"another environment":    {entry: "env: {HOME: /elsewhere}"},
		"a hook":                 {entry: "hooks: {beforeInit: 'true'}"},
		"calls of other modules": {config: `module "net" { source = "acme/net/aws" }`},
		"a state from elsewhere": {change: func(f *fixture) { f.cluster.SetState(demo.State("b"), stateWithAResource) }},
	} {
		t.Run(name, func(t *testing.T) {
			f := twoAlike(t, test.entry, runnertest.Module{Config: test.config})
			if test.change != nil {
				test.change(f)
			}
			f.mustApply(runner.Options{PlanOnly: true})
			require.Equal(t, 2, f.inits())
		})
	}
}
