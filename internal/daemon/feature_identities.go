package daemon

import (
	"context"
	"sync/atomic"

	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

var failingProviders = metric("tfstate_identity_providers_failing",
	"Issuers of JWTs, and providers of single sign-on, that this member could not use at its last check.")

// identitiesFeature checks the issuers and the provider of single sign-on, so that an outage is known before a login meets it.
// A scrape only reads the last result, and so never waits for them.
func (d *daemon) identitiesFeature() feature {
	var failing atomic.Int64
	var ssoFailure problem.Latest
	check := func(ctx context.Context) {
		count := len(d.trust.CheckIssuers(ctx)) // an issuer logs its own outage
		var err error
		if d.trust.SSOHost() != "" {
			err = d.trust.CheckSSO(ctx)
		}
		if err != nil {
			count++
		}
		if ssoFailure.IsNew(err) && ctx.Err() == nil {
			d.log.Warn("single sign-on does not work", "error", err, "hint", problem.HintOf(err))
		}
		failing.Store(int64(count))
	}
	return feature{
		run: func(ctx context.Context) {
			for wait.For(ctx, d.cfg.UpkeepInterval) {
				check(ctx)
			}
		},
		collect: func(s scrape) { s.gauge(failingProviders, float64(failing.Load())) },
	}
}
