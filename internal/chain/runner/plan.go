package runner

import (
	"context"
	"errors"
	"maps"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/terraform/engine"
)

// This file makes a plan and applies it. An apply and a destroy both go through here.

// plan leaves a plan in the job's plan file: the one that was approved if that still holds, or else a new one.
func (j *job) plan(ctx context.Context) (modulePlan, error) {
	j.joinEarlyWork()
	if err := j.openForInit(ctx); err != nil {
		return modulePlan{}, err
	}
	ctx, stop := j.whileStateLocked(ctx)
	defer stop()
	defer j.Host.providers().MarkUsed(j.dataDir())

	saved, approved, err := j.approvedPlan()
	if err != nil {
		return modulePlan{}, err
	}
	var plan modulePlan
	err = j.withFittingEngine(ctx, func() (err error) {
		if approved {
			plan, err = j.restorePlan(ctx, saved)
		} else {
			plan, err = j.newPlan(ctx)
		}
		return err
	})
	return plan, err
}

// openForInit opens the engine, and does all else that comes before an init. That may turn out not to be due.
func (j *job) openForInit(ctx context.Context) error {
	if err := j.openEngine(ctx); err != nil {
		return err
	}
	j.maskFormerValues(ctx)
	return j.runHook(ctx, chain.BeforeInit)
}

func (j *job) newPlan(ctx context.Context) (modulePlan, error) {
	made, err := j.initAndPlan(ctx, j.Reinit || j.dataDirIsTooFull(ctx))
	if err != nil {
		return modulePlan{}, err
	}
	if made.Changed {
		passes, err := j.passesUnread(ctx)
		if err != nil || passes {
			return modulePlan{Plan: made, unread: true}, err
		}
	}
	plan, err := j.readPlanJSON(ctx, made)
	if err != nil {
		return modulePlan{}, err
	}
	if plan.Changed {
		j.showPlan(plan.Plan)
	}
	j.warnIfNotReplaced(plan)
	return plan, j.runHookWithPlan(ctx, chain.AfterPlan)
}

// initAndPlan runs init only if it seems to be due. If the engine then asks for one after all, it gets one.
func (j *job) initAndPlan(ctx context.Context, forceInit bool) (engine.Plan, error) {
	kind, err := j.updateWorkingCopy(ctx, forceInit)
	if err != nil {
		return engine.Plan{}, err
	}
	if j.earlyPlan != nil && kind == keptInit {
		j.showEarlyStep(j.earlyPlan, api.StepPlan)
		return engine.Plan{Changed: false}, nil
	}
	plan, err := j.runPlan(ctx)
	if kind != ownInit && wantsInit(err) {
		return j.initAndPlan(ctx, true)
	}
	return plan, err
}

func wantsInit(err error) bool {
	failure, ok := errors.AsType[*engine.Failure](err)
	return ok && failure.WantsInit
}

func (j *job) runPlan(ctx context.Context) (engine.Plan, error) {
	j.beginStep(api.StepPlan)
	if err := j.runHook(ctx, chain.BeforePlan); err != nil {
		return engine.Plan{}, err
	}
	if err := j.checkOwnBackendHasState(ctx); err != nil {
		return engine.Plan{}, err
	}
	finishUploads := j.uploadEarly(ctx)
	plan, err := j.engine.Plan(ctx, j.planFile(), j.planArgs()...)
	finishUploads(err)
	return plan, err
}

func (j *job) showPlan(plan engine.Plan) {
	j.emit(api.Event{Type: api.EventPlan, Module: j.name, Step: api.StepPlan, Message: plan.Text})
}

// applyPlan applies the job's plan file, once the job's inputs are stored. It must have passed its check.
func (j *job) applyPlan(ctx context.Context, plan modulePlan) error {
	j.setEffects(engine.Effects{})
	reading := j.beginApply(ctx, plan)
	defer func() { <-reading.done }()
	if err := j.runHookWithPlan(ctx, chain.BeforeApply); err != nil {
		return err
	}
	args, err := j.applyArgs()
	if err != nil {
		return err
	}
	if !j.destroying && j.inputs.holdSecrets() {
		// Any output may hold a secret, until the new state shows which ones do.
		j.record.Revealing = slices.Sorted(maps.Keys(j.config.Outputs))
	}
	if err := j.storeRecord(ctx, api.ProgressBegun); err != nil {
		return err
	}

	lockedCtx, stop := j.whileStateLocked(ctx)
	defer stop()
	applier := j.applyEngine()
	applier.Mask = reading.masking(j.hide)
	j.setApplying(true)
	finished, err := applier.Apply(lockedCtx, j.planFile(), reading.planned, args...)
	j.setApplying(false)
	j.noteWrittenState()
	j.setEffects(finished)
	if err != nil {
		return j.afterFailedApply(context.WithoutCancel(ctx), err)
	}
	return nil
}

// noteWrittenState tells the run of the version of the state that the engine has left.
func (j *job) noteWrittenState() {
	if j.gateway == nil {
		return
	}
	written := j.gateway.Writes().Version
	if written == nil {
		return
	}
	name := j.stateOf(j.name)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.states[j.name] = api.State{
		Name:      string(name),
		Version:   written.Version,
		Encrypted: written.Encrypted,
		Resources: written.Resources,
	}
}

// afterFailedApply records what a failed apply has left, and returns the error to report.
func (j *job) afterFailedApply(ctx context.Context, applyErr error) error {
	if err := j.checkStateSaved(ctx); err != nil {
		return &unsavedStateError{err}
	}
	// If either step fails, the record still says that the apply was begun.
	if err := j.readOutputs(ctx); err == nil {
		_ = j.storeRecord(ctx, api.ProgressFailed)
	}
	return applyErr
}
