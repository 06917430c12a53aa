package auth

import (
	"context"

	"tfstate/internal/auth/audit"
	"tfstate/internal/store/space"
)

// Measure is a space.Measure. A token counts against whoever made it, and a run's token against its run's credential.
func (t *Tokens) Measure(ctx context.Context, tally *space.Tally) error {
	for _, prefix := range []string{byNamePrefix, byHashPrefix} {
		err := space.Each(ctx, t.kv, prefix, func(_ string, token tokenRecord, size space.Size) {
			owner := space.Owner{Credential: token.CreatedBy, Since: token.Created, Kind: space.Tokens}
			if token.Run != nil {
				owner = space.Owner{Credential: audit.CredentialOf(token.Name), Since: token.Created, Kind: space.Runs, Name: token.Run.Chain}
			}
			tally.Add(owner, size)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
