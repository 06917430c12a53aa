package runner

import (
	"context"
	"errors"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/engine"
)

// This file takes a plan through its check and its approval.

// Proposal is a plan that changes something.
type Proposal struct {
	Module, Commit string
	// State is empty unless the module's state has another name than the usual one.
	State    string
	Destroys bool
	// Restored is set if it is one of Options.Approved.
	Restored bool
	// Replaces is set if another plan was approved, and turned out to be void.
	Replaces bool
	// Moves is set if the plan takes the module from the old layout to the new.
	Moves bool
	// Provisional is set if the module follows one whose changes have not been applied. It is never applied.
	Provisional bool
	// RefreshOnly is set if it only records that resources are gone already.
	RefreshOnly bool
	engine.Planned
	// Hide masks the module's secrets and the plan's sensitive values.
	Hide func(string) string
}

var (
	// errDeclined stands for any refusal by Runner.Approve.
	errDeclined = errors.New("not approved")
	errDenied   = errors.New("denied")
)

// mayApply returns nil if the plan is to be applied now. Otherwise it saves the plan for later, where that is of any use.
// For a module that is only planned, it returns nil too.
func (j *job) mayApply(ctx context.Context, plan modulePlan) error {
	err := j.decide(ctx, j.proposalOf(plan))
	leftForLater := errors.Is(err, ErrAwaiting) || errors.Is(err, errDenied) || err == nil && j.onlyPlans()
	if !leftForLater {
		return err
	}
	j.setEffects(plan.Effects)
	j.result.Hooks = j.hooksToCome()
	if saveErr := j.savePlan(ctx, plan); saveErr != nil {
		return saveErr
	}
	j.noteUnapplied()
	j.sharePlannedOutputs(plan)
	return err
}

func (j *job) proposalOf(plan modulePlan) Proposal {
	proposal := Proposal{
		Module: j.name, Commit: j.record.Commit, Destroys: j.destroying, Restored: j.planApproved, Replaces: j.approvalVoid,
		Moves: j.moves(), Provisional: j.provisional, RefreshOnly: !plan.Changed, Planned: plan.Planned, Hide: j.hide,
	}
	if state := j.stateOf(j.name); state != j.id.State(j.name) {
		proposal.State = string(state)
	}
	return proposal
}

func (j *job) decide(ctx context.Context, proposal Proposal) error {
	j.step = api.StepCheck
	verdict, err := j.check(ctx, proposal)
	if err != nil {
		return err
	}
	j.showPolicies(verdict.Policies, proposal.Hide)
	switch {
	case verdict.Result == api.VerdictDenied:
		return problem.New(problem.Conflict, "%w by policy %s", errDenied, strings.Join(api.DenyingPolicies(verdict.Policies), ", ")).
			Hint("change the module; or an administrator can apply it with --override REASON")
	case j.provisional && !j.PlanOnly && j.SavePlan != nil:
		return ErrAwaiting
	case j.onlyPlans(), verdict.Result == api.VerdictPassed:
		return nil
	}
	j.step = api.StepApprove
	answer := j.Approve(ctx, proposal)
	if answer == nil || errors.Is(answer, ErrAwaiting) {
		return answer
	}
	return problem.New(problem.Conflict, "%w", errDeclined).Hint("%s", problem.HintOf(answer))
}

func (j *job) check(ctx context.Context, proposal Proposal) (api.Verdict, error) {
	switch {
	case j.Check != nil:
		return j.Check(ctx, proposal)
	case proposal.Restored || proposal.RefreshOnly:
		return api.Verdict{Result: api.VerdictPassed}, nil
	}
	return api.Verdict{Result: api.VerdictAwaiting}, nil
}

func (j *job) showPolicies(results []api.PolicyResult, hide func(string) string) {
	for _, result := range results {
		event := api.Event{Type: api.EventWarning, Module: j.name, Step: api.StepCheck, Message: hide(result.String())}
		if result.Level == api.PolicyPass {
			event.Type = api.EventLog
		}
		j.emit(event)
	}
}

// onlyPlans reports whether the job changes and records nothing.
func (j *job) onlyPlans() bool { return j.PlanOnly || j.provisional }

// unappliedAmong returns those of the modules that have changes which this run does not apply.
func (r *run) unappliedAmong(modules []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(modules), func(module string) bool { return !r.unapplied[module] })
}

// noteUnapplied is for a job that ends with changes to be made.
func (j *job) noteUnapplied() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unapplied[j.name] = true
}

// waitFor ends a job whose module cannot be planned yet.
func (j *job) waitFor(what []string) {
	j.result = api.ModuleResult{Status: api.ModuleWaiting, WaitingFor: what}
	j.noteUnapplied()
	j.setOutputs(j.name, &moduleOutputs{pending: true, changing: true})
}

// runAfter calls work for a job whose module follows these others.
// While any of them has yet to be applied, the module's plan may fail for just that reason. It then waits.
func (j *job) runAfter(ctx context.Context, others []string, work func() error) api.ModuleResult {
	unapplied := j.unappliedAmong(others)
	j.provisional = len(unapplied) > 0
	result := j.finish(ctx, work())
	if !j.provisional || j.PlanOnly || result.Status != api.ModuleFailed {
		return result
	}
	j.warn(j.name, "it cannot be planned before %s is applied: %s", strings.Join(unapplied, ", "), result.Message)
	j.waitFor(unapplied)
	return j.result
}

// letsOthersFollow reports whether the modules that wait for this one may be planned.
func letsOthersFollow(result api.ModuleResult) bool {
	return result.Succeeded() || result.Status == api.ModuleAwaiting || result.Status == api.ModuleDenied
}
