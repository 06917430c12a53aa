package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// errNothingToDo is returned by an amendment that finds the record as it was asked to make it.
var errNothingToDo = errors.New("nothing to do")

// amendment changes a record, and returns the detail of the audit entry. It is called again after a conflict.
type amendment func(rec *instanceRecord) (detail string, err error)

// manage checks the caller's right, and commits an amendment together with an audit entry for the action chain.VERB.
func (s *Service) manage(ctx context.Context, caller auth.Caller, id api.InstanceID, verb string, amend amendment) (api.Done, error) {
	right := acl.Write
	if verb == verbApprove || verb == verbReject {
		right = acl.Approve
	}
	if err := requireManager(caller, id, right); err != nil {
		return api.Done{}, err
	}
	return store.Update(s.Store, "chain "+id.String(), func() (api.Done, error) {
		old, err := s.loadExisting(ctx, caller, id)
		if err != nil {
			return api.Done{}, err
		}
		rec := old.Value
		detail, err := amend(&rec)
		if errors.Is(err, errNothingToDo) {
			return api.Done{}, nil
		}
		if err != nil {
			return api.Done{}, err
		}
		var change *store.Change
		if rec.readyToDrop() {
			change = s.drop(old)
		} else {
			change = s.replace(old, rec)
		}
		result, isReview := reviewResults[verb]
		if isReview && rec.Plan != old.Value.Plan {
			review := planReview{Result: result, By: caller.Name}
			if verb == verbOverride {
				_, review.Why, _ = strings.Cut(detail, ": ")
			}
			if err := s.addReview(ctx, change, old.Value, review); err != nil {
				return api.Done{}, err
			}
		}
		event := audit.Event{Action: "chain." + verb, Target: string(id.Name()), Version: rec.Spec.Generation, Detail: detail}
		commitCtx := ctx
		if old.Value.Deleting == nil && rec.Deleting != nil {
			commitCtx = space.Freeing(ctx)
		}
		committed, err := s.Audit.Commit(commitCtx, change, caller.Actor, event)
		return api.Done{Changed: committed}, store.Committed(committed, err)
	})
}

// personalActions are the actions of the audit log by which a person changes an instance.
var personalActions = []string{"submit", verbApprove, verbOverride, verbReject, "cancel", "retry", "pause", "resume", "delete"}

// requireAsSeen fails if the caller has said how they saw the instance, and that has changed.
// It notes the request in the record, so that a repeat of it does nothing and is no failure.
func (s *Service) requireAsSeen(ctx context.Context, caller auth.Caller, rec *instanceRecord, verb, etag string) error {
	request := seenRequest{By: caller.Name, Verb: verb, ETag: etag}
	switch {
	case etag == "":
		rec.LastRequest = seenRequest{}
		return nil
	case etag == rec.etag():
		rec.LastRequest = request
		return nil
	case request == rec.LastRequest:
		return errNothingToDo
	}
	last, err := s.Audit.Newest(ctx, string(rec.id().Name()), func(action string) bool {
		return slices.Contains(personalActions, strings.TrimPrefix(action, "chain."))
	})
	if err != nil {
		return err
	}
	now := rec.phaseInfo().message
	if last.Action != "" {
		now += fmt.Sprintf("; the last to act on it was %s, with `%s`", last.Actor, strings.Replace(last.Action, ".", " ", 1))
	}
	return problem.New(problem.Conflict, "nothing was done, since %s has changed after you looked; now %s", rec.id(), now).
		Hint("look at the chain again")
}

// unqueue removes the queued run and any wait before the next one, so that the controller decides afresh.
func (r *instanceRecord) unqueue() {
	r.Queued = nil
	r.Deferred = deferral{}
}

// cancelDueRun discards the plan and the queued run. If the spec has yet to be applied, it also records a cancelled
// apply as the last run; otherwise the controller would queue the same run again.
func (r *instanceRecord) cancelDueRun(message string) {
	planOfSpec := r.Plan != nil && !r.Plan.OfDrift
	if planOfSpec || r.reasonToRun() != "" {
		last := lastRun{
			Hash: r.Hash, Kind: api.RunApply, Result: api.RunCancelled, Message: message,
			Generation: r.Spec.Generation, SpecDigest: r.Spec.Digest, Commits: r.Commits,
		}
		if r.Last != nil {
			last.Number = r.Last.Number
			last.Name = r.Last.Name
		}
		r.Last = &last
	}
	r.Plan = nil
	r.Retry = false
	r.Once = nil
	r.unqueue()
}

