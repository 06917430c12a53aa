package runner_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/runner/runnertest"
	"tfstate/internal/problem"
)

func (f *fixture) uploads() int { return len(f.cluster.Requests(api.UploadPart.Spec)) }

func TestARecordsPartsAreUploadedDuringThePlan(t *testing.T) {
	f := passingUnread(t, runnertest.Module{})
	var atTheCheck int
	f.runner.CheckUnread = func(context.Context, runner.Proposal) (bool, error) {
		atTheCheck = f.uploads()
		return true, nil
	}
	f.mustApply(runner.Options{})
	require.Equal(t, 2, atTheCheck)
	require.Equal(t, 2, f.uploads())
	require.Len(t, f.cluster.Record("app").Parts, 2)

	f.mustApply(runner.Options{})
	f.addFile("app", "more.tf", "")
	f.mustApply(runner.Options{PlanOnly: true})
	require.Equal(t, 2, f.uploads(), "neither run has anything to record")
}

func TestWhatAPlanWritesIsStoredInSpiteOfAnEarlyUpload(t *testing.T) {
	f := passingUnread(t, runnertest.Module{PlanWrites: "built.zip"})
	f.mustApply(runner.Options{})
	require.Contains(t, string(f.cluster.Upload(f.cluster.Record("app").Parts[api.PartSource])), "built.zip")
}

func TestAFailedPlanDoesNotWaitForItsUploads(t *testing.T) {
	f := passingUnread(t, runnertest.Module{Fault: runnertest.FailPlan})
	runnertest.Refuse(f.cluster, api.UploadPart, problem.Unavailable)
	f.runner.Client = f.cluster.Client.WithRetryFor(time.Hour)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()

	_, err := f.applyWith(ctx, runner.Options{})
	require.ErrorContains(t, err, "module app failed in plan")
	require.NoError(t, ctx.Err(), "the uploads were repeated until the run was stopped")
}
