package federated

import (
	"context"

	"tfstate/internal/problem"
)

// CheckIssuers asks each entry of auth.oidc for its keys, and returns an error for each that gives none.
func (t *Trust) CheckIssuers(ctx context.Context) (failures []error) {
	for _, issuer := range t.current.Load().issuers {
		err := issuer.keys.fetch(ctx, skipIfLimited)
		if err != nil {
			failure := problem.New(problem.Unavailable, "cannot get the keys of issuer %s: %w", issuer.Name, err).
				Hint("the server must reach the issuer and trust its certificate, or be given its keys with jwks_file")
			failures = append(failures, failure)
		}
	}
	return failures
}
