package engine_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/state/mask"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/install"
)

// secret is masked by every scripted engine. The recorded plan holds it.
const secret = "hunter2-secret"

// scripted is an engine that runs a shell script in place of terraform.
type scripted struct {
	engine.Engine
	logged []string
}

// newScripted returns an engine whose subcommand runs script. The engine's program is sh, which takes its first
// argument, such as "plan", for the name of a script in the folder.
func newScripted(t *testing.T, subcommand, script string) *scripted {
	t.Helper()
	var masker mask.Masker
	masker.Add(secret)
	s := &scripted{}
	s.Engine = engine.Engine{
		Binary: install.Binary{Name: "terraform", Path: "/bin/sh"},
		Dir:    t.TempDir(),
		Mask:   masker.Mask,
		Log:    func(line string) { s.logged = append(s.logged, line) },
	}
	require.NoError(t, os.WriteFile(filepath.Join(s.Dir, subcommand), []byte(script), 0o600))
	return s
}

func (s *scripted) planFile() string { return filepath.Join(s.Dir, "plan.bin") }

// printing returns a shell command that prints text.
func printing(text string) string {
	return "printf %s '" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// recorded returns what Terraform 1.11 printed for a small module.
func recorded(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", name))
	require.NoError(t, err)
	return string(text)
}

func TestFailureSummaries(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		stderr, summary string
		wantsInit       bool
	}{
		"the first error": {stderr: "\nError: Invalid value \n\nMore.\nError: Another\n", summary: "Invalid value"},
		"after init's announcement": {
			stderr:  "Error: Terraform encountered problems during initialisation, including problems\nError: Unsupported block\n",
			summary: "Unsupported block",
		},
		"with colours":   {stderr: "\x1b[31mError: \x1b[0mRed\r\n", summary: "Red"},
		"with a secret":  {stderr: "Error: bad " + secret, summary: "bad (sensitive)"},
		"without a word": {summary: "terraform apply ended with exit status 1"},
		"without an error": {
			stderr:  "first\npanic: " + secret + "\n\n",
			summary: "terraform apply ended with exit status 1: panic: (sensitive)",
		},
		"needing terraform init": {stderr: "Error: No backend\nRun \"terraform init\".\n", summary: "No backend", wantsInit: true},
		"needing tofu init":      {stderr: "Error: No module\nRun \"tofu init\".\n", summary: "No module", wantsInit: true},
		"needing plugins": {
			stderr:    "Error: Required plugins are not installed\n",
			summary:   "Required plugins are not installed",
			wantsInit: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			terraform := newScripted(t, "apply", printing(test.stderr)+" >&2; exit 1")
			_, err := terraform.Apply(t.Context(), "plan.bin", known(engine.Effects{}))
			var failure *engine.Failure
			require.ErrorAs(t, err, &failure)
			require.Equal(t, test.summary, failure.Summary)
			require.Equal(t, test.wantsInit, failure.WantsInit)
			require.NotContains(t, strings.Join(terraform.logged, "\n"), secret)
		})
	}
}

func TestPlanWithChanges(t *testing.T) {
	t.Parallel()
	terraform := newScripted(t, "plan", printing(recorded(t, "plan.txt"))+`; echo "$@" >plan.bin; exit 2`)
	plan, err := terraform.Plan(t.Context(), terraform.planFile(), "-destroy")
	require.NoError(t, err)
	require.True(t, plan.Changed)
	require.Regexp(t, `(?s)^Terraform used the selected providers.*\n  ~ name = "one" -> "\(sensitive\)"$`, plan.Text)
	require.NotContains(t, plan.Text, secret)
	require.Len(t, terraform.logged, 2)
	for _, line := range terraform.logged {
		require.Contains(t, line, ": Refreshing state...")
	}

	args, err := os.ReadFile(terraform.planFile())
	require.NoError(t, err)
	require.Equal(t, "-no-color -input=false -detailed-exitcode -out="+terraform.planFile()+" -destroy\n", string(args))
}

func TestPlanWithoutChangesLogsOnlyWarnings(t *testing.T) {
	t.Parallel()
	terraform := newScripted(t, "plan", printing("No changes.\n\nWarning: Deprecated\nUse another.\n"))
	plan, err := terraform.Plan(t.Context(), terraform.planFile())
	require.NoError(t, err)
	require.Zero(t, plan)
	require.Equal(t, []string{"Warning: Deprecated", "Use another."}, terraform.logged)
}

func TestOnlyStatusTwoWithAFileIsAPlan(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"exit 2", ": >plan.bin; exit 2", "echo partial >plan.bin; exit 1"} {
		terraform := newScripted(t, "plan", script)
		plan, err := terraform.Plan(t.Context(), terraform.planFile())
		require.ErrorContains(t, err, "terraform plan ended with exit status", script)
		require.Zero(t, plan, script)
	}
}

func TestAModulesTextCannotHideThePlan(t *testing.T) {
	t.Parallel()
	const text = "Saved the plan to: fake\n  - resource gone\n  apply \"fake\"\nPlan: 1 to destroy."
	terraform := newScripted(t, "plan", printing(text+"\nSaved the plan to: real\n  terraform apply \"real\"\n")+"; echo x >plan.bin; exit 2")
	plan, err := terraform.Plan(t.Context(), terraform.planFile())
	require.NoError(t, err)
	require.Equal(t, text, plan.Text)
}

