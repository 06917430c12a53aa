package client

import (
	"context"
	"crypto/md5" //nolint:gosec // Content-MD5 is the protocol's checksum
	"encoding/base64"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// params builds a query from names and values, leaving out the empty ones.
func params(pairs ...string) url.Values {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	return query
}

func number(n uint64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatUint(n, 10)
}

// list follows a list's pages to its end, or until it has limit items if that is above 0.
func list[T any](ctx context.Context, c *Client, path string, query url.Values, limit int) ([]T, error) {
	items := []T{}
	for {
		size := api.MaxPageSize
		if limit > 0 {
			size = min(size, limit-len(items))
		}
		query.Set("limit", strconv.Itoa(size))
		page, err := callJSON[api.Page[T]](ctx, c, call{method: http.MethodGet, path: path, query: query})
		if err != nil {
			return nil, err
		}
		if items = append(items, page.Items...); page.Next == "" || limit > 0 && len(items) >= limit {
			return items, nil
		}
		query.Set("after", page.Next)
	}
}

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

// removal takes "not found" for success if the thing was there before: an earlier try has lost only its answer.
func removal(existed bool, err error) error {
	if existed && problem.KindOf(err) == problem.NotFound {
		return nil
	}
	return err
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

// ClusterStatus describes the cluster, with or without quorum.
func (c *Client) ClusterStatus(ctx context.Context) (api.ClusterStatus, error) {
	return callJSON[api.ClusterStatus](ctx, c, call{method: http.MethodGet, path: "/cluster", anyMember: true})
}

// InitCluster founds the cluster, and returns when every member votes.
func (c *Client) InitCluster(ctx context.Context) (api.ClusterStatus, error) {
	return callJSON[api.ClusterStatus](ctx, c, call{method: http.MethodPost, path: "/cluster/init", anyMember: true})
}

// RemoveMember takes a member out of the cluster.
func (c *Client) RemoveMember(ctx context.Context, name string) error {
	status, err := c.ClusterStatus(ctx)
	if err != nil {
		return err
	}
	existed := slices.ContainsFunc(status.Members, func(m api.Member) bool { return m.Name == name && m.Joined })
	_, err = callJSON[api.Removal](ctx, c, call{method: http.MethodDelete, path: "/cluster/member", query: params("name", name)})
	return removal(existed, err)
}

// Check has every member read all that it stores.
func (c *Client) Check(ctx context.Context) (api.Check, error) {
	return callJSON[api.Check](ctx, c, call{method: http.MethodGet, path: "/cluster/check", anyMember: true})
}

// Backup passes a backup, and a guess at its size, to receive. That is called anew if the download breaks off.
func (c *Client) Backup(ctx context.Context, receive func(body io.Reader, estimate int64) error) error {
	return c.do(ctx, call{method: http.MethodGet, path: "/backup", anyMember: true, read: func(resp *http.Response) error {
		estimate, err := strconv.ParseInt(resp.Header.Get(api.SizeEstimateHeader), 10, 64)
		if err != nil {
			return notTfstate(resp)
		}
		return receive(resp.Body, estimate)
	}})
}
