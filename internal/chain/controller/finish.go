package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain"
	"tfstate/internal/chain/applied"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

const (
	// maxOutputs limits the outputs of an instance, as JSON.
	maxOutputs   = 512 << 10
	maxPathsSize = 32 << 10
	// maxRunModules leaves room for the modules of the file, and for as many that have been removed from it.
	maxRunModules = 2 * chain.MaxModules
)

// runResults are the results that a run can report. Whether it was denied is for the server to say.
var runResults = []string{api.RunSucceeded, api.RunFailed, api.RunAwaiting, api.RunCancelled, api.RunDeferred}

// Finish ends the caller's run.
func (s *Service) Finish(ctx context.Context, caller auth.Caller, outcome api.RunOutcome) (api.Done, error) {
	if err := checkOutcome(outcome); err != nil {
		return api.Done{}, err
	}
	return store.Update(s.Store, "the run", func() (api.Done, error) {
		live, err := s.loadLiveRun(ctx, caller)
		if err != nil {
			return api.Done{}, err
		}
		if live.run.Value.Remote != nil {
			committed, err := s.finishRemote(ctx, caller, live, outcome)
			return api.Done{Changed: committed}, store.Committed(committed, err)
		}
		if live.run.Value.standsApart() {
			committed, err := s.finishApart(ctx, caller, live, outcome)
			return api.Done{Changed: committed}, store.Committed(committed, err)
		}
		instance, run := live.instance, live.run
		outcome, err = s.deferStaleDriftCheck(ctx, instance.Value, outcome)
		if err != nil {
			return api.Done{}, err
		}
		request := endRequest{by: caller.Actor, instance: instance, run: run, outcome: outcome, extra: s.Store.Change()}
		if outcome.Result == api.RunAwaiting {
			request.plan, err = s.claimPlan(ctx, request.extra, caller, live.id(), instance.Value.Active, outcome)
			if err != nil {
				return api.Done{}, err
			}
		}
		committed, err := s.endRun(ctx, request)
		return api.Done{Changed: committed}, store.Committed(committed, err)
	})
}

func checkOutcome(outcome api.RunOutcome) error {
	outputs, _ := json.Marshal(outcome.Outputs) // they have been parsed from JSON
	if len(outputs) > maxOutputs || len(outcome.Modules) > maxRunModules || !slices.Contains(runResults, outcome.Result) {
		return problem.New(problem.Invalid, "a conclusion has one of the results %s, and up to %d KiB of outputs",
			strings.Join(runResults, ", "), maxOutputs>>10)
	}
	return nil
}

// deferStaleDriftCheck replaces the outcome of a drift check during which a state has changed.
// Such a check has shown nothing, so it is made again. Any other outcome is returned as it is.
func (s *Service) deferStaleDriftCheck(ctx context.Context, rec instanceRecord, outcome api.RunOutcome) (api.RunOutcome, error) {
	run := rec.Active
	if run.Kind != api.RunDrift || outcome.Result == api.RunCancelled {
		return outcome, nil
	}
	changed, err := s.newStateRevisions(ctx).changedFor(rec, run.Rev, run.Rev)
	if err != nil {
		return api.RunOutcome{}, err
	}
	if changed {
		return api.RunOutcome{Result: api.RunDeferred, Message: "a state changed during the check"}, nil
	}
	return outcome, nil
}

// claimPlan describes the plans that a run has uploaded, and adds to change what keeps that upload.
func (s *Service) claimPlan(
	ctx context.Context, change *store.Change, caller auth.Caller, id api.InstanceID, run *activeRun, outcome api.RunOutcome,
) (*storedPlan, error) {
	if run.Kind != api.RunApply && run.Kind != api.RunDrift {
		return nil, problem.New(problem.Invalid, "a run of kind %s leaves no plan to approve", run.Kind)
	}
	plans, err := s.Instances.Claim(ctx, change, caller, id, outcome.Plans)
	if err != nil {
		return nil, err
	}
	rev, err := s.Store.Revision(ctx)
	if err != nil {
		return nil, err
	}
	return &storedPlan{
		Digest:     planDigest(plans, run),
		Summary:    clipMessage(outcome.PlansSummary),
		Blob:       plans,
		Number:     run.Number,
		Name:       run.Name,
		Hash:       run.Hash,
		SpecDigest: run.SpecDigest,
		OfDrift:    run.Kind == api.RunDrift,
		Began:      run.Rev,
		Ended:      rev,
		Once:       run.Once,
	}, nil
}

// endRequest asks endRun to end an instance's active run.
type endRequest struct {
	by       audit.Actor
	instance storedInstance
	run      storedRun
	outcome  api.RunOutcome
	// plan is what the run has left to approve, or nil.
	plan *storedPlan
	// extra has further conditions and operations for the same transaction.
	extra *store.Change
}

