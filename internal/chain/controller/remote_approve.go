package controller

import (
	"context"
	"errors"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// This file has what people decide about a remote run, at their client's question or on the plan's page.

// manageRemote commits an amendment of a remote run together with an audit entry for the action workspace.VERB.
// Amend gets a nil step if the remote run has left its queue. It returns errNothingToDo or a refusal then.
func (s *Service) manageRemote(
	ctx context.Context, caller auth.Caller, id api.InstanceID, name, verb string, amend func(runRecord, *remoteStep) (detail string, err error),
) (api.Done, error) {
	return store.Update(s.Store, "the run", func() (api.Done, error) {
		run, err := s.findRemotePlan(ctx, caller, id, name)
		if err != nil {
			return api.Done{}, err
		}
		stored, err := s.loadRemoteOf(ctx, run)
		if err != nil {
			return api.Done{}, err
		}
		var step *remoteStep
		if stored.Exists() {
			if step, err = s.beginStep(ctx, stored); err != nil {
				return api.Done{}, err
			}
			run = *step.plan
		}
		detail, err := amend(run, step)
		if errors.Is(err, errNothingToDo) {
			return api.Done{}, nil
		}
		if err != nil {
			return api.Done{}, err
		}
		event := audit.Event{Action: "workspace." + verb, Target: id.Instance, Detail: detail}
		committed, err := s.Audit.Commit(ctx, step.finish(), caller.Actor, event)
		if committed && step.closed {
			// A run that is cancelled in the queue never reaches finishRemote. If this fails, the end of the next run tries again.
			_ = s.pruneRuns(ctx, id, instanceRecord{})
		}
		return api.Done{Changed: committed}, store.Committed(committed, err)
	})
}

// awaitsDecision reports whether there is a plan that can be approved or rejected. It is false for a nil step.
func (r *remoteStep) awaitsDecision() bool { return r != nil && r.queued.awaitsDecision() }

func (q queuedRemote) awaitsDecision() bool { return q.Phase == remotePlanned && q.Plan != nil }

func noPlanToDecideOn(run runRecord) error {
	shown := run.view(instanceRecord{})
	return problem.New(problem.Conflict, "run %d of %s has no plan that awaits approval: it is %s. %s", run.Number, run.ID.Instance, shown.Result, shown.Message).
		Hint("plan again")
}

// ApproveRemote lets the plan of a remote run be applied. A run has only one plan, so its name says which was seen.
// Override is the reason for applying a plan that a policy has denied.
func (s *Service) ApproveRemote(ctx context.Context, caller auth.Caller, id api.InstanceID, name, override string) (api.Done, error) {
	if err := requireManager(caller, id, acl.Approve); err != nil {
		return api.Done{}, err
	}
	if err := checkOverride(caller, id, override); err != nil {
		return api.Done{}, err
	}
	verb := verbApprove
	if override != "" {
		verb = verbOverride
	}
	return s.manageRemote(ctx, caller, id, name, verb, func(run runRecord, step *remoteStep) (string, error) {
		if run.Review.Result == api.RunApproved {
			return "", errNothingToDo
		}
		if !step.awaitsDecision() {
			return "", noPlanToDecideOn(run)
		}
		plan := step.queued.Plan
		if err := plan.checkOverride(override); err != nil {
			return "", err
		}
		// The controller may not have noticed yet that the plan is void.
		why, err := step.queued.whyVoid(s.newStateRevisions(ctx), s.Now(), false)
		if err != nil {
			return "", err
		}
		if why != "" {
			return "", problem.New(problem.Conflict, "that plan is void, since %s", why).Hint("plan again")
		}
		return describeApproval(*plan, override), s.queueApply(ctx, step, planReview{Result: api.RunApproved, By: caller.Name, Why: override})
	})
}

// queueApply notes the approval, and queues the run that applies the plan. That keeps the plan's place in the queue.
func (s *Service) queueApply(ctx context.Context, step *remoteStep, approval planReview) error {
	q := &step.queued
	numbering, number, err := s.takeRunNumber(ctx, q.id(), storedInstance{})
	if err != nil {
		return err
	}
	step.change.Join(numbering)
	step.change.IfUnchanged(runKey(q.id(), number), 0)
	q.Plan.ApprovedBy = approval.By
	if approval.By != q.By {
		q.CredentialKey = ""
	}
	q.Current = number
	q.Phase = remoteQueued
	q.Since = s.Now().UTC()
	step.plan.Review = approval
	step.plan.Remote.AppliedIn = number
	step.apply = new(q.newRun("approved by "+approval.By, approval.By))
	step.apply.Approved = true
	step.apply.Applies = q.Number
	return nil
}

// RejectRemote throws the plan of a remote run away.
func (s *Service) RejectRemote(ctx context.Context, caller auth.Caller, id api.InstanceID, name string) (api.Done, error) {
	if err := requireManager(caller, id, acl.Approve); err != nil {
		return api.Done{}, err
	}
	return s.manageRemote(ctx, caller, id, name, verbReject, func(run runRecord, step *remoteStep) (string, error) {
		if run.Review.Result == api.RunRejected || run.Review.Result == api.RunVoid {
			return "", errNothingToDo
		}
		if !step.awaitsDecision() {
			return "", noPlanToDecideOn(run)
		}
		step.plan.Review = planReview{Result: api.RunRejected, By: caller.Name}
		step.close()
		return "plan " + step.queued.Plan.Digest, nil
	})
}

// CancelRemote stops a remote run in any phase. One that is running is only marked, and its worker then interrupts it.
func (s *Service) CancelRemote(ctx context.Context, caller auth.Caller, id api.InstanceID, name string) (api.Done, error) {
	if err := requireManager(caller, id, acl.Plan); err != nil {
		return api.Done{}, err
	}
	return s.manageRemote(ctx, caller, id, name, "cancel", func(run runRecord, step *remoteStep) (string, error) {
		if !run.Remote.Speculative {
			if err := requireManager(caller, id, acl.Write); err != nil {
				return "", err
			}
		}
		switch {
		case step == nil || step.current().Remote.CancelledBy != "":
			return "", errNothingToDo
		case step.queued.Phase == remoteRunning:
			step.current().Remote.CancelledBy = caller.Name
		case step.awaitsDecision():
			step.plan.Review = planReview{Result: api.RunCancelled, By: caller.Name}
			step.close()
		default:
			step.end(api.RunCancelled, "cancelled by "+caller.Name, s.Now().UTC())
		}
		return "run " + step.current().Name, nil
	})
}

// remoteWithPlan returns the name of the run whose plan's digest begins as given.
func (s *Service) remoteWithPlan(ctx context.Context, id api.InstanceID, digest string) (string, error) {
	queue, err := s.queueOf(ctx, id)
	if err != nil {
		return "", err
	}
	for _, stored := range queue {
		if len(digest) >= minDigest && stored.Value.Plan.hasDigest(digest) {
			return stored.Value.Plan.Name, nil
		}
	}
	return "", problem.New(problem.Conflict, "%s has no plan %.80q that awaits approval", id.Instance, digest).
		Hint("give at least %d characters of its digest; `tfstate workspace runs %s` shows what has become of it", minDigest, id.Name().Arg())
}
