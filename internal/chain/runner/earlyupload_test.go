package runner_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/runner/runnertest"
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
