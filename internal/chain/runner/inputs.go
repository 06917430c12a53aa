package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/terraform/tfconfig"
)

const inputsFormat = 1

// inputs is all that a module was given. It is stored with the module's source, for a destroy.
// Stored secrets are only named in it, so a destroy uses a password that has been rotated since.
type inputs struct {
	Format int                        `json:"format"`
	Values map[string]json.RawMessage `json:"values"`
	// Weak names those of Values that lose to a -var-file among PlanArguments.
	Weak []string `json:"weak,omitempty"`
	// Sensitive names those of Values that must be masked.
	Sensitive      []string      `json:"sensitive,omitempty"`
	Secrets        []secretInput `json:"secrets,omitempty"`
	Env            []chain.Env   `json:"env,omitempty"`
	Kubeconfig     *kubeconfig   `json:"kubeconfig,omitempty"`
	Cloud          bool          `json:"cloud,omitempty"`
	PlanArguments  []string      `json:"plan_arguments,omitempty"`
	ApplyArguments []string      `json:"apply_arguments,omitempty"`
	// DefaultKubeconfig is set if the module gets ~/.kube/config where nothing names another cluster.
	// In the old layout every module does, as it did in the first release, and this is not set.
	DefaultKubeconfig bool `json:"default_kubeconfig,omitempty"`
	// LockFile pins the providers that were used.
	LockFile []byte `json:"lock_file,omitempty"`
	// SensitiveParts are the sensitive outputs in those of Values that hold all of a module's outputs.
	SensitiveParts []json.RawMessage `json:"sensitive_parts,omitempty"`
	Hooks          chain.Hooks       `json:"hooks,omitempty"`
	Workspace      string            `json:"workspace,omitempty"`
}

// secretInput gives a variable the value of a stored secret.
type secretInput struct {
	Variable string `json:"variable"`
	Name     string `json:"name"`
	// Recipe is set if the chain generates the secret.
	Recipe *recipe `json:"recipe,omitempty"`
}

// recipe is the stored form of an api.Recipe.
type recipe struct {
	Length   int    `json:"length,omitempty"`
	Alphabet string `json:"alphabet,omitempty"`
	Prefix   string `json:"prefix,omitempty"`
}

func newSecretInput(secret *chain.Secret) secretInput {
	input := secretInput{Variable: secret.Variable, Name: secret.Name}
	if r := secret.Recipe; r != nil {
		input.Recipe = &recipe{Length: r.Length, Alphabet: r.Alphabet, Prefix: r.Prefix}
	}
	return input
}

// kubeconfig is the output of an earlier module that this one gets as a file.
type kubeconfig struct {
	Module   string          `json:"module"`
	Output   string          `json:"output"`
	Contents json.RawMessage `json:"contents"`
	// Path is as in chain.Output.
	Path []string `json:"path,omitempty"`
}

// secretNames lists the stored secrets of the variables, and then those of the environment.
func (in inputs) secretNames() []string {
	var names []string
	for _, secret := range in.Secrets {
		names = append(names, secret.Name)
	}
	return append(names, envSecretNames(in.Env)...)
}

func envSecretNames(env []chain.Env) []string {
	var names []string
	for _, entry := range env {
		if entry.From != "" {
			names = append(names, entry.From)
		}
	}
	return names
}

// holdSecrets reports whether the module is given anything that must not be shown.
func (in inputs) holdSecrets() bool {
	hasSensitiveValue := len(in.Sensitive)+len(in.SensitiveParts) > 0
	return hasSensitiveValue || len(in.secretNames()) > 0 || in.Kubeconfig != nil || len(in.Hooks) > 0
}

func isSensitive(variable tfconfig.Variable) bool { return variable.Sensitive || variable.Ephemeral }

