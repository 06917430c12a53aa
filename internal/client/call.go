package client

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"

	"tfstate/internal/api"
)

// Call performs an operation whose reply is JSON.
func Call[Params, Reply any](ctx context.Context, c *Client, op api.Operation[Params, Reply], params Params) (Reply, error) {
	req, err := requestFor(op.Spec, params)
	if err != nil {
		var none Reply
		return none, err
	}
	return readJSON[Reply](ctx, c, req)
}

// Upload is Call for a raw body that is too large to hold in memory. It is sent in place of the parameters' Body.
func Upload[Params, Reply any](
	ctx context.Context, c *Client, op api.Operation[Params, Reply], params Params, body *io.SectionReader,
) (Reply, error) {
	req, err := requestFor(op.Spec, params)
	if err != nil {
		var none Reply
		return none, err
	}
	req.stream = body
	// A server that refuses at once could otherwise close the connection under the upload, and its reason would be lost.
	req.header.Set("Expect", "100-continue")
	return readJSON[Reply](ctx, c, req)
}

// List follows the pages of a list to its end, or until it has limit items if that is above 0.
// It sets the api.Paging of the parameters itself.
func List[Params, Item any](ctx context.Context, c *Client, op api.Operation[Params, api.Page[Item]], params Params, limit int) ([]Item, error) {
	req, err := requestFor(op.Spec, params)
	if err != nil {
		return nil, err
	}
	items := []Item{}
	for {
		req.query.Set("limit", strconv.Itoa(nextPageSize(limit, len(items))))
		page, err := readJSON[api.Page[Item]](ctx, c, req)
		if err != nil {
			return nil, err
		}
		items = append(items, page.Items...)
		if page.Next == "" || nextPageSize(limit, len(items)) <= 0 {
			return items, nil
		}
		req.query.Set("after", page.Next)
	}
}

// nextPageSize is how many items to ask for, when some are there already. A limit of 0 or less is none.
func nextPageSize(limit, have int) int {
	if limit <= 0 {
		return api.MaxPageSize
	}
	return min(api.MaxPageSize, limit-have)
}

// maxPreallocation limits the memory that a reply's Content-Length alone can claim.
const maxPreallocation = 1 << 30

// Download performs an operation whose reply is raw, and returns all of that.
func Download[Params any, Reply api.Raw](ctx context.Context, c *Client, op api.Operation[Params, Reply], params Params) ([]byte, error) {
	var content bytes.Buffer
	err := Stream(ctx, c, op, params, func(resp *http.Response) error {
		content.Reset()
		if resp.ContentLength > 0 {
			content.Grow(int(min(resp.ContentLength, maxPreallocation)) + bytes.MinRead)
		}
		_, err := io.Copy(&content, resp.Body)
		return err
	})
	if err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Stream performs an operation whose reply is raw, and passes the successful response to receive.
// If the download breaks off, receive is called again with another, and must then start over.
func Stream[Params any, Reply api.Raw](
	ctx context.Context, c *Client, op api.Operation[Params, Reply], params Params, receive func(*http.Response) error,
) error {
	req, err := requestFor(op.Spec, params)
	if err != nil {
		return err
	}
	var reply Reply
	req.receive = func(resp *http.Response) error {
		if resp.Header.Get("Content-Type") != reply.ContentType() {
			return notTfstate(resp)
		}
		return receive(resp)
	}
	return c.do(ctx, req)
}
