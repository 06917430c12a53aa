package engine

import (
	"context"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
)

// Apply applies a plan that is saved in file. It returns the plan's effects or, if it fails, those that it finished.
// It asks for the planned effects only at its end, so the plan may be read meanwhile.
func (e Engine) Apply(ctx context.Context, file string, planned func() Effects, args ...string) (Effects, error) {
	reported := finishedSteps{}
	inOutputs := false
	onLine := func(line string) {
		// The outputs at the end are usually not logged. `chain output` shows them, and knows more about what is sensitive.
		if line == "Outputs:" {
			inOutputs = true
		}
		if !inOutputs {
			reported.read(line)
		}
		if !inOutputs || e.LogOutputs {
			e.log(line)
		}
	}
	args = slices.Concat([]string{"apply", "-no-color", "-input=false"}, args, []string{file})
	if err := e.run(ctx, command{args: args, onLine: onLine}); err != nil {
		return reported.among(planned()), err
	}
	return planned(), nil
}

// finishedLine has an address, in which a key may hold any text, then perhaps the key of a deposed object, and what was done.
var finishedLine = lazyregexp.New(`^((?:[^\s"]|"(?:[^"\\]|\\.)*")+)(?: \(deposed object (\w+)\))?: (\w+) complete`)

// stepImport stands for an import among the actions.
const stepImport = "import"

var actionOfWord = map[string]string{
	"Creation": api.ActionCreate, "Modifications": api.ActionUpdate, "Destruction": api.ActionDelete, "Read": api.ActionRead, "Import": stepImport,
}

type step struct{ address, deposed, action string }

// finishedSteps are those that an apply has reported. Only its text has them: with -json, the log would be lost.
type finishedSteps map[step]bool

func (f finishedSteps) read(line string) {
	if match := finishedLine().FindStringSubmatch(line); match != nil {
		f[step{address: match[1], deposed: match[2], action: actionOfWord[match[3]]}] = true
	}
}

// among returns the part of a plan that is finished. So no text can add what was not planned, or count a step twice.
func (f finishedSteps) among(planned Effects) Effects {
	f.renameReplaced(planned)
	var finished Effects
	for _, resource := range planned.Resources {
		done := api.PlannedResource{Address: resource.Address, Deposed: resource.Deposed}
		done.Import = resource.Import && f[step{resource.Address, "", stepImport}]
		for _, action := range resource.Actions {
			if f[step{resource.Address, resource.Deposed, action}] {
				done.Actions = append(done.Actions, action)
			}
		}
		if done.Actions == nil && done.Import {
			done.Actions = []string{api.ActionNoOp}
		}
		if done.Actions != nil {
			finished.add(done)
		}
	}
	return finished
}

// renameReplaced is for a replacement that creates first. That deposes the old object, under a key that the plan does not have.
func (f finishedSteps) renameReplaced(planned Effects) {
	plannedKeys := map[string]bool{}
	for _, resource := range planned.Resources {
		plannedKeys[resource.Deposed] = true
	}
	for reported := range f {
		if reported.deposed != "" && !plannedKeys[reported.deposed] {
			f[step{reported.address, "", reported.action}] = true
		}
	}
}
