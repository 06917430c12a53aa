package worker

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner/runnertest"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/child"
)

func TestAWorkerAnnouncesItselfClaimsAndLeaves(t *testing.T) {
	f := newFixture(t)
	f.cfg.InMember = true
	f.due <- runOfKind(api.RunDestroy)
	stop, ended := f.startWorker()

	first := receive(t, f.claims)
	require.NotEmpty(t, first.ID)
	require.Equal(t, api.ClaimRequest{ID: first.ID, Name: "ci-1", Pool: "default", AdminOnly: true, Free: true, Announce: true}, first)
	require.Equal(t, api.RunSucceeded, receive(t, f.outcomes).Result)
	require.Equal(t, []string{runToken}, f.cluster.Requests(api.FinishRun.Spec))
	require.NotContains(t, f.cluster.Requests(api.ClaimRun.Spec), runToken)

	stop()
	require.NoError(t, receive(t, ended))
	last := receive(t, f.claims)
	for !last.Leave {
		last = receive(t, f.claims)
	}
	require.Equal(t, api.ClaimRequest{ID: first.ID, Name: "ci-1", Pool: "default", AdminOnly: true, Leave: true}, last)
}

// newWorker returns a worker whose claims the test makes one by one, and its log.
func (f *fixture) newWorker() (*worker, *bytes.Buffer) {
	var log bytes.Buffer
	f.cfg.Log = slog.New(slog.NewTextHandler(&log, nil))
	return &worker{Config: f.cfg, slots: make(chan struct{}, f.cfg.Concurrency)}, &log
}

func TestABusyWorkerOnlyAnnouncesItself(t *testing.T) {
	f := newFixture(t)
	w, _ := f.newWorker()
	w.slots <- struct{}{}
	f.due <- runOfKind(api.RunApply)

	_, err := w.claim(t.Context(), t.Context())
	require.NoError(t, err)
	require.Equal(t, api.ClaimRequest{Name: "ci-1", Pool: "default", Announce: true}, receive(t, f.claims))

	w.announced = time.Now().Add(time.Hour) // No announcement falls due during the test.
	_, err = w.claim(t.Context(), t.Context())
	require.NoError(t, err)
	require.Empty(t, f.claims)
	require.Len(t, f.due, 1)
}

func TestARefusalAtTheStartEndsTheWorker(t *testing.T) {
	f := newFixture(t)
	for _, kind := range []problem.Kind{problem.Unauthenticated, problem.Forbidden, problem.Invalid} {
		runnertest.Refuse(f.cluster, api.ClaimRun, kind)
		require.Equal(t, kind, problem.KindOf(Run(t.Context(), f.cfg)))
	}
}

func TestOtherFailuresAreLoggedOnceAndRetried(t *testing.T) {
	f := newFixture(t)
	w, log := f.newWorker()
	claim := func(wantPause time.Duration) {
		t.Helper()
		pause, err := w.claim(t.Context(), t.Context())
		require.NoError(t, err)
		require.InDelta(t, wantPause, pause, float64(claimEvery))
	}
	for round, kind := range []problem.Kind{problem.Unavailable, problem.Unauthenticated} {
		runnertest.Refuse(f.cluster, api.ClaimRun, kind)
		claim(pauseAfterFailure)
		claim(pauseAfterFailure)
		runnertest.Handle(f.cluster, api.ClaimRun, f.claim)
		claim(claimEvery)
		claim(claimEvery)
		require.Equal(t, round+1, strings.Count(log.String(), "cannot ask for runs"))
		require.Equal(t, round+1, strings.Count(log.String(), "is taking runs"))
	}
}

func TestAStopDefersARunThatHasChangedNothing(t *testing.T) {
	f := newFixture(t)
	held := f.holdRuns()
	f.due <- runOfKind(api.RunApply)
	stop, ended := f.startWorker()
	receive(t, held)
	stop()
	require.NoError(t, receive(t, ended))
	require.Equal(t, api.RunOutcome{Result: api.RunDeferred, Message: "the worker was stopped"}, receive(t, f.outcomes))
}

func TestARunMayEndByItself(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"while the worker drains", "after Finish"} {
		t.Run(way, func(t *testing.T) {
			f := newFixture(t)
			f.submit(runnertest.Module{}, "")
			held := f.holdRuns()
			f.due <- runOfKind(api.RunPlan)
			finish := make(chan struct{})
			f.cfg.Finish = finish
			if way == "while the worker drains" {
				f.cfg.Drain = time.Hour
			}
			stop, ended := f.startWorker()
			receive(t, held)
			if f.cfg.Drain > 0 {
				stop()
			} else {
				close(finish)
			}
			f.releaseRuns()
			require.NoError(t, receive(t, ended))
			require.Len(t, f.outcomes, 1, "the worker has ended before its run")
			require.Equal(t, api.RunSucceeded, receive(t, f.outcomes).Result)
		})
	}
}

func TestAStopPassesItsSignalOn(t *testing.T) {
	ctx, stop := context.WithCancelCause(t.Context())
	stop(child.Signalled{Signal: syscall.SIGTERM})
	require.ErrorIs(t, stopCause(ctx), errStopping)
	signalled, _ := errors.AsType[child.Signalled](stopCause(ctx))
	require.Equal(t, syscall.SIGTERM, signalled.Signal)
}
