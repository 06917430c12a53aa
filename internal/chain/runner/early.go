package runner

import (
	"context"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/chain"
)

// While a module waits for others, a job that shows and records nothing does some of its work early:
//
//   - A new module gets its init, which needs no outputs.
//   - A module that is expected to have no changes gets its plan. See earlyplan.go.
//
// The module's own job still decides what is due. So it is that job which repeats a failed step, and reports the failure.

// earlyWork is that work for one module.
type earlyWork struct {
	job *job
	// plans is set if the work is a plan, and not only an init.
	plans bool
	// stop and done are nil until the work has begun. Done is closed once the fields below are final.
	stop context.CancelFunc
	done chan struct{}

	madeInit       bool
	foundNoChanges bool
	// lines has what each step has printed. The module's own job shows them.
	lines map[string][]string
}

// chooseEarlyWork fills r.earlyWork. It must be called before any job runs.
func (r *run) chooseEarlyWork(ctx context.Context, p *Prepared, s schedule) {
	if r.Reinit || r.Parallelism == 1 {
		return
	}
	expected := r.expectedUnchanged(ctx, p, s)
	for _, module := range s.modules {
		early := &earlyWork{lines: map[string][]string{}}
		switch {
		case r.hasCopyOfItsOwn(p, module):
			continue // That gets links to what lies in the shared copy when it is made, so the modules before it must have ended.
		case expected[module] != nil:
			early.job = expected[module]
			early.plans = true
		case r.mayInitEarly(p, p.Module(module)):
			early.job = r.newJob(module)
			early.job.setSource(p, p.Module(module))
		default:
			continue
		}
		early.job.early = early
		r.earlyWork[module] = early
	}
}

// mayInitEarly reports whether a module is about to be applied for the first time, and its init needs no inputs.
func (r *run) mayInitEarly(p *Prepared, m *chain.Module) bool {
	_, recorded := r.records[m.Name]
	if r.PlanOnly || recorded || exists(r.moduleDir(m.Name)) {
		return false
	}
	return len(m.Env) == 0 && len(m.Hooks) == 0 && m.Workspace == "" && !p.hasOwnBackend(m) && !p.Configs[m.Name].EarlyVariables
}

// takeEarlyWork is the schedule's earlyWork.
func (r *run) takeEarlyWork(ctx context.Context, module string, before progress) (work func()) {
	early := r.earlyWork[module]
	if early == nil || early.done != nil || !early.isDue(before) {
		return nil
	}
	ctx, early.stop = context.WithCancel(ctx)
	early.done = make(chan struct{})
	return func() {
		defer close(early.done)
		defer early.stop()
		defer early.job.closeEngine()
		early.perform(ctx)
	}
}

// isDue takes the progress of the modules that the work's own waits for.
func (e *earlyWork) isDue(before progress) bool {
	if e.plans {
		return !slices.ContainsFunc(before.ended, func(status string) bool { return status != api.ModuleUnchanged })
	}
	// An init that is not needed next would only take the processor from those that are.
	isUnapplied := func(status string) bool { return status != api.ModuleUnchanged && status != api.ModuleApplied }
	return before.allStarted && !slices.ContainsFunc(before.ended, isUnapplied)
}

// perform ignores errors, since the module's own job will meet them again.
func (e *earlyWork) perform(ctx context.Context) {
	j := e.job
	if err := j.pinProviders(ctx); err != nil {
		return
	}
	if err := j.openEngine(ctx); err != nil {
		return
	}
	ctx, stop := j.whileStateLocked(ctx)
	defer stop()
	kind, err := j.updateWorkingCopy(ctx, false)
	if err != nil {
		return
	}
	e.madeInit = kind != keptInit
	if e.plans {
		plan, err := j.runPlan(ctx)
		e.foundNoChanges = err == nil && !plan.Changed
	}
}

// joinEarlyWork waits for the module's early work, if any has begun, and shows the log of its init.
func (j *job) joinEarlyWork() {
	early := j.earlyWork[j.name]
	if early == nil || early.done == nil {
		return
	}
	mayHold := early.plans && j.earlyPlanMayHold(early)
	if early.plans && !mayHold {
		early.stop()
	}
	<-early.done
	if early.madeInit {
		j.showEarlyStep(early, api.StepInit)
	}
	if mayHold && early.foundNoChanges {
		j.earlyPlan = early
	}
}

// stopEarlyWork is for a job that ends without having joined it. The two share their folders.
func (j *job) stopEarlyWork() {
	early := j.earlyWork[j.name]
	if early != nil && early.done != nil {
		early.stop()
		<-early.done
	}
}

func (j *job) showEarlyStep(early *earlyWork, step string) {
	j.beginStep(step)
	for _, line := range early.lines[step] {
		j.log(j.masker.Mask(line))
	}
}
