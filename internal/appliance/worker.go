package appliance

import (
	"cmp"
	"context"
	"crypto/x509"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"tfstate/internal/client"
	"tfstate/internal/datadir"
	"tfstate/internal/keyring"
	"tfstate/internal/runner"
	"tfstate/internal/worker"
)

// startWorker runs the member's own worker, if it has one, until stop is called. Like any other, it goes through the API.
func (a *appliance) startWorker(ctx context.Context, endpoint datadir.Endpoint) (stop func()) {
	w := a.cfg.Worker
	if !a.cfg.RunsWorker() {
		return func() {}
	}
	dir := cmp.Or(w.Dir, runner.DefaultWorkDir())
	if dir == "" {
		a.log.Warn("this member runs no worker, since there is no home directory to work in", "hint", "set worker.dir")
		return func() {}
	}
	dir, _ = filepath.Abs(dir)
	cfg := worker.Config{
		Connect: a.connector(endpoint), Name: a.cfg.Name, Pool: w.Pool, InMember: true, Concurrency: w.Concurrency, Timeout: w.RunTimeout, Drain: w.Drain, Log: a.log,
		Host: runner.Host{
			WorkDir: dir, EngineMirror: a.cfg.EngineMirror, EngineMirrorKey: a.cfg.EngineMirrorKey, ProviderMirror: a.cfg.ProviderMirror,
			Environ: worker.CleanEnviron(os.Environ(), w.PassEnv),
		},
	}
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() {
		select {
		case <-a.member.Serving():
		case <-ctx.Done():
			return
		}
		if err := worker.Run(ctx, cfg); err != nil {
			a.log.Error("this member's worker has stopped", "error", err)
		}
	})
	return func() {
		cancel()
		working.Wait()
	}
}

// connector makes new clients whenever the authority has been rotated. A run may go on through the other members.
func (a *appliance) connector(endpoint datadir.Endpoint) func() worker.Connection {
	servers := []string{endpoint.URL}
	scheme, _, _ := strings.Cut(endpoint.URL, ":")
	for _, m := range a.cfg.Members {
		if m.Name != a.cfg.Name {
			servers = append(servers, scheme+"://"+net.JoinHostPort(m.Host, strconv.Itoa(m.Port)))
		}
	}
	var last worker.Connection
	var lastRing *keyring.Ring
	return func() worker.Connection {
		ring := a.keys.Ring()
		if ring == lastRing {
			return last
		}
		cfg := client.Config{Servers: servers, RootCAs: x509.NewCertPool(), ServerName: datadir.LocalServerName}
		cfg.RootCAs.AppendCertsFromPEM(ring.ClientBundle())
		last, lastRing = worker.Connection{Runs: client.New(cfg)}, ring
		cfg.Servers, cfg.Token = servers[:1], a.workerToken
		if last.Claims = client.New(cfg); !endpoint.OwnCertificate {
			last.Authority = ring.ClientBundle()
		}
		return last
	}
}
