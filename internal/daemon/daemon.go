// Package daemon is the process behind `tfstate serve`. It starts the parts in order, and stops them in reverse.
//
// Begin with run, in this file. It is the one start-up, whether etcd is embedded or external;
// etcd.go says what differs between the two. What the product does is added by features; see features.go.
package daemon

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"

	"tfstate/internal/auth"
	"tfstate/internal/auth/federated"
	"tfstate/internal/backup/target"
	"tfstate/internal/config"
	"tfstate/internal/host/datadir"
	"tfstate/internal/host/systemd"
	"tfstate/internal/server"
	"tfstate/internal/server/backend"
	"tfstate/internal/store/cluster"
	"tfstate/internal/store/keyring"
)

// daemon is one start of the server. Its fields are set in the order in which they stand here.
type daemon struct {
	cfg      *config.Config
	version  string
	stderr   io.Writer
	log      *slog.Logger
	logLevel *slog.LevelVar
	metrics  *prometheus.Registry
	etcd     etcd
	// terminate stops the daemon as a signal would.
	terminate func()

	trust *federated.Trust
	// ownCertificate and users are nil unless the settings name their files.
	ownCertificate *ownCertificate
	users          *auth.BasicFile
	keys           *keyring.Source

	endpoint     datadir.Endpoint
	certificates certificates
	// workerToken is what this member's own worker claims runs with.
	workerToken string
	server      *server.Server
	features    []feature
	// transfer counts the states that every protocol sends and receives. The feature of states sets it.
	transfer *backend.Transfer

	// store is nil until the store is open. Then opened is closed.
	store  atomic.Pointer[openStore]
	opened chan struct{}
	// targets are those of backup.offsite, in its order.
	targets []target.Target
	// damaged is what the last backup or check found, or 1 if a read has met damage since.
	damaged  atomic.Int64
	draining atomic.Bool
}

// Run serves until ctx ends or a part fails. The log and the advice at the first start go to stderr.
func Run(ctx context.Context, cfg *config.Config, version string, stderr io.Writer) error {
	return RunObserved(ctx, cfg, version, stderr, func(*server.Server) {})
}

// RunObserved is Run, and passes the server to observe once that is ready. Tests list the routes that way.
func RunObserved(ctx context.Context, cfg *config.Config, version string, stderr io.Writer, observe func(*server.Server)) error {
	if err := checkOwner(cfg); err != nil {
		return err
	}
	for {
		d := newDaemon(cfg, version, stderr)
		err := d.run(ctx, func() {
			observe(d.server)
			d.etcd.logReady()
		})
		if !errors.Is(err, cluster.ErrStartOver) {
			return err
		}
	}
}

func newDaemon(cfg *config.Config, version string, stderr io.Writer) *daemon {
	level := new(slog.LevelVar)
	level.Set(cfg.Log.Level)
	d := &daemon{
		cfg: cfg, version: version, stderr: stderr,
		log: systemd.NewLogger(stderr, level, cfg.Log.Format == "json"), logLevel: level,
		metrics: prometheus.NewRegistry(),
		opened:  make(chan struct{}),
	}
	if cfg.UsesExternalEtcd() {
		d.etcd = &externalEtcd{daemon: d}
	} else {
		d.etcd = &embeddedEtcd{daemon: d}
	}
	return d
}

// run starts all parts, waits, and stops them. It calls whenServing once requests can be served.
func (d *daemon) run(ctx context.Context, whenServing func()) (err error) {
	ctx, d.terminate = context.WithCancel(ctx)
	defer d.terminate()

	// All that can be refused is checked before anything is stored.
	givenKey, err := loadGivenKey(d.cfg)
	if err != nil {
		return err
	}
	if err := d.loadSettings(); err != nil {
		return err
	}
	if err := d.etcd.checkSettings(); err != nil {
		return err
	}
	listeners, err := listen(d.cfg)
	if err != nil {
		return err
	}
	defer listeners.close()

	unlock, err := d.etcd.lockDataDir()
	if err != nil {
		return err
	}
	defer unlock()
	if err := d.etcd.start(givenKey); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.etcd.stop()) }()

	if err := d.serve(listeners); err != nil {
		return err
	}
	stopSupervising := d.supervise(ctx)
	defer stopSupervising()
	defer d.drain(listeners)
	d.etcd.logStart()

	// The background outlasts the worker, whose runs need the store until they have saved their states.
	failed, stopBackground := d.startBackground(context.WithoutCancel(ctx), whenServing)
	defer stopBackground()
	stopWorker := d.startWorker(ctx)
	defer stopWorker()

	select {
	case <-ctx.Done():
		d.log.Info("stopping")
	case <-d.etcd.done(): // etcd.stop returns the reason
	case err = <-failed:
	case err = <-listeners.failed:
	}
	return err
}

// startBackground opens the store, and runs the features' work, until stop is called.
// Failed gets the error if the store cannot be opened.
func (d *daemon) startBackground(ctx context.Context, whenServing func()) (failed <-chan error, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	failures := make(chan error, 1)
	var running sync.WaitGroup
	running.Go(func() {
		if err := d.openStore(ctx); err != nil {
			failures <- err
			return
		}
		if d.awaitServing(ctx) != nil {
			whenServing()
		}
	})
	for _, f := range d.features {
		if f.run != nil {
			running.Go(func() { f.run(ctx) })
		}
	}
	return failures, func() {
		cancel()
		running.Wait()
	}
}

// drain takes no more requests, and lets those in flight finish.
// Those that could only go on waiting for etcd are answered 503, so that a stop is prompt.
func (d *daemon) drain(listeners *listeners) {
	d.draining.Store(true)
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	d.etcd.beginDrain(ctx, listeners.cancelRequests)
	listeners.shutDown(d.log)
}
