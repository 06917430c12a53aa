package chain

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tfstate/internal/terraform/tfconfig"
)

// kubeconfigOutput is the output that later modules get as the file that $KUBECONFIG names.
const kubeconfigOutput = "kubeconfig_contents"

// Binding says where a variable's value comes from: one of Value, From and Secret is set.
type Binding struct {
	Variable tfconfig.Variable
	Value    json.RawMessage
	From     *Output
	Secret   *Secret
	// Weak marks a Value that loses to a -var-file among the module's arguments, as a TF_VAR_ variable would.
	Weak bool
	// Origin says, for a person, where the value was given.
	Origin string
}

// Wiring is all that a module is given.
type Wiring struct {
	// Bindings are in the order of their variables' names. A variable without one is left to the module.
	Bindings   []Binding
	Kubeconfig *Output
	// AwaitsFile is set if the module lacks a value or a var-file, which only a module before it could write.
	AwaitsFile bool
}

// Given is what a run brings besides the file.
type Given struct {
	// Vars are the values of --var, by the variable's name.
	Vars map[string]string
	// VarFiles are the values of --var-file.
	VarFiles tfconfig.Values
	// ModuleFiles has the values of the var-files that each module names, by the module's name.
	ModuleFiles map[string]ModuleFiles
	// Inherited are the values of the caller's TF_VAR_ variables, by the variable's name.
	Inherited map[string]string
	// Only lists the modules that will run, or is nil if all will. The others may lack a value for a required variable.
	Only []string
	// CLIValues is set if the caller's TF_CLI_ARGS may give any variable a value.
	CLIValues bool
}

// ModuleFiles has the values of the var-files that a module names.
type ModuleFiles struct {
	// VarFiles are those of the key varFiles.
	VarFiles tfconfig.Values
	// Arguments are those of the key arguments, as far as they could be read. It is the engine that passes them.
	Arguments tfconfig.Values
}

// Wire decides where every variable of every module gets its value. Configs has each module's declarations.
//
// The first of these that has a value wins: --var; the module's args, inputs or secrets; --var-file; its varFiles; an
// output of the same name of the nearest ancestor; the chain's vars; what Terraform finds by itself; the module's
// Fallbacks; an inherited TF_VAR_.
func (c *Chain) Wire(configs map[string]*tfconfig.Config, given Given, report *Report) map[string]Wiring {
	wiring := map[string]Wiring{}
	for _, module := range c.Modules {
		w := &wirer{
			chain:     c,
			module:    module,
			config:    configs[module.Name],
			ancestors: c.ancestorsByDistance(module),
			configs:   configs,
			given:     given,
			report:    report,
		}
		wiring[module.Name] = w.wire()
	}
	for _, field := range c.Vars {
		if !anyDeclares(configs, field.Name) {
			report.Warn(field.Line, "no module declares the variable %.80q", field.Name)
		}
	}
	warnOfUndeclared(given.VarFiles, configs, report)
	for _, module := range c.Modules {
		warnOfUndeclared(given.ModuleFiles[module.Name].VarFiles, configs, report)
	}
	return wiring
}

// warnOfUndeclared lets a var-file pass that has values for other modules too.
func warnOfUndeclared(values tfconfig.Values, configs map[string]*tfconfig.Config, report *Report) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		warning := fmt.Sprintf("%s: no module declares the variable %.80q", values[name].Where, name)
		if !anyDeclares(configs, name) && !slices.Contains(report.Warnings, warning) {
			report.Warnings = append(report.Warnings, warning)
		}
	}
}

func anyDeclares(configs map[string]*tfconfig.Config, variable string) bool {
	for _, config := range configs {
		if _, ok := config.Variable(variable); ok {
			return true
		}
	}
	return false
}

// Writers lists the modules before this one that may write a file for it.
func (c *Chain) Writers(module *Module, configs map[string]*tfconfig.Config) []string {
	return slices.DeleteFunc(c.Ancestors(module), func(ancestor string) bool {
		return !configs[ancestor].MayWriteFiles() && len(c.Module(ancestor).Hooks) == 0
	})
}

// GivesValues reports whether an environment variable has arguments for the engine that give variables their values.
func GivesValues(name, value string) bool {
	return strings.HasPrefix(name, "TF_CLI_ARGS") && strings.Contains(value, "-var")
}

// wirer finds the values for the variables of one module.
type wirer struct {
	chain  *Chain
	module *Module
	config *tfconfig.Config
	// ancestors are grouped by their distance from the module, nearest first.
	ancestors [][]string
	configs   map[string]*tfconfig.Config
	given     Given
	report    *Report
	// awaitsFile becomes Wiring.AwaitsFile.
	awaitsFile bool
}

