package runner

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/chain"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tfconfig"
)

// This file makes the arguments of the engine's commands, and the files of values that those name.

const varFileFlag = "-var-file="

// The files of values in a job's scratch folder.
const (
	allVarsFile = "inputs.tfvars.json"
	// strongVarsFile has the values that win over a -var-file among the module's own arguments.
	strongVarsFile    = "strong.tfvars.json"
	ephemeralVarsFile = "ephemeral.tfvars.json"
)

func (j *job) varFileArg(file string) string { return varFileFlag + j.scratchPath(file) }

func (j *job) planArgs() []string {
	var args []string
	if j.destroying {
		args = append(args, "-destroy")
		// A module that creates nothing needs no refresh, and what its data sources looked up may be gone.
		if !j.config.Manages && !j.record.OwnBackend {
			args = append(args, "-refresh=false")
		}
	}
	return j.withOnceArguments(slices.Concat(args, j.lockArgs(), j.valueArgs()))
}

func (j *job) lockArgs() []string {
	switch {
	case j.NoStateLocks:
		return []string{"-lock=false"}
	case j.LockTimeout != 0 && j.early == nil: // It is for the module's own job to wait.
		return []string{"-lock-timeout=" + j.LockTimeout.String()}
	}
	return nil
}

// valueArgs passes the job's values and the module's own arguments for a plan. Of two values, the engine takes the later.
// So the module's arguments come after the weak values, which they may override, and before the strong ones.
func (j *job) valueArgs() []string {
	args := []string{j.varFileArg(allVarsFile)}
	if len(j.inputs.PlanArguments) > 0 {
		args = append(args, j.inputs.PlanArguments...)
		args = append(args, j.varFileArg(strongVarsFile))
	}
	return args
}

// varFileArgs is those of valueArgs that give values. Every version of either engine takes them for init.
func (j *job) varFileArgs() []string {
	return slices.DeleteFunc(j.valueArgs(), func(arg string) bool { return !strings.HasPrefix(arg, varFileFlag) })
}

// earlyVariableArgs is for show and state pull, which may need variables to find a module or to decrypt a state.
// Older engines refuse the arguments, so they are given only to a module that needs a newer one.
func (j *job) earlyVariableArgs() []string {
	if j.config.ConstVariables || (j.config.EarlyVariables && j.record.Engine == tfconfig.Tofu) {
		return j.varFileArgs()
	}
	return nil
}

// pullArgs is for state pull, which has no plan to take values from. A remote module may need one for a source of its own.
func (j *job) pullArgs() []string {
	if j.record.Engine == tfconfig.Tofu && j.config.HasUnknownParts() {
		return j.varFileArgs()
	}
	return j.earlyVariableArgs()
}

// applyArgs repeats the values that a saved plan does not keep, and writes their file if they need one of their own.
func (j *job) applyArgs() ([]string, error) {
	args := slices.Concat(j.lockArgs(), j.inputs.ApplyArguments)
	variables := slices.Collect(maps.Values(j.config.Variables))
	anyEphemeral := slices.ContainsFunc(variables, func(v tfconfig.Variable) bool { return v.Ephemeral })

	// OpenTofu must get all the values or none, since it compares the plan with what it finds in the module's own tfvars.
	if j.record.Engine == tfconfig.Tofu && (anyEphemeral || len(j.presets()) > 0 || j.config.EarlyVariables) {
		return append(args, j.varFileArgs()...), nil
	}
	if !anyEphemeral {
		return args, nil
	}
	// Terraform may refuse any other value, so it cannot be given the module's own var-files again.
	values := j.passedValues()
	for name, value := range j.argumentValues() {
		_, given := j.values[name]
		if !given || slices.Contains(j.inputs.Weak, name) {
			values[name] = value.JSON
		}
	}
	maps.DeleteFunc(values, func(name string, _ json.RawMessage) bool { return !j.config.Variables[name].Ephemeral })
	return append(args, j.varFileArg(ephemeralVarsFile)), j.writeVarsFile(ephemeralVarsFile, values)
}

// argumentValues reads the var-files among the module's arguments, as they are now in its folder.
func (j *job) argumentValues() tfconfig.Values {
	all := tfconfig.Values{}
	for _, name := range argumentVarFiles(j.inputs.PlanArguments) {
		if !filepath.IsAbs(name) {
			name = filepath.Join(j.engine.Dir, name)
		}
		// The plan would have failed for a file that cannot be read.
		text, _ := textfile.Read("var-file", name)
		values, _ := tfconfig.ReadValues(source.File{Path: name, Data: text})
		maps.Copy(all, values)
	}
	return all
}

// presets lists the variables that the module's own tfvars files give a value. An earlier module may have written more of those.
func (j *job) presets() []string {
	names := tfconfig.PresetsIn(j.engine.Dir)
	for name, variable := range j.config.Variables {
		if variable.Preset {
			names = append(names, name)
		}
	}
	return names
}

// writeVarsFiles writes the files that valueArgs names.
func (j *job) writeVarsFiles() error {
	values := j.passedValues()
	if err := j.writeVarsFile(allVarsFile, values); err != nil {
		return err
	}
	if len(j.inputs.PlanArguments) == 0 {
		return nil
	}
	maps.DeleteFunc(values, func(name string, _ json.RawMessage) bool { return slices.Contains(j.inputs.Weak, name) })
	return j.writeVarsFile(strongVarsFile, values)
}

// passedValues returns the job's values without those that the engine is to find by itself.
// In a -var-file, a weak value would win over the module's own tfvars files, and over a -var in TF_CLI_ARGS.
func (j *job) passedValues() map[string]json.RawMessage {
	values := map[string]json.RawMessage{}
	maps.Copy(values, j.values)
	if len(j.inputs.Weak) == 0 {
		return values
	}
	presets := j.presets()
	inherited := j.Host.inheritedVars()
	for _, name := range j.inputs.Weak {
		text, isInherited := inherited[name]
		variable, _ := j.config.Variable(name)
		fromEnv, _ := chain.FromText(variable, text) // Text that does not fit gives no value.
		if slices.Contains(presets, name) || (isInherited && bytes.Equal(fromEnv, values[name])) {
			delete(values, name)
		}
	}
	return values
}

func (j *job) writeVarsFile(file string, values map[string]json.RawMessage) error {
	text, err := formatVarsFile(values)
	if err != nil {
		return err
	}
	return os.WriteFile(j.scratchPath(file), text, 0o600)
}

// formatVarsFile puts each variable on a line of its own, because Terraform prints the whole line of a value that it rejects.
func formatVarsFile(values map[string]json.RawMessage) ([]byte, error) {
	out := bytes.NewBufferString("{")
	for i, name := range slices.Sorted(maps.Keys(values)) {
		if i > 0 {
			out.WriteByte(',')
		}
		key, _ := json.Marshal(name) // A string cannot fail.
		fmt.Fprintf(out, "\n%s: ", key)
		if err := json.Compact(out, values[name]); err != nil {
			return nil, problem.New(problem.Invalid, "the value of variable %s is not JSON", name)
		}
	}
	out.WriteString("\n}\n")
	return out.Bytes(), nil
}
