package daemon

import (
	"context"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/server/cloud"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/state/workspace"
	"tfstate/internal/store/space"
)

// workspacesFeature is the protocol of the cloud block, and the operations on workspaces.
// It follows the feature of the etcd, which may replace Services.States.
func (d *daemon) workspacesFeature() feature {
	protocol := cloud.Config{Transfer: d.transfer, StateSize: d.cfg.Limits.StateSize}
	return feature{
		routes: slices.Concat(cloud.Routes(protocol), v1.WorkspaceRoutes()),
		open: func(s *openStore) {
			s.Workspaces = workspace.New(workspace.Config{
				Store: s.kv, Audit: s.Audit, States: s.States,
				DefaultPool: chain.DefaultPool, CheckForWorker: s.checkForWorker, Now: time.Now,
			})
		},
		measures: func(s *openStore) []space.Measure { return []space.Measure{s.Workspaces.Measure} },
	}
}

// checkForWorker is workspace.Config.CheckForWorker. The rules are those of a chain.
func (s *openStore) checkForWorker(ctx context.Context, change api.WorkspaceChange) error {
	if change.Pool != "" {
		if err := chain.CheckPool(change.Pool); err != nil {
			return err
		}
	}
	for variable, text := range change.Env {
		if err := chain.CheckEnv(variable, ""); err != nil {
			return err
		}
		name, err := api.ParseSecretName(text)
		if err != nil {
			return err
		}
		exists, err := s.Secrets.Verify(ctx, name, func(string) bool { return true })
		if err != nil {
			return err
		}
		if !exists {
			return problem.New(problem.Invalid, "there is no secret named %s for %s", name, variable).
				Hint("`tfstate secret set %s` stores it", problem.Arg(name))
		}
	}
	return nil
}
