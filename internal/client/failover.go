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

	"tfstate/internal/problem"
)

const (
	// A request that takes longer than probeEvery has its server checked, and again as often.
	probeEvery   = time.Second
	probeTimeout = 2 * time.Second
	// A server that misses this many probes in a row is given up, even if no other is ready.
	maxSilentProbes = 5
	roundPause      = 250 * time.Millisecond
)

func (c *Client) do(ctx context.Context, cl call) error {
	for began, key := time.Now(), rand.Text(); ; {
		err := c.round(ctx, cl, key)
		if problem.KindOf(err) != problem.Unavailable || time.Since(began) >= c.cfg.Patience {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(roundPause):
		}
	}
}

// round tries the servers in turn, starting with the one that answered last. It
// goes round twice, because in a rolling restart the first may be back by then.
func (c *Client) round(ctx context.Context, cl call, key string) error {
	servers, first := c.cfg.Servers, int(c.preferred.Load())
	failures := make([]error, len(servers))
	held := false
	for try := 0; try < len(servers) || try < 2*len(servers) && len(servers) > 1 && !held; try++ {
		i := (first + try) % len(servers)
		began := time.Now()
		err := c.watched(ctx, i, cl, key)
		if _, answered := errors.AsType[*problem.Error](err); err != nil && !answered {
			err = unreachable(servers[i], err)
		}
		switch kind := problem.KindOf(err); {
		case ctx.Err() != nil && err != nil:
			return context.Cause(ctx)
		case kind != problem.Unavailable && kind != problem.Damaged && kind != problem.NoSpace: // those may be one member's trouble
			c.preferred.Store(int64(i))
			return err
		}
		failures[i] = err
		held = held || time.Since(began) > maxSilentProbes*probeEvery
	}
	return allFailed(failures)
}

func allFailed(failures []error) error {
	if len(failures) == 1 {
		return failures[0]
	}
	reasons := make([]string, len(failures))
	for i, err := range failures {
		reasons[i] = err.Error()
	}
	return problem.New(problem.KindOf(failures[0]), "no server could answer: %s", strings.Join(slices.Compact(reasons), "; ")).
		Hint("%s", problem.HintOf(failures[0]))
}

// watched is one try, abandoned when the server turns out to be frozen or cut
// off. No time limit could tell that from a large upload or an election.
func (c *Client) watched(ctx context.Context, i int, cl call, key string) error {
	ctx, abandon := context.WithCancelCause(ctx)
	defer abandon(nil)
	go func() {
		for silent := 0; ; {
			select {
			case <-ctx.Done():
				return
			case <-time.After(probeEvery):
			}
			switch status := c.probe(ctx, i); {
			case status == http.StatusOK, status != 0 && cl.anyMember:
				silent = 0
				continue
			case status == 0:
				silent++
			}
			if silent == maxSilentProbes || c.anotherReady(ctx, i) {
				abandon(problem.New(problem.Unavailable, "%s is not responding", c.cfg.Servers[i]).Hint("check `tfstate cluster status` on another member"))
			}
		}
	}()
	err := c.send(ctx, c.cfg.Servers[i], cl, key)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// probe returns the status of a server's /readyz, or 0 if it gives none.
func (c *Client) probe(ctx context.Context, i int) int {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodHead, c.cfg.Servers[i]+"/readyz?allow_full=true", nil)
	if err != nil {
		return 0
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return 0
	}
	_ = resp.Body.Close()
	return resp.StatusCode
}

func (c *Client) anotherReady(ctx context.Context, current int) bool {
	ready := make(chan bool, len(c.cfg.Servers))
	for i := range c.cfg.Servers {
		go func() { ready <- i != current && c.probe(ctx, i) == http.StatusOK }()
	}
	for range c.cfg.Servers {
		if <-ready {
			return true
		}
	}
	return false
}

// unreachable words a failure of the network or of TLS.
func unreachable(server string, err error) error {
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if opErr, ok := errors.AsType[*net.OpError](err); ok {
		err = opErr.Err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return problem.New(problem.Unavailable, "%s broke off its answer", server).
			Hint("its log says why; it does that on meeting damaged data, which `tfstate cluster check` finds")
	}
	hint := "check that `tfstate serve` is running there"
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		hint = "use a name that is in its certificate, or add this one to tls.names on the server"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		hint = "give the ca.pem from the server's data directory as --ca-file or TFSTATE_CA_FILE"
	} else if errors.Is(err, http.ErrSchemeMismatch) {
		hint = "the server has TLS turned off; use http://"
	}
	return problem.New(problem.Unavailable, "cannot reach %s: %w", server, err).Hint("%s", hint)
}
