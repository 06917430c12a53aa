package chain

import (
	"slices"
	"strings"
)

// link completes and checks what the modules say about each other.
func (d decoder) link(c *Chain, line int) {
	if len(c.Modules) == 0 || len(c.Modules) > MaxModules {
		d.Add(line, mistake("a chain has from 1 to %d modules", MaxModules))
		return
	}
	names := c.Names()
	known := func(line int, name string) bool {
		if c.Module(name) == nil {
			d.Add(line, mistake("there is no module named %.100q", name).Hint("%s", Suggest(name, names, "the modules are")))
		}
		return c.Module(name) != nil
	}
	for i, m := range c.Modules {
		if first := c.Module(m.Name); first != m && m.Name != "" {
			d.Add(m.Line, mistake("duplicate module name %.100s; the first is on line %d", m.Name, first.Line))
			return
		}
		given := m.Needs
		if m.Needs = nil; m.needsLine == 0 && i > 0 {
			given = names[i-1 : i]
		}
		for _, name := range given {
			if !slices.Contains(m.Needs, name) && known(m.needsLine, name) {
				m.Needs = append(m.Needs, name)
			}
		}
		for j := range m.Secrets {
			if s := &m.Secrets[j]; s.Recipe != nil {
				s.Name = c.Secret(m.Name, s.Variable)
			}
		}
	}
	// An input from a module that is not followed anyway is one more need. Otherwise it would change which is nearest.
	for _, m := range c.Modules {
		for _, in := range m.Inputs {
			if known(in.Line, in.From.Module) && !slices.Contains(c.Ancestors(m), in.From.Module) {
				m.Needs = append(m.Needs, in.From.Module)
			}
		}
	}
	if cycle := c.cycle(); cycle != nil && d.Err() == nil {
		first := c.Module(cycle[0])
		d.Add(max(first.needsLine, first.Line), mistake("the modules form a cycle: %s", strings.Join(cycle, " needs ")).
			Hint("a module without needs follows the one above it; `needs: []` makes it follow none"))
	}
}

// cycle returns modules of which each needs the next and the last is the first again, or nil.
func (c *Chain) cycle() []string {
	cleared := map[string]bool{}
	var visit func(path []string, name string) []string
	visit = func(path []string, name string) []string {
		if i := slices.Index(path, name); i >= 0 {
			return append(path[i:], name)
		}
		for _, next := range c.Module(name).Needs {
			if cleared[next] {
				continue
			}
			if cycle := visit(append(path, name), next); cycle != nil {
				return cycle
			}
		}
		cleared[name] = true
		return nil
	}
	for _, m := range c.Modules {
		if cycle := visit(nil, m.Name); cycle != nil {
			return cycle
		}
	}
	return nil
}

// rings returns the modules that m stands on by their distance from it, nearest first.
func (c *Chain) rings(m *Module) (rings [][]string) {
	seen := map[string]bool{}
	for ring := []string{m.Name}; ; {
		var next []string
		for _, name := range ring {
			for _, need := range c.Module(name).Needs {
				if !seen[need] {
					seen[need], next = true, append(next, need)
				}
			}
		}
		if ring = next; len(ring) == 0 {
			return rings
		}
		rings = append(rings, ring)
	}
}

// Ancestors lists every module that m stands on, nearest first.
func (c *Chain) Ancestors(m *Module) []string { return slices.Concat(c.rings(m)...) }

// Stages groups the modules so that each needs only those of earlier groups.
func (c *Chain) Stages() (stages [][]*Module) {
	placed := map[string]bool{}
	for len(placed) < len(c.Modules) {
		var stage []*Module
		for _, m := range c.Modules {
			if !placed[m.Name] && !slices.ContainsFunc(m.Needs, func(need string) bool { return !placed[need] }) {
				stage = append(stage, m)
			}
		}
		for _, m := range stage {
			placed[m.Name] = true
		}
		stages = append(stages, stage)
	}
	return stages
}
