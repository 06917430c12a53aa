// Package federated admits callers whose credential tfstate did not issue:
// a JWT from an OIDC issuer, a login through single sign-on, or a client certificate.
//
// Begin with Trust.JWT, Trust.FinishSSO and Trust.Certificate. Each verifies the credential and reads its claims.
// The configured rules then turn those claims into grants, in admit.
package federated

import (
	"log/slog"
	"sync/atomic"
	"time"

	"tfstate/internal/config"
	"tfstate/internal/problem"
)

// maxSubject limits the name in a JWT or a certificate, in bytes.
const maxSubject = 512

// Trust holds the issuers and the certificate authority that the settings trust. It is safe for concurrent use.
type Trust struct {
	log     *slog.Logger
	now     func() time.Time
	current atomic.Pointer[trusted]
}

// trusted is what one reading of the settings gave. A reload replaces it whole.
type trusted struct {
	issuers   []*issuer
	provider  *provider  // nil without auth.sso
	authority *authority // nil if client certificates are not accepted
}

// New checks the rules and reads the files. It contacts no issuer.
func New(cfg config.Identities, log *slog.Logger, now func() time.Time) (*Trust, error) {
	trust := &Trust{log: log, now: now}
	trust.current.Store(&trusted{})
	apply, err := trust.Prepare(cfg)
	if err != nil {
		return nil, err
	}
	apply()
	return trust, nil
}

// Prepare is New for settings that have changed. They take effect when apply is called.
func (t *Trust) Prepare(cfg config.Identities) (apply func(), err error) {
	next := &trusted{}
	for _, settings := range cfg.Issuers {
		issuer, err := t.newIssuer(settings, nil)
		if err != nil {
			return nil, err
		}
		next.issuers = append(next.issuers, issuer)
	}
	if cfg.SSO != nil {
		next.provider, err = t.newProvider(*cfg.SSO)
		if err != nil {
			return nil, err
		}
	}
	if certs := cfg.Certificates; certs.CAFile != "" {
		next.authority, err = t.newAuthority(certs.CAFile, certs.RevokedFile, certs.Rules)
		if err != nil {
			return nil, err
		}
	}
	return func() { t.current.Store(next) }, nil
}

func unauthenticated(format string, args ...any) *problem.Error {
	return problem.New(problem.Unauthenticated, format, args...)
}
