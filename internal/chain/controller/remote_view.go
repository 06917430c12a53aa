package controller

import (
	"context"
	"fmt"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/chain/applied"
	"tfstate/internal/problem"
)

// RemoteRun describes a remote run.
type RemoteRun struct {
	// Plan is the run that plans. Apply is nil until its plan has been approved.
	Plan  api.Run
	Apply *api.Run

	Saved, AutoApply, Destroy, RefreshOnly bool
}

// DescribeRemote describes the remote run that has the named run as its plan or its apply.
func (s *Service) DescribeRemote(ctx context.Context, caller auth.Caller, id api.InstanceID, name string) (RemoteRun, error) {
	plan, err := s.findRemotePlan(ctx, caller, id, name)
	if err != nil {
		return RemoteRun{}, err
	}
	described := describeRemote(plan)
	if plan.Remote.AppliedIn == 0 {
		return described, nil
	}
	apply, err := s.findRun(ctx, caller, id, fmt.Sprint(plan.Remote.AppliedIn))
	described.Apply = new(apply.toAPI())
	return described, err
}

func describeRemote(plan runRecord) RemoteRun {
	mode := plan.Remote.remoteMode
	return RemoteRun{Plan: plan.view(instanceRecord{}), Saved: mode.Saved, AutoApply: mode.AutoApply, Destroy: mode.Destroy, RefreshOnly: mode.RefreshOnly}
}

// ListRemote describes the remote runs of a workspace that are kept, newest first.
func (s *Service) ListRemote(ctx context.Context, caller auth.Caller, id api.InstanceID) ([]RemoteRun, error) {
	if err := caller.Require(acl.View, string(id.Name())); err != nil {
		return nil, err
	}
	runs, err := s.runsOf(ctx, id)
	var all []RemoteRun
	applies := map[uint64]*api.Run{}
	for _, run := range runs {
		if run.Applies != 0 {
			applies[run.Applies] = new(run.toAPI())
			continue
		}
		described := describeRemote(run)
		described.Apply = applies[run.Number]
		all = append(all, described)
	}
	return all, err
}

// findRemotePlan returns the run that plans a remote run, given the name of that run or of the one that applies.
func (s *Service) findRemotePlan(ctx context.Context, caller auth.Caller, id api.InstanceID, name string) (runRecord, error) {
	if !id.IsWorkspace() {
		return runRecord{}, problem.New(problem.Invalid, "%s is a chain, and only a workspace has remote runs", id)
	}
	if err := caller.Require(acl.View, string(id.Name())); err != nil {
		return runRecord{}, err
	}
	run, err := s.findRun(ctx, caller, id, name)
	if err != nil || run.Applies == 0 {
		return run, err
	}
	return s.findRun(ctx, caller, id, fmt.Sprint(run.Applies))
}

// withRemoteDecision is instanceRecord.withDecision for the plan of a remote run.
func (s *Service) withRemoteDecision(ctx context.Context, caller auth.Caller, run runRecord, plan api.Plan) (api.Plan, error) {
	stored, err := s.loadRemoteOf(ctx, run)
	if err != nil || !stored.Value.awaitsDecision() {
		return plan, err
	}
	return instanceRecord{ID: run.ID, Plan: stored.Value.Plan}.withDecision(plan, caller), nil
}

// SavedPlanJSON opens the JSON of a saved plan: as `show -json` prints it, or in the form from which `show` words it.
// Both hold the plan's secrets, so it takes the right to have made that plan.
func (s *Service) SavedPlanJSON(ctx context.Context, caller auth.Caller, id api.InstanceID, name string, forShow bool) (applied.Content, error) {
	if err := requireManager(caller, id, acl.Write); err != nil {
		return applied.Content{}, err
	}
	run, err := s.findRemotePlan(ctx, caller, id, name)
	if err != nil {
		return applied.Content{}, err
	}
	stored, err := s.loadRemoteOf(ctx, run)
	if err != nil {
		return applied.Content{}, err
	}
	ref := stored.Value.PlanJSON
	if forShow {
		ref = stored.Value.PlanForShow
	}
	if ref.ID == "" {
		return applied.Content{}, problem.New(problem.Conflict, "run %d of %s has no plan that could still be applied", run.Number, id.Instance).
			Hint("only such a plan, from `plan -out`, is kept as JSON; the run's page shows its changes")
	}
	return s.Instances.Open(ctx, id, ref, stored.Rev)
}

// remotePart is Part for a remote run.
func (s *Service) remotePart(ctx context.Context, run runRecord, part string) (applied.Content, error) {
	stored, err := s.loadRemoteOf(ctx, run)
	if err != nil {
		return applied.Content{}, err
	}
	q := stored.Value
	return s.openPart(ctx, q.id(), stored.Rev, part, runParts{spec: q.Document, source: q.Source, approved: q.Plan})
}
