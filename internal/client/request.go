package client

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5" //nolint:gosec // Content-MD5 is the protocol's checksum
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

const (
	// maxReply is above a full page of the largest items.
	maxReply   = 128 << 20
	maxFailure = 1 << 20
)

// request is an HTTP request that can be sent again, to any member. All of them are safe to repeat.
type request struct {
	method string
	// path is escaped.
	path   string
	query  url.Values
	header http.Header
	body   []byte
	// stream, if set, is sent in place of body.
	stream *io.SectionReader
	// staysOnMember is set if a member that is not ready may still be the one to answer.
	staysOnMember bool
	// mayBeUnknown is set if a member of the first release lacks the route.
	mayBeUnknown bool
	// receive takes a successful response. It may be called again after it has failed.
	receive func(*http.Response) error
}

func requestFor[Params any](spec *api.Spec, params Params) (request, error) {
	req := request{
		method:        spec.Method,
		path:          api.Prefix + spec.Path,
		staysOnMember: spec.StaysOnMember || spec.Quorum != api.QuorumAlways,
		mayBeUnknown:  spec.MayBeUnknown,
	}
	req.query, req.header = api.EncodeParams(params)
	err := req.setBody(api.BodyOf(&params))
	return req, err
}

// setBody takes a pointer to the body, or nil for none.
func (r *request) setBody(body any) error {
	switch body := body.(type) {
	case nil:
	case *api.StateFile:
		sum := md5.Sum(*body) //nolint:gosec // as above
		r.header.Set("Content-MD5", base64.StdEncoding.EncodeToString(sum[:]))
		r.header.Set("Content-Type", body.ContentType())
		r.body = *body
	case *api.Bytes:
		r.header.Set("Content-Type", body.ContentType())
		r.body = *body
	default:
		text, err := json.Marshal(body)
		if err != nil {
			return err
		}
		r.header.Set("Content-Type", "application/json")
		r.body = text
	}
	return nil
}

func readJSON[Reply any](ctx context.Context, c *Client, req request) (Reply, error) {
	var reply Reply
	req.receive = func(resp *http.Response) error {
		text, err := io.ReadAll(io.LimitReader(resp.Body, maxReply))
		if err != nil {
			return err
		}
		if err := json.Unmarshal(text, &reply); err != nil {
			return notTfstate(resp)
		}
		return nil
	}
	err := c.do(ctx, req)
	return reply, err
}

// send makes one try at one server.
func (c *Client) send(ctx context.Context, server string, req request) error {
	target := server + req.path
	if len(req.query) > 0 {
		target += "?" + req.query.Encode()
	}
	httpReq, err := http.NewRequestWithContext(ctx, req.method, target, http.NoBody)
	if err != nil {
		return problem.New(problem.Invalid, "make a request: %w", err)
	}
	body := &lentBody{content: cmp.Or(req.stream, io.NewSectionReader(bytes.NewReader(req.body), 0, int64(len(req.body))))}
	defer body.takeBack()
	body.attachTo(httpReq)
	httpReq.Header = req.header.Clone()
	if c.cfg.Token != "" {
		httpReq.Header.Set("Authorization", "Bearer "+c.cfg.Token)
	}
	resp, err := c.http.Do(httpReq)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return readFailure(resp)
	}
	return req.receive(resp)
}

func readFailure(resp *http.Response) error {
	var failure struct {
		api.Error
		api.LockInfo
		// Description is the message of an OAuth error.
		Description string `json:"error_description"`
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxFailure)).Decode(&failure); err != nil {
		return notTfstate(resp)
	}
	if failure.Code != "" {
		return problem.New(failure.Code, "%s", cmp.Or(failure.Description, failure.Message)).Hint("%s", failure.Hint)
	}
	isLockJSON := failure.ID != "" || failure.Info != ""
	if isLockJSON && resp.Request.Method == methodLock {
		return problem.New(problem.Conflict, "%w", &LockRefusal{Holder: failure.LockInfo})
	}
	return notTfstate(resp)
}

// notTfstate is the error for an answer that came from something else, such as a proxy.
// It is never NotFound, whatever the status, because only tfstate can say that something is absent.
func notTfstate(resp *http.Response) error {
	server := fmt.Sprintf("%s://%s", resp.Request.URL.Scheme, resp.Request.URL.Host)
	hint := "check --server"
	if resp.StatusCode == http.StatusBadRequest && resp.TLS == nil {
		hint = "the server may want https://"
	}
	return problem.New(problem.Unavailable, "%s answered %d, and not as tfstate does", server, resp.StatusCode).Hint("%s", hint)
}
