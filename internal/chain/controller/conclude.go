package controller

import (
	"cmp"
	"fmt"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/host/wait"
)

const (
	firstBackoff = 2 * time.Second
	maxBackoff   = 5 * time.Minute
)

// backoff is how long to wait after a failure that follows this many earlier ones.
func backoff(earlierFailures int) time.Duration {
	return wait.Backoff(firstBackoff, maxBackoff, earlierFailures)
}

// runEnd is how the active run ended.
type runEnd struct {
	result, message string
	// plan is what the run left to approve or to override, or nil.
	plan *storedPlan
	// passed is set if the plan of any module has passed, so that the run may have applied something.
	passed bool
	// policies is what they have said of its plans.
	policies []api.PolicyResult
	now      time.Time
}

// conclusion is what follows from the end of a run.
type conclusion struct {
	record instanceRecord
	// drop is set if the instance is to be removed.
	drop bool
	// event is that of the notification to send, if any.
	event string
}

// eventOfResult has the results of an apply or a plan that cause a notification.
var eventOfResult = map[string]string{
	api.RunSucceeded: api.NotifySucceeded,
	api.RunFailed:    api.NotifyFailed,
	api.RunDenied:    api.NotifyFailed,
	api.RunAwaiting:  api.NotifyApproval,
}

// conclude returns the record without its active run. It does no I/O.
func conclude(rec instanceRecord, end runEnd) conclusion {
	run := rec.Active
	rec.Active = nil
	if end.result == api.RunDeferred || rec.mayRepeat(run, end) {
		return conclusion{record: putOff(rec, run, end)}
	}
	rec.Deferred = deferral{}
	switch run.Kind {
	case api.RunDestroy:
		return concludeDestroy(rec, run, end)
	case api.RunDrift:
		return concludeDriftCheck(rec, end)
	default:
		return concludeApplyOrPlan(rec, run, end)
	}
}

// mayRepeat reports whether the key retries covers a run's end. A drift check is repeated at its own interval anyway.
func (r instanceRecord) mayRepeat(run *activeRun, end runEnd) bool {
	failedEarly := end.result == api.RunFailed && !end.passed
	return failedEarly && run.Kind != api.RunDrift && r.Deferred.Failures < r.Spec.Policy.Retries
}

// putOff returns the record as it was before a run that did nothing, with a wait before the next.
func putOff(rec instanceRecord, run *activeRun, end runEnd) instanceRecord {
	rec.Retry = rec.Retry || run.Retried // the request to retry stands
	if run.Retried && run.SpecDigest == rec.Spec.Digest {
		rec.Once = run.Once
	}
	if end.passed {
		rec.Plan = nil // whatever the worker says, no approval lets two runs apply
	}
	earlier := rec.Deferred
	rec.Deferred = deferral{Count: earlier.Count + 1, Failures: earlier.Failures, Until: end.now.Add(backoff(earlier.Count)), Message: end.message}
	if end.result == api.RunFailed {
		rec.Deferred.Failures++
		rec.Deferred.Message = fmt.Sprintf("try %d of %d failed: %s", rec.Deferred.Failures, rec.Spec.Policy.Retries+1, end.message)
	}
	return rec
}

func concludeApplyOrPlan(rec instanceRecord, run *activeRun, end runEnd) conclusion {
	rec.Plan = end.plan
	rec.Last = &lastRun{
		Hash: run.Hash, Kind: run.Kind, Result: end.result, Message: end.message, Number: run.Number, Name: run.Name,
		Generation: run.Generation, SpecDigest: run.SpecDigest, Commits: run.Commits,
		LeftDeniedPlan: end.plan != nil && end.plan.Denied, Partial: run.leavesRestUnapplied(),
	}
	switch {
	case end.result != api.RunSucceeded || run.Kind != api.RunApply:
	case run.Once.toAPI().IsPartial():
		rec.LastSuccess = end.now
		rec.Drift.Checked = time.Time{} // it has not shown how the rest stands, so a check is due
	default:
		rec.LastSuccess = end.now
		rec.Drift = drift{Finding: driftNone, Checked: end.now}
		rec.RetriedBy = person{}
		rec.SubmittedBefore = nil
		rec.ByHand = nil
	}
	if rec.failedAfterSuccess() {
		rec.Drift.Checked = end.now
	}
	return conclusion{record: rec, event: eventOfResult[end.result]}
}

func concludeDestroy(rec instanceRecord, run *activeRun, end runEnd) conclusion {
	if end.result == api.RunSucceeded {
		return conclusion{record: rec, drop: true, event: api.NotifySucceeded}
	}
	rec.Deleting = rec.Deleting.withFailure(cmp.Or(end.message, end.result))
	rec.Deleting.Run = run.Number
	rec.Deleting.Name = run.Name
	if end.result == api.RunCancelled {
		return conclusion{record: rec}
	}
	rec.Deleting.Denied = end.result == api.RunDenied
	return conclusion{record: rec, drop: rec.Spec.Policy.DropIfDestroyFails && !rec.Deleting.Denied, event: api.NotifyFailed}
}

// concludeDriftCheck notifies of a finding only the first time.
func concludeDriftCheck(rec instanceRecord, end runEnd) conclusion {
	rec.Drift.Checked = end.now
	// A plan that was approved during the check is applied, whatever the check has found.
	if end.result == api.RunCancelled || rec.Plan.approved() {
		return conclusion{record: rec}
	}
	event := ""
	switch {
	case end.result == api.RunSucceeded:
		rec.Plan = nil
		rec.Drift = drift{Finding: driftNone, Checked: end.now}
	case end.plan == nil:
		if rec.Drift.Finding != driftFailed {
			event = api.NotifyFailed
		}
		rec.Drift = drift{Finding: driftFailed, Message: end.message, Checked: end.now}
	default:
		// A plan that still reads the same is kept, so that its digest stays good for whoever is reviewing it.
		if rec.Plan == nil || rec.Plan.Summary != end.plan.Summary || rec.Plan.Denied != end.plan.Denied {
			rec.Plan = end.plan
			event = api.NotifyDrift
		}
		rec.Drift = drift{Finding: driftFound, Message: end.message, Checked: end.now}
	}
	if rec.Drift.Finding != driftFailed {
		rec.ByHand = nil
	}
	return conclusion{record: rec, event: event}
}
