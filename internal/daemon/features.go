package daemon

import (
	"context"

	"tfstate/internal/daemon/upkeep"
	"tfstate/internal/server"
	"tfstate/internal/store/space"
)

// feature is what one part of the product adds to the daemon. Every field is optional.
type feature struct {
	routes []server.Route
	// open makes the feature's services, once the store is open. It may use those of the features before it.
	// Counters are registered here too, with the daemon's metrics.
	open func(*openStore)
	// run works in the background until ctx ends. It starts before the store is open; see awaitServing.
	run func(ctx context.Context)
	// chores lists what upkeep is to clean up for the feature.
	chores func(*openStore) []upkeep.Chore
	// measures lists what adds up the feature's records by credential.
	measures func(*openStore) []space.Measure
	// pruners lists what removes the feature's records ahead of their time, when space is short.
	pruners func(*openStore) []upkeep.Pruner
	// collect measures the feature's gauges, at each scrape.
	collect func(scrape)
}

// allFeatures lists the features, each after those whose services it needs. Each has a file, feature_NAME.go.
func (d *daemon) allFeatures() []feature {
	return []feature{
		d.accessFeature(),
		d.sessionsFeature(),
		d.identitiesFeature(),
		d.secretsFeature(),
		d.statesFeature(),
		d.policiesFeature(),
		d.chainsFeature(),
		d.mirrorFeature(),
		d.modulesFeature(),
		d.spaceFeature(),
		d.backupsFeature(),
		d.offsiteFeature(),
		d.forksFeature(),
		d.consoleFeature(),
		d.discoveryFeature(),
		d.processFeature(),
		d.etcd.feature(),
		d.workspacesFeature(),
		d.upkeepFeature(),
	}
}
