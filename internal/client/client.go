// Package client calls the API. The commands, the workers and the console all use it.
//
// Call performs any operation that package api declares, and List and Download are its variants.
// Given several members, a client fails over between them.
package client

import (
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tfstate/internal/problem"
)

// Config says whom to talk to.
type Config struct {
	// Servers are URLs as ParseServers returns them.
	Servers []string
	Token   string
	// Certificate, if set, is asked at each connection for the certificate to show. A server prefers a token to it.
	Certificate func() (*tls.Certificate, error)
	// RootCAs replaces the system's authorities, if set.
	RootCAs *x509.CertPool
	// ServerName replaces the name expected in the certificate, if set. No proxy is used then.
	ServerName string
	// RetryFor is how long a call keeps trying while no server can answer.
	RetryFor time.Duration
}

// Client is safe for concurrent use.
type Client struct {
	cfg  Config
	http *http.Client
	// preferred is the index of the server that answered last.
	preferred *atomic.Int64
	// inProcess is set if there is no network, and so nothing to fail over from.
	inProcess bool
}

// New returns a client of at least one server.
func New(cfg Config) *Client {
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: cfg.RootCAs, ServerName: cfg.ServerName},
		TLSHandshakeTimeout: 10 * time.Second,
		IdleConnTimeout:     time.Minute,
		MaxIdleConnsPerHost: 16,
		// See Upload. A proxy may ignore the header, and the body is then sent after this time.
		ExpectContinueTimeout: 3 * time.Second,
	}
	if cfg.Certificate != nil {
		transport.TLSClientConfig.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			return cfg.Certificate()
		}
	}
	if cfg.ServerName == "" {
		transport.Proxy = http.ProxyFromEnvironment
	}
	return newClient(cfg, transport)
}

func newClient(cfg Config, transport http.RoundTripper) *Client {
	// The API never redirects, and following a redirect could turn a write into a read.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{cfg: cfg, preferred: new(atomic.Int64), http: &http.Client{Transport: transport, CheckRedirect: stay}}
}

// WithRetryFor returns a client of the same servers that keeps trying through an outage for this long.
func (c *Client) WithRetryFor(limit time.Duration) *Client {
	with := *c
	with.cfg.RetryFor = limit
	return &with
}

// WithToken returns a client of the same servers with another identity.
func (c *Client) WithToken(token string) *Client {
	with := *c
	with.cfg.Token = token
	return &with
}

// Servers returns the URLs of the client's servers.
func (c *Client) Servers() []string { return slices.Clone(c.cfg.Servers) }

// Token is the client's credential.
func (c *Client) Token() string { return c.cfg.Token }

// Certificate returns the client certificate, if that is the client's credential, and otherwise nil.
func (c *Client) Certificate() (*tls.Certificate, error) {
	if c.cfg.Token != "" || c.cfg.Certificate == nil {
		return nil, nil
	}
	return c.cfg.Certificate()
}

// maxServers limits a list of servers.
const maxServers = 32

// ParseServers reads a comma-separated list of URLs. One without a scheme is https.
func ParseServers(list string) ([]string, error) {
	var servers []string
	for text := range strings.SplitSeq(list, ",") {
		text = strings.TrimSpace(text)
		if text == "" {
			continue
		}
		server, err := parseServer(text)
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}
	if len(servers) == 0 || len(servers) > maxServers {
		return nil, problem.New(problem.Invalid, "give from 1 to %d servers", maxServers)
	}
	return servers, nil
}

func parseServer(text string) (string, error) {
	if strings.Contains(text, "@") {
		return "", problem.New(problem.Invalid, "a server's URL may not hold credentials").Hint("give the token as TFSTATE_TOKEN")
	}
	malformed := problem.New(problem.Invalid, "%.200q is not a server's URL", text).Hint("write it like https://10.0.0.1:14443")
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return "", malformed
	}
	isHTTP := u.Scheme == "https" || u.Scheme == "http"
	if !isHTTP || u.Hostname() == "" || strings.ContainsAny(text, "?#") {
		return "", malformed
	}
	// A comma would split the URL once the list has been saved.
	return strings.ReplaceAll(strings.TrimRight(u.String(), "/"), ",", "%2C"), nil
}
