package release

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"tfstate/internal/api/jsonlimit"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

const (
	stallTimeout = time.Minute
	// maxDocument is several times the list of Terraform's releases, which is the largest.
	maxDocument  = 32 << 20
	maxValues    = 1_000_000
	maxRedirects = 10
)

// Web makes the requests to release sites and registries. Its errors quote no query and no password.
type Web struct {
	Transport http.RoundTripper
	// Check, if set, may refuse an address. It also sees each redirect.
	Check func(*url.URL) error
	// UnreachableHint and UnauthorizedHint are optional. They say what to do if a host does not answer, or answers 401.
	UnreachableHint, UnauthorizedHint string
}

// NewTransport gives a server this long to accept a connection, and as long again for the TLS handshake.
func NewTransport(connectTimeout time.Duration) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		IdleConnTimeout:     time.Minute,
		ForceAttemptHTTP2:   true,
	}
}

func (w Web) check(address *url.URL) error {
	if w.Check == nil {
		return nil
	}
	return w.Check(address)
}

func (w Web) prepareRedirect(req *http.Request, via []*http.Request) error {
	first := via[0].URL
	if len(via) > maxRedirects {
		return problem.New(problem.Unavailable, "%s redirects without end", first.Host)
	}
	if first.Scheme == "https" && req.URL.Scheme != "https" {
		return problem.New(problem.Unavailable, "%s redirects to an address without TLS", first.Host)
	}
	if req.URL.User == nil && req.URL.Scheme == first.Scheme && req.URL.Host == first.Host {
		req.URL.User = first.User // A mirror's password is for all of that mirror.
	}
	return w.check(req.URL)
}

// get returns a response with the status 200.
func (w Web) get(ctx context.Context, address *url.URL, token string) (*http.Response, error) {
	if err := w.check(address); err != nil {
		return nil, err
	}
	ctx, watchdog := wait.Watch(ctx, stallTimeout)
	req := (&http.Request{Method: http.MethodGet, URL: address, Header: http.Header{"User-Agent": {"tfstate"}}}).WithContext(ctx)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{Transport: w.Transport, CheckRedirect: w.prepareRedirect}
	resp, err := client.Do(req)
	if err != nil {
		watchdog.Stop()
		return nil, w.unreachable(address, err)
	}
	body := watchdog.Body(resp.Body)
	if resp.StatusCode != http.StatusOK {
		_ = body.Close()
		return nil, w.refusal(resp)
	}
	resp.Body = explainedBody{ReadCloser: body, address: address}
	return resp, nil
}

func (w Web) unreachable(address *url.URL, err error) error {
	if known, ok := errors.AsType[*problem.Error](err); ok {
		return known
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return problem.New(problem.Unavailable, "cannot reach %s: %w", address.Host, err).Hint("%s", w.UnreachableHint)
}

func (w Web) refusal(resp *http.Response) error {
	address := resp.Request.URL
	kind := problem.Unavailable
	if resp.StatusCode == http.StatusNotFound {
		kind = problem.NotFound
	}
	err := problem.New(kind, "%s answers %d %s for %.300s", address.Host, resp.StatusCode, http.StatusText(resp.StatusCode), address.EscapedPath())
	if resp.StatusCode == http.StatusUnauthorized {
		return err.Hint("%s", w.UnauthorizedHint)
	}
	return err
}

// explainedBody names the host when a download breaks off.
type explainedBody struct {
	io.ReadCloser
	address *url.URL
}

func (b explainedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = problem.New(problem.Unavailable, "the download from %s broke off: %w", b.address.Host, err)
	}
	return n, err
}

// read returns a small document, and the address that has answered in the end.
func (w Web) read(ctx context.Context, address *url.URL, token string) ([]byte, *url.URL, error) {
	resp, err := w.get(ctx, address, token)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(io.LimitReader(resp.Body, maxDocument+1))
	if len(text) > maxDocument {
		return nil, nil, problem.New(problem.TooLarge, "%s sends more than %s for %.300s", address.Host, problem.Size(maxDocument), address.EscapedPath())
	}
	return text, resp.Request.URL, err
}

// ReadJSON returns a document, and the address that has answered in the end. The token may be empty.
func ReadJSON[T any](ctx context.Context, w Web, address *url.URL, token string) (T, *url.URL, error) {
	var document T
	text, answered, err := w.read(ctx, address, token)
	if err != nil {
		return document, nil, err
	}
	if err := jsonlimit.Check("the answer of "+address.Host, text, maxValues); err != nil {
		return document, nil, err
	}
	if err := json.Unmarshal(text, &document); err != nil {
		return document, nil, problem.New(problem.Unavailable, "%s does not answer as a registry or a release site would, for %.300s",
			address.Host, address.EscapedPath())
	}
	return document, answered, nil
}

// ReadSums returns a release's checksums, and their signature.
func (w Web) ReadSums(ctx context.Context, sumsURL, signatureURL *url.URL) (sums, signature []byte, err error) {
	sums, _, err = w.read(ctx, sumsURL, "")
	if err != nil {
		return nil, nil, err
	}
	signature, _, err = w.read(ctx, signatureURL, "")
	return sums, signature, err
}
