package client

import (
	"context"
	"net/http"

	"tfstate/internal/api"
)

// Secrets lists the secrets whose names begin with prefix.
func (c *Client) Secrets(ctx context.Context, prefix string) ([]api.Secret, error) {
	return list[api.Secret](ctx, c, "/secrets", params("prefix", prefix), 0)
}

// Secret returns a version of a secret, or the current one for 0.
func (c *Client) Secret(ctx context.Context, name string, version uint64) (api.SecretValue, error) {
	return callJSON[api.SecretValue](ctx, c, call{method: http.MethodGet, path: "/secret", query: params("name", name, "version", number(version))})
}

// EnsureSecret returns a secret, which is generated first if there is none.
func (c *Client) EnsureSecret(ctx context.Context, name string, recipe api.Recipe) (api.SecretValue, error) {
	return sendJSON[api.SecretValue](ctx, c, call{method: http.MethodPost, path: "/secret/ensure", query: params("name", name)}, recipe)
}

// SetSecret adopts a value, unless the secret has another.
func (c *Client) SetSecret(ctx context.Context, name, value string) (api.SecretValue, error) {
	return sendJSON[api.SecretValue](ctx, c, call{method: http.MethodPut, path: "/secret", query: params("name", name)}, api.SecretRequest{Value: value})
}

// RotateSecret replaces a secret's value.
func (c *Client) RotateSecret(ctx context.Context, name string, req api.SecretRequest) (api.SecretValue, error) {
	return sendJSON[api.SecretValue](ctx, c, call{method: http.MethodPost, path: "/secret/rotate", query: params("name", name)}, req)
}

// RemoveSecret deletes a secret for good.
func (c *Client) RemoveSecret(ctx context.Context, name string) (api.Done, error) {
	return callJSON[api.Done](ctx, c, call{method: http.MethodDelete, path: "/secret", query: params("name", name)})
}
