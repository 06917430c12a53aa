package policy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/fair"
	"tfstate/internal/chain/policy/opa"
	"tfstate/internal/problem"
)

// Plan is one module's plan, as a request brings it.
type Plan struct {
	api.InstanceID
	Module, Commit string
	// OtherState is the module's state, if that does not have the usual name. A policy may match either name.
	OtherState string
	// Body has the plan's JSON on one line, and on the next the same with its sensitive values masked.
	// It is nil if the request has none.
	Body io.Reader
}

// Findings is what the policies say of one plan.
type Findings struct {
	// Full may show any value of the plan. It is only for whoever has sent that, and is never stored.
	Full []api.PolicyResult
	// Masked says the same, with messages that no sensitive value has gone into.
	Masked []api.PolicyResult
}

// ErrNeedsPlan is the answer to a Plan without a Body, if a policy matches its module.
var ErrNeedsPlan = errors.New("the policies need the plan")

// Evaluate checks a plan against the policies that match its module's state. It checks no right.
func (s *Service) Evaluate(ctx context.Context, caller auth.Caller, plan Plan) (Findings, error) {
	policies, err := s.matching(ctx, plan)
	if err != nil || len(policies) == 0 {
		return Findings{}, err
	}
	if plan.Body == nil {
		return Findings{}, ErrNeedsPlan
	}
	body, release, err := s.slots.AcquireToRead(ctx, fair.Request{Owner: caller.SlotOwner(), MaxWait: s.Store.Hold()}, plan.Body)
	if err != nil {
		return Findings{}, err
	}
	defer release()
	full, masked, err := readPlan(body)
	if err != nil {
		return Findings{}, err
	}

	run := opa.Run{Chain: plan.Chain, Instance: plan.Instance, Module: plan.Module, Commit: plan.Commit}
	reports, err := opa.Evaluate(ctx, s.Limits, policies, run, full)
	s.Counts.count(ctx, reports, err)
	if err != nil {
		return Findings{}, err
	}
	maskedReports := reports
	if !bytes.Equal(full, masked) && slices.ContainsFunc(reports, mayShowValues) {
		maskedReports, err = opa.Evaluate(ctx, s.Limits, policies, run, masked)
		if err != nil {
			return Findings{}, err
		}
	}
	var findings Findings
	for i, policy := range policies {
		results := Results(policy.Name, plan.Module, reports[i])
		findings.Full = append(findings.Full, results...)
		if mayShowValues(reports[i]) {
			results = withoutSensitive(results, Results(policy.Name, plan.Module, maskedReports[i]))
		}
		findings.Masked = append(findings.Masked, results...)
	}
	return findings, nil
}

// readPlan reads a Plan's Body. It refuses a first line that is too long before it reads any more.
func readPlan(body io.Reader) (full, masked []byte, err error) {
	tooLarge := problem.New(problem.TooLarge, "the JSON of the plan has more than the %d MiB that policies can check", api.MaxPlanJSON>>20).
		Hint("split the module")
	start, err := io.ReadAll(io.LimitReader(body, api.MaxPlanJSON+1))
	if err != nil {
		return nil, nil, err
	}
	full, masked, _ = bytes.Cut(start, []byte("\n"))
	if len(full) > api.MaxPlanJSON {
		return nil, nil, tooLarge
	}
	// A mask may be longer than the value that it hides, so the second line has all the room that the first has left.
	rest, err := io.ReadAll(io.LimitReader(body, api.MaxPlanJSON+1))
	if len(rest) > api.MaxPlanJSON {
		return nil, nil, tooLarge
	}
	return full, append(masked, rest...), err
}

func (s *Service) matching(ctx context.Context, plan Plan) ([]opa.Policy, error) {
	records, err := s.all(ctx)
	if err != nil {
		return nil, err
	}
	usual := string(plan.State(plan.Module))
	if plan.IsWorkspace() {
		usual = api.WorkspacesChain + "/" + usual
	}
	matches := func(pattern string) bool {
		grant := acl.Grant{Right: acl.Read, Pattern: pattern}
		return grant.Allows(acl.Read, usual) || grant.Allows(acl.Read, cmp.Or(plan.OtherState, usual))
	}
	var policies []opa.Policy
	for _, stored := range records {
		if !slices.ContainsFunc(stored.Match, matches) {
			continue
		}
		policy := opa.Policy{Name: stored.Name}
		for _, f := range stored.Files {
			policy.Files = append(policy.Files, api.PolicyFile{Path: f.Path, Text: string(f.Text)})
		}
		policies = append(policies, policy)
	}
	return policies, nil
}

// Preview says what the policies think of a plan that is not part of a recorded run.
func (s *Service) Preview(ctx context.Context, caller auth.Caller, plan Plan) (api.Verdict, error) {
	if err := api.CheckName("a module", plan.Module); err != nil {
		return api.Verdict{}, err
	}
	if err := caller.Require(acl.Plan, string(plan.State(plan.Module))); err != nil {
		return api.Verdict{}, err
	}
	if plan.OtherState != "" {
		if err := caller.Require(acl.Plan, plan.OtherState); err != nil {
			return api.Verdict{}, err
		}
	}
	findings, err := s.Evaluate(ctx, caller, plan)
	switch {
	case errors.Is(err, ErrNeedsPlan):
		return api.Verdict{Result: api.VerdictNeedsPlan}, nil
	case len(api.DenyingPolicies(findings.Full)) > 0:
		return api.Verdict{Result: api.VerdictDenied, Policies: findings.Full}, nil
	}
	return api.Verdict{Result: api.VerdictPlanned, Policies: findings.Full}, err
}
