package daemon

import (
	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/daemon/upkeep"
	"tfstate/internal/server/oauth"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/store/space"
)

// sessionsFeature is what the console and the login commands need to log a person in.
func (d *daemon) sessionsFeature() feature {
	return feature{
		routes:   append(v1.SessionRoutes(d.describeAuthority), oauth.Route(d.server)),
		open:     func(s *openStore) { s.Sessions = auth.NewSessions(s.Tokens, d.cfg.SessionLifetime, d.metrics) },
		measures: func(s *openStore) []space.Measure { return []space.Measure{s.Sessions.Measure} },
		chores:   func(s *openStore) []upkeep.Chore { return []upkeep.Chore{{Run: s.Sessions.Prune, Rarely: true}} },
	}
}

func (d *daemon) describeAuthority() api.Authority {
	ring := d.keys.Ring()
	authority := api.Authority{Certificates: string(ring.ClientBundle())}
	if d.ownCertificate == nil && !d.cfg.TLS.Disabled {
		authority.Fingerprint = ring.ClientAuthority().Fingerprint()
	}
	return authority
}
