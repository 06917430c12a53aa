package origin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
)

// probeTimeout is how long a registry may take to show that it can be reached.
const probeTimeout = 3 * time.Second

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
