package chain

import (
	"cmp"
	"maps"
	"slices"

	"tfstate/internal/api"
)

// OfRemoteRun returns the chain of one module that a workspace's remote run performs.
func OfRemoteRun(id api.InstanceID, spec api.RemoteSpec) *Chain {
	module := &Module{Name: api.RootModule, Path: cmp.Or(spec.WorkingDirectory, "."), State: id.Name(), Backend: BackendReplace}
	_, module.Workspace = id.Name().Workspace()
	for _, name := range slices.Sorted(maps.Keys(spec.Env)) {
		module.Env = append(module.Env, Env{Name: name, From: spec.Env[name]})
	}
	if spec.Destroy {
		module.PlanArguments = append(module.PlanArguments, "-destroy")
	}
	if spec.NoRefresh {
		module.PlanArguments = append(module.PlanArguments, "-refresh=false")
	}
	return &Chain{InstanceID: id, Engine: spec.Engine, Modules: []*Module{module}}
}
