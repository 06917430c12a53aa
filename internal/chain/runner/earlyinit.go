package runner

import (
	"context"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/chain"
)

// earlyInit is a module's first init, run while the module before it is planned. An init needs none of that one's outputs.
//
// It only fills the working copy. The module's own job still decides whether an init is due, and so it is that job
// which repeats a failed init and reports the failure.
type earlyInit struct {
	// done is closed once the other fields are final.
	done      chan struct{}
	succeeded bool
	// lines is what the init printed. The module's own job shows them.
	lines []string
}

// startEarlyInit starts an init for the first module that waits for nothing but the one that is being planned.
func (r *run) startEarlyInit(ctx context.Context, p *Prepared, planning string) {
	if r.Reinit || r.Parallelism == 1 {
		return
	}
	m, early := r.reserveEarlyInit(p, planning)
	if m == nil {
		return
	}
	j := r.newJob(m.Name)
	j.early = early
	j.snapshot = p.Sources[m.Name].Snapshot
	j.config = p.Configs[m.Name]
	j.record = api.AppliedModule{Name: m.Name, Engine: p.ChosenEngine, EngineVersion: p.EngineVersion}
	go func() {
		defer close(early.done)
		defer j.closeEngine()
		if err := j.openEngine(ctx); err != nil {
			return
		}
		_, err := j.updateWorkingCopy(ctx, false)
		early.succeeded = err == nil
	}()
}

// reserveEarlyInit chooses the module, and notes that it has an early init. It returns nil if no module qualifies.
func (r *run) reserveEarlyInit(p *Prepared, planning string) (*chain.Module, *earlyInit) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, m := range p.Modules {
		if r.waitsOnlyFor(m, planning) && r.needsFirstInit(m.Name) && initNeedsNoInputs(p, m) {
			early := &earlyInit{done: make(chan struct{})}
			r.earlyInits[m.Name] = early
			return m, early
		}
	}
	return nil, nil
}

// waitsOnlyFor reports whether m needs the given module, and all its other needs have ended. The caller holds r.mu.
func (r *run) waitsOnlyFor(m *chain.Module, module string) bool {
	for _, need := range m.Needs {
		if need != module && r.outputs[need] == nil {
			return false
		}
	}
	return slices.Contains(m.Needs, module)
}

// needsFirstInit reports whether a module is about to run for the first time, and has had no init. The caller holds r.mu.
func (r *run) needsFirstInit(module string) bool {
	_, recorded := r.records[module]
	return r.selected(module) && !recorded && r.earlyInits[module] == nil && !exists(r.moduleDir(module))
}

func initNeedsNoInputs(p *Prepared, m *chain.Module) bool {
	return len(m.Env) == 0 && len(m.Hooks) == 0 && m.Workspace == "" && !p.hasOwnBackend(m) && !p.Configs[m.Name].EarlyVariables
}

// joinEarlyInit waits for the module's early init, if it has one, and shows its log if it succeeded.
func (j *job) joinEarlyInit() {
	j.mu.Lock()
	early := j.earlyInits[j.name]
	j.mu.Unlock()
	if early == nil {
		return
	}
	<-early.done
	if !early.succeeded {
		return
	}
	j.beginStep(api.StepInit)
	for _, line := range early.lines {
		j.log(j.masker.Mask(line))
	}
}

// waitForEarlyInits takes no lock, so it must be called only when no job is left that could start another.
func (r *run) waitForEarlyInits() {
	for _, early := range r.earlyInits {
		<-early.done
	}
}
