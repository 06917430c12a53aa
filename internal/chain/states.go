package chain

import (
	"cmp"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
)

// This file is about the keys that say which state a module has, and what it is called: state, renamedFrom and workspace.

// StateOf names the state of one of the chain's modules.
func (c *Chain) StateOf(module *Module) api.StateName {
	return cmp.Or(module.State, c.State(module.Name))
}

// CheckNamedState fails unless a module may take over the state of this name.
func CheckNamedState(name api.StateName) error {
	_, isOfChain := name.Instance()
	switch {
	case isOfChain:
		return mistake("%s is among the names that modules have without the key state", name).
			Hint("leave out state; `renamedFrom` or `tfstate state mv` gives a module another module's state")
	case strings.Contains(string(name), "*"):
		return mistake("a module cannot take over %s, since no grant can name that state alone", name).
			Hint("give it a name without * first, with `tfstate state mv`")
	}
	return nil
}

func (d decoder) state(f Field) api.StateName {
	name, err := api.ParseStateName(d.expanded(f))
	d.Add(f.Line, cmp.Or(err, CheckNamedState(name)))
	d.requireExpanded(f.Line, string(name))
	return name
}

// workspaceName is what every supported engine takes.
var workspaceName = lazyregexp.New(`^[A-Za-z0-9_][A-Za-z0-9._-]{0,199}$`)

func (d decoder) workspace(f Field) string {
	name := d.expanded(f)
	d.requireExpanded(f.Line, name)
	if !strings.Contains(name, "${") {
		d.Add(f.Line, CheckWorkspace(name))
	}
	return name
}

// CheckWorkspace fails unless an engine can be made to run in a workspace of this name.
func CheckWorkspace(name string) error {
	if workspaceName().MatchString(name) {
		return nil
	}
	return mistake("a workspace cannot be named %.80q", name).
		Hint("its name is up to 200 letters, digits and . _ -, and begins with neither . nor -")
}

// checkStates reports what two modules of one chain would both have.
func (d decoder) checkStates(chain *Chain) {
	states := map[api.StateName]string{}
	formerNames := map[string]string{}
	for _, module := range chain.Modules {
		state, former := module.State, module.RenamedFrom
		switch {
		case state != "" && module.Backend == BackendOwn:
			d.Add(module.Line, mistake("module %s has `backend: own`, so it takes no state", module.Name))
		case state != "" && states[state] != "":
			d.Add(module.Line, mistake("modules %s and %s both have the state %s", states[state], module.Name, state))
		case former != "" && chain.Module(former) != nil:
			d.Add(module.Line, mistake("module %s is renamed from %s, which is still in the file", module.Name, former))
		case former != "" && formerNames[former] != "":
			d.Add(module.Line, mistake("modules %s and %s are both renamed from %s", formerNames[former], module.Name, former))
		}
		states[state] = module.Name
		formerNames[former] = module.Name
	}
}

// checkStatesApart reports a state that two of a file's chains would both have.
func (d decoder) checkStatesApart(chains []*Chain) {
	owners := map[api.StateName]*Chain{}
	for _, chain := range chains {
		for _, module := range chain.Modules {
			other := owners[module.State]
			if module.State != "" && other != nil && other != chain {
				d.Add(module.Line, mistake("%s and %s would both have the state %s", other.InstanceID, chain.InstanceID, module.State).
					Hint("put %s in its name, or give each instance its own", placeholder))
			}
			owners[module.State] = chain
		}
	}
}