// endRun commits all that follows from the end of a run in one transaction. It returns false if a condition failed.
func (s *Service) endRun(ctx context.Context, request endRequest) (bool, error) {
	rec := request.instance.Value
	id, active := rec.id(), rec.Active
	outcome := active.withCancellation(request.outcome)
	end, err := s.endOf(ctx, request.run.Value, outcome)
	if err != nil {
		return false, err
	}
	if outcome.Result == api.RunAwaiting {
		end.plan = request.plan
		end.plan.Denied = end.result == api.RunDenied
		end.plan.Message = end.message
	}
	next := conclude(rec, end)
	if rec.Following != nil && outcome.Paths != nil {
		next.record.Following = new(*rec.Following)
		next.record.Following.Paths = keptPaths(outcome.Paths)
	}
	finished := request.run.Value.finished(end, outcome.Modules)

	var change *store.Change
	if next.drop {
		change = s.drop(request.instance)
	} else {
		change = s.replace(request.instance, next.record)
		if outcome.Outputs != nil {
			change.Put(outputsPrefix+id.Key(), outputsRecord(outcome.Outputs))
		}
	}
	change.Join(request.extra)
	if request.plan != nil && next.record.Plan != request.plan {
		applied.Drop(change, id, request.plan.Blob) // the upload has been claimed, and the record does not keep it
	}
	change.IfUnchanged(runKey(id, active.Number), request.run.Rev)
	change.Put(runKey(id, active.Number), finished)
	change.Delete(rec.liveKey())
	if next.event != "" {
		secrets, err := s.Secrets.ToMask(ctx, nil)
		if err != nil {
			return false, err
		}
		s.addNotifications(change, next.record, api.Notification{Event: next.event, Run: active.Name}, finished.summary(end.policies, secrets))
	}
	committed, err := s.Audit.Commit(ctx, change, request.by, audit.Event{
		Action: "chain.finish", Target: string(id.Name()), Version: active.Generation,
		Detail: fmt.Sprintf("%s %s %s", active.Kind, active.Name, end.result),
	})
	if err != nil {
		return false, err
	}
	if !committed {
		return false, nil
	}
	s.metrics.countRun(finished)
	s.Log.Info("recorded the end of a run",
		"chain", id.Chain, "instance", id.Instance, "run", active.Name, "kind", active.Kind, "result", end.result)
	_ = s.pruneRuns(ctx, id, next.record) // the end of the next run tries again
	return true, nil
}

// keptPaths returns the whole repository in place of a list that would make the record large.
// It adds a path that no file has, so that an empty list is not taken for an unknown one.
func keptPaths(paths []string) []string {
	if len(strings.Join(paths, `","`)) > maxPathsSize {
		return []string{"."}
	}
	return append(paths, ".git")
}

// endOf adds to what a run reports of its end what the server knows from its checks.
func (s *Service) endOf(ctx context.Context, run runRecord, outcome api.RunOutcome) (runEnd, error) {
	checks, err := s.checksOf(ctx, run.ID.toAPI(), run.Number)
	end := runEnd{
		result: outcome.Result, message: clipMessage(outcome.Message), now: s.Now().UTC(),
		passed: anyHasVerdict(checks, api.VerdictPassed), policies: policiesOf(checks),
	}
	// A denial must not hide that a module has failed or was cut off. A worker that was lost has reported no modules.
	wentWrong := outcome.Modules == nil || slices.ContainsFunc(outcome.Modules, func(m api.ModuleResult) bool {
		return m.Status == api.ModuleFailed || m.Status == api.ModuleInterrupted
	})
	wasStopped := outcome.Result == api.RunCancelled || outcome.Result == api.RunDeferred
	if anyHasVerdict(checks, api.VerdictDenied) && !wentWrong && !wasStopped {
		end.result = api.RunDenied
		end.message = clipMessage(describeDenials(checks))
	}
	return end, err
}

// withCancellation returns the outcome as cancelled if someone has asked the run to stop, unless it succeeded all the same.
func (a *activeRun) withCancellation(outcome api.RunOutcome) api.RunOutcome {
	if a.CancelledBy == "" || outcome.Result == api.RunSucceeded {
		return outcome
	}
	message := "cancelled by " + a.CancelledBy
	if outcome.Result == api.RunFailed {
		message += "; " + outcome.Message
	}
	outcome.Result = api.RunCancelled
	outcome.Message = message
	return outcome
}

// finished returns the run with its end. If the worker has reported no modules, they stay as the log has left them.
// Either way, one that was running has been interrupted, and one that was queued has been skipped.
func (r runRecord) finished(end runEnd, reported []api.ModuleResult) runRecord {
	r.Result = end.result
	r.Message = end.message
	r.Finished = end.now
	if r.Stage != "" && end.result == api.RunAwaiting {
		r.Stage = api.StageApprove
	}
	// A remote run that has ended in the stage approve is known to have left a plan.
	isCutOff := r.Remote != nil && r.Stage == api.StageApprove && end.result != api.RunAwaiting
	if end.result == api.RunDenied || isCutOff {
		r.Stage = api.StageCheck
	}
	modules := r.Modules
	if reported != nil {
		modules = convertAll(api.LimitResources(reported), newModuleResult)
	}
	r.Modules = make([]moduleResult, len(modules))
	for i, module := range modules {
		switch module.Status {
		case api.ModuleRunning:
			module.Status = api.ModuleInterrupted
		case api.ModuleQueued:
			module.Status = api.ModuleSkipped
		}
		r.Modules[i] = module.clipped()
	}
	return r
}
