package runner

import (
	"context"
	"encoding/json"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/engine"
	"tfstate/internal/problem"
)

// moduleOutputs is what a run knows of one module's outputs.
type moduleOutputs struct {
	values engine.Outputs
	// complete is set if an output that values lacks is null. Otherwise it has not been applied.
	complete bool
	// pending is set if a plan knows none of them, and changing if it may change some.
	pending, changing bool
}

func (j *job) publish(outputs *moduleOutputs) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.outputs[j.name] = outputs
}

// output returns a value as it is, or in a plan as it will be.
func (r *run) output(ctx context.Context, from chain.Output) (engine.Output, error) {
	r.mu.Lock()
	known := r.outputs[from.Module]
	r.mu.Unlock()
	if known == nil {
		values, err := r.storedOutputs(ctx, from.Module)
		if err != nil {
			return engine.Output{}, err
		}
		known = &moduleOutputs{values: values}
		r.mu.Lock()
		r.outputs[from.Module] = known
		r.mu.Unlock()
	}
	out, found := known.values[from.Name]
	switch last, stored := r.known(from.Module); {
	case found:
		return out, nil
	case known.complete, !known.pending && last.Progress == api.ProgressDone && last.StateVersion == stored.Version && slices.Contains(last.Outputs, from.Name):
		return engine.Output{Value: json.RawMessage("null")}, nil
	case r.PlanOnly:
		return engine.Output{Unknown: true}, nil
	}
	return out, problem.New(problem.Conflict, "it needs %s, which has not been applied", from).Hint("apply module %s first, or leave out --only", from.Module)
}

// changingStates lists those of the modules whose outputs a plan is about to change.
func (r *run) changingStates(modules []string) (states []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, module := range modules {
		if known := r.outputs[module]; known != nil && known.changing {
			states = append(states, "the state of "+module)
		}
	}
	return states
}

// storedOutputs reads a module's outputs from its state, and so needs no engine.
// Where only an engine can read the state, they are those that the last success stored.
func (r *run) storedOutputs(ctx context.Context, module string) (engine.Outputs, error) {
	last, stored := r.known(module)
	var outputs engine.Outputs
	var err error
	switch opaque := last.OwnBackend || stored.Encrypted; {
	case opaque && last.Parts[api.PartOutputs] != "":
		outputs, err = outputsIn(r.Client.Part(ctx, r.id, module, api.PartOutputs))
	case !opaque && stored.Version != 0:
		outputs, err = outputsIn(r.Client.Pull(ctx, stored.Name, stored.Version))
	}
	for name, out := range outputs {
		out.Sensitive = out.Sensitive || slices.Contains(last.Revealing, name)
		outputs[name] = out
	}
	return outputs, err
}

// withOutputs is a state, as far as it matters here, and also the part that stands in for one.
type withOutputs struct {
	Outputs engine.Outputs `json:"outputs"`
}

func outputsIn(text []byte, err error) (engine.Outputs, error) {
	var document withOutputs
	if err == nil && json.Unmarshal(text, &document) != nil {
		err = problem.New(problem.Conflict, "the stored outputs are not in the form that Terraform writes")
	}
	return document.Outputs, err
}

// collect publishes the outputs of a module that is up to date, and names those that give a secret away.
func (j *job) collect(ctx context.Context) (revealing []string, err error) {
	var outputs engine.Outputs
	if _, stored := j.known(j.name); j.record.OwnBackend || stored.Encrypted {
		if outputs, err = j.engine.Outputs(ctx, j.earlyArgs()...); err == nil {
			j.opaqueOutputs, err = json.Marshal(withOutputs{outputs})
		}
	} else if len(j.config.Outputs) > 0 && stored.Version != 0 {
		outputs, err = outputsIn(j.Client.Pull(ctx, stored.Name, stored.Version))
	}
	revealing = j.markRevealing(outputs)
	j.publish(&moduleOutputs{values: outputs, complete: true})
	return revealing, err
}

// markRevealing makes sensitive the outputs that hold one of the job's secrets, and names them.
func (j *job) markRevealing(outputs engine.Outputs) (names []string) {
	for name, out := range outputs {
		// One that has held a secret stays sensitive for as long as the state is the same, even if the secret is not.
		if !out.Sensitive && (j.masker.Reveals(out.Value) || j.result.Status == api.ModuleUnchanged && slices.Contains(j.last.Revealing, name)) {
			out.Sensitive = true
			outputs[name], names = out, append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Outputs returns the outputs of every module of an instance that has been applied or has a state. It takes no lock.
func (r *Runner) Outputs(ctx context.Context, c *chain.Chain) (map[string]engine.Outputs, error) {
	ru := &run{Runner: r, id: c.ID}
	if _, err := ru.load(ctx); err != nil {
		return nil, err
	}
	if err := ru.checkGuess(c); err != nil {
		return nil, err
	}
	all := map[string]engine.Outputs{}
	for module := range ru.states {
		if _, recorded := ru.records[module]; !recorded && holdsResources(ru.states[module]) {
			ru.records[module] = api.AppliedModule{}
		}
	}
	for module := range ru.records {
		outputs, err := ru.storedOutputs(ctx, module)
		if err != nil {
			return nil, err
		}
		all[module] = outputs
	}
	return all, nil
}
