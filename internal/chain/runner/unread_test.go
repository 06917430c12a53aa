package runner_test

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/runner/runnertest"
)

func passingUnread(t *testing.T, app runnertest.Module) *fixture {
	t.Helper()
	f := oneModule(t, "", app)
	f.runner.CheckUnread = func(context.Context, runner.Proposal) (bool, error) { return true, nil }
	f.runner.Check = func(context.Context, runner.Proposal) (api.Verdict, error) {
		return api.Verdict{Result: api.VerdictDenied}, nil // A plan that has passed is not checked again.
	}
	return f
}

func TestAnApplyBesideItsShowPrintsTheSame(t *testing.T) {
	f := passingUnread(t, runnertest.Module{Sensitive: "planted-value"})
	results := f.mustApply(runner.Options{})
	require.Equal(t, "app applied", statuses(results))
	require.Equal(t, api.Changes{Add: 1}, results[0].Changes)
	require.Contains(t, f.messages(api.EventLog), "Creation complete after 0s (sensitive)")

	plan := slices.IndexFunc(f.events, func(event api.Event) bool { return event.Type == api.EventPlan })
	apply := slices.IndexFunc(f.events, func(event api.Event) bool { return event.Step == api.StepApply })
	require.Equal(t, plan+1, apply)
	require.Equal(t, api.EventStep, f.events[apply].Type)
}

func TestAnApplyWhoseShowFailsPrintsNothing(t *testing.T) {
	f := passingUnread(t, runnertest.Module{Sensitive: "planted-value", Fault: runnertest.FailShow})
	require.Equal(t, "app applied", statuses(f.mustApply(runner.Options{})))
	require.Contains(t, f.messages(api.EventWarning), "its changes and its log are left out")
	require.NotContains(t, f.messages(api.EventLog)+f.messages(api.EventPlan), "Creation complete")
}