// gatherInputs fills in the job's inputs. If it only plans, it also lists what cannot be known yet.
func (j *job) gatherInputs(ctx context.Context, p *Prepared, m *chain.Module) (unknown []string, err error) {
	wiring := p.Wiring[m.Name]
	j.inputs = inputs{
		Format:         inputsFormat,
		Values:         map[string]json.RawMessage{},
		Env:            m.Env,
		Cloud:          m.Cloud,
		PlanArguments:  m.PlanArguments,
		ApplyArguments: m.ApplyArguments,
		Hooks:          m.Hooks,
		Workspace:      m.Workspace,

		DefaultKubeconfig: p.Terrachain && j.snapshot.Place != nil,
	}
	for _, binding := range wiring.Bindings {
		missing, err := j.addBinding(ctx, p, binding)
		if err != nil {
			return nil, err
		}
		if missing != "" {
			unknown = append(unknown, missing)
		}
	}
	if from := wiring.Kubeconfig; from != nil {
		output, _, err := j.input(ctx, p, *from)
		if err != nil {
			return nil, err
		}
		j.inputs.Kubeconfig = &kubeconfig{Module: from.Module, Output: from.Name, Path: from.Path, Contents: output.Value}
		if output.Unknown {
			unknown = append(unknown, from.String())
		}
	}
	if j.onlyPlans() && j.config.ReadsRemoteState {
		unknown = append(unknown, j.changingStates(j.record.Needs)...)
	}
	if j.onlyPlans() && wiring.AwaitsFile {
		unknown = append(unknown, j.unwrittenFiles(p.Writers(m, p.Configs))...)
	}
	slices.Sort(unknown)
	return slices.Compact(unknown), nil
}

// unwrittenFiles describes the files of those modules that have changes which this run does not apply.
func (r *run) unwrittenFiles(modules []string) []string {
	var files []string
	for _, module := range r.unappliedAmong(modules) {
		files = append(files, "the files of "+module)
	}
	return files
}

// addBinding adds one variable to the inputs. If its value cannot be known yet, it returns the name of what is missing.
func (j *job) addBinding(ctx context.Context, p *Prepared, binding chain.Binding) (missing string, err error) {
	switch {
	case binding.Secret != nil:
		j.inputs.Secrets = append(j.inputs.Secrets, newSecretInput(binding.Secret))
		if _, loaded := j.secrets[binding.Secret.Name]; !loaded {
			return "secret " + binding.Secret.Name, nil
		}
	case binding.From != nil:
		return j.addOutput(ctx, p, binding)
	default:
		j.inputs.addValue(binding, binding.Value, false)
	}
	return "", nil
}

// addOutput is addBinding for a variable that gets the output of another module.
func (j *job) addOutput(ctx context.Context, p *Prepared, binding chain.Binding) (missing string, err error) {
	output, sensitiveParts, err := j.input(ctx, p, *binding.From)
	if err != nil {
		return "", err
	}
	if output.Unknown {
		return binding.From.String(), nil
	}
	for _, part := range sensitiveParts {
		j.masker.AddValue(part) // This cannot wait, since the error below may quote some of it.
	}
	if err := chain.Check(binding.Variable, output.Value); err != nil {
		return "", fmt.Errorf("%s: %w", binding.From, err)
	}
	isAllOutputs := binding.From.Name == ""
	if isAllOutputs {
		j.inputs.SensitiveParts = append(j.inputs.SensitiveParts, sensitiveParts...)
	}
	j.inputs.addValue(binding, output.Value, output.Sensitive && !isAllOutputs)
	return "", nil
}

func (in *inputs) addValue(binding chain.Binding, value json.RawMessage, valueIsSensitive bool) {
	name := binding.Variable.Name
	in.Values[name] = value
	if binding.Weak {
		in.Weak = append(in.Weak, name)
	}
	if valueIsSensitive || isSensitive(binding.Variable) {
		in.Sensitive = append(in.Sensitive, name)
	}
}

// formerInputs returns the inputs of the module's last apply, or none if they cannot be read.
func (j *job) formerInputs(ctx context.Context) inputs {
	text, err := j.downloadPart(ctx, j.name, api.PartInputs)
	if err != nil {
		return inputs{}
	}
	var former inputs
	if err := json.Unmarshal(text, &former); err != nil {
		return inputs{}
	}
	return former
}
