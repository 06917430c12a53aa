package daemon

import (
	"context"

	"tfstate/internal/problem"
	"tfstate/internal/server"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/store/space"
)

// The metrics may be served without a token, so they do not name the credentials.
var refusedCredentials = metric("tfstate_credentials_over_share",
	"Credentials that this member has refused in the last ten minutes, for growing beyond their share of the database.")

// spaceFeature shares the database between credentials. It measures what all features store.
// The quota of an external etcd is not known, so there they only take turns.
func (d *daemon) spaceFeature() feature {
	embedded, ok := d.etcd.(*embeddedEtcd)
	if !ok {
		noShares := problem.New(problem.Conflict, "there are no shares of space on an external etcd, since its quota is not known").
			Hint("`etcdctl endpoint status` shows its size")
		return feature{
			routes: []server.Route{refusing(v1.SpaceRoutes()[0], noShares)},
			open:   func(s *openStore) { s.kv.SetGate(takingTurns(nil, s.kv.Hold())) },
		}
	}
	return feature{
		routes: v1.SpaceRoutes(),
		open: func(s *openStore) {
			measureFeatures := func(ctx context.Context, tally *space.Tally) error { return d.measureFeatures(ctx, s, tally) }
			s.Space = space.New(space.Config{
				Quota: d.cfg.Cluster.Quota, InUse: embedded.member.Database.InUse,
				Measures: []space.Measure{measureFeatures, s.blobs.NewMeter().Measure}, Log: d.log,
			})
			s.kv.SetGate(takingTurns(s.Space.Admit, s.kv.Hold()))
		},
		run: func(ctx context.Context) {
			if s := d.awaitServing(ctx); s != nil {
				s.Space.Run(ctx)
			}
		},
		collect: func(s scrape) {
			if s.store != nil {
				s.gauge(refusedCredentials, float64(len(s.store.Space.Refused())))
			}
		},
	}
}

// measureFeatures asks for the measures only now, since a feature that opens after this one had no service before.
func (d *daemon) measureFeatures(ctx context.Context, s *openStore, tally *space.Tally) error {
	for _, f := range d.features {
		if f.measures == nil {
			continue
		}
		for _, measure := range f.measures(s) {
			if err := measure(ctx, tally); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkHeadroom fails when no new apply may begin. If that is for the quota, the error says who has grown most.
func (d *daemon) checkHeadroom(ctx context.Context) error {
	err := d.etcd.checkHeadroom()
	if err == nil {
		return nil
	}
	return d.store.Load().Space.Explain(ctx, err)
}
