package runner

import (
	"maps"
	"path"
	"path/filepath"
	"strings"

	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tfconfig"
)

// This file reads and checks the var-files that a module names.

func readVarFiles(m *chain.Module, src Source) (chain.ModuleFiles, error) {
	files := chain.ModuleFiles{VarFiles: tfconfig.Values{}, Arguments: tfconfig.Values{}}
	for _, name := range m.VarFiles {
		content, found := src.Find(name)
		if !found {
			return files, problem.New(problem.Invalid, "its var-file %.200q is not a file that can be read", name).
				Hint("name a file that ends in .tfvars or .tfvars.json")
		}
		values, err := tfconfig.ReadValues(source.File{Path: name, Data: content})
		if err != nil {
			return files, err
		}
		maps.Copy(files.VarFiles, values)
	}
	for _, name := range argumentVarFiles(m.PlanArguments) {
		values, _ := tfconfig.ReadValues(source.File{Path: name, Data: src.Content(name)}) // The engine is the judge of these.
		maps.Copy(files.Arguments, values)
	}
	return files, nil
}

// argumentVarFiles lists the var-files among a module's arguments.
func argumentVarFiles(args []string) (files []string) {
	for _, arg := range args {
		if name, isVarFile := strings.CutPrefix(arg, varFileFlag); isVarFile {
			files = append(files, name)
		}
	}
	return files
}

// checkVarFiles fails if a -var-file with a relative path is not among the module's files, and no earlier module can write it.
func (p *Prepared) checkVarFiles(m *chain.Module, report *chain.Report) error {
	src := p.Sources[m.Name]
	for _, name := range argumentVarFiles(m.PlanArguments) {
		if path.IsAbs(name) {
			continue
		}
		// Any other file may be anywhere in the whole source.
		wouldBeKnown := src.Place == nil || (filepath.IsLocal(name) && source.IsEngineInput(name))
		if !wouldBeKnown {
			continue
		}
		if _, found := src.Find(name); found {
			continue
		}
		if m.Hooks.RunBeforePlan() {
			continue // A hook may write it.
		}
		writers := p.Writers(m, p.Configs)
		if len(writers) == 0 {
			return problem.New(problem.Invalid, "it has no var-file %.200q", name).
				Hint("the path is relative to the module's folder; name a file outside that under include too")
		}
		report.Warn(m.Line, "module %s has no var-file %.200q, unless %s writes it", m.Name, name, strings.Join(writers, " or "))
		wiring := p.Wiring[m.Name]
		wiring.AwaitsFile = true
		p.Wiring[m.Name] = wiring
	}
	return nil
}
