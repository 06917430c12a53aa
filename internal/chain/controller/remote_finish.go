package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain/applied"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// This file ends the runs of a remote run, and takes it out of its queue.

const (
	// answerWithin is how long a plan holds up its workspace's queue while nobody answers the question.
	// A run waits as long for its turn. Whoever has started it does not expect it later than that.
	answerWithin = 24 * time.Hour
	// keepSetAside is how long a plan is kept that holds up nothing, and maxSetAside how many of them a workspace keeps.
	keepSetAside = 7 * 24 * time.Hour
	maxSetAside  = 20
)

// remoteStep is one change of a remote run. It requires that none of the three records has changed since it was read.
type remoteStep struct {
	change *store.Change
	queued queuedRemote
	// plan is the run that plans. apply is the one that applies, or nil.
	plan, apply *runRecord
	closed      bool
}

// beginStep reads the runs of an entry of the queue.
func (s *Service) beginStep(ctx context.Context, stored storedRemote) (*remoteStep, error) {
	step := &remoteStep{change: s.Store.Change(), queued: stored.Value}
	step.change.IfUnchanged(stored.Value.key(), stored.Rev)
	load := func(number uint64) (*runRecord, error) {
		run, err := s.loadRun(ctx, stored.Value.id(), number)
		if err == nil && run.Value.Remote == nil {
			return nil, problem.New(problem.Unavailable, "run %d of %s has just been removed", number, stored.Value.ID.Instance)
		}
		step.change.IfUnchanged(runKey(stored.Value.id(), number), run.Rev)
		return &run.Value, err
	}
	var err error
	step.plan, err = load(stored.Value.Number)
	if err == nil && stored.Value.Current != stored.Value.Number {
		step.apply, err = load(stored.Value.Current)
	}
	return step, err
}

// current returns the run that is queued or running, or else the one that has left the plan.
func (r *remoteStep) current() *runRecord { return cmp.Or(r.apply, r.plan) }

// close takes the remote run out of its queue. Its runs stay, with their logs.
func (r *remoteStep) close() {
	r.closed = true
	r.plan.Remote.Open = false
}

// end closes a remote run, in whichever phase it is. Why is the message of a run that it cuts off, or says what has made a plan void.
func (r *remoteStep) end(result, why string, now time.Time) {
	if r.queued.Phase != remotePlanned {
		*r.current() = r.current().finished(runEnd{result: result, message: why, now: now}, nil)
	} else if r.queued.Plan != nil {
		r.plan.Review = planReview{Result: api.RunVoid, Why: why}
	}
	r.close()
}

// finish adds the records to the change, and returns that.
func (r *remoteStep) finish() *store.Change {
	id := r.queued.id()
	r.change.Put(runKey(id, r.plan.Number), r.plan)
	if r.apply != nil {
		r.change.Put(runKey(id, r.apply.Number), r.apply)
	}
	if !r.closed {
		r.change.Put(r.queued.key(), r.queued)
		return r.change
	}
	r.change.Delete(r.queued.key())
	for _, ref := range r.queued.blobs() {
		applied.Drop(r.change, id, ref)
	}
	return r.change
}

// finishRemote ends the caller's run. It returns false if a condition failed.
func (s *Service) finishRemote(ctx context.Context, caller auth.Caller, live liveRun, outcome api.RunOutcome) (bool, error) {
	stored, err := s.loadRemoteOf(ctx, live.run.Value)
	if err != nil || !stored.Exists() {
		return false, cmp.Or[error](err, auth.ErrRunEnded)
	}
	step, err := s.beginStep(ctx, stored)
	if err != nil {
		return false, err
	}
	step.change.Join(live.startChange(s.Store))
	step.change.Delete(live.run.Value.liveKey())
	run := step.current()
	outcome = (&activeRun{CancelledBy: run.Remote.CancelledBy}).withCancellation(outcome)
	mayLeavePlan := step.apply == nil && !run.Remote.Speculative
	// The user is waiting, so nothing is put off. And an apply never leaves another plan than the one that they saw.
	if outcome.Result == api.RunDeferred || outcome.Result == api.RunAwaiting && !mayLeavePlan {
		outcome.Result = api.RunFailed
	}
	end, err := s.endOf(ctx, *run, outcome)
	if err != nil {
		return false, err
	}
	*run = run.finished(end, outcome.Modules)
	ended := *run
	if err := s.keepPlan(ctx, caller, step, outcome); err != nil {
		return false, err
	}
	event := audit.Event{Action: "workspace.finish", Target: stored.Value.ID.Instance, Detail: fmt.Sprintf("%s %s %s", ended.Kind, ended.Name, ended.Result)}
	committed, err := s.Audit.Commit(ctx, step.finish(), caller.Actor, event)
	if committed {
		s.metrics.countRun(ended)
		_ = s.pruneRuns(ctx, live.id(), instanceRecord{}) // the end of the next run tries again
	}
	return committed, err
}

