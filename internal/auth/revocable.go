package auth

import (
	"context"

	"tfstate/internal/store"
)

// KeyUntilRevoked returns a key that the store holds until the caller's token or session is revoked.
// It is for work that is done later in their name. It is "" for a credential that is not in the store, such as a JWT.
func (c Caller) KeyUntilRevoked(ctx context.Context, kv *store.Store) (string, error) {
	if c.Session.ID != "" {
		return SessionKeyPrefix + c.Session.ID, nil
	}
	if c.Proof != nil || !tokenNamePattern().MatchString(c.Name) {
		return "", nil
	}
	// The key with the name would not do, since a new token may get that name.
	token, err := store.Get[tokenRecord](ctx, kv, byNamePrefix+c.Name)
	if !token.Exists() {
		return "", err
	}
	return byHashPrefix + token.Value.Hash, nil
}
