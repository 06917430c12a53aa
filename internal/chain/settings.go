package chain

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"tfstate/internal/api"
	"tfstate/internal/state/mask"
	"tfstate/internal/state/statefile"
)

// This file shows a submission to a person, and compares two.

// Spec is a submission, and the chain that has been read from it.
type Spec struct {
	api.Submission
	Chain *Chain
}

// setting is one thing that a submission says.
type setting struct {
	// module is empty for what concerns the whole chain.
	module, name string
	value        string
	// variable is set if it is the value of a variable, of Terraform or of the environment.
	variable string
	// fromFlag is set if it was given on the command line.
	fromFlag bool
}

func (s setting) String() string {
	if s.module == "" {
		return s.name
	}
	return strings.TrimSpace("module " + s.module + " " + s.name)
}

// settings collects those that have a value.
type settings []setting

func (all *settings) add(module, name string, values ...string) {
	if value := strings.Join(values, ", "); value != "" {
		*all = append(*all, setting{module: module, name: name, value: value})
	}
}

func (all *settings) addFields(module, key string, fields []Field) {
	for _, f := range fields {
		*all = append(*all, setting{module: module, name: key + "." + f.Name, value: f.Value.asJSON(), variable: f.Name})
	}
}

// asJSON keeps each scalar as it is written, unless it loses nothing as a number or a bool.
func (v Value) asJSON() string {
	var text bytes.Buffer
	_ = writeJSON(&text, v, cty.DynamicPseudoType) // any value fits that type
	return text.String()
}

func (s Spec) settings() settings {
	var all settings
	for _, name := range slices.Sorted(maps.Keys(s.Vars)) {
		all = append(all, setting{name: "--var " + name, value: quoteJSON(s.Vars[name]), variable: name, fromFlag: true})
	}
	values := ValuesOf(s.VarFiles)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		all = append(all, setting{name: "--var-file " + name, value: string(values[name].JSON), variable: name, fromFlag: true})
	}
	if s.Git != nil {
		all.add("", "--repo", s.Git.Repo)
		all.add("", "--ref", s.Git.Ref)
		all.add("", "--file", s.Git.File)
	}
	all.add("", "--plan-only", strconv.FormatBool(s.PlanOnly))
	all.add("", "--prune", strconv.FormatBool(s.Prune))
	all.add("", "--new-layout", strconv.FormatBool(s.NewLayout))
	all.add("", "engine", s.Chain.Engine)
	all.add("", "engineVersion", s.Chain.EngineVersion)
	all.addPolicy(s.Chain.Policy)
	all.addFields("", "vars", s.Chain.Vars)
	for _, m := range s.Chain.Modules {
		all.addModule(m)
	}
	return all
}

func (all *settings) addPolicy(p Policy) {
	all.add("", "approval", p.Approval())
	all.add("", "selfApproval", strconv.FormatBool(!p.NoSelfApproval))
	all.add("", "protected", strconv.FormatBool(p.Protected))
	all.add("", "retries", strconv.Itoa(p.Retries))
	all.add("", "pool", p.Pool)
	all.add("", "reads", p.Reads...)
	all.add("", "pollInterval", p.PollInterval.String())
	if p.DriftInterval != 0 {
		all.add("", "driftInterval", p.DriftInterval.String())
	}
	if p.DropIfDestroyFails {
		all.add("", "onDestroyFailure", "release")
	}
	for i, webhook := range p.Notify {
		all.add("", fmt.Sprintf("notify[%d].url", i), webhook.URL)
		all.add("", fmt.Sprintf("notify[%d].secret", i), webhook.Secret)
		all.add("", fmt.Sprintf("notify[%d].url.from", i), webhook.URLFrom)
		all.add("", fmt.Sprintf("notify[%d].format", i), webhook.Format)
	}
	if pulls := p.PullRequests; pulls != nil {
		all.add("", "pullRequests.forge", pulls.Forge)
		all.add("", "pullRequests.token", pulls.Token)
		all.add("", "pullRequests.url", pulls.URL)
		all.add("", "pullRequests.console", pulls.Console)
	}
}