// Cancel interrupts the active run, or calls off the one that is due.
func (s *Service) Cancel(ctx context.Context, caller auth.Caller, seen api.SeenParams) (api.Done, error) {
	id := seen.InstanceID
	return s.manage(ctx, caller, id, "cancel", func(rec *instanceRecord) (string, error) {
		if err := s.requireAsSeen(ctx, caller, rec, "cancel", seen.ETag); err != nil {
			return "", err
		}
		message := "cancelled by " + caller.Name
		switch {
		case rec.Active != nil && (rec.busy() || !rec.hasRunDue()):
			return rec.cancelActiveRun(caller.Name)
		case rec.Active != nil:
			// What is due waits for this drift check, and would otherwise only start sooner.
			_, _ = rec.cancelActiveRun(caller.Name) // It fails only if that has been done.
		}
		switch {
		case rec.Deleting != nil:
			return rec.cancelDeletion(message)
		case !rec.knowsSources():
			return "", problem.New(problem.Conflict, "no run of %s is due yet, since its sources are not known", id).
				Hint("`tfstate chain pause` keeps one from starting")
		case rec.reasonToRun() == "" && rec.Plan == nil:
			return "", errNothingToDo
		}
		rec.cancelDueRun(message)
		return "the run that was due", nil
	})
}

// hasRunDue reports whether a destroy, an apply or a plan would be queued if no run were active.
func (r instanceRecord) hasRunDue() bool {
	if r.Deleting != nil {
		return r.Deleting.Failure == ""
	}
	return r.knowsSources() && (r.Plan.approved() || r.reasonToRun() != "")
}

func (r instanceRecord) knowsSources() bool {
	return r.PolledGeneration == r.Spec.Generation && r.Hash != ""
}

// cancelActiveRun only marks the run. Its worker learns of that at the next heartbeat.
func (r *instanceRecord) cancelActiveRun(by string) (detail string, err error) {
	if r.Active.CancelledBy != "" {
		return "", errNothingToDo
	}
	cancelled := *r.Active
	cancelled.CancelledBy = by
	r.Active = &cancelled
	return "run " + cancelled.Name, nil
}

func (r *instanceRecord) cancelDeletion(message string) (detail string, err error) {
	if r.Deleting.Failure != "" {
		return "", errNothingToDo
	}
	r.unqueue()
	if r.Deleting.Run == 0 {
		r.Deleting = nil // nothing has been destroyed, so the instance can go on as before
	} else {
		r.Deleting = r.Deleting.withFailure(message)
	}
	return "the deletion", nil
}

// Retry runs the spec again, or the destroy that failed.
func (s *Service) Retry(ctx context.Context, caller auth.Caller, seen api.SeenParams) (api.Done, error) {
	id := seen.InstanceID
	return s.manage(ctx, caller, id, "retry", func(rec *instanceRecord) (string, error) {
		if err := s.requireAsSeen(ctx, caller, rec, "retry", seen.ETag); err != nil {
			return "", err
		}
		return rec.retry(caller)
	})
}

func (r *instanceRecord) retry(caller auth.Caller) (detail string, err error) {
	if r.busy() {
		return "", problem.New(problem.Conflict, "run %s of %s has not ended", r.Active.Name, r.id()).
			Hint("wait for it, or cancel it")
	}
	r.unqueue()
	if r.Deleting != nil {
		r.Deleting = r.Deleting.withFailure("")
		return "the destroy", r.requireMayDelete(caller, r.Deleting.Override)
	}
	r.Retry = true
	r.RetriedBy = person{Name: caller.Name, Owner: caller.Owner()}
	r.Once = nil
	r.Plan = nil
	r.PollsRequested++
	return "", nil
}

// Pause keeps runs from starting if paused is set, and otherwise lets them start again. A run that is active goes on.
func (s *Service) Pause(ctx context.Context, caller auth.Caller, seen api.SeenParams, paused bool) (api.Done, error) {
	verb := "resume"
	if paused {
		verb = "pause"
	}
	return s.manage(ctx, caller, seen.InstanceID, verb, func(rec *instanceRecord) (string, error) {
		if rec.Paused == paused {
			return "", errNothingToDo
		}
		if err := s.requireAsSeen(ctx, caller, rec, verb, seen.ETag); err != nil {
			return "", err
		}
		rec.Paused = paused
		rec.Queued = nil
		if !paused {
			rec.PollsRequested++ // the repositories were not polled during the pause
		}
		return "", nil
	})
}
