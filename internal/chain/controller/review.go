package controller

import (
	"context"
	"maps"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/store"
)

// This file keeps track of what became of the plan that a run left, so that the history can show it.

// reviewResults has the verbs that can decide on a plan, with the result that its run then shows.
var reviewResults = map[string]string{
	verbApprove: api.RunApproved, verbOverride: api.RunApproved, verbReject: api.RunRejected, "cancel": api.RunCancelled,
}

// addReview makes change also note the review in the run that made the record's plan, if that run is still kept.
func (s *Service) addReview(ctx context.Context, change *store.Change, rec instanceRecord, review planReview) error {
	run, err := s.loadRun(ctx, rec.id(), rec.Plan.Number)
	if err != nil {
		return err
	}
	if !run.Exists() {
		return nil
	}
	run.Value.Review = review
	key := runKey(rec.id(), rec.Plan.Number)
	change.IfUnchanged(key, run.Rev)
	change.Put(key, run.Value)
	return nil
}

// view describes the run with what has become of its plan. The instance is the zero value if it has been deleted.
func (r runRecord) view(instance instanceRecord) api.Run {
	out := r.toAPI()
	if !r.leftPlan() {
		return out
	}
	var phrase string
	switch {
	case r.Review.Result == api.RunVoid:
		out.Result = api.RunVoid
		phrase = "became void, since " + r.Review.Why
	case r.Review.Result != "":
		out.Result = r.Review.Result
		phrase = "was " + r.Review.Result + " by " + r.Review.By
	case r.Result == api.RunDenied || instance.holdsPlanOf(r):
		return out
	default:
		out.Result = api.RunVoid
		phrase = "became void"
	}
	if r.Result == api.RunDenied {
		out.Message = strings.TrimSuffix("the plan "+phrase+": "+r.Review.overrideReason(), ": ") + "; " + r.Message
	} else {
		out.Message = strings.Replace(r.Message, "awaits approval", phrase, 1)
	}
	status := api.ModulePlanned
	if out.Result == api.RunRejected || out.Result == api.RunCancelled {
		status = api.ModuleDeclined
	}
	for i, module := range out.Modules {
		if module.Status == api.ModuleAwaiting {
			out.Modules[i].Status = status
		}
	}
	return out
}

func (p planReview) overrideReason() string {
	if p.Result != api.RunApproved {
		return ""
	}
	return p.Why
}

// whyVoid says why the controller has removed the plan that the record had before.
func (r instanceRecord) whyVoid(before instanceRecord) string {
	switch {
	case r.Deleting != nil:
		return "the chain is being deleted"
	case before.Plan.SpecDigest != r.Spec.Digest:
		return r.Spec.By + " submitted a change"
	case !maps.Equal(before.Last.Commits, r.Commits):
		return "there is a new commit"
	case before.Plan.Hash != r.Hash:
		return "a secret changed"
	case r.planIsOutdatedWith(before.Plan):
		return r.Spec.By + " changed which plans need approval"
	}
	return "a state changed"
}

func (r instanceRecord) planIsOutdatedWith(plan *storedPlan) bool {
	r.Plan = plan
	return r.planIsOutdated()
}

// holdsPlanOf reports whether the plan that the run left still stands.
func (r instanceRecord) holdsPlanOf(run runRecord) bool {
	if run.Remote != nil {
		return run.Remote.Open
	}
	if r.Active != nil && r.Active.Number == run.Number {
		return true // the run has ended since the instance's record was read
	}
	if r.Plan == nil || r.planIsOutdated() {
		return false
	}
	// A later drift check that found the same leaves the plan of the earlier one in place.
	foundAgain := r.Plan.OfDrift && !r.Plan.approved() && r.Plan.Number < run.Number
	return r.Plan.Number == run.Number || foundAgain
}
