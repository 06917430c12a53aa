package client

import (
	"context"
	"net/http"
	"strconv"

	"tfstate/internal/api"
)

// HistoryWithChanges is History with the counts of what each version changed, which cost the server some reading.
func (c *Client) HistoryWithChanges(ctx context.Context, name string, limit int) ([]api.Version, error) {
	return list[api.Version](ctx, c, "/state/history", params("name", name, "changes", "true"), limit)
}

// Diff compares two versions. For to, 0 is the current one; for from, the one that to replaced.
func (c *Client) Diff(ctx context.Context, name string, from, to uint64, filter string) (api.Diff, error) {
	query := params("name", name, "from", number(from), "to", number(to), "filter", filter)
	return callJSON[api.Diff](ctx, c, call{method: http.MethodGet, path: "/state/diff", query: query})
}

// Search follows a search to its end, or until it has limit matches if that is above 0. Next is then set, unless all was searched.
func (c *Client) Search(ctx context.Context, text string, limit int) (api.Search, error) {
	all := api.Search{Items: []api.Match{}, Unsearched: []api.Unsearched{}}
	for {
		size := api.MaxPageSize
		if limit > 0 {
			size = min(size, limit-len(all.Items))
		}
		query := params("text", text, "after", all.Next, "limit", strconv.Itoa(size))
		page, err := callJSON[api.Search](ctx, c, call{method: http.MethodGet, path: "/search", query: query})
		if err != nil {
			return all, err
		}
		all.Items, all.Unsearched = append(all.Items, page.Items...), append(all.Unsearched, page.Unsearched...)
		if all.Searched, all.Next = all.Searched+page.Searched, page.Next; all.Next == "" || limit > 0 && len(all.Items) >= limit {
			return all, nil
		}
	}
}
