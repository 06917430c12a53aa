package auth

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// This file is for package fork, which brings back what one member held alone.

// TokenKeyPrefix begins the one key of each token that no other token ever has.
const TokenKeyPrefix = byHashPrefix

// OwnsKey reports whether key is one of a token's, or a session's.
func OwnsKey(key string) bool {
	return strings.HasPrefix(key, SessionKeyPrefix) || strings.HasPrefix(key, byNamePrefix) || strings.HasPrefix(key, byHashPrefix)
}

// DescribeToken reads a token's record. Usable is false if the token has expired or was made for a run.
func DescribeToken(record []byte, now time.Time) (token api.Token, usable bool, err error) {
	var stored tokenRecord
	if err := json.Unmarshal(record, &stored); err != nil {
		return api.Token{}, false, err
	}
	return stored.toAPI(now), stored.Run == nil && !stored.expired(now), nil
}

// Reinstate stores a token's record, so that the token is good again.
func (t *Tokens) Reinstate(ctx context.Context, caller Caller, record []byte) error {
	token, stored, err := t.findRecord(ctx, caller, record)
	if err != nil {
		return err
	}
	if stored {
		return nil
	}
	if token.expired(t.now()) {
		return problem.New(problem.Conflict, "token %q expired at %s", token.Name, token.Expires.Format(time.RFC3339)).
			Hint("`tfstate token create` makes a new one")
	}
	// With the key of its request, it would replace a token that a repeat of that request has made since.
	token.Request = ""
	_, err = store.Update(t.kv, fmt.Sprintf("token %q", token.Name), func() (api.Done, error) {
		return api.Done{}, t.tryCreate(ctx, caller, token)
	})
	return err
}

// RevokeRecord revokes the token with this record, if that is still stored. It spares a newer token of the same name.
func (t *Tokens) RevokeRecord(ctx context.Context, caller Caller, record []byte) error {
	token, stored, err := t.findRecord(ctx, caller, record)
	if err != nil {
		return err
	}
	if !stored {
		return nil
	}
	_, err = t.Revoke(ctx, caller, api.TokenParams{Name: token.Name})
	return err
}

// findRecord decodes a token's record, and reports whether that token is stored.
func (t *Tokens) findRecord(ctx context.Context, caller Caller, record []byte) (token tokenRecord, stored bool, err error) {
	if err := caller.RequireAdmin(); err != nil {
		return token, false, err
	}
	if err := json.Unmarshal(record, &token); err != nil {
		return token, false, err
	}
	found, err := store.Get[tokenRecord](ctx, t.kv, byHashPrefix+token.Hash)
	return token, found.Exists(), err
}
