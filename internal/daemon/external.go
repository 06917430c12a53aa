package daemon

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/daemon/upkeep"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/state/legacy"
	"tfstate/internal/store"
	"tfstate/internal/store/cluster"
	"tfstate/internal/store/external"
	"tfstate/internal/store/keyring"
)

const (
	defaultConnectionTimeout = 2 * time.Minute
	// readyTimeout is how long etcd may take to answer a readiness check.
	readyTimeout = 3 * time.Second
)

// externalEtcd is a store in an etcd that someone else runs. Any number of servers may share it.
type externalEtcd struct {
	*daemon
	remote *external.Etcd
	// client is nil until open has connected.
	client   *clientv3.Client
	election external.Election
}

func (e *externalEtcd) checkSettings() (err error) {
	e.remote, err = external.New(e.cfg.Etcd)
	return err
}

// lockDataDir takes a data directory, if there is one. It holds only what the command line needs to get in.
func (e *externalEtcd) lockDataDir() (func(), error) {
	if e.cfg.Stateless {
		return func() {}, nil
	}
	dir := e.cfg.DataDir
	if cluster.HasData(dir) {
		return nil, problem.New(problem.Invalid, "data directory %s is a member's, and etcd_client.endpoints is set", dir).
			Hint("give this instance a --data-dir of its own")
	}
	return dir.Lock()
}

func (e *externalEtcd) start(ring *keyring.Ring) (err error) {
	if ring == nil {
		ring, err = keyring.Public()
		if err != nil {
			return err
		}
	}
	e.keys = keyring.NewSource(e.cfg.KeyFile, ring)
	return nil
}

func (e *externalEtcd) feature() feature {
	return feature{
		routes: refusingClusterRoutes(),
		open: func(s *openStore) {
			keys := &legacy.Keys{
				Store: s.kv, States: s.states, Support: legacy.Support(e.cfg.Legacy),
				MaxSize: e.cfg.Limits.StateSize, Retention: e.retention(), Log: e.log,
			}
			s.States = legacy.NewService(keys, s.Audit)
		},
		run: func(ctx context.Context) {
			if s := e.awaitServing(ctx); s != nil {
				needsLeader := func(ctx context.Context) bool { return len(s.copiers) > 0 || s.Chains.NeedsController(ctx) }
				e.election.Run(ctx, s.kv, needsLeader)
			}
		},
	}
}

// refusingClusterRoutes has each operation on the members say by name that it is not available.
func refusingClusterRoutes() []server.Route {
	noMembers := problem.New(problem.Conflict, "there are no members on an external etcd").Hint("etcdctl looks after the members of that etcd")
	noCheck := problem.New(problem.Conflict, "there is no check for damage on an external etcd, since its servers have no copy of the data").
		Hint("`tfstate backup save` and `tfstate backup verify` read every version and record")
	routes := v1.ClusterRoutes(nil)
	for i, route := range routes {
		routes[i] = refusing(route, noMembers)
		if strings.HasSuffix(route.Path, api.CheckCluster.Path) {
			routes[i] = refusing(route, noCheck)
		}
	}
	return routes
}

// refusing returns the route of an operation that an external etcd cannot have.
func refusing(route server.Route, why error) server.Route {
	route.Handle = func(*server.Request) error { return why }
	return route
}

func (e *externalEtcd) open(ctx context.Context) (kv *store.Store, err error) {
	e.client, err = e.connect(ctx)
	if err != nil {
		return nil, err
	}
	return external.Open(ctx, e.remote.Backend(e.client, e.cfg.Cluster.Hold), e.keys.Ring, e.reseal)
}

