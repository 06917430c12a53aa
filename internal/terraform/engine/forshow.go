package engine

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"tfstate/internal/problem"
)

// showDocument is what `show` reads of a plan that a remote run has saved. It words the plan from that itself.
type showDocument struct {
	PlanFormat     string                    `json:"plan_format_version"`
	ProviderFormat string                    `json:"provider_format_version"`
	Schemas        map[string]providerSchema `json:"provider_schemas"`
	planChanges
}

// planChanges are the parts of a plan's JSON that a showDocument has unchanged.
type planChanges struct {
	Resources json.RawMessage `json:"resource_changes,omitempty"`
	Drift     json.RawMessage `json:"resource_drift,omitempty"`
	Outputs   json.RawMessage `json:"output_changes,omitempty"`
	Relevant  json.RawMessage `json:"relevant_attributes,omitempty"`
}

// providerSchema has the schemas by their resource's type.
type providerSchema struct {
	Resources   map[string]json.RawMessage `json:"resource_schemas,omitempty"`
	DataSources map[string]json.RawMessage `json:"data_source_schemas,omitempty"`
}

// ForShow returns a plan in the form that `show` asks a server for. That holds the plan's secrets too.
func (e Engine) ForShow(ctx context.Context, plan Planned, variables ...string) ([]byte, error) {
	text, err := e.runForJSON(ctx, command{args: append([]string{"providers", "schema", "-json"}, variables...), env: []string{"TF_CLI_ARGS="}})
	if err != nil {
		return nil, err
	}
	var providers struct {
		Format  string                    `json:"format_version"`
		Schemas map[string]providerSchema `json:"provider_schemas"`
	}
	document := showDocument{PlanFormat: plan.document.FormatVersion}
	if json.Unmarshal(text, &providers) != nil || json.Unmarshal(plan.text, &document.planChanges) != nil {
		return nil, problem.New(problem.Internal, "the engine did not print its providers' schemas")
	}
	// The whole schema of a large provider has tens of megabytes.
	used := map[string]bool{}
	for _, change := range slices.Concat(plan.document.Resources, plan.document.Drift) {
		used[change.Type] = true
	}
	isUnused := func(resourceType string, _ json.RawMessage) bool { return !used[resourceType] }
	for _, schema := range providers.Schemas {
		maps.DeleteFunc(schema.Resources, isUnused)
		maps.DeleteFunc(schema.DataSources, isUnused)
	}
	document.ProviderFormat = providers.Format
	document.Schemas = providers.Schemas
	return json.Marshal(document)
}
