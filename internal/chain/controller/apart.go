package controller

import (
	"context"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// A local or a speculative run stands apart: it is never an instance's active run. This file has the ways in which one ends.

// finishApart ends a local or a speculative run. It returns false if a condition failed.
func (s *Service) finishApart(ctx context.Context, caller auth.Caller, live liveRun, outcome api.RunOutcome) (bool, error) {
	if outcome.Result == api.RunAwaiting {
		return false, problem.New(problem.Invalid, "a local or a speculative run leaves no plan to approve")
	}
	id, run := live.id(), live.run.Value
	if run.Speculation != nil {
		outcome = (&activeRun{CancelledBy: run.Speculation.CancelledBy}).withCancellation(outcome)
	}
	end, err := s.endOf(ctx, run, outcome)
	if err != nil {
		return false, err
	}
	change := live.startChange(s.Store)
	finished := run.finished(end, outcome.Modules)
	change.Put(runKey(id, run.Number), finished)
	change.Delete(run.liveKey())
	wroteNothing := len(outcome.Modules) == 0 || outcome.Modules[0].Status == api.ModuleUnchanged
	if end.passed || run.Kind == api.RunExec && !wroteNothing {
		s.noteApplyByHand(change, live) // again, since checks have been put off for as long as it held the lock
	}
	event := audit.Event{Action: "chain.finish", Target: string(id.Name()), Detail: fmt.Sprintf("%s %s %s", run.Kind, run.Name, end.result)}
	committed, err := s.Audit.Commit(ctx, change, caller.Actor, event)
	if committed && !run.Local {
		s.metrics.countRun(finished)
	}
	if committed {
		_ = s.pruneRuns(ctx, id, live.instance.Value) // the end of the next run tries again
	}
	return committed, err
}

// withLoss returns a local or a speculative run as failed if its heartbeats have stopped. No controller watches such a run, so its record stays as it was.
// For a queued run, it adds what that waits for.
func (s *Service) withLoss(ctx context.Context, run runRecord) (runRecord, error) {
	if run.Result == api.RunQueued && run.Remote != nil {
		return s.withPlaceInQueue(ctx, run)
	}
	if run.Result == api.RunQueued {
		return s.withWait(ctx, run)
	}
	isWatched := !run.standsApart() || run.Remote != nil
	if isWatched || run.Result != api.RunRunning {
		return run, nil
	}
	got, err := s.Store.Read(ctx, clientv3.OpGet(run.liveKey(), clientv3.WithCountOnly()), clientv3.OpGet(runKey(run.ID.toAPI(), run.Number)))
	if err != nil {
		return run, err
	}
	if got.Count(0) > 0 {
		return run, nil
	}
	// It may have ended since it was read.
	current, err := store.Decode[runRecord](s.Store, got.First(1))
	if current.Exists() && current.Value.Result != api.RunRunning {
		return current.Value, nil
	}
	end := runEnd{result: api.RunFailed, message: run.Worker + " stopped answering"}
	// The answer to its claim may have been lost with a member. A pull request is then planned again.
	if run.Speculation != nil && current.Value.Batches == 0 {
		end = runEnd{result: api.RunDeferred, message: "it never reached worker " + run.Worker}
	}
	return run.finished(end, nil), err
}