func (all *settings) addModule(m *Module) {
	add := func(name string, values ...string) { all.add(m.Name, name, values...) }
	add("", strings.TrimSpace(m.Repo+" "+m.Path))
	add("ref", m.Ref)
	add("credentials", m.Credentials)
	add("hostKey", m.HostKey)
	add("include", m.Include...)
	add("needs", m.Needs...)
	add("state", string(m.State))
	add("workspace", m.Workspace)
	add("renamedFrom", m.RenamedFrom)
	add("backend", m.Backend)
	add("varFiles", m.VarFiles...)
	add("arguments", m.PlanArguments...)
	all.addFields(m.Name, "args", m.Args)
	all.addFields(m.Name, "vars", m.Fallbacks)
	for _, input := range m.Inputs {
		add("inputs."+input.Variable, input.From.String())
	}
	for _, secret := range m.Secrets {
		add("secrets."+secret.Variable, "the secret "+secret.Name)
	}
	for _, env := range m.Env {
		if env.From != "" {
			add("env."+env.Name, "the secret "+env.From)
			continue
		}
		*all = append(*all, setting{module: m.Name, name: "env." + env.Name, value: quoteJSON(env.Value), variable: env.Name})
	}
	for _, hook := range allHooks {
		add("hooks."+string(hook), m.Hooks[hook]...)
	}
}

// isSecret reports whether the value of a variable must be hidden.
// If nobody has noted what the modules declare, that holds for all that the command line gave.
func (s Spec) isSecret(variable string, fromFlag bool) bool {
	if s.Notes == nil {
		return fromFlag || statefile.IsSecretName(variable)
	}
	return slices.Contains(s.Notes.Sensitive, variable) || statefile.IsSecretName(variable)
}

func (s Spec) hides(one setting) bool {
	return one.variable != "" && s.isSecret(one.variable, one.fromFlag)
}

// addSecretsTo tells the masker of the secrets in the flags, and in the file's text. That has those of other instances too.
func (s Spec) addSecretsTo(masker *mask.Masker) {
	for _, one := range s.settings() {
		if one.variable != "" && s.isSecret(one.variable, false) {
			masker.AddValue(json.RawMessage(one.value))
		}
		if one.fromFlag {
			statefile.EachNamedSecret(json.RawMessage(one.value), masker.Add)
		}
	}
	for _, doc := range documents([]byte(s.Text), &Report{}) {
		s.addSecretsIn(doc, masker)
	}
}

func (s Spec) addSecretsIn(value Value, masker *mask.Masker) {
	for _, item := range value.items {
		s.addSecretsIn(item, masker)
	}
	for _, f := range value.fields {
		switch f.Name {
		case "args", "vars", "env":
			s.addSecretValues(f, masker)
		case "notify":
			for _, webhook := range (decoder{}).items(f) {
				// A chat's webhook has its secret after the host.
				if address, err := url.Parse(webhook.get("url").text); err == nil {
					masker.Add(strings.TrimPrefix(address.RequestURI(), "/"))
				}
			}
		}
		s.addSecretsIn(f.Value, masker)
	}
}

func (s Spec) addSecretValues(key Field, masker *mask.Masker) {
	for _, entry := range key.Value.fields {
		value := json.RawMessage(entry.Value.asJSON())
		switch {
		case key.Name == "env" && entry.Value.isCollection(): // it only names a stored secret
		case s.isSecret(entry.Name, false):
			masker.AddValue(value)
		default:
			statefile.EachNamedSecret(value, masker.Add)
		}
	}
}

// Masked returns the submission without its secrets.
func (s Spec) Masked() api.SubmittedSpec {
	var masker mask.Masker
	s.addSecretsTo(&masker)
	out := api.SubmittedSpec{
		File: s.File, Text: masker.Mask(s.Text), PlanOnly: s.PlanOnly, Prune: s.Prune, NewLayout: s.NewLayout,
		Vars: map[string]string{}, VarFileValues: map[string]string{},
	}
	show := func(variable, value string) string {
		if s.isSecret(variable, true) {
			return mask.Hidden
		}
		return masker.Mask(value)
	}
	for name, value := range s.Vars {
		out.Vars[name] = show(name, value)
	}
	for name, value := range ValuesOf(s.VarFiles) {
		out.VarFileValues[name] = show(name, api.ValueText(value.JSON))
	}
	for _, file := range s.VarFiles {
		out.VarFiles = append(out.VarFiles, file.Name)
	}
	return out
}
