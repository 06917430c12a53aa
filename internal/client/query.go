package client

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"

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

// removal takes "not found" for success if the thing was there before: an earlier try has lost only its answer.
func removal(existed bool, err error) error {
	if existed && problem.KindOf(err) == problem.NotFound {
		return nil
	}
	return err
}
