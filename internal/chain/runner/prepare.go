package runner

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/tfconfig"
)

// Prepared is a chain whose modules have been read and wired, and in which no mistake was found.
// The keys of its maps are the names of modules.
type Prepared struct {
	*chain.Chain
	// ChosenEngine is set also if the file names no engine.
	ChosenEngine string
	Sources      map[string]Source
	Configs      map[string]*tfconfig.Config
	Wiring       map[string]chain.Wiring
	// AllWarnings has the warnings of the file, and those that were found in its modules.
	AllWarnings []string

	files map[string]chain.ModuleFiles
}

// Prepare checks a chain against its modules. LastEngine is the one that the chain was last applied with, if any.
func (h Host) Prepare(c *chain.Chain, sources map[string]Source, lastEngine string, given chain.Given) (*Prepared, error) {
	p := &Prepared{Chain: c, ChosenEngine: cmp.Or(c.Engine, lastEngine), Sources: sources, Configs: map[string]*tfconfig.Config{}}
	if p.ChosenEngine == "" {
		p.ChosenEngine = h.chooseEngine(sources)
	}
	p.files = map[string]chain.ModuleFiles{}
	report := &chain.Report{File: c.File, Warnings: slices.Clone(c.Warnings)}
	for _, m := range c.Modules {
		config, err := readConfig(sources[m.Name], p.ChosenEngine)
		p.Configs[m.Name] = config
		if err == nil {
			err = h.checkSyntax(p, m, report)
		}
		if err == nil {
			p.files[m.Name], err = readVarFiles(m, sources[m.Name])
		}
		report.Add(m.Line, InModule(m, err))
	}
	if err := report.Err(); err != nil {
		return nil, err
	}
	for _, m := range c.Modules {
		if p.hasOwnBackend(m) {
			report.Add(m.Line, p.checkOwnBackend(m, report))
		} else {
			report.Add(m.Line, p.checkStoreBackend(m))
		}
		h.warnOfWorkspace(p, m, report)
	}
	given.ModuleFiles = p.files
	given.Inherited = h.inheritedVars()
	given.CLIValues = slices.ContainsFunc(h.Environ, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return chain.GivesValues(name, value)
	})
	p.Wiring = c.Wire(p.Configs, given, report)
	for _, m := range c.Modules {
		report.Add(m.Line, InModule(m, p.checkVarFiles(m, report)))
	}
	p.AllWarnings = report.Warnings
	return p, report.Err()
}

// chooseEngine takes tofu if a module has files for it alone, or if only tofu is installed. Otherwise it takes terraform.
// If neither is installed, the cluster's mirror counts in the same way.
func (h Host) chooseEngine(sources map[string]Source) string {
	for _, src := range sources {
		if tfconfig.OnlyForTofu(src.Files, src.Dir) {
			return tfconfig.Tofu
		}
	}
	engines := h.engines(nil)
	installed := engines.Installed
	if !installed(tfconfig.Terraform) && !installed(tfconfig.Tofu) && h.mirrored != nil {
		names := h.mirrored()
		installed = func(name string) bool { return slices.Contains(names, name) }
	}
	if !installed(tfconfig.Terraform) && installed(tfconfig.Tofu) {
		return tfconfig.Tofu
	}
	return tfconfig.Terraform
}

// readConfig reads a module's declarations, and checks that the engine can run it.
func readConfig(src Source, engine string) (*tfconfig.Config, error) {
	const useTofu = "add `engine: tofu` to the chain"
	config, err := tfconfig.Read(src.Files, src.Dir, engine)
	switch {
	case err != nil:
		return nil, err
	case config.LastFile == "":
		return nil, problem.New(problem.Invalid, "it has no file that %s reads", engine).Hint(useTofu)
	case config.Encrypts && engine != tfconfig.Tofu:
		return nil, problem.New(problem.Invalid, "it has an encryption block, which only OpenTofu knows").Hint(useTofu)
	}
	return config, nil
}

