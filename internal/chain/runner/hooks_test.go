package runner_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/runner/runnertest"
)

const everyHook = `hooks: {beforeInit: &say 'echo "said $TFSTATE_OPERATION $TFSTATE_FAILED_STEP"',
  beforePlan: *say, afterPlan: *say, beforeApply: *say, afterApply: *say, onFailure: *say}`

// hooksRun lists the hooks of the last run.
func (f *fixture) hooksRun() (hooks []string) {
	for line := range strings.Lines(f.messages(api.EventLog)) {
		if rest, found := strings.CutPrefix(line, "Running the hook "); found {
			hook, _, _ := strings.Cut(rest, ":")
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

func TestWhichHooksRun(t *testing.T) {
	f := oneModule(t, everyHook, runnertest.Module{})
	untilPlan := []string{"beforeInit", "beforePlan", "afterPlan"}
	f.mustApply(runner.Options{PlanOnly: true})
	require.Equal(t, untilPlan, f.hooksRun())
	require.Contains(t, f.messages(api.EventLog), "said plan")

	f.mustApply(runner.Options{})
	require.Equal(t, append(untilPlan, "beforeApply", "afterApply"), f.hooksRun())

	f.mustApply(runner.Options{Changed: true})
	require.Equal(t, untilPlan, f.hooksRun())

	_, err := f.destroy(runner.Options{})
	require.NoError(t, err)
	require.Equal(t, append(untilPlan, "beforeApply"), f.hooksRun())
	require.Contains(t, f.messages(api.EventLog), "said destroy")
}

func TestOnFailureIsToldTheStep(t *testing.T) {
	f := oneModule(t, everyHook, runnertest.Module{Fault: runnertest.FailInit})
	_, err := f.apply(runner.Options{})
	require.Error(t, err)
	require.Equal(t, []string{"beforeInit", "onFailure"}, f.hooksRun())
	require.Contains(t, f.messages(api.EventLog), "said apply init")
}

func TestAFailingHookKeepsTheModuleFromBeingApplied(t *testing.T) {
	f := oneModule(t, "hooks: {beforeApply: ['echo why; exit 3', 'echo later']}", runnertest.Module{})
	_, err := f.apply(runner.Options{})
	require.ErrorContains(t, err, "the hook beforeApply: it ended with exit status 3")
	require.NotContains(t, f.commands(), "apply app")
	require.Contains(t, f.messages(api.EventLog), "\nwhy")
	require.NotContains(t, f.messages(api.EventLog), "later")
}

func TestAFailedSmokeTestDoesNotPassByBeingTriedAgain(t *testing.T) {
	f := oneModule(t, `hooks: {afterApply: 'test -n "$HEALTHY"'}`, runnertest.Module{})
	for range 2 {
		_, err := f.apply(runner.Options{})
		require.ErrorContains(t, err, "the hook afterApply")
	}
	f.runner.Host.Environ = append(f.runner.Host.Environ, "HEALTHY=yes")
	f.mustApply(runner.Options{})
	require.Equal(t, api.ProgressDone, f.cluster.Record("app").Progress)
	f.mustApply(runner.Options{})
	require.Empty(t, f.hooksRun())
}

func TestWhatAHookExportsIsPassedOnAndMasked(t *testing.T) {
	f := oneModule(t, `hooks: {beforeInit: . ./login.sh, beforePlan: 'echo "$TOKEN has ${#TOKEN}, and $KEY has ${#KEY}"'}`, runnertest.Module{})
	f.addFile("app", "login.sh", `echo got planted-token
printf '# comment\r\nexport TOKEN=planted-token\r\nKEY<<END\nplanted-one\nplanted-two\nEND\n' >"$TFSTATE_ENV_FILE"`)
	f.mustApply(runner.Options{})
	log := f.messages(api.EventLog)
	require.NotContains(t, log, "planted")
	require.Contains(t, log, " has 13, and ")
	require.Contains(t, log, " has 23")
}

func TestWhatAHookCannotExport(t *testing.T) {
	f := oneModule(t, `hooks: {beforeInit: 'echo "$LINE"; echo "$LINE" >"$TFSTATE_ENV_FILE"'}`, runnertest.Module{})
	for line, want := range map[string]string{
		"planted-token":           "line 1 of $TFSTATE_ENV_FILE is not NAME=VALUE",
		"KEY<<planted":            "line 1 of $TFSTATE_ENV_FILE is not NAME=VALUE",
		"TF_HTTP_ADDRESS=planted": "it sets TF_HTTP_ADDRESS, which is for tfstate to set",
		"TF_DATA_DIR=planted":     "tfstate sets TF_DATA_DIR itself",
	} {
		f.runner.Host.Environ = append(f.journal.Environ(), "LINE="+line)
		_, err := f.apply(runner.Options{})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error()+f.messages(api.EventLog), "planted")
	}
}

func TestAHookCannotReplaceThePlan(t *testing.T) {
	t.Parallel()
	for _, hook := range []string{"afterPlan", "beforeApply"} {
		t.Run(hook, func(t *testing.T) {
			f := oneModule(t, "hooks: {"+hook+`: 'echo >> "$TFSTATE_PLAN_FILE"'}`, runnertest.Module{})
			_, err := f.apply(runner.Options{})
			require.ErrorContains(t, err, "the hook "+hook+" has changed $TFSTATE_PLAN_FILE")
			require.NotContains(t, f.commands(), "apply app")
		})
	}
}
