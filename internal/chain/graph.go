package chain

import (
	"cmp"
	"slices"
	"strings"
)

// link completes and checks what the modules say about each other. Line is that of the key modules.
func (d decoder) link(chain *Chain, line int) {
	if len(chain.Modules) == 0 || len(chain.Modules) > MaxModules {
		d.Add(line, mistake("a chain has from 1 to %d modules", MaxModules))
		return
	}
	for i, module := range chain.Modules {
		first := chain.Module(module.Name)
		if first != module && module.Name != "" {
			d.Add(module.Line, mistake("duplicate module name %.100s; the first is on line %d", module.Name, first.Line))
			return
		}
		// A module without the key needs follows the one above it.
		if module.needsLine == 0 && i > 0 {
			module.Needs = []string{chain.Modules[i-1].Name}
		}
		module.Needs = d.validNeeds(chain, module)
		chain.nameGeneratedSecrets(module)
		module.Env = append(envWithout(chain.env, module.Env), module.Env...)
		module.Workspace = cmp.Or(module.Workspace, chain.workspace)
	}
	d.checkStates(chain)
	for _, module := range chain.Modules {
		d.addNeedsOfInputs(chain, module)
	}
	cycle := chain.cycle()
	if cycle != nil && d.Err() == nil {
		first := chain.Module(cycle[0])
		d.Add(max(first.needsLine, first.Line), mistake("the modules form a cycle: %s", strings.Join(cycle, " needs ")).
			Hint("a module without needs follows the one above it; `needs: []` makes it follow none"))
	}
}

// envWithout returns the variables of env that others does not have.
func envWithout(env, others []Env) []Env {
	return slices.DeleteFunc(slices.Clone(env), func(entry Env) bool {
		return slices.ContainsFunc(others, func(other Env) bool { return other.Name == entry.Name })
	})
}

// validNeeds returns the module's needs without duplicates, and without unknown modules, which it reports.
func (d decoder) validNeeds(chain *Chain, module *Module) []string {
	var needs []string
	for _, name := range module.Needs {
		if slices.Contains(needs, name) {
			continue
		}
		if d.checkModuleExists(chain, name, module.needsLine) {
			needs = append(needs, name)
		}
	}
	return needs
}

// addNeedsOfInputs makes a module follow those that its inputs name. One that is already an ancestor is not added,
// since that would make it nearer, and so change which module's outputs are wired by name.
func (d decoder) addNeedsOfInputs(chain *Chain, module *Module) {
	for i, input := range module.Inputs {
		from, found := d.readInput(chain, input)
		if !found {
			continue
		}
		module.Inputs[i].From = from
		if !slices.Contains(chain.Ancestors(module), from.Module) {
			module.Needs = append(module.Needs, from.Module)
		}
	}
}

func (d decoder) checkModuleExists(chain *Chain, name string, line int) bool {
	if chain.Module(name) != nil {
		return true
	}
	d.Add(line, mistake("there is no module named %.100q", name).Hint("%s", Suggest(name, chain.Names(), "the modules are")))
	return false
}

// nameGeneratedSecrets cannot be done while the module is decoded, since the names hold that of the chain.
func (c *Chain) nameGeneratedSecrets(module *Module) {
	for i, used := range module.Secrets {
		if used.Recipe != nil {
			module.Secrets[i].Name = c.Secret(module.Name, used.Variable)
		}
	}
}

// cycle returns modules of which each needs the next and the last is the first again, or nil.
func (c *Chain) cycle() []string {
	acyclic := map[string]bool{}
	var visit func(path []string, name string) []string
	visit = func(path []string, name string) []string {
		if i := slices.Index(path, name); i >= 0 {
			return append(path[i:], name)
		}
		for _, next := range c.Module(name).Needs {
			if acyclic[next] {
				continue
			}
			if cycle := visit(append(path, name), next); cycle != nil {
				return cycle
			}
		}
		acyclic[name] = true
		return nil
	}
	for _, m := range c.Modules {
		if cycle := visit(nil, m.Name); cycle != nil {
			return cycle
		}
	}
	return nil
}

// ancestorsByDistance groups the modules that a module follows, directly or not. The first group is its direct needs.
func (c *Chain) ancestorsByDistance(module *Module) [][]string {
	var groups [][]string
	seen := map[string]bool{}
	current := []string{module.Name}
	for {
		var next []string
		for _, name := range current {
			for _, need := range c.Module(name).Needs {
				if !seen[need] {
					seen[need] = true
					next = append(next, need)
				}
			}
		}
		if len(next) == 0 {
			return groups
		}
		groups = append(groups, next)
		current = next
	}
}

// Ancestors lists every module that a module follows, directly or not, nearest first.
func (c *Chain) Ancestors(module *Module) []string {
	return slices.Concat(c.ancestorsByDistance(module)...)
}

// Stages groups the modules so that each needs only those of earlier groups.
func (c *Chain) Stages() [][]*Module {
	var stages [][]*Module
	placed := map[string]bool{}
	unplaced := func(name string) bool { return !placed[name] }
	for len(placed) < len(c.Modules) {
		var stage []*Module
		for _, module := range c.Modules {
			if unplaced(module.Name) && !slices.ContainsFunc(module.Needs, unplaced) {
				stage = append(stage, module)
			}
		}
		for _, module := range stage {
			placed[module.Name] = true
		}
		stages = append(stages, stage)
	}
	return stages
}
