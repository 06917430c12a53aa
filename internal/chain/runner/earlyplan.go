package runner

import (
	"context"
	"slices"

	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tree"
)

// Most runs find no changes in most modules. If a module and all before it are as their last success left them,
// it is planned beside those, with their stored outputs.
//
// Such a plan is never applied. It counts only if it finds no changes, and so do the plans of all the modules before it.
// Nothing has happened then that a later plan could have seen. In any other case the module is planned again in its turn.

// expectedUnchanged returns a job, with its inputs, for each module that may be planned early.
func (r *run) expectedUnchanged(ctx context.Context, p *Prepared, s schedule) map[string]*job {
	jobs := map[string]*job{}
	skipsSuchModules := r.Changed || len(r.Approved.Settled) > 0
	needsPlanFiles := r.PlanJSONDir != "" || len(r.Approved.Modules) > 0
	if skipsSuchModules || needsPlanFiles || len(s.modules) == 1 {
		return jobs
	}
	for _, module := range s.modules {
		j := r.newJob(module)
		standsInTheWay := func(other string) bool {
			return jobs[other] == nil || shareFiles(p.Sources[other].Place, p.Sources[module].Place)
		}
		if slices.ContainsFunc(r.onlySelected(s.waitsFor[module]), standsInTheWay) {
			continue
		}
		if j.isExpectedUnchanged(ctx, p) {
			jobs[module] = j
		}
	}
	return jobs
}

// isExpectedUnchanged gives the job its inputs. It is false also if the module's plan may do more than read its own resources.
func (j *job) isExpectedUnchanged(ctx context.Context, p *Prepared) bool {
	// A state in the module's own backend may have changed without the store knowing.
	if j.last.Name == "" || j.last.OwnBackend {
		return false
	}
	unknown, err := j.setInputs(ctx, p)
	if err != nil || len(unknown) > 0 {
		return false
	}
	return j.isAsLastSuccessLeftIt() && j.snapshot.Place != nil && j.isContained()
}

// shareFiles reports whether two modules use a file or a folder in common.
// Even a plan may write there, as archive_file does, so their order matters.
func shareFiles(a, b *source.Place) bool {
	if a == nil || b == nil || a.Whole.Key != b.Whole.Key {
		return false
	}
	usedByB := slices.Concat(b.Modules, b.Used())
	for _, ofA := range slices.Concat(a.Modules, a.Used()) {
		for _, ofB := range usedByB {
			if tree.Within(ofA, ofB) || tree.Within(ofB, ofA) {
				return true
			}
		}
	}
	return false
}

// earlyPlanMayHold reports whether the early plan has the job's inputs, and no module before it has had changes.
func (j *job) earlyPlanMayHold(early *earlyWork) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	hadChanges := func(module string) bool { return !j.unchanged[module] }
	return early.job.record.Fingerprint == j.record.Fingerprint && !slices.ContainsFunc(j.onlySelected(j.record.Needs), hadChanges)
}
