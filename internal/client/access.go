package client

import (
	"context"
	"net/http"
	"slices"
	"time"

	"tfstate/internal/api"
)

// CreateToken makes a token.
func (c *Client) CreateToken(ctx context.Context, req api.TokenRequest) (api.NewToken, error) {
	return sendJSON[api.NewToken](ctx, c, call{method: http.MethodPost, path: "/tokens"}, req)
}

// Tokens lists the tokens.
func (c *Client) Tokens(ctx context.Context) ([]api.Token, error) {
	return list[api.Token](ctx, c, "/tokens", params(), 0)
}

// RevokeToken ends a token.
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	tokens, err := c.Tokens(ctx)
	if err != nil {
		return err
	}
	existed := slices.ContainsFunc(tokens, func(t api.Token) bool { return t.Name == name })
	_, err = callJSON[api.Token](ctx, c, call{method: http.MethodDelete, path: "/token", query: params("name", name)})
	return removal(existed, err)
}

// AuditQuery selects audit entries. Empty fields select everything.
type AuditQuery struct {
	Target, Actor, Action string
	Since                 time.Time
	Limit                 int
}

// Audit lists audit entries, newest first.
func (c *Client) Audit(ctx context.Context, q AuditQuery) ([]api.AuditEntry, error) {
	query := params("target", q.Target, "actor", q.Actor, "action", q.Action)
	if !q.Since.IsZero() {
		query.Set("since", q.Since.UTC().Format(time.RFC3339Nano))
	}
	return list[api.AuditEntry](ctx, c, "/audit", query, q.Limit)
}
