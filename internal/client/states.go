package client

import (
	"context"
	"crypto/md5" //nolint:gosec // Content-MD5 is the protocol's checksum
	"encoding/base64"
	"net/http"
	"net/url"
	"strconv"

	"tfstate/internal/api"
)

// States lists the states whose names begin with prefix: the deleted ones, or the others.
func (c *Client) States(ctx context.Context, prefix string, deleted bool) ([]api.State, error) {
	return list[api.State](ctx, c, "/states", params("prefix", prefix, "deleted", strconv.FormatBool(deleted)), 0)
}

// State describes one state.
func (c *Client) State(ctx context.Context, name string) (api.State, error) {
	return callJSON[api.State](ctx, c, call{method: http.MethodGet, path: "/state", query: params("name", name)})
}

// History lists a state's versions, newest first; all of them for limit 0.
func (c *Client) History(ctx context.Context, name string, limit int) ([]api.Version, error) {
	return list[api.Version](ctx, c, "/state/history", params("name", name), limit)
}

// Pull returns a whole version, or the current one for 0.
func (c *Client) Pull(ctx context.Context, name string, version uint64) ([]byte, error) {
	return c.download(ctx, call{method: http.MethodGet, path: "/state/content", query: params("name", name, "version", number(version))}, "application/json")
}

// Push writes a state. With force, its serial and lineage may be anything.
func (c *Client) Push(ctx context.Context, name string, content []byte, force bool) (api.Outcome, error) {
	return c.sendState(ctx, call{method: http.MethodPut, path: "/state/content", query: params("name", name, "force", strconv.FormatBool(force))}, content)
}

// Create stores a state that does not exist yet. Repeating it changes nothing.
func (c *Client) Create(ctx context.Context, name string, content []byte) (api.Outcome, error) {
	return c.sendState(ctx, call{method: http.MethodPut, path: "/state/content", query: params("name", name, "create", "true")}, content)
}

// SetAside stores a state as a refused write, unless the history already has it.
func (c *Client) SetAside(ctx context.Context, name string, content []byte) (api.Outcome, error) {
	return c.sendState(ctx, call{method: http.MethodPost, path: "/state/aside", query: params("name", name)}, content)
}

func (c *Client) sendState(ctx context.Context, cl call, content []byte) (api.Outcome, error) {
	sum := md5.Sum(content) //nolint:gosec // as above
	cl.body, cl.header = content, http.Header{"Content-Md5": {base64.StdEncoding.EncodeToString(sum[:])}}
	return callJSON[api.Outcome](ctx, c, cl)
}

func (c *Client) change(ctx context.Context, path string, query url.Values) (api.Outcome, error) {
	return callJSON[api.Outcome](ctx, c, call{method: http.MethodPost, path: path, query: query})
}

// Rollback makes an older or refused version's content current.
func (c *Client) Rollback(ctx context.Context, name string, version uint64) (api.Outcome, error) {
	return c.change(ctx, "/state/rollback", params("name", name, "version", number(version)))
}

// Dismiss resolves one refused write, or all for 0.
func (c *Client) Dismiss(ctx context.Context, name string, version uint64) (api.Outcome, error) {
	return c.change(ctx, "/state/dismiss", params("name", name, "version", number(version)))
}

// Restore undoes a deletion.
func (c *Client) Restore(ctx context.Context, name string) (api.Outcome, error) {
	return c.change(ctx, "/state/restore", params("name", name))
}

// Unlock ends the lock with this ID.
func (c *Client) Unlock(ctx context.Context, name, id string) (api.Outcome, error) {
	return c.change(ctx, "/state/unlock", params("name", name, "id", id))
}

// Delete deletes a state; with purge, for good.
func (c *Client) Delete(ctx context.Context, name string, purge bool) (api.Outcome, error) {
	return callJSON[api.Outcome](ctx, c, call{method: http.MethodDelete, path: "/state", query: params("name", name, "purge", strconv.FormatBool(purge))})
}

// Locks lists the held locks.
func (c *Client) Locks(ctx context.Context) ([]api.Lock, error) {
	return list[api.Lock](ctx, c, "/locks", params(), 0)
}
