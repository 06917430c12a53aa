// Package gateway gives the Terraform processes of one state an HTTP backend on a loopback port, and passes their
// requests on to the cluster.
//
// By itself, Terraform knows only one address, never renews a lock, and does not show why a request was refused.
// The gateway fails over between the members, keeps locks alive with heartbeats, and reports each reason.
//
// Begin with [Open] and [Gateway.Env]. The requests are handled in serve.go, and the heartbeats are in lease.go.
// workspace.go is for a module that runs in another workspace than "default".
package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// Config says which state a gateway serves, and whom it tells of trouble.
type Config struct {
	Client *client.Client
	Name   api.StateName
	// Token, if set, is given to Terraform in place of the client's token, so that modules get fewer rights than the gateway.
	Token string
	// Login, if it has a password, is given to Terraform in place of the client's token.
	// It is for a module that reads from another server. The gateway admits it, since Terraform has only one login.
	Login Login
	// Workspace, if set, makes the gateway serve WorkspaceBackend in place of the http backend. In that, the state has this name.
	Workspace string
	// Who names the user in the locks of that backend, which does not do so itself.
	Who string
	// Guarded has the gateway refuse every write, and every lock for an apply, except as SetApplying allows.
	Guarded bool
	// Report is given the reason for each refusal.
	Report func(error)
	// Lost is called when a lock may have expired or been released by someone else.
	// Terraform must then be interrupted.
	Lost func(error)
}

// Gateway is a running HTTP backend for one state.
type Gateway struct {
	cfg         Config
	password    string   // what Terraform must send with each request
	key         string   // if set, what each request must also have in its query
	address     string   // the state's URL at the gateway
	credentials []string // environment entries, as Credentials returns them
	origin      string   // the gateway's URL, without a path
	// workspaceToken is what Terraform must send to WorkspaceBackend.
	workspaceToken string
	server         *http.Server
	handlers       sync.WaitGroup // the requests that are under way
	reported       problem.Latest

	mu     sync.Mutex
	closed bool
	leases map[string]*Lease // by lock ID
	writes Writes
	// applying is what SetApplying was last given.
	applying bool
	// failures has, for each HTTP method, the error of its last request.
	failures map[string]error
}

// Writes sums up the writes that went through a gateway.
type Writes struct {
	// Version is the last version that the cluster accepted, or nil.
	Version *api.Version
	// Failed is set if the last write was not accepted.
	Failed bool
	// Kept is set if the cluster has stored that write all the same, as a refused write.
	Kept bool
}

// Open starts a gateway.
func Open(ctx context.Context, cfg Config) (*Gateway, error) {
	// A client without a token still needs a password here, to keep out the other users of this machine.
	login := Login{Password: cmp.Or(cfg.Token, cfg.Client.Token(), api.NewGatewayPassword())}
	key := ""
	if cfg.Login.Password != "" {
		login = cfg.Login
		key = rand.Text() // Others may know or guess that password.
	}
	env, err := credentials(cfg.Client, login)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	address := url.URL{Scheme: "http", Host: listener.Addr().String(), Path: statePath(cfg.Name)}
	if key != "" {
		address.RawQuery = keyParameter + "=" + key
	}
	g := &Gateway{
		cfg:         cfg,
		password:    login.Password,
		key:         key,
		address:     address.String(),
		credentials: env,
		leases:      map[string]*Lease{},
		failures:    map[string]error{},

		origin:         "http://" + address.Host,
		workspaceToken: rand.Text(),
	}
	g.server = &http.Server{
		Handler:           g.handler(),
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	go func() { _ = g.server.Serve(listener) }()
	return g, nil
}

const keyParameter = "key"

func statePath(name api.StateName) string { return "/states/" + string(name) }

// EnvPrefix begins the names of the environment variables of Terraform's HTTP backend.
// Terraform must inherit none that could lead it to another state.
const EnvPrefix = "TF_HTTP_"

// Env returns the environment entries that point an empty http backend at the gateway.
// Variables are used because Terraform would save a backend's settings, password included, in files.
func (g *Gateway) Env() []string {
	return append(slices.Clone(g.credentials),
		// The gateway waits out an outage, so Terraform need not. If the gateway has died, Terraform must give up
		// quickly, and write errored.tfstate before it is killed.
		EnvPrefix+"RETRY_WAIT_MIN=0",
		EnvPrefix+"RETRY_WAIT_MAX=0",
		EnvPrefix+"ADDRESS="+g.address,
		EnvPrefix+"LOCK_ADDRESS="+g.address,
		EnvPrefix+"UNLOCK_ADDRESS="+g.address,
	)
}

// SetApplying says whether the requests from now on come from an apply that the caller has started.
// It also names the operation in the locks of a workspace, whose protocol does not say.
func (g *Gateway) SetApplying(applying bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.applying = applying
}

// requireMayChange fails if the gateway is guarded, and no apply is under way.
func (g *Gateway) requireMayChange() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.applying || !g.cfg.Guarded {
		return nil
	}
	return problem.New(problem.Forbidden, "%s may be changed only while its plan is applied", g.cfg.Name).
		Hint("a hook on a worker may read the state, and plan; make the change in the module, or with `tfstate chain exec`")
}

// Writes says what has become of the writes so far.
func (g *Gateway) Writes() Writes {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.writes
}

// Failure returns the error of the last write, or else of the last lock, or else of the last read.
// It is nil if all three succeeded.
func (g *Gateway) Failure() error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return cmp.Or(g.failures[http.MethodPost], g.failures[methodLock], g.failures[http.MethodGet])
}

// Close stops the gateway once Terraform has ended. It waits for a write that is under way, and then releases the
// locks that Terraform has left behind.
func (g *Gateway) Close() {
	g.mu.Lock()
	g.closed = true
	g.mu.Unlock()
	_ = g.server.Close()
	g.handlers.Wait()
	for _, lease := range g.leases {
		g.report(lease.Release())
	}
}

// report passes an error to Config.Report, unless it is the same as the last one.
// While Terraform waits for a lock, it is refused again and again.
func (g *Gateway) report(err error) {
	if err == nil {
		return // A success in between does not make the same reason new.
	}
	if g.reported.IsNew(err) {
		g.cfg.Report(err)
	}
}