func TestApplyHasThePlannedEffectsAndLogsNoOutputs(t *testing.T) {
	t.Parallel()
	terraform := newScripted(t, "apply", printing(recorded(t, "apply.txt")))
	planned := engine.Effects{Changes: api.Changes{Add: 3, Move: 1}}
	done, err := terraform.Apply(t.Context(), "plan.bin", known(planned))
	require.NoError(t, err)
	require.Equal(t, planned, done)
	log := strings.Join(terraform.logged, "\n")
	require.Contains(t, log, "Apply complete!")
	require.NotContains(t, log, "name =")
}

func TestAFailedApplyCountsWhatItFinished(t *testing.T) {
	t.Parallel()
	const output = `a.one: Creation complete after 1s
a.one: Creation complete after 1s
a.one: Destruction complete after 1s
a.unplanned: Creation complete after 1s
a.two (local-exec): a.two: Creation complete after 1s
a.keyed["x\": Creation complete after "]: Creating...
a.keyed["a b"]: Modifications complete after 1s
a.half: Destruction complete after 1s
a.first (deposed object 1a2b): Destruction complete after 1s
a.old (deposed object 9f): Destruction complete after 1s
a.found: Import complete [id=1]
`
	finished := []api.PlannedResource{
		planned("a.one", "create"),
		planned(`a.keyed["a b"]`, "update"),
		{Address: "a.old", Deposed: "9f", Actions: []string{"delete"}},
		{Address: "a.found", Import: true, Actions: []string{"no-op"}},
	}
	plan := engine.Effects{Resources: append(slices.Clone(finished),
		planned("a.two", "create"), planned(`a.keyed["x\": Creation complete after "]`, "create"), planned("a.old", "delete"),
		planned("a.half", "delete", "create"), planned("a.first", "create", "delete"))}

	done, err := newScripted(t, "apply", printing(output)+"; exit 1").Apply(t.Context(), "plan.bin", known(plan))
	require.Error(t, err)
	require.Equal(t, api.Changes{Add: 1, Change: 1, Destroy: 3, Import: 1}, done.Changes)
	require.Equal(t, append(finished, planned("a.half", "delete"), planned("a.first", "delete")), done.Resources)
}

func TestAVeryLongLineIsLeftOutWhole(t *testing.T) {
	t.Parallel()
	terraform := newScripted(t, "apply", `printf 'before\n%1048576s\nafter' x`)
	_, err := terraform.Apply(t.Context(), "plan.bin", known(engine.Effects{}))
	require.NoError(t, err)
	require.Equal(t, []string{"before", "(a line of more than 1 MiB is left out)", "after"}, terraform.logged)
}

func TestAnInterruptedApplyMayFinishItsWork(t *testing.T) {
	t.Parallel()
	terraform := newScripted(t, "apply", `
trap 'echo "a.one: Creation complete after 1s"; echo "Error: execution halted" >&2; exit 1' INT
echo started
while :; do :; done`)
	ctx, cancel := context.WithCancel(t.Context())
	terraform.Log = func(string) { cancel() }
	plan := engine.Effects{Resources: []api.PlannedResource{planned("a.one", "create"), planned("a.two", "create")}}
	done, err := terraform.Apply(ctx, "plan.bin", known(plan))
	require.EqualError(t, err, "execution halted")
	require.Equal(t, api.Changes{Add: 1}, done.Changes)

	_, err = terraform.Apply(ctx, "plan.bin", known(plan))
	require.ErrorIs(t, err, context.Canceled, "no command starts after the interrupt")
}

func TestInitLogsAdviceOnlyWhenItFails(t *testing.T) {
	t.Parallel()
	terraform := newScripted(t, "init", `echo Initializing...; echo "- $*"; exit "$STATUS"`)
	require.NoError(t, terraform.Init(t.Context(), []string{"-upgrade"}, []string{"STATUS=0"}))
	require.Equal(t, []string{"- -no-color -input=false -upgrade"}, terraform.logged)

	terraform.logged = nil
	require.Error(t, terraform.Init(t.Context(), nil, []string{"STATUS=1"}))
	require.Equal(t, []string{"- -no-color -input=false", "Initializing..."}, terraform.logged)
}

func TestReadBackend(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	require.Zero(t, engine.ReadBackend(dir))

	const record = `{"version": 3, "backend": {"type": "http", "config": {"address": "here", "username": null, "retry_max": 2}}}`
	require.NoError(t, os.WriteFile(filepath.Join(dir, "terraform.tfstate"), []byte(record), 0o600))
	backend := engine.ReadBackend(dir)
	require.Equal(t, "http", backend.Type)
	require.Equal(t, "here", backend.Setting("address"))
	for _, name := range []string{"username", "retry_max", "absent"} {
		require.Empty(t, backend.Setting(name), name)
	}
}

func TestPullState(t *testing.T) {
	t.Parallel()
	const state = `{"password": "` + secret + `"}`
	for output, want := range map[string]string{
		state: state,
		"Warning: {before}\n" + state + "\nWarning: after\n": state,
		"Warning: there is no state\n":                       "",
	} {
		terraform := newScripted(t, "state", printing(output))
		pulled, err := terraform.PullState(t.Context())
		require.NoError(t, err)
		require.Equal(t, want, string(pulled))
		require.Empty(t, terraform.logged)
	}

	_, err := newScripted(t, "state", printing(`{"password": `+secret)).PullState(t.Context())
	require.EqualError(t, err, "terraform state did not print JSON")
}

func known(planned engine.Effects) func() engine.Effects {
	return func() engine.Effects { return planned }
}
