package origin

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"

	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
)

const (
	connectTimeout = 5 * time.Second
	stallTimeout   = time.Minute
	// probeTimeout is how long a registry may take to show that it can be reached.
	probeTimeout = 3 * time.Second
	// maxDocument is several times the list of Terraform's releases, which is the largest.
	maxDocument  = 32 << 20
	maxRedirects = 10
)

var usualTransport = &http.Transport{
	Proxy:               http.ProxyFromEnvironment,
	DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
	TLSHandshakeTimeout: connectTimeout,
	IdleConnTimeout:     time.Minute,
	ForceAttemptHTTP2:   true,
}

func (c *Client) checkAllowed(address *url.URL) error {
	if c.Allow == nil || c.Allow(address) {
		return nil
	}
	return problem.New(problem.Forbidden, "the mirror may not fetch from %.200q", address.Host).
		Hint("add it to mirror.allowed_hosts in the configuration of every member")
}

func (c *Client) checkRedirect(req *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return problem.New(problem.Unavailable, "%s redirects without end", via[0].URL.Host)
	}
	if via[0].URL.Scheme == "https" && req.URL.Scheme != "https" {
		return problem.New(problem.Unavailable, "%s redirects to an address without TLS", via[0].URL.Host)
	}
	return c.checkAllowed(req.URL)
}

// get returns a response with the status 200. Its errors quote no query and no password.
func (c *Client) get(ctx context.Context, address *url.URL, token string) (*http.Response, error) {
	if err := c.checkAllowed(address); err != nil {
		return nil, err
	}
	ctx, watchdog := archive.Watch(ctx, stallTimeout)
	req := (&http.Request{Method: http.MethodGet, URL: address, Header: http.Header{"User-Agent": {"tfstate"}}}).WithContext(ctx)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	client := http.Client{Transport: c.Transport, CheckRedirect: c.checkRedirect}
	if c.Transport == nil {
		client.Transport = usualTransport
	}
	resp, err := client.Do(req)
	if err != nil {
		watchdog.Stop()
		return nil, unreachable(address, err)
	}
	body := watchdog.Body(resp.Body)
	if resp.StatusCode != http.StatusOK {
		_ = body.Close()
		return nil, refusal(resp)
	}
	resp.Body = explainedBody{ReadCloser: body, address: address}
	return resp, nil
}

func unreachable(address *url.URL, err error) error {
	if known, ok := errors.AsType[*problem.Error](err); ok {
		return known
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return problem.New(problem.Unavailable, "cannot reach %s: %w", address.Host, err).
		Hint("without a way out, run `tfstate mirror export FILE` with the same flags on a machine that has one, and `tfstate mirror import FILE` here")
}

func refusal(resp *http.Response) error {
	address := resp.Request.URL
	kind := problem.Unavailable
	if resp.StatusCode == http.StatusNotFound {
		kind = problem.NotFound
	}
	err := problem.New(kind, "%s answers %d for %.300s", address.Host, resp.StatusCode, address.EscapedPath())
	if resp.StatusCode == http.StatusUnauthorized {
		return err.Hint("`tfstate mirror add` takes a registry's token from TF_TOKEN_<host>, or from the engines' CLI configuration")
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
func (c *Client) read(ctx context.Context, address *url.URL, token string) ([]byte, *url.URL, error) {
	resp, err := c.get(ctx, address, token)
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

func readJSON[T any](ctx context.Context, c *Client, address *url.URL, token string) (T, *url.URL, error) {
	var document T
	text, answered, err := c.read(ctx, address, token)
	if err != nil {
		return document, nil, err
	}
	if err := json.Unmarshal(text, &document); err != nil {
		return document, nil, problem.New(problem.Unavailable, "%s does not answer as a registry or a release site would, for %.300s",
			address.Host, address.EscapedPath())
	}
	return document, answered, nil
}

// readSums returns a release's checksums, and their signature.
func (c *Client) readSums(ctx context.Context, sumsURL, signatureURL *url.URL) (sums, signature []byte, err error) {
	sums, _, err = c.read(ctx, sumsURL, "")
	if err != nil {
		return nil, nil, err
	}
	signature, _, err = c.read(ctx, signatureURL, "")
	return sums, signature, err
}

// Probe fails within a few seconds unless the registry at host can be reached, with the proxy that getenv names.
// Any answer will do, and so will a certificate that is not trusted here: an engine may have other credentials and authorities.
func Probe(ctx context.Context, host string, getenv func(string) string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, probeTimeout, errors.New("it does not answer"))
	defer cancel()
	settings := httpproxy.Config{
		HTTPSProxy: cmp.Or(getenv("HTTPS_PROXY"), getenv("https_proxy")),
		NoProxy:    cmp.Or(getenv("NO_PROXY"), getenv("no_proxy")),
	}
	proxy := func(req *http.Request) (*url.URL, error) { return settings.ProxyFunc()(req.URL) }
	req := (&http.Request{Method: http.MethodHead, URL: discoveryURL(host), Header: http.Header{}}).WithContext(ctx)
	resp, err := (&http.Transport{Proxy: proxy, DisableKeepAlives: true}).RoundTrip(req)
	if err == nil {
		return resp.Body.Close()
	}
	if _, answered := errors.AsType[*tls.CertificateVerificationError](err); answered {
		return nil
	}
	return fmt.Errorf("%s cannot be reached: %w", host, err)
}