func (w *wirer) wire() Wiring {
	var wiring Wiring
	explicit := w.explicitBindings()
	for _, name := range w.variableNames(explicit) {
		variable, _ := w.config.Variable(name)
		binding, found := w.bind(variable, explicit)
		if !found {
			continue
		}
		if w.carriesSecret(binding) && !variable.Sensitive && !variable.Ephemeral {
			w.report.Warn(w.module.Line,
				"variable %s of module %s gets a secret without being declared sensitive; its text is masked, but not what the module makes of it",
				name, w.module.Name)
		}
		lost, inArguments := w.files().Arguments[name]
		if inArguments && !binding.Weak {
			w.report.Warn(w.module.Line, "module %s gets %s from %s, and not from %s; under varFiles that file would rank above vars and outputs",
				w.module.Name, name, binding.Origin, lost.Where)
		}
		wiring.Bindings = append(wiring.Bindings, binding)
	}
	wiring.Kubeconfig = explicit[kubeconfigOutput].From
	if wiring.Kubeconfig == nil {
		wiring.Kubeconfig = w.nearestOutput(kubeconfigOutput)
	}
	wiring.AwaitsFile = w.awaitsFile
	return wiring
}

func (w *wirer) files() ModuleFiles { return w.given.ModuleFiles[w.module.Name] }

// origin names a key of the chain file, and the line of one of its entries.
func (w *wirer) origin(key string, line int) string {
	return fmt.Sprintf("%s (%s:%d)", key, w.chain.File, line)
}

