package client

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

const (
	// While a request is under way, its server is probed this often.
	probeEvery   = time.Second
	probeTimeout = 2 * time.Second
	// A server that misses this many probes in a row is given up, even if no other is ready.
	maxSilentProbes = 5
	// roundPause separates two rounds through the servers.
	roundPause = 250 * time.Millisecond
)

// do sends a request until some server gives a definite answer, or the client's time for an outage is up.
func (c *Client) do(ctx context.Context, req request) error {
	// Every try has the same key, by which a server recognises a repeat.
	req.header.Set(api.IdempotencyHeader, rand.Text())
	if c.inProcess {
		return c.send(ctx, c.cfg.Servers[0], req)
	}
	began := time.Now()
	for {
		err := c.tryEachServer(ctx, req)
		if problem.KindOf(err) != problem.Unavailable || time.Since(began) >= c.cfg.RetryFor {
			return err
		}
		if !wait.For(ctx, roundPause) {
			return err
		}
	}
}

// tryEachServer starts with the server that answered last.
func (c *Client) tryEachServer(ctx context.Context, req request) error {
	servers := c.cfg.Servers
	first := int(c.preferred.Load())
	failures := make([]error, len(servers))
	// Several servers are tried twice over, because in a rolling restart the first may be back by then.
	tries := len(servers)
	if len(servers) > 1 {
		tries *= 2
	}
	for try := 0; try < tries; try++ {
		i := (first + try) % len(servers)
		began := time.Now()
		err := c.sendAndProbe(ctx, i, req)
		if err != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err = explainNetworkFailure(servers[i], err)
		tooOld := (req.mayBeUnknown && IsUnknownRoute(err)) || c.hasUnknownKindOfToken(err)
		if !anotherMayAnswer(err) && !tooOld {
			c.preferred.Store(int64(i))
			return err
		}
		failures[i] = err
		if time.Since(began) > maxSilentProbes*probeEvery {
			tries = len(servers) // this was no restart, and a second pass would only double the wait
		}
	}
	return allFailed(failures)
}

// anotherMayAnswer reports whether err may be the trouble of one member alone.
func anotherMayAnswer(err error) bool {
	kind := problem.KindOf(err)
	return kind == problem.Unavailable || kind == problem.Damaged || kind == problem.NoSpace
}

// IsUnknownRoute reports whether err comes from a member that is too old to know the operation.
func IsUnknownRoute(err error) bool {
	return problem.KindOf(err) == problem.Invalid && strings.HasPrefix(err.Error(), "unknown route")
}

// hasUnknownKindOfToken reports whether err comes from a member that is too old to know sessions.
func (c *Client) hasUnknownKindOfToken(err error) bool {
	refused := problem.KindOf(err) == problem.Unauthenticated
	return refused && api.SessionID(c.cfg.Token) != "" && strings.Contains(err.Error(), "the credentials are not a tfstate token")
}

// RefusesNewFields reports whether err comes from a member that is too old to know a field of the request's body.
func RefusesNewFields(err error) bool {
	return problem.KindOf(err) == problem.Invalid && strings.Contains(err.Error(), "unknown field")
}

func allFailed(failures []error) error {
	if len(failures) == 1 {
		return failures[0]
	}
	if i := slices.IndexFunc(failures, IsUnknownRoute); i >= 0 {
		return failures[i]
	}
	reasons := make([]string, len(failures))
	for i, err := range failures {
		reasons[i] = err.Error()
	}
	return problem.New(problem.KindOf(failures[0]), "no server could answer: %s", strings.Join(slices.Compact(reasons), "; ")).
		Hint("%s", problem.HintOf(failures[0]))
}

// sendAndProbe is one try, which is abandoned when the server turns out to be frozen or cut off.
// No time limit could tell that from a large upload or an election.
func (c *Client) sendAndProbe(ctx context.Context, server int, req request) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go func() { abandon(c.watchServer(ctx, server, req.staysOnMember)) }()
	err := c.send(ctx, c.cfg.Servers[server], req)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// watchServer returns an error once the server should be given up, or nil when ctx ends.
func (c *Client) watchServer(ctx context.Context, server int, staysOnMember bool) error {
	silent := 0
	for {
		if !wait.For(ctx, probeEvery) {
			return nil
		}
		answers, ready := c.probe(ctx, server)
		if ready || (answers && staysOnMember) {
			silent = 0
			continue
		}
		if !answers {
			silent++
		}
		if silent == maxSilentProbes || c.anotherReady(ctx, server) {
			return problem.New(problem.Unavailable, "%s is not responding", c.cfg.Servers[server]).
				Hint("check `tfstate cluster status` on another member")
		}
	}
}

func (c *Client) probe(ctx context.Context, server int) (answers, ready bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, c.cfg.Servers[server]+"/readyz?allow_full=true", nil)
	if err != nil {
		return false, false
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return false, false
	}
	_ = resp.Body.Close()
	return true, resp.StatusCode == http.StatusOK
}

func (c *Client) anotherReady(ctx context.Context, current int) bool {
	results := make(chan bool, len(c.cfg.Servers))
	for server := range c.cfg.Servers {
		if server == current {
			continue
		}
		go func() {
			_, ready := c.probe(ctx, server)
			results <- ready
		}()
	}
	for range len(c.cfg.Servers) - 1 {
		if <-results {
			return true
		}
	}
	return false
}

// explainNetworkFailure words a failure of the network or of TLS. It returns nil, or a server's own answer, as it is.
func explainNetworkFailure(server string, err error) error {
	if err == nil || isA[*problem.Error](err) {
		return err
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		err = opErr.Err
	}
	hint := "check that `tfstate serve` is running there"
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return problem.New(problem.Unavailable, "%s broke off its answer", server).
			Hint("its log says why; it does that on meeting damaged data, which `tfstate cluster check` finds")
	case isA[x509.HostnameError](err):
		hint = "use a name that is in its certificate, or add this one to tls.names on the server"
	case isA[*tls.CertificateVerificationError](err):
		hint = "use `tfstate login`, or give the ca.pem from the server's data directory as --ca-file or TFSTATE_CA_FILE"
	case errors.Is(err, http.ErrSchemeMismatch):
		hint = "the server has TLS turned off; use http://"
	}
	return problem.New(problem.Unavailable, "cannot reach %s: %w", server, err).Hint("%s", hint)
}

func isA[E error](err error) bool {
	_, ok := errors.AsType[E](err)
	return ok
}
