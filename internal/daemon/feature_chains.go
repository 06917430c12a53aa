package daemon

import (
	"context"
	"slices"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain/applied"
	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/pulls"
	"tfstate/internal/daemon/upkeep"
	"tfstate/internal/server"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/server/webhook"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// chainsFeature is the record of what chains have applied, and the controller of the submitted ones.
func (d *daemon) chainsFeature() feature {
	return feature{
		routes: slices.Concat(
			v1.InstanceRoutes(d.cfg.Limits.UploadTime), v1.ChainRoutes(), v1.FollowRoutes(), v1.WorkRoutes(),
			[]server.Route{webhook.Route()},
		),
		open:     d.openChains,
		run:      d.controlChains,
		measures: func(s *openStore) []space.Measure { return []space.Measure{s.Instances.Measure, s.Chains.Measure} },
		pruners:  func(s *openStore) []upkeep.Pruner { return []upkeep.Pruner{s.Chains.PruneForSpace} },
		chores: func(s *openStore) []upkeep.Chore {
			expireRuns := func(ctx context.Context) error { return s.Chains.Expire(ctx, d.cfg.History.KeepDeletedFor) }
			return []upkeep.Chore{{Run: s.Instances.DropUnclaimed}, {Run: expireRuns, Rarely: true}}
		},
	}
}

func (d *daemon) openChains(s *openStore) {
	s.Instances = applied.New(s.kv, s.blobs, s.states, s.Audit, d.limits(), time.Now)
	s.Chains = controller.New(controller.Config{
		Store: s.kv, States: s.states, Instances: s.Instances, Secrets: s.Secrets, Policies: s.Policies, Audit: s.Audit,
		RequireFormat: d.etcd.requireFormat,
		NotifyHosts:   d.cfg.NotifyHosts, Metrics: d.metrics, Log: d.log, Now: time.Now,
		Readable: func() bool { return d.readableStore() != nil },
		IsRemote: func(ctx context.Context, name api.StateName) (bool, error) { return s.Workspaces.IsRemote(ctx, name) },
		GitHosts: d.cfg.GitHosts,
		OnPush:   func(concerns func(string) bool) { s.Pulls.NotePush(concerns) },
	})
	s.Pulls = pulls.New(pulls.Config{Store: s.kv, Chains: s.Chains, Secrets: s.Secrets, Log: d.log})
}

// raiseFormat is for the services that are made before the controller. Only that knows the workers.
func (s *openStore) raiseFormat(ctx context.Context, change *store.Change) error {
	return s.Chains.RaiseFormat(ctx, change)
}

func (d *daemon) controlChains(ctx context.Context) {
	if d.cfg.OnDemand {
		return // such a member lives for one command, and has no worker
	}
	if s := d.awaitServing(ctx); s != nil {
		var both sync.WaitGroup
		both.Go(func() { s.Pulls.Run(ctx, d.etcd.leading) })
		s.Chains.Control(ctx, d.etcd.leading)
		both.Wait()
	}
}