// keepPlan claims what the run that has just ended has uploaded. It closes the remote run if that is nothing.
func (s *Service) keepPlan(ctx context.Context, caller auth.Caller, step *remoteStep, outcome api.RunOutcome) (err error) {
	q := &step.queued
	leftPlan := outcome.Result == api.RunAwaiting
	// A saved plan without changes is kept too, for `show`.
	savedEmpty := q.Saved && step.apply == nil && outcome.Result == api.RunSucceeded
	if !leftPlan && !savedEmpty {
		step.close()
		return nil
	}
	claim := func(upload string) (ref blob.Ref) {
		if upload != "" && err == nil {
			ref, err = s.Instances.Claim(ctx, step.change, caller, q.id(), upload)
		}
		return ref
	}
	q.Phase = remotePlanned
	q.Since = step.plan.Finished
	q.PlanJSON = claim(outcome.PlanJSON)
	q.PlanForShow = claim(outcome.PlanForShow)
	if !leftPlan || err != nil {
		return err
	}
	q.Plan, err = s.claimPlan(ctx, step.change, caller, q.id(), &activeRun{queuedRun: queuedRun{Kind: api.RunApply}, Number: q.Number, Name: step.plan.Name}, outcome)
	if err != nil {
		return err
	}
	q.Plan.Denied = step.plan.Result == api.RunDenied
	q.Plan.Message = step.plan.Message
	if q.AutoApply && !q.Plan.Denied {
		return s.queueApply(ctx, step, planReview{Result: api.RunApproved, By: q.By})
	}
	return nil
}

// settleRemotes deals with the remote runs whose worker is lost, and with the plans that can no longer be applied.
func (c *controller) settleRemotes(ctx context.Context, all map[string]storedRemote, live map[string]bool) (firstErr error) {
	for _, queue := range queuesOf(all) {
		setAside := 0
		for _, stored := range slices.Backward(queue) {
			if stored.Value.isSetAside() {
				setAside++
			}
			firstErr = cmp.Or(firstErr, c.settleRemote(ctx, stored, live, setAside > maxSetAside))
		}
	}
	return firstErr
}

func (c *controller) settleRemote(ctx context.Context, stored storedRemote, live map[string]bool, isSurplus bool) error {
	q := stored.Value
	why, err := c.whyEnded(q, isSurplus)
	if err != nil || why == "" && q.Phase != remoteRunning {
		return err
	}
	step, err := c.beginStep(ctx, stored)
	if err != nil {
		return err
	}
	run := step.current()
	switch {
	case why != "":
		step.end(api.RunCancelled, why, c.facts.now)
	case live[run.liveKey()]:
		return nil
	case run.Batches == 0 && run.Remote.CancelledBy == "":
		step.requeue()
	default:
		step.end(api.RunFailed, "worker "+run.Worker+" stopped answering", c.facts.now)
	}
	return c.commit(ctx, step.finish())
}

// whyEnded says why a remote run that no worker has must leave its queue, or returns "".
func (c *controller) whyEnded(q queuedRemote, isSurplus bool) (string, error) {
	if q.Phase == remoteRunning {
		return "", nil
	}
	isRemote, err := c.facts.isRemote(q.id().Name())
	switch {
	case err != nil:
		return "", err
	case !isRemote:
		return "the workspace was deleted, or has local execution now", nil
	case q.Phase == remoteQueued && c.facts.now.Sub(q.Since) > answerWithin:
		return "it could not begin within a day", nil
	case q.Phase == remoteQueued:
		return "", nil
	}
	return q.whyVoid(c.facts.states, c.facts.now, isSurplus)
}

// requeue is for a run that has logged nothing, and so has done nothing. The answer to its claim may have been lost.
func (r *remoteStep) requeue() {
	run := r.current()
	run.deleteTokens(r.change)
	run.Result = api.RunQueued
	run.Stage = ""
	run.Worker = ""
	r.queued.Phase = remoteQueued
}

// whyVoid says why a plan is no longer kept, or returns "".
func (q queuedRemote) whyVoid(states stateRevisions, now time.Time, isSurplus bool) (why string, err error) {
	var changed bool
	if q.Plan != nil {
		changed, err = states.changedSince(q.id().Name(), q.Plan.Ended)
	}
	age := now.Sub(q.Since)
	switch {
	case err != nil:
		return "", err
	case changed:
		return "the state changed", nil
	case !q.isSetAside() && age > answerWithin:
		return "nobody answered within a day", nil
	case age > keepSetAside:
		return "it was a week old", nil
	case q.isSetAside() && isSurplus:
		return fmt.Sprintf("there were %d newer plans", maxSetAside), nil
	}
	return "", nil
}

// endRestoredRemotes empties every workspace's queue. No client is waiting for the runs in a store that has just been restored.
func (s *Service) endRestoredRemotes(ctx context.Context, why string) error {
	var endErr error
	scanErr := store.Each(ctx, s.Store, store.Range{Prefix: remotePrefix}, func(_ string, stored storedRemote) bool {
		var step *remoteStep
		if step, endErr = s.beginStep(ctx, stored); endErr != nil {
			return false
		}
		step.end(api.RunCancelled, why, s.Now())
		_, endErr = step.finish().Commit(ctx)
		return endErr == nil
	})
	return cmp.Or(scanErr, endErr)
}
