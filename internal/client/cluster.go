package client

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"

	"tfstate/internal/api"
)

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
