package runner

import (
	"context"
	"maps"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/chain"
)

// Apply plans each module and, unless the options say PlanOnly, applies the plans that are approved.
// If it fails before any module was begun, it returns no results.
func (r *Runner) Apply(ctx context.Context, p *Prepared, opts Options) ([]api.ModuleResult, error) {
	run := r.newRun(p.InstanceID, opts)
	run.file = p.Chain
	return run.withLocks(ctx, "apply", func(ctx context.Context) ([]api.ModuleResult, error) {
		return run.applyChain(ctx, p)
	})
}

func (r *run) applyChain(ctx context.Context, p *Prepared) ([]api.ModuleResult, error) {
	removed := r.removedModules(p)
	known := p.Names()
	if r.Prune {
		known = append(known, removed...)
	}
	if err := r.checkOnly(known); err != nil {
		return nil, err
	}
	removed = r.onlySelected(removed)
	r.Prune = r.Prune && !r.RefreshOnly && len(r.Targets) == 0
	s := r.applySchedule(p)
	if err := r.clearPlanJSON(slices.Concat(s.modules, removed)); err != nil {
		return nil, err
	}
	if err := r.preflight(ctx, p, s.modules); err != nil {
		return nil, err
	}
	r.assignCopies(p)
	r.tellOfOldLayout(p)
	r.emit(api.Event{Type: api.EventStart, Modules: slices.Concat(s.modules, removed)})

	r.chooseEarlyWork(ctx, p, s)
	s.earlyWork = r.takeEarlyWork
	results := r.runSchedule(ctx, s, func(module string) api.ModuleResult {
		j := r.newJob(module)
		result := j.runAfter(ctx, s.waitsFor[module], func() error { return j.apply(ctx, p) })
		j.noteResult(result)
		return result
	})
	results = append(results, r.prune(ctx, removed, results)...)
	r.removeFormerCopies()
	return results, r.saveRest(ctx)
}

// removedModules lists the modules that have been applied, and are no longer in the file.
func (r *run) removedModules(p *Prepared) []string {
	recorded := slices.Sorted(maps.Keys(r.records))
	return slices.DeleteFunc(recorded, func(module string) bool { return p.Module(module) != nil })
}

// applySchedule has each module wait for all its ancestors, not only for those that it names.
// That keeps the order when --only leaves out a module in between.
func (r *run) applySchedule(p *Prepared) schedule {
	s := schedule{waitsFor: map[string][]string{}}
	for _, m := range slices.Concat(p.Stages()...) {
		if r.selected(m.Name) {
			s.modules = append(s.modules, m.Name)
			s.waitsFor[m.Name] = p.Ancestors(m)
		}
	}
	return s
}

// apply brings one module to what the file says.
func (j *job) apply(ctx context.Context, p *Prepared) error {
	defer j.stopEarlyWork()
	unknown, err := j.setInputs(ctx, p)
	if err != nil {
		return err
	}
	if len(unknown) > 0 {
		j.waitFor(unknown)
		return nil
	}
	if err := j.checkNotRenamed(p); err != nil {
		return err
	}
	if reason := j.reasonNotToPlan(); reason != "" {
		j.result.Status = api.ModuleUnchanged
		j.result.Message = reason
		j.record.PinsDigest = j.last.PinsDigest
		return j.recordSuccess(ctx)
	}
	if err := j.pinProviders(ctx); err != nil {
		return err
	}
	return j.planAndApply(ctx)
}

// setInputs gives the job its source, its inputs and its fingerprint. Or else it lists the inputs that cannot be known yet.
func (j *job) setInputs(ctx context.Context, p *Prepared) (unknown []string, err error) {
	m := p.Module(j.name)
	j.setSource(p, m)
	j.setOnceArguments(p.Names())
	unknown, err = j.gatherInputs(ctx, p, m)
	if err != nil || len(unknown) > 0 {
		return unknown, err
	}
	if err := j.resolveInputs(); err != nil {
		return nil, err
	}
	return nil, j.setFingerprint()
}

// noteResult notes whether the module had changes, and whether it needs a new plan after an approval.
func (j *job) noteResult(result api.ModuleResult) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.unchanged[j.name] = result.Status == api.ModuleUnchanged
	done := result.Status == api.ModuleApplied || result.Status == api.ModuleUnchanged
	if done && !j.provisional {
		j.settled = append(j.settled, j.name)
	}
}

// setSource gives the job its module's files, and begins its record.
func (j *job) setSource(p *Prepared, m *chain.Module) {
	source := p.Sources[m.Name]
	j.snapshot = source.Snapshot
	j.config = p.Configs[m.Name]
	j.record = api.AppliedModule{
		Name:          m.Name,
		Engine:        p.ChosenEngine,
		EngineVersion: p.EngineVersion,
		Repo:          m.Repo,
		Commit:        source.Commit,
		Path:          p.Origin(m).Path,
		OwnBackend:    p.hasOwnBackend(m),
		Needs:         p.Ancestors(m),
		OwnLineage:    j.last.OwnLineage,
		Revealing:     j.last.Revealing,
		State:         m.State,
		RenamedFrom:   j.last.RenamedFrom,
	}
}

// reasonNotToPlan says why the module needs no plan, or returns "".
func (j *job) reasonNotToPlan() string {
	if !j.isAsLastSuccessLeftIt() {
		return ""
	}
	if slices.Contains(j.Approved.Settled, j.name) && !j.provisional {
		return "done before the approval"
	}
	// A state in the module's own backend may have changed without the store knowing.
	if j.Changed && j.onceArgs == nil && !j.record.OwnBackend && j.fingerprintCoversItsFiles() {
		return "not planned, for --changed"
	}
	return ""
}

// fingerprintCoversItsFiles is false if the module may read a file that it is not seen to use, or that another has just written.
func (j *job) fingerprintCoversItsFiles() bool {
	return j.snapshot.Place == nil || (j.isContained() && !j.changedOthers.Load())
}

// sameAsLastSuccess reports whether the last apply succeeded, and had this job's source and inputs.
func (j *job) sameAsLastSuccess() bool {
	return j.last.Progress == api.ProgressDone && j.last.Fingerprint == j.record.Fingerprint
}

// isAsLastSuccessLeftIt is sameAsLastSuccess, if nobody has written the state since.
func (j *job) isAsLastSuccessLeftIt() bool {
	return j.sameAsLastSuccess() && j.last.StateVersion == j.state.Version
}

func (j *job) planAndApply(ctx context.Context) error {
	plan, err := j.plan(ctx)
	if err != nil {
		return err
	}
	j.record.PinsDigest = pinsDigest(j.inputs.LockFile)
	if plan.Changed && !plan.unread {
		if err := j.mayApply(ctx, plan); err != nil {
			return err
		}
	}
	switch {
	case !plan.Changed:
		j.result.Status = api.ModuleUnchanged
	case j.onlyPlans():
		j.result.Status = api.ModulePlanned
		return nil
	default:
		if err := j.applyPlan(ctx, plan); err != nil {
			return err
		}
		j.result.Status = api.ModuleApplied
		if j.snapshot.Place != nil && !j.isContained() {
			j.changedOthers.Store(true)
		}
	}
	hookErr := j.runAfterApply(ctx)
	// What has been applied is recorded even after an interrupt.
	ctx = context.WithoutCancel(ctx)
	if hookErr != nil {
		return j.afterFailedApply(ctx, hookErr)
	}
	if err := j.readOutputs(ctx); err != nil {
		return err
	}
	return j.recordSuccess(ctx)
}
