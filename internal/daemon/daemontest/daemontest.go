// Package daemontest runs a whole server inside a test's own process: a lone member, on plain HTTP.
// It starts in a fraction of a second, and needs neither the binary nor any other program.
package daemontest

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/config"
	"tfstate/internal/daemon"
	"tfstate/internal/host/datadir"
	"tfstate/internal/host/disk"
	"tfstate/internal/server"
)

const (
	baseSettings = `
listen: 127.0.0.1:0
tls: {disabled: true}
cluster: {election_timeout: 100ms, hold: 1m}
worker: {enabled: false}
`
	// startTimeout is generous, for a busy machine.
	startTimeout = time.Minute
)

// Server is a daemon that serves until its test ends, or until Stop.
type Server struct {
	URL     string
	DataDir datadir.Dir
	// AdminToken has admin:*, and Admin is a client with it.
	AdminToken string
	Admin      *client.Client
	// Routes are all that the server has.
	Routes []server.Route
	// Stop returns what daemon.Run has returned.
	Stop func() error

	tb  testing.TB
	log *syncBuffer
}

// Start starts a server with a new data directory. Each of settings is a line of YAML, such as "gzip: never".
func Start(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	return StartIn(tb, datadir.Dir(filepath.Join(tb.TempDir(), "data")), settings...)
}

// StartIn is Start with a given data directory.
func StartIn(tb testing.TB, dir datadir.Dir, settings ...string) *Server {
	tb.Helper()
	cfg := Config(tb, dir, settings...)
	s := &Server{DataDir: dir, tb: tb, log: &syncBuffer{}}
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	noteRoutes := func(ready *server.Server) { s.Routes = ready.Routes() }
	go func() { ended <- daemon.RunObserved(ctx, cfg, "test", s.log, noteRoutes) }()
	s.Stop = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	tb.Cleanup(func() { require.NoError(tb, s.Stop()) })
	readyOrEnded := func() bool { return strings.Contains(s.Log(), "msg=ready") || len(ended) > 0 }
	require.Eventually(tb, readyOrEnded, startTimeout, 5*time.Millisecond)
	require.Empty(tb, ended, "the server has ended")

	endpoint, err := disk.ReadJSON[datadir.Endpoint](dir.EndpointFile())
	require.NoError(tb, err)
	token, err := os.ReadFile(dir.AdminTokenFile())
	require.NoError(tb, err)
	s.URL = endpoint.URL
	s.AdminToken = strings.TrimSpace(string(token))
	s.Admin = client.New(client.Config{Servers: []string{s.URL}, Token: s.AdminToken})
	return s
}

// Config returns the configuration that StartIn runs with.
func Config(tb testing.TB, dir datadir.Dir, settings ...string) *config.Config {
	tb.Helper()
	file := filepath.Join(tb.TempDir(), "tfstate.yaml")
	require.NoError(tb, os.WriteFile(file, []byte(baseSettings+strings.Join(settings, "\n")), 0o600))
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	config.AddFlags(flags)
	require.NoError(tb, flags.Parse([]string{"--config", file, "--data-dir", string(dir)}))
	cfg, err := config.Load(flags)
	require.NoError(tb, err)
	return cfg
}

// Log returns all that the server has logged.
func (s *Server) Log() string { return s.log.String() }

// NewToken makes a token with these grants.
func (s *Server) NewToken(name string, grants ...string) string {
	s.tb.Helper()
	params := api.CreateTokenParams{Body: api.TokenRequest{Name: name, Grants: grants}}
	token, err := client.Call(s.tb.Context(), s.Admin, api.CreateToken, params)
	require.NoError(s.tb, err)
	return token.Value
}

// Push stores a state.
func (s *Server) Push(name string, content []byte) {
	s.tb.Helper()
	_, err := client.Call(s.tb.Context(), s.Admin, api.PushState, api.PushParams{StateParams: api.OfState(name), Body: content})
	require.NoError(s.tb, err)
}

// Response is an answer that has been read whole.
type Response struct {
	Status int
	Header http.Header
	Body   string
}

// Do sends a request exactly as given. The token may be empty. Headers are names and values in turn.
func (s *Server) Do(token, method, path, body string, headers ...string) Response {
	s.tb.Helper()
	req, err := http.NewRequestWithContext(s.tb.Context(), method, s.URL+path, strings.NewReader(body))
	require.NoError(s.tb, err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	// A transport follows no redirect, and this one leaves compression to the test.
	transport := &http.Transport{DisableCompression: true, DisableKeepAlives: true}
	resp, err := transport.RoundTrip(req)
	require.NoError(s.tb, err)
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	require.NoError(s.tb, err)
	return Response{Status: resp.StatusCode, Header: resp.Header, Body: string(text)}
}

type syncBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
