package controller

import (
	"context"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/klauspost/compress/s2"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// This file stores the changes of the plans that a run leaves, and shows them to whoever is to approve.

// maxChanges limits the changes that one run stores, as JSON. A page reads all of them.
const maxChanges = 16 << 20

// AddChanges stores one part of the changes of a module's plan. A repeat changes nothing.
func (s *Service) AddChanges(ctx context.Context, caller auth.Caller, params api.AddChangesParams) (api.Done, error) {
	if err := api.CheckName("a module", params.Module); err != nil {
		return api.Done{}, err
	}
	packed, err := pack(convertAll(params.Body, newPlannedChange))
	if err != nil {
		return api.Done{}, err
	}
	return store.Update(s.Store, "the run", func() (api.Done, error) {
		live, err := s.loadWorkersRun(ctx, caller)
		if err != nil {
			return api.Done{}, err
		}
		run := live.run.Value
		key := changesKey(live.id(), run.Number, params.Module, params.Part)
		earlier, err := s.Store.Read(ctx, clientv3.OpGet(key, clientv3.WithCountOnly()))
		if err != nil {
			return api.Done{}, err
		}
		if earlier.Count(0) > 0 {
			return api.Done{}, nil
		}
		size, _ := s2.DecodedLen(packed) // pack has just made it
		run.ChangesBytes += size
		run.LogBytes += len(packed)
		if run.ChangesBytes > maxChanges {
			return api.Done{}, problem.New(problem.TooLarge, "the changes of this run's plans have reached their limit of %d MiB", maxChanges>>20)
		}
		change := live.startChange(s.Store)
		change.Put(runKey(live.id(), run.Number), run)
		change.PutBytes(key, packed)
		committed, err := change.Commit(space.NewWork(ctx))
		return api.Done{Changed: committed}, store.Committed(committed, err)
	})
}

// Plan describes the plans that a run has left. Those that it has applied itself are no part of that.
func (s *Service) Plan(ctx context.Context, caller auth.Caller, params api.GetPlanParams) (api.Plan, error) {
	id := params.InstanceID
	if err := caller.RequireAll(acl.View, string(id.State("*"))); err != nil {
		return api.Plan{}, err
	}
	var offset uint64
	if params.After != "" {
		var err error
		offset, err = api.ParseNumber("after", params.After, 0, math.MaxInt32)
		if err != nil {
			return api.Plan{}, err
		}
	}
	run, rec, err := s.findPlanRun(ctx, caller, id, params.Run)
	if err != nil {
		return api.Plan{}, err
	}
	checks, err := s.checksOf(ctx, id, run.Number)
	if err != nil {
		return api.Plan{}, err
	}
	checks = slices.DeleteFunc(checks, func(check checkRecord) bool { return check.Verdict == api.VerdictPassed })
	changes, err := s.changesOf(ctx, run)
	if err != nil {
		return api.Plan{}, err
	}
	plan := describePlan(run, rec, checks, changes)
	plan.Changes = plan.Changes[min(int(offset), plan.Total):]
	if len(plan.Changes) > params.Limit {
		plan.Changes = plan.Changes[:params.Limit]
		plan.Next = strconv.Itoa(int(offset) + params.Limit)
	}
	if rec.openPlan() != nil {
		plan = rec.withDecision(plan, caller)
	}
	if run.Remote != nil {
		if plan, err = s.withRemoteDecision(ctx, caller, run, plan); err != nil {
			return api.Plan{}, err
		}
	}
	if plan.Reviewed, err = s.reviewsOf(ctx, run, checks); err != nil {
		return api.Plan{}, err
	}
	plan.AppliedBy, err = s.runThatApplies(ctx, run, rec)
	return plan, err
}

// findPlanRun is findRun. For a drift check that has found the same as an earlier one, it returns that one, whose plan stands.
func (s *Service) findPlanRun(ctx context.Context, caller auth.Caller, id api.InstanceID, name string) (runRecord, instanceRecord, error) {
	run, err := s.findRun(ctx, caller, id, name)
	if err != nil {
		return runRecord{}, instanceRecord{}, err
	}
	instance, err := s.load(ctx, id)
	if err != nil {
		return runRecord{}, instanceRecord{}, err
	}
	rec := instance.Value
	if rec.openPlan() != nil && run.leftPlan() && rec.Plan.Number < run.Number && rec.holdsPlanOf(run) {
		run, err = s.findRun(ctx, caller, id, rec.Plan.Name)
	}
	return run, rec, err
}

// withDecision adds to the description of a plan whether the caller can decide on it.
func (r instanceRecord) withDecision(plan api.Plan, caller auth.Caller) api.Plan {
	if r.Plan.Number != plan.Run.Number {
		return plan
	}
	plan.Digest = r.Plan.Digest
	if err := r.requireMayApprove(caller); err != nil {
		plan.Refusal = &api.Error{Code: problem.KindOf(err), Message: err.Error(), Hint: problem.HintOf(err)}
	}
	return plan
}

// changesOf returns the stored changes of a run, by the name of the module.
func (s *Service) changesOf(ctx context.Context, run runRecord) (map[string][]api.PlannedChange, error) {
	prefix := changesPrefix(run.ID.toAPI(), run.Number)
	changes := map[string][]api.PlannedChange{}
	for kv, err := range s.Store.Scan(ctx, store.Range{Prefix: prefix, PageSize: 64}) {
		if err != nil {
			return nil, err
		}
		part, err := unpack[plannedChange](s.Store, kv)
		if err != nil {
			return nil, err
		}
		module := path.Dir(strings.TrimPrefix(string(kv.Key), prefix))
		for _, change := range part {
			changes[module] = append(changes[module], change.toAPI(module))
		}
	}
	return changes, nil
}

// describePlan has all the changes. It does no I/O.
func describePlan(run runRecord, rec instanceRecord, checks []checkRecord, changes map[string][]api.PlannedChange) api.Plan {
	plan := api.Plan{Run: run.view(rec), Modules: []api.ModulePlan{}, Waiting: []api.ModuleResult{}, Policies: policiesOf(checks)}
	plan.Run.Modules = convertAll(plan.Run.Modules, api.ModuleResult.WithoutResources)
	if rec.Spec.Generation == run.Generation {
		plan.SubmittedBy = rec.Spec.By
	}
	destructive, others := []api.PlannedChange{}, []api.PlannedChange{}
	for _, module := range run.Modules {
		if module.Status == api.ModuleWaiting {
			plan.Waiting = append(plan.Waiting, module.toAPI())
		}
		check, hasPlan := checkOf(module, checks)
		if !hasPlan {
			continue
		}
		plan.Modules = append(plan.Modules, api.ModulePlan{
			Name: module.Name, Verdict: check.Verdict, Changes: module.changes(), Provisional: check.Provisional,
			Hooks: module.Hooks, Omitted: max(check.Changes-len(changes[module.Name]), 0),
		})
		for _, change := range changes[module.Name] {
			if change.Destructive() {
				destructive = append(destructive, change)
			} else {
				others = append(others, change)
			}
		}
	}
	plan.Changes = append(destructive, others...) //nolint:gocritic // destructive has no other use
	plan.Total = len(plan.Changes)
	plan.Destructive = len(destructive)
	return plan
}

// checkOf finds the check of a module whose plan was left. It makes one up for a worker of the first release, which reports none.
func checkOf(module moduleResult, checks []checkRecord) (checkRecord, bool) {
	if !module.toAPI().IsUnapplied() {
		return checkRecord{}, false
	}
	if i := slices.IndexFunc(checks, func(check checkRecord) bool { return check.Module == module.Name }); i >= 0 {
		return checks[i], true
	}
	changes := max(module.Add+module.Change+module.Destroy, 1)
	return checkRecord{Verdict: module.Status, Changes: changes}, len(checks) == 0
}

// runThatApplies returns the newest run that the approval of a run's plan has started, or nil.
func (s *Service) runThatApplies(ctx context.Context, run runRecord, rec instanceRecord) (*api.Run, error) {
	if run.Review.Result != api.RunApproved {
		return nil, nil
	}
	found, err := s.findNewestRun(ctx, run.ID.toAPI(), func(later runRecord) bool { return later.Applies == run.Number })
	if err != nil || found == nil {
		return nil, err
	}
	applying := found.view(rec)
	applying.Modules = convertAll(applying.Modules, api.ModuleResult.WithoutResources)
	return &applying, nil
}