// variableNames lists the module's variables. If they are not all known, it adds all names that have been given a value.
func (w *wirer) variableNames(explicit map[string]Binding) []string {
	names := slices.Collect(maps.Keys(w.config.Variables))
	if !w.config.Complete() {
		names = slices.AppendSeq(names, maps.Keys(explicit))
		names = slices.AppendSeq(names, maps.Keys(w.given.Vars))
		names = slices.AppendSeq(names, maps.Keys(w.given.VarFiles))
		names = slices.AppendSeq(names, maps.Keys(w.files().VarFiles))
		for _, field := range slices.Concat(w.chain.Vars, w.module.Fallbacks) {
			names = append(names, field.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// carriesSecret reports whether the value is a stored secret or a sensitive output.
func (w *wirer) carriesSecret(binding Binding) bool {
	if binding.From != nil && binding.From.Name == "" {
		return slices.Contains(slices.Collect(maps.Values(w.configs[binding.From.Module].Outputs)), true)
	}
	if binding.From != nil {
		return w.configs[binding.From.Module].Outputs[binding.From.Name]
	}
	return binding.Secret != nil
}

// bind returns false if the variable is left to the module.
func (w *wirer) bind(variable tfconfig.Variable, explicit map[string]Binding) (Binding, bool) {
	name := variable.Name
	if text, ok := w.given.Vars[name]; ok {
		return w.bindText(variable, text, w.module.Line, "--var "+name).from("--var"), true
	}
	if binding, ok := explicit[name]; ok {
		return binding, true
	}
	if value, ok := w.given.VarFiles[name]; ok {
		return w.bindFileValue(variable, value, "--var-file"), true
	}
	if value, ok := w.files().VarFiles[name]; ok {
		return w.bindFileValue(variable, value, "varFiles"), true
	}
	if from := w.nearestOutput(name); from != nil {
		return Binding{Variable: variable, From: from, Origin: "the output " + from.String()}, true
	}
	if field, ok := findField(w.chain.Vars, name); ok {
		return w.bindYAML(variable, field).from(w.origin("vars", field.Line)), true
	}
	setByEnv := slices.ContainsFunc(w.module.Env, func(e Env) bool { return e.Name == "TF_VAR_"+name })
	if variable.Preset || setByEnv {
		return Binding{}, false
	}
	if field, ok := findField(w.module.Fallbacks, name); ok {
		return w.bindLikeFlag(variable, field).from(w.origin("vars", field.Line)).weak(), true
	}
	// The value is bound, and not left in the environment, so that it counts for --changed and is kept for a destroy.
	if text, ok := w.given.Inherited[name]; ok {
		// Text that is not understood here stays in the environment, for the engine to take, ignore or refuse.
		value, err := FromText(variable, text)
		return Binding{Variable: variable, Value: value, Origin: "TF_VAR_" + name}.weak(), err == nil
	}
	if w.needsValue(variable) {
		w.reportMissing(variable)
	}
	return Binding{}, false
}

// reportMissing is for a required variable without a value. That is a mistake, unless an earlier module may write one.
func (w *wirer) reportMissing(variable tfconfig.Variable) {
	if w.module.Hooks.RunBeforePlan() {
		w.report.Warn(w.module.Line, "nothing supplies the required variable %s of module %s, unless one of its hooks does", variable.Name, w.module.Name)
		return
	}
	if writers := w.chain.Writers(w.module, w.configs); len(writers) > 0 {
		w.awaitsFile = true
		w.report.Warn(w.module.Line, "nothing supplies the required variable %s of module %s, unless %s writes a tfvars file for it",
			variable.Name, w.module.Name, strings.Join(writers, " or "))
		return
	}
	w.report.Add(w.module.Line, mistake("nothing supplies the required variable %s of module %s", variable.Name, w.module.Name).
		Hint("give it under args, inputs, secrets or vars, or as --var %s=…; it is declared at %s", variable.Name, variable.Where))
}

func (b Binding) from(origin string) Binding {
	b.Origin = origin
	return b
}

func (b Binding) weak() Binding {
	b.Weak = true
	return b
}

// needsValue reports whether a variable that stays unbound is without a value, as far as the files that exist now go.
func (w *wirer) needsValue(variable tfconfig.Variable) bool {
	hasVarFile := slices.ContainsFunc(w.module.PlanArguments, func(flag string) bool { return strings.HasPrefix(flag, "-var-file=") })
	willRun := w.given.Only == nil || slices.Contains(w.given.Only, w.module.Name)
	hasCLIValues := w.given.CLIValues || slices.ContainsFunc(w.module.Env, func(e Env) bool { return GivesValues(e.Name, e.Value) })
	// In a remote run, the engine's own message about a missing value is the one that its user knows.
	return willRun && !w.chain.IsWorkspace() && !hasVarFile && !hasCLIValues && !variable.HasDefault && w.config.Complete()
}

// explicitBindings returns the bindings that the module's args, inputs and secrets spell out, by the variable's name.
func (w *wirer) explicitBindings() map[string]Binding {
	bindings := map[string]Binding{}
	lineOf := map[string]int{}
	for _, arg := range w.module.Args {
		w.warnIfMeantAsInput(arg)
		if variable, ok := w.claimVariable(lineOf, arg.Name, arg.Line); ok {
			bindings[arg.Name] = w.bindArg(variable, arg).from(w.origin("args", arg.Line))
		}
	}
	for _, input := range w.module.Inputs {
		w.checkOutputExists(input)
		// The kubeconfig reaches a module as a file, so there need not be a variable for it.
		variable, declared := w.config.Variable(input.Variable)
		if declared || input.Variable != kubeconfigOutput {
			w.claimVariable(lineOf, input.Variable, input.Line)
		}
		bindings[input.Variable] = Binding{Variable: variable, From: &input.From, Origin: w.origin("the input "+input.From.String(), input.Line)}
	}
	for _, used := range w.module.Secrets {
		if variable, ok := w.claimVariable(lineOf, used.Variable, used.Line); ok {
			bindings[used.Variable] = Binding{Variable: variable, Secret: &used, Origin: w.origin("the secret "+used.Name, used.Line)}
		}
	}
	for _, fallback := range w.module.Fallbacks {
		w.claimVariable(lineOf, fallback.Name, fallback.Line)
	}
	return bindings
}

// claimVariable notes in lineOf that a line gives the variable its value, and returns the declaration if there is one.
// It reports a variable that is given twice, or that the module does not declare.
func (w *wirer) claimVariable(lineOf map[string]int, name string, line int) (tfconfig.Variable, bool) {
	variable, declared := w.config.Variable(name)
	switch {
	case lineOf[name] != 0:
		w.report.Add(line, mistake("variable %.80s already gets its value on line %d", name, lineOf[name]))
	case !declared && w.chain.Foreign:
		w.report.Warn(line, "module %s declares no variable %.80q, so it is not passed", w.module.Name, name)
	case !declared:
		hint := Suggest(name, slices.Sorted(maps.Keys(w.config.Variables)), "its variables are")
		w.report.Add(line, mistake("module %s declares no variable %.80q", w.module.Name, name).Hint("%s", hint))
	}
	lineOf[name] = line
	return variable, declared
}

// warnIfMeantAsInput warns of an arg whose value reads as MODULE.OUTPUT or ${MODULE.OUTPUT}.
func (w *wirer) warnIfMeantAsInput(arg Field) {
	module, output, _ := strings.Cut(strings.Trim(arg.Value.text, "${} "), ".")
	if w.hasOutput(module, output) {
		w.report.Warn(arg.Line,
			"the value of %.80s is passed as that very text; for the output of %s, move it from args to inputs", arg.Name, module)
	}
}

func (w *wirer) checkOutputExists(input Input) {
	from := input.From
	if from.Name == "" || w.hasOutput(from.Module, from.Name) || !w.configs[from.Module].Complete() {
		return
	}
	hint := Suggest(from.Name, slices.Sorted(maps.Keys(w.configs[from.Module].Outputs)), "its outputs are")
	w.report.Add(input.Line, mistake("module %s has no output %.80q", from.Module, from.Name).Hint("%s", hint))
}

func (w *wirer) hasOutput(module, output string) bool {
	config := w.configs[module]
	if config == nil {
		return false
	}
	_, ok := config.Outputs[output]
	return ok
}

// nearestOutput finds the output of this name in the nearest ancestor that has one, or returns nil.
// It is a mistake if two ancestors are equally near.
func (w *wirer) nearestOutput(name string) *Output {
	for _, equallyNear := range w.ancestors {
		offering := slices.DeleteFunc(slices.Clone(equallyNear), func(module string) bool { return !w.hasOutput(module, name) })
		if len(offering) > 1 {
			w.report.Add(w.module.Line,
				mistake("%s and %s are equally near to module %s, and both offer %s", offering[0], offering[1], w.module.Name, name).
					Hint("choose one with `inputs: {%s: %s.%[1]s}`", name, offering[0]))
		}
		if len(offering) > 0 {
			return &Output{Module: offering[0], Name: name}
		}
	}
	return nil
}