// connect waits for an etcd that is not up yet, as a sidecar must.
func (e *externalEtcd) connect(ctx context.Context) (*clientv3.Client, error) {
	deadline := time.Now().Add(cmp.Or(e.cfg.Etcd.ConnectionTimeout, defaultConnectionTimeout))
	var failure problem.Latest
	for {
		client, err := e.remote.Connect(ctx, e.cfg.Etcd.Prefix)
		worthRetrying := store.Interrupted(err) && ctx.Err() == nil && time.Now().Before(deadline)
		if !worthRetrying {
			return client, err
		}
		if failure.IsNew(err) {
			e.log.Warn("waiting for etcd", "error", err, "hint", problem.HintOf(err))
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// reseal moves the store to the key file's active generation, from an earlier one or from no key at all.
func (e *externalEtcd) reseal(ctx context.Context, kv *store.Store) error {
	generation := e.keys.Ring().ID()
	done, err := upkeep.Rekey(ctx, kv, audit.New(kv, e.cfg.Name, time.Now, e.log), generation)
	if done {
		e.log.Warn("what is written from now on is sealed with this key, which every instance now needs; earlier versions stay as they are",
			"key", generation)
	}
	return err
}

func (e *externalEtcd) reloadKey(text []byte) error {
	_, err := e.keys.Take(text, func(*keyring.Ring) error {
		return problem.New(problem.Invalid, "on an external etcd, another key takes a restart").Hint("systemctl restart tfstate")
	})
	return err
}

func (e *externalEtcd) beginDrain(_ context.Context, cancelRequests func(error)) {
	if e.store.Load() == nil {
		cancelRequests(errors.New("this instance is stopping"))
	}
}

// requireFormat cannot ask the other servers. But each reads the store's identity at every request, and so stops serving by itself.
func (e *externalEtcd) requireFormat(context.Context, int) error { return nil }

func (e *externalEtcd) stop() error {
	if e.client != nil {
		_ = e.client.Close() // it reports its own cancellation as an error
	}
	return nil
}

func (e *externalEtcd) serving() <-chan struct{} { return e.opened }
func (e *externalEtcd) trustsData() bool         { return true }
func (e *externalEtcd) leading() bool            { return e.election.Leading() }
func (e *externalEtcd) describe() string         { return "serving from etcd at " + e.remote.String() }

// The life and the space of that etcd are its operator's business, and not known here.

func (e *externalEtcd) done() <-chan struct{} { return nil }
func (e *externalEtcd) checkHeadroom() error  { return nil }
func (e *externalEtcd) sizeInUse() int64      { return 0 }
func (e *externalEtcd) roomForCopy() int64    { return 0 }

// Services implements server.Daemon.
func (e *externalEtcd) Services(ctx context.Context) (*server.Services, error) {
	ctx, cancel := context.WithTimeout(ctx, e.cfg.Cluster.Hold)
	defer cancel()
	wait.Until(ctx, e.opened)
	services, err := e.LocalServices()
	if err != nil {
		return nil, err
	}
	return services, e.checkKeyIsCurrent(ctx)
}

// checkKeyIsCurrent stops this server from writing with an earlier key, or with none, once another has resealed the store.
func (e *externalEtcd) checkKeyIsCurrent(ctx context.Context) error {
	err := e.store.Load().kv.Refresh(ctx)
	if problem.KindOf(err) == problem.Invalid {
		return problem.New(problem.Unavailable, "another instance has sealed the store with another key: %w", err).
			Hint("restart this one with that key_file")
	}
	return err
}

// LocalServices implements server.Daemon.
func (e *externalEtcd) LocalServices() (*server.Services, error) {
	s := e.store.Load()
	if s == nil {
		return nil, problem.New(problem.Unavailable, "etcd at %s has not answered yet", e.remote).Hint("the log of this instance says why")
	}
	return &s.Services, nil
}

// Ready implements server.Daemon.
func (e *externalEtcd) Ready(ctx context.Context) error {
	if _, err := e.LocalServices(); err != nil {
		return err
	}
	if e.draining.Load() {
		return problem.New(problem.Unavailable, "this instance is stopping")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, readyTimeout, errors.New("etcd does not answer"))
	defer cancel()
	if _, err := e.store.Load().kv.Revision(ctx); err != nil {
		return problem.New(problem.Unavailable, "%w", err)
	}
	return e.checkKeyIsCurrent(ctx)
}
