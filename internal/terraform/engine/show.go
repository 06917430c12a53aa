package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// Effects is what a plan does, or what an apply has done. Its addresses are not masked.
type Effects struct {
	api.Changes
	Resources []api.PlannedResource
}

// Show returns a saved plan as JSON. That holds every secret that the plan does.
// Variables are the arguments that the engine needs to read the plan, if any.
func (e Engine) Show(ctx context.Context, file string, variables ...string) ([]byte, error) {
	env := []string{"TF_CLI_ARGS_show="}
	if len(variables) == 0 {
		// It may hold a flag that init, plan and apply take, and show does not, such as -lock-timeout.
		env = append(env, "TF_CLI_ARGS=")
	}
	return e.runForJSON(ctx, command{args: slices.Concat([]string{"show", "-json", "-no-color"}, variables, []string{file}), env: env})
}

// planDocument is the part of a plan's JSON that says what the plan does.
type planDocument struct {
	FormatVersion string            `json:"format_version"`
	EngineVersion string            `json:"terraform_version"`
	Resources     []resourceChange  `json:"resource_changes"`
	Drift         []resourceChange  `json:"resource_drift"`
	Outputs       map[string]change `json:"output_changes"`
	Variables     map[string]struct {
		Value json.RawMessage `json:"value"`
	} `json:"variables"`
	Configuration struct {
		Root struct {
			Variables map[string]struct {
				Sensitive bool `json:"sensitive"`
			} `json:"variables"`
		} `json:"root_module"`
	} `json:"configuration"`
}

type resourceChange struct {
	Address         string `json:"address"`
	PreviousAddress string `json:"previous_address"`
	Mode            string `json:"mode"`
	Type            string `json:"type"`
	Deposed         string `json:"deposed"`
	Reason          string `json:"action_reason"`
	Change          change `json:"change"`
}

// change is that of a resource or of an output.
type change struct {
	Actions []string        `json:"actions"`
	Before  json.RawMessage `json:"before"`
	After   json.RawMessage `json:"after"`
	// These three have the shape of the value, with true in place of each part that is unknown or sensitive.
	Unknown         json.RawMessage `json:"after_unknown"`
	SensitiveBefore json.RawMessage `json:"before_sensitive"`
	Sensitive       json.RawMessage `json:"after_sensitive"`
	// ReplacePaths lead to the attributes that force a replacement.
	ReplacePaths json.RawMessage `json:"replace_paths"`
	Importing    json.RawMessage `json:"importing"`
}

// Planned is what the JSON of a plan says.
type Planned struct {
	Effects
	// NewOutputs are the outputs as they will be once it is applied.
	NewOutputs Outputs
	// EngineVersion is the version of the engine that made it.
	EngineVersion string

	// text is the JSON, and document what has been read of it.
	text     []byte
	document planDocument
}

// ReadPlan reads the JSON of a plan.
func ReadPlan(text []byte) (Planned, error) {
	var plan planDocument
	if json.Unmarshal(text, &plan) != nil || plan.FormatVersion == "" {
		return Planned{}, problem.New(problem.Internal, "the engine's show did not print a plan")
	}
	var effects Effects
	for _, change := range plan.Resources {
		if resource, matters := change.planned(); matters {
			effects.add(resource)
		}
	}
	for _, drift := range plan.Drift {
		if drift.Mode == managed && !isNoOp(drift.Change.Actions) {
			effects.Drift++
		}
	}
	outputs := Outputs{}
	for name, change := range plan.Outputs {
		if !isNoOp(change.Actions) {
			effects.Outputs++
		}
		output := Output{Value: change.After, Unknown: containsTrue(change.Unknown), Sensitive: containsTrue(change.Sensitive)}
		if output.Unknown || len(output.Value) > 0 {
			outputs[name] = output
		}
	}
	return Planned{Effects: effects, NewOutputs: outputs, EngineVersion: plan.EngineVersion, text: text, document: plan}, nil
}

// Holds reports whether the text is a part of any value in the plan.
func (p Planned) Holds(text string) bool {
	quoted, _ := json.Marshal(text) // A string cannot fail.
	return bytes.Contains(p.text, quoted[1:len(quoted)-1])
}

// AsRefresh is for a plan that was made with -refresh-only. What it has found is then what it does to the state:
// it updates a resource that has changed, and forgets one that is gone.
func (p Planned) AsRefresh() Planned {
	for _, drift := range p.document.Drift {
		if drift.Mode != managed || isNoOp(drift.Change.Actions) {
			continue
		}
		drift.Reason = api.ReasonRefresh
		if slices.Contains(drift.Change.Actions, api.ActionDelete) {
			drift.Change.Actions = []string{api.ActionForget}
			p.Forget++
		}
		resource, _ := drift.planned()
		p.Resources = append(p.Resources, resource)
		p.document.Resources = append(p.document.Resources, drift)
	}
	return p
}

// managed is the mode of a resource block, as opposed to a data or an ephemeral block.
const managed = "managed"

func isObject(value json.RawMessage) bool { return bytes.HasPrefix(value, []byte("{")) }

func isNoOp(actions []string) bool { return slices.Equal(actions, []string{api.ActionNoOp}) }

// planned converts a change, and reports whether the engine would show it.
func (c resourceChange) planned() (api.PlannedResource, bool) {
	resource := api.PlannedResource{Address: c.Address, Actions: c.Change.Actions, Import: isObject(c.Change.Importing), Deposed: c.Deposed}
	if c.PreviousAddress != c.Address {
		resource.PreviousAddress = c.PreviousAddress
	}
	if c.Mode != managed {
		// Older engines also list a data source that leaves the state, as deleted.
		return resource, slices.Contains(resource.Actions, api.ActionRead)
	}
	return resource, !isNoOp(resource.Actions) || resource.Import || resource.PreviousAddress != ""
}

// add lists a resource and counts it.
func (e *Effects) add(resource api.PlannedResource) {
	e.Resources = append(e.Resources, resource)
	if resource.Import {
		e.Import++
	}
	if resource.PreviousAddress != "" {
		e.Move++
	}
	for _, action := range resource.Actions {
		switch action {
		case api.ActionCreate:
			e.Add++
		case api.ActionUpdate:
			e.Change++
		case api.ActionDelete:
			e.Destroy++
		case api.ActionForget:
			e.Forget++
		}
	}
}

// containsTrue reports whether a JSON value is true, or has true in it at any depth.
func containsTrue(value json.RawMessage) bool {
	decoder := json.NewDecoder(bytes.NewReader(value))
	for {
		token, err := decoder.Token()
		if err != nil {
			return false
		}
		if token == true {
			return true
		}
	}
}
