package runner

import (
	"context"
	"path"
	"path/filepath"

	"tfstate/internal/chain"
	"tfstate/internal/problem"
)

// A module that starts from an empty state creates all its resources again.
// This file notices the ways in which that can happen by mistake, while the real state is somewhere else.

// checkLocalStatePushed refuses a module that has a terraform.tfstate, until one of the chain's instances has that state.
func (r *run) checkLocalStatePushed(ctx context.Context, p *Prepared, m *chain.Module) error {
	content := p.Sources[m.Name].LocalState
	if len(content) == 0 || p.hasOwnBackend(m) {
		return nil
	}
	file := filepath.Join(m.Path, "terraform.tfstate")
	if m.Repo == "" && !filepath.IsAbs(file) {
		file = filepath.Join(filepath.Dir(p.File), file)
	}
	local, err := readStateHeader(content)
	if err != nil {
		return problem.New(problem.Invalid, "module %s holds %s, which is %w", m.Name, file, err).Hint("mend it, or move it away")
	}
	states, err := r.listStates(ctx, "chains/"+r.id.Chain+"/")
	if err != nil {
		return err
	}
	_, own := r.stored(m.Name)
	for _, state := range append(states, own) {
		isOfModule := path.Base(state.Name) == m.Name || state.Name == own.Name
		if !isOfModule || state.Version == 0 {
			continue
		}
		if state.Lineage == local.Lineage && state.Serial >= local.Serial {
			return nil
		}
	}
	where := ""
	if m.Repo != "" {
		where = "in a clone of " + m.Repo + ", "
	}
	return problem.New(problem.Conflict, "module %s holds a terraform.tfstate that has not been pushed, and would start from nothing without it", m.Name).
		Hint("%srun `tfstate state push %s %s`", where, r.stateOf(m.Name).Arg(), problem.Arg(file))
}

// checkStateNotLeftBehind refuses a module that is about to look for its state in a new place.
func (r *run) checkStateNotLeftBehind(p *Prepared, m *chain.Module) error {
	last, state := r.stored(m.Name)
	name := r.stateOf(m.Name)
	if p.hasOwnBackend(m) && mayHoldResources(state) {
		return problem.New(problem.Conflict, "module %s now has a backend of its own, but %s still holds its resources", m.Name, name).
			Hint("move that state there, starting with `tfstate state pull %s`, and then run `tfstate state rm %[1]s`", name.Arg())
	}
	if !r.startsEmpty(p, m) {
		return nil
	}
	strays := p.Sources[m.Name].StrayStates
	if len(strays) > 0 && m.Backend != chain.BackendReplace {
		return problem.New(problem.Conflict, "module %s holds %s, and would start from nothing without the state in it", m.Name, strays[0]).
			Hint("store the right state with `tfstate state push %s FILE`, or add `backend: replace` to start from nothing", name.Arg())
	}
	if last.OwnLineage != "" && !r.AllowEmptyState {
		return problem.New(problem.Conflict, "module %s was last applied with a backend of its own, and %s is empty", m.Name, name).
			Hint("store that state with `tfstate state push %s FILE`, or give --allow-empty-state to start from nothing", name.Arg())
	}
	return nil
}

// startsEmpty reports whether a module keeps its state in the store, and has none there.
func (r *run) startsEmpty(p *Prepared, m *chain.Module) bool {
	_, state := r.stored(m.Name)
	return !p.hasOwnBackend(m) && state.Version == 0
}

// warnIfStartingEmpty covers the cases in which an empty state may well be what the user wants.
func (r *run) warnIfStartingEmpty(p *Prepared, m *chain.Module) {
	if !r.startsEmpty(p, m) || r.id.IsWorkspace() {
		return
	}
	last, _ := r.stored(m.Name)
	name := r.stateOf(m.Name)
	declared := p.Configs[m.Name].Backend
	switch {
	case last.StateVersion != 0:
		r.warn(m.Name, "its state has been deleted, so it starts from nothing; `tfstate state restore %s` would bring that back", name.Arg())
	case m.State != "":
		r.warn(m.Name, "there is no state named %s yet, so it starts from nothing", name)
	case !declared.Blank():
		r.warn(m.Name, "its %s backend is replaced by %s, which is empty", declared.Type, name)
	case lookupEnv(r.Host.Environ, "TF_HTTP_ADDRESS") != "" || lookupEnv(r.Host.Environ, "TF_WORKSPACE") != "":
		r.warn(m.Name, "TF_HTTP_ADDRESS and TF_WORKSPACE are not passed on; its state is %s, which is empty", name)
	}
}

// checkNotRenamed refuses a new module that is a removed one in all but its name.
// It would create the same things again, and a prune would then destroy them.
func (j *job) checkNotRenamed(p *Prepared) error {
	isNew := j.last.Name == "" && j.state.Version == 0
	if !isNew || j.AllowEmptyState {
		return nil
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	for other, record := range j.records {
		removed := p.Module(other) == nil
		if removed && record.Fingerprint == j.record.Fingerprint && mayHoldResources(j.states[other]) {
			return problem.New(problem.Conflict, "it looks like module %s renamed, and would start from nothing", other).
				Hint("add `renamedFrom: %s` to it, or give --allow-empty-state", other)
		}
	}
	return nil
}

// checkOwnBackendHasState notices that a module's own backend now leads somewhere else.
// The engine cannot notice that, since every init starts from nothing.
func (j *job) checkOwnBackendHasState(ctx context.Context) error {
	if !j.record.OwnBackend || j.last.OwnLineage == "" || j.AllowEmptyState {
		return nil
	}
	view, err := j.readState(ctx)
	if err != nil {
		return err
	}
	if view.Lineage == j.last.OwnLineage || view.managedResources() > 0 {
		return nil
	}
	return problem.New(problem.Conflict, "its own backend no longer has the state of the last apply, and it would start from nothing").
		Hint("check the backend's settings, the workspace and the credentials, or move the state there; --allow-empty-state goes ahead")
}
