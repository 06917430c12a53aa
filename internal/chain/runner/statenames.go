package runner

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// This file finds the state of each module: the usual one, one that the file names, or that of a former name.
//
// A module with renamedFrom runs under its former name until it has succeeded, and is renamed only then.
// So a plan renames nothing, and neither does an apply that is not approved.

// stateOf names a module's state.
func (r *run) stateOf(module string) api.StateName {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.namedStates[module], r.id.State(cmp.Or(r.formerNames[module], module)))
}

// storedName is the name under which the store has a module.
func (r *run) storedName(module string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.formerNames[module], module)
}

func (r *run) storedNames(modules []string) (names []string) {
	for _, module := range modules {
		names = append(names, r.storedName(module))
	}
	return names
}

// loadStates reads what the store has of the modules' states. It must not be called while jobs run.
func (r *run) loadStates(ctx context.Context) error {
	states, err := r.listOwnStates(ctx)
	if err != nil {
		return err
	}
	clear(r.states)
	for _, state := range states {
		module := strings.TrimPrefix(state.Name, r.statePrefix())
		if !strings.Contains(module, "/") {
			r.states[module] = state
		}
	}
	for module, former := range r.formerNames {
		r.states[module] = r.states[former]
		delete(r.states, former)
	}
	for _, module := range slices.Sorted(maps.Keys(r.namedStates)) {
		r.states[module], err = r.describeState(ctx, r.namedStates[module])
		if err != nil {
			return err
		}
	}
	return nil
}

// describeState gives a state that is absent, deleted or moved the version 0, as a list of states would.
func (r *run) describeState(ctx context.Context, name api.StateName) (api.State, error) {
	state, err := client.Call(ctx, r.Client, api.GetState, api.OfState(name))
	switch {
	case problem.KindOf(err) == problem.NotFound, problem.KindOf(err) == problem.Moved:
		return api.State{Name: string(name)}, nil
	case !state.Deleted.IsZero():
		return api.State{Name: string(name), Refused: state.Refused, Owner: state.Owner}, nil
	}
	return state, err
}

// followFile has the run use the names and the states that the file gives, in place of those in the records.
func (r *run) followFile(ctx context.Context, c *chain.Chain) error {
	report := &chain.Report{File: c.File}
	anyDiffers := false
	for _, m := range c.Modules {
		report.Add(m.Line, r.followRename(m))
		if m.State != r.namedStates[m.Name] {
			report.Add(m.Line, r.followState(m))
			anyDiffers = true
		}
	}
	if err := report.Err(); err != nil {
		return err
	}
	if anyDiffers {
		if err := r.loadStates(ctx); err != nil {
			return err
		}
	}
	for _, m := range c.Modules {
		report.Add(m.Line, r.checkNotOwnedByOther(m.Name))
	}
	return report.Err()
}

// followRename gives a module the record and the state of its former name, unless it has its own.
func (r *run) followRename(m *chain.Module) error {
	former := m.RenamedFrom
	exists := func(module string) bool { return r.records[module].Name != "" || r.states[module].Version != 0 }
	switch {
	case former == "" || !exists(former):
		return nil
	case exists(m.Name) && mayHoldResources(r.states[former]):
		return problem.New(problem.Conflict, "module %s is renamed from %s, but the store has both", m.Name, former).
			Hint("take out renamedFrom; or, if %s is a mistake, run `tfstate chain forget` for it and purge its state", m.Name)
	case exists(m.Name):
		return nil
	}
	r.formerNames[m.Name] = former
	moveKey(r.records, former, m.Name)
	moveKey(r.states, former, m.Name)
	moveKey(r.namedStates, former, m.Name)
	return nil
}

func moveKey[V any](in map[string]V, from, to string) {
	if value, found := in[from]; found {
		in[to] = value
		delete(in, from)
	}
}

// followState gives a module another state than it has had. It refuses to leave resources behind in that one.
func (r *run) followState(m *chain.Module) error {
	old := r.stateOf(m.Name)
	r.namedStates[m.Name] = m.State
	if m.State == "" {
		delete(r.namedStates, m.Name)
	}
	if !mayHoldResources(r.states[m.Name]) || r.AllowEmptyState {
		return nil
	}
	next := r.stateOf(m.Name)
	return problem.New(problem.Conflict, "module %s is to have the state %s, but %s still holds its resources", m.Name, next, old).
		Hint("bring them along with `tfstate state mv %s %s`", old.Arg(), next.Arg())
}

// checkNotOwnedByOther says early what the server would say when the module is recorded.
func (r *run) checkNotOwnedByOther(module string) error {
	owner := r.states[module].Owner
	if owner == nil || *owner == (api.StateOwner{InstanceID: r.id, Module: r.storedName(module)}) {
		return nil
	}
	return owner.Refusal(r.stateOf(module))
}

// checkNotMoved is for a module whose state seems to be gone.
func (r *run) checkNotMoved(ctx context.Context, m *chain.Module) error {
	last, state := r.stored(m.Name)
	wasExpected := last.StateVersion != 0 || m.State != ""
	if state.Version != 0 || !wasExpected {
		return nil
	}
	_, err := client.Call(ctx, r.Client, api.GetState, api.OfState(r.stateOf(m.Name)))
	if problem.KindOf(err) != problem.Moved {
		return nil
	}
	return problem.New(problem.Moved, "module %s: %w", m.Name, err).Hint("give the module that name under `state`, or move the state back")
}

// rename gives the record and the state of the job's module its new name, if they still have the former.
func (j *job) rename(ctx context.Context) error {
	former := j.storedName(j.name)
	if former == j.name {
		return nil
	}
	params := api.RenameModuleParams{InstanceID: j.id, Lock: j.lockID, Module: former, To: j.name}
	if _, err := client.Call(ctx, j.Client, api.RenameModule, params); err != nil {
		return err
	}
	j.result.Message = "renamed from " + former
	j.mu.Lock()
	defer j.mu.Unlock()
	record := j.records[j.name]
	record.Name = j.name
	record.RenamedFrom = former
	j.records[j.name] = record
	delete(j.formerNames, j.name)
	return nil
}

// Forget removes the record of a module, and leaves its resources and its state as they are.
// Another module may then take that state over.
func (r *Runner) Forget(ctx context.Context, id api.InstanceID, module string) error {
	run := r.newRun(id, Options{})
	lease, err := run.lockInstance(ctx, "chain forget", func(error) {})
	if err != nil {
		return err
	}
	defer func() { _ = lease.Release() }() // it expires by itself
	_, err = client.Call(ctx, r.Client, api.ForgetModule, api.ForgetModuleParams{InstanceID: id, Lock: run.lockID, Module: module})
	return err
}
