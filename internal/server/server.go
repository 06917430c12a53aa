// Package server does what all HTTP routes have in common. It finds a request's route, authenticates the
// caller, turns errors into statuses, and logs and counts the result.
//
// The routes themselves are in a package for each protocol: backend and cloud (Terraform's), v1 (the API) and console.
// The daemon adds them to a Server.
package server

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/time/rate"

	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/fair"
	"tfstate/internal/auth/federated"
	"tfstate/internal/backup/fork"
	"tfstate/internal/chain/applied"
	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/policy"
	"tfstate/internal/chain/pulls"
	"tfstate/internal/mirror"
	"tfstate/internal/mirror/modules"
	"tfstate/internal/problem"
	"tfstate/internal/secret"
	"tfstate/internal/state"
	"tfstate/internal/state/inspect"
	"tfstate/internal/state/workspace"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// MaxHeaderSize limits a request's line and headers.
const MaxHeaderSize = 32 << 10

// quorumHoldsFor is short, so that a request which has waited or uploaded for long decides by recent data.
const quorumHoldsFor = 100 * time.Millisecond

// Services are what handlers work with. They exist once the store is open.
type Services struct {
	States    state.Operations
	Inspect   *inspect.Service
	Tokens    *auth.Tokens
	Sessions  *auth.Sessions
	Audit     *audit.Log
	Secrets   *secret.Service
	Instances *applied.Service
	Chains    *controller.Service
	Pulls     *pulls.Service
	Policies  *policy.Service
	Forks     *fork.Service
	Mirror    *mirror.Service
	Modules   *modules.Service
	// Workspaces has the settings of the states that the cloud block uses.
	Workspaces *workspace.Service
	// Space is nil on an external etcd.
	Space *space.Shares
	// Backup writes a backup of about BackupSize bytes. It is nil if there is no key to seal one with.
	Backup     func(context.Context, io.Writer) error
	BackupSize func() int64
}

// Daemon is what the routes need from the process around them.
type Daemon interface {
	// Services waits until this server can serve, but no longer than requests are held.
	Services(ctx context.Context) (*Services, error)
	// LocalServices returns at once. What it returns is good for local reads only.
	LocalServices() (*Services, error)
	// Ready fails unless this server can serve a write now.
	Ready(ctx context.Context) error
	// FoundDamage is called when a request has met damaged data.
	FoundDamage()
}

// Config is what a Server is made of.
type Config struct {
	Daemon Daemon
	// Users is nil unless there is a basic-auth file.
	Users *auth.BasicFile
	Trust *federated.Trust
	// Local are the tokens that hold on this server only.
	Local        []auth.Local
	AuthDisabled bool
	// Metrics is what /metrics serves. The server adds its own counters to it.
	Metrics *prometheus.Registry
	Log     *slog.Logger
}

// Server is an http.Handler.
type Server struct {
	cfg     Config
	routes  []Route
	metrics *metrics
	origins http.CrossOriginProtection
	// warnings limits the log lines that someone without a credential can cause.
	warnings     *rate.Limiter
	failedLogins auth.Attempts
	// ssoBegun and ssoFinished limit the requests to the provider that someone without a credential can cause.
	ssoBegun, ssoFinished auth.Attempts
	readers, largeBodies  *fair.Queue
}

// New returns a server that has only the routes for health and metrics.
func New(cfg Config) *Server {
	s := &Server{
		cfg: cfg, metrics: newMetrics(cfg.Metrics), warnings: rate.NewLimiter(5, 100),
		readers: newReaderSlots(), largeBodies: newLargeBodySlots(),
	}
	s.Add(s.healthRoutes()...)
	return s
}

// Add adds routes. It must not be called once the server is serving.
func (s *Server) Add(routes ...Route) { s.routes = append(s.routes, routes...) }

// Routes lists all that have been added.
func (s *Server) Routes() []Route { return slices.Clone(s.routes) }

func (s *Server) ServeHTTP(w http.ResponseWriter, httpReq *http.Request) {
	began := time.Now()
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")

	r := s.newRequest(w, httpReq)
	defer func() { r.releaseSlot() }()
	err := s.serve(r)
	if problem.KindOf(err) == problem.Damaged {
		s.cfg.Daemon.FoundDamage()
	}
	replyBegun := r.Writer.status != 0
	if err != nil && !replyBegun {
		r.route.writeError(r, err)
	}
	took := time.Since(began)
	s.metrics.observe(r, took)
	s.logRequest(r, err, took)
	if err != nil && replyBegun {
		panic(http.ErrAbortHandler) // breaks the connection, so that part of a state cannot pass for all of it
	}
}

func (s *Server) serve(r *Request) (err error) {
	r.route, err = s.findRoute(r)
	if err != nil {
		return err
	}
	// A browser that has been given a token must not be steered here by another site.
	if err := s.origins.Check(r.Request); err != nil {
		return problem.New(problem.Forbidden, "requests from other sites are refused")
	}
	r.Query, err = parseQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	if r.route.Public {
		return r.route.Handle(r)
	}
	if r.route.SharesQuorum {
		r.Request = r.WithContext(store.ShareQuorum(r.Context(), quorumHoldsFor))
	}
	if err := s.authenticate(r); err != nil {
		return err
	}
	r.Request = r.WithContext(space.ChargeTo(r.Context(), audit.CredentialOf(r.Caller.Name)))
	if r.Method == http.MethodGet {
		return s.serveRead(r)
	}
	return r.route.Handle(r)
}

// logRequest logs the reason of a failure, because Terraform shows its user no more than the status.
func (s *Server) logRequest(r *Request, err error, took time.Duration) {
	level := s.logLevel(r.route, err)
	if !s.cfg.Log.Enabled(r.Context(), level) {
		return
	}
	attrs := []slog.Attr{
		slog.String("method", r.route.Method),
		slog.String("route", r.route.Path),
		slog.Int("status", r.Writer.status),
		slog.String("from", r.RemoteHost()),
	}
	addUnlessEmpty := func(key, value string) {
		if value != "" {
			attrs = append(attrs, slog.String(key, value))
		}
	}
	addUnlessEmpty("state", string(r.State))
	addUnlessEmpty("caller", r.Caller.Name)
	message := "request"
	if err != nil {
		message = "request failed"
		addUnlessEmpty("error", err.Error())
		addUnlessEmpty("hint", problem.HintOf(err))
	}
	attrs = append(attrs, slog.Duration("took", took.Round(time.Microsecond)))
	s.cfg.Log.LogAttrs(r.Context(), level, message, attrs...)
}

func (s *Server) logLevel(route Route, err error) slog.Level {
	kind := problem.KindOf(err)
	switch {
	case err == nil, kind == problem.NotFound:
		return slog.LevelDebug
	case kind == problem.Unavailable && route.Polled:
		return slog.LevelDebug
	case kind == problem.Internal, kind == problem.Damaged:
		return slog.LevelError
	case s.warnings.Allow():
		return slog.LevelWarn
	}
	return slog.LevelDebug
}
