package federated

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"tfstate/internal/config"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// remoteKeys fetches an issuer's keys. It contacts no host but the one in the settings.
type remoteKeys struct {
	client    *http.Client
	issuerURL string
	// keysURL is empty if the address of the keys is to be found by discovery.
	keysURL string
}

func newRemoteKeys(settings config.Issuer) (*remoteKeys, error) {
	transport, err := newTransport(settings.CAFile)
	if err != nil {
		return nil, err
	}
	client := &http.Client{Transport: strictTransport{transport}}
	return &remoteKeys{client: client, issuerURL: settings.URL, keysURL: settings.JWKSURL}, nil
}

// newTransport trusts the authorities in caFile, or else the machine's.
func newTransport(caFile string) (*http.Transport, error) {
	tlsConfig := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		certs, err := readCertificates(caFile)
		if err != nil {
			return nil, err
		}
		tlsConfig.RootCAs = poolOf(certs)
	}
	return &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: tlsConfig}, nil
}

func (r *remoteKeys) fetch(ctx context.Context) ([]jose.JSONWebKey, error) {
	address, err := r.address(ctx)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("read %.200q: %w", address, err)
	}
	return parseKeys(fmt.Sprintf("%.200q", address), text)
}

// address returns where the keys are. An issuer must not be able to send the server's requests to another host.
func (r *remoteKeys) address(ctx context.Context) (string, error) {
	if r.keysURL != "" {
		return r.keysURL, nil
	}
	address, err := r.discover(ctx)
	if err != nil {
		return "", fmt.Errorf("discovery: %.400s", err.Error())
	}
	if !sameOrigin(address, r.issuerURL) {
		return "", fmt.Errorf(
			"discovery names %.200q, which is not on the issuer's host; if that is right, give it as jwks_url", address)
	}
	return address, nil
}

func (r *remoteKeys) discover(ctx context.Context) (string, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, r.client), r.issuerURL)
	if err != nil {
		return "", err
	}
	var metadata struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&metadata); err != nil {
		return "", err
	}
	return metadata.Keys, nil
}

func sameOrigin(a, b string) bool {
	first, err := url.Parse(a)
	if err != nil {
		return false
	}
	second, err := url.Parse(b)
	if err != nil {
		return false
	}
	return first.Scheme == second.Scheme && strings.EqualFold(first.Host, second.Host)
}

// strictTransport accepts only status 200, so that no redirect is followed and no error page gets into a message.
// It also limits the size of the body.
type strictTransport struct{ http.RoundTripper }

func (t strictTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := t.RoundTripper.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body := resp.Body
	defer body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer has status %d", resp.StatusCode)
	}
	text, err := io.ReadAll(io.LimitReader(body, textfile.MaxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > textfile.MaxSize {
		return nil, fmt.Errorf("the answer is larger than the limit of %s", problem.Size(textfile.MaxSize))
	}
	resp.Body = io.NopCloser(bytes.NewReader(text))
	return resp, nil
}
