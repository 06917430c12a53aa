package controller

import (
	"context"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

// minDigest is how many characters of a plan's digest are enough to name it.
const minDigest = 12

// These are the verbs of the audit log for the decisions on a plan.
const (
	verbApprove  = "approve"
	verbReject   = "reject"
	verbOverride = "override"
)

// hasDigest reports whether the plan's digest begins with prefix. It is false for a nil plan.
func (p *storedPlan) hasDigest(prefix string) bool {
	return p != nil && strings.HasPrefix(p.Digest, strings.ToLower(prefix))
}

// Approve lets the stored plan be applied, if its digest begins as given.
func (s *Service) Approve(ctx context.Context, caller auth.Caller, params api.ApproveParams) (api.Done, error) {
	id, digest := params.InstanceID, params.Plan
	if err := checkOverride(caller, id, params.Override); err != nil {
		return api.Done{}, err
	}
	if id.IsWorkspace() {
		run, err := s.remoteWithPlan(ctx, id, digest)
		if err != nil {
			return api.Done{}, err
		}
		return s.ApproveRemote(ctx, caller, id, run, params.Override)
	}
	verb := verbApprove
	if params.Override != "" {
		verb = verbOverride
	}
	return s.manage(ctx, caller, id, verb, func(rec *instanceRecord) (string, error) {
		const hint = "`tfstate chain status %s` shows the plan that awaits approval, if any"
		switch {
		case len(digest) < minDigest:
			return "", problem.New(problem.Invalid,
				"%q is too short: give at least the first %d characters of the plan's digest", digest, minDigest).
				Hint(hint, problem.Arg(id.String()))
		case rec.Plan.hasDigest(digest) && rec.Plan.approved():
			return "", errNothingToDo
		case !rec.openPlan().hasDigest(digest):
			return "", problem.New(problem.Conflict,
				"%s has no plan %.80q to approve; it may be void, after a change of a commit, an input or a state", id, digest).
				Hint(hint, problem.Arg(id.String()))
		}
		if err := rec.Plan.checkOverride(params.Override); err != nil {
			return "", err
		}
		if err := rec.requireMayApprove(caller); err != nil {
			return "", err
		}
		if err := s.requireCurrentPlan(ctx, *rec); err != nil {
			return "", err
		}
		approved := *rec.Plan
		approved.ApprovedBy = caller.Name
		approved.AndFollowing = params.AndFollowing
		rec.Plan = &approved
		rec.unqueue()
		rec.PollsRequested++ // a commit that has been pushed and not yet polled makes the plan void too
		return describeApproval(approved, params.Override), nil
	})
}

// checkOverride fails unless there is a reason for an override exactly if a policy has denied the plan.
func (p *storedPlan) checkOverride(reason string) error {
	switch {
	case p.Denied && reason == "":
		return problem.New(problem.Conflict, "that plan cannot be approved: %s", p.Message).
			Hint("change the module; or an administrator can give --override REASON")
	case !p.Denied && reason != "":
		return problem.New(problem.Invalid, "no policy has denied that plan, so there is nothing to override").Hint("leave out --override")
	}
	return nil
}

// describeApproval is the detail of the audit entry. The reason for an override follows the first colon.
func describeApproval(plan storedPlan, override string) string {
	detail := "plan " + plan.Digest
	if plan.AndFollowing {
		detail += ", and those that follow"
	}
	if override != "" {
		detail += ": " + override
	}
	return detail
}

// requireMayApprove fails unless the caller may approve the record's plan, or override its denial.
func (r instanceRecord) requireMayApprove(caller auth.Caller) error {
	if err := requireManager(caller, r.id(), acl.Approve); err != nil {
		return err
	}
	if r.Plan.Denied {
		if err := requireAdminFor("overriding a policy", caller, r.id()); err != nil {
			return err
		}
	}
	return r.requireOtherPerson(caller)
}

// requireCurrentPlan fails if a state or a secret has changed under the plan. The controller may not have noticed that yet.
func (s *Service) requireCurrentPlan(ctx context.Context, rec instanceRecord) error {
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	known, err := s.newFactReader(ctx).about(rec)
	if err != nil {
		return err
	}
	if known.statesChanged || observe(rec, known).planIsOutdated() {
		return problem.New(problem.Conflict, "that plan is void, since a state or a secret has changed").
			Hint("a new one is being made")
	}
	return nil
}

// Reject throws the stored plan away, if its digest begins as given.
// Nothing more runs until the spec changes or someone retries.
func (s *Service) Reject(ctx context.Context, caller auth.Caller, id api.InstanceID, digest string) (api.Done, error) {
	if id.IsWorkspace() {
		run, err := s.remoteWithPlan(ctx, id, digest)
		if err != nil {
			return api.Done{}, err
		}
		return s.RejectRemote(ctx, caller, id, run)
	}
	return s.manage(ctx, caller, id, verbReject, func(rec *instanceRecord) (string, error) {
		plan := rec.openPlan()
		if plan == nil {
			return "", problem.New(problem.Conflict, "%s has no plan that awaits approval", id).
				Hint("`tfstate chain cancel` stops one that is approved")
		}
		if !plan.hasDigest(digest) {
			return "", problem.New(problem.Conflict, "another plan of %s awaits approval now", id).Hint("read that one first")
		}
		rec.cancelDueRun("the plan was rejected by " + caller.Name)
		return "plan " + plan.Digest, nil
	})
}