// inheritedVars returns the values of the host's TF_VAR_ variables, by the name of the Terraform variable.
func (h Host) inheritedVars() map[string]string {
	vars := map[string]string{}
	for _, entry := range h.Environ {
		if rest, ok := strings.CutPrefix(entry, tfVarPrefix); ok {
			name, value, _ := strings.Cut(rest, "=")
			vars[name] = value
		}
	}
	return vars
}

// Variables lists the variables that the modules declare.
func (p *Prepared) Variables() []string {
	var names []string
	for module, config := range p.Configs {
		names = slices.AppendSeq(names, maps.Keys(config.Variables))
		for _, binding := range p.Wiring[module].Bindings {
			names = append(names, binding.Variable.Name) // A file that could not be read may declare it.
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CheckVars fails for a --var that is not among the declared variables.
func CheckVars(vars map[string]string, declared []string) error {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		if !slices.Contains(declared, name) {
			return problem.New(problem.Invalid, "--var %.80s: no module declares that variable", name).
				Hint("%s", chain.Suggest(name, declared, "they declare"))
		}
	}
	return nil
}

// hasOwnBackend reports whether a module keeps its state somewhere else than in the store.
func (p *Prepared) hasOwnBackend(m *chain.Module) bool {
	if m.Backend != "" {
		return m.Backend == chain.BackendOwn
	}
	// A file that was written for another tool leaves each module the backend that it declares.
	return p.Foreign && !p.Configs[m.Name].Backend.Blank()
}

// checkStoreBackend checks a module that keeps its state in the store.
func (p *Prepared) checkStoreBackend(m *chain.Module) error {
	declared := p.Configs[m.Name].Backend
	// A state that is taken over has been applied by hand, through just such a block.
	isTakenOver := m.State != "" && declared != nil && declared.Type == "http"
	if m.Backend == "" && !declared.Blank() && !isTakenOver {
		return invalidModule(m, "declares a backend of its own, %q at %s", declared.Type, declared.Where).
			Hint("add `backend: own` to keep it; or pull its state, store that with %s, and add `backend: replace`", p.pushCommand(m))
	}
	for _, entry := range m.Env {
		if entry.Name == workspaceVariable {
			return invalidModule(m, "sets %s, which would choose another state", entry.Name).
				Hint("for the value of terraform.workspace, write `workspace: NAME`; another state needs `backend: own`")
		}
		if choosesState(entry.Name) {
			return invalidModule(m, "sets %s, which would choose another state", entry.Name).Hint("that needs `backend: own`")
		}
	}
	return nil
}

// checkOwnBackend checks a module that keeps its state somewhere else.
func (p *Prepared) checkOwnBackend(m *chain.Module, report *chain.Report) error {
	declared := p.Configs[m.Name].Backend
	if declared == nil && !m.Cloud {
		return invalidModule(m, "has `backend: own`, and declares no backend").Hint("remove that line to keep its state in tfstate")
	}
	if declared != nil && declared.Type == "local" && !filepath.IsAbs(declared.Settings["path"]) {
		return invalidModule(m, "keeps its state in a file beside it (%s), but it runs in a copy, where that file would be empty", declared.Where).
			Hint("store the file with %s and add `backend: replace`, or give the backend an absolute path", p.pushCommand(m))
	}
	if p.Instance != api.DefaultInstance && !m.Cloud {
		report.Warn(m.Line, "module %s keeps its own backend, so its instances share one state unless env chooses another", m.Name)
	}
	return nil
}

func (p *Prepared) pushCommand(m *chain.Module) string {
	return "`tfstate state push " + p.StateOf(m).Arg() + " FILE`"
}

func invalidModule(m *chain.Module, format string, args ...any) *problem.Error {
	return problem.New(problem.Invalid, "module %s %s", m.Name, fmt.Sprintf(format, args...))
}
