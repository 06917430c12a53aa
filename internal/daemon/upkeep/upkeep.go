// Package upkeep does what would otherwise need an operator. It removes what retention no longer keeps,
// compacts and defragments etcd, and finishes a rotation of the key.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tfstate/internal/auth/audit"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/cluster"
	"tfstate/internal/store/keyring"
	"tfstate/internal/store/space"
)

// A round is done at each Config.Interval, which is five minutes by default. Some work is done only in some rounds.
const (
	// roundsPerDefragment is how often to look for database files that are mostly empty.
	roundsPerDefragment = 12
	// roundsPerFullRound is how often to read every manifest for unused chunks, and to do the rare chores.
	roundsPerFullRound = 72
)

// Chore removes something that a feature no longer needs. It must be safe to run on two servers at once.
type Chore struct {
	Run func(context.Context) error
	// Rarely is for a chore that reads a lot. It runs in every 72nd round, and whenever space is short.
	Rarely bool
	// Often is for a chore that costs next to nothing when it has no work. A leader also runs it every second.
	Often bool
}

// Pruner removes records of the credentials in excess ahead of their time. It runs before any version is pruned.
type Pruner func(context.Context, space.Excess) error

// Config is what upkeep works on.
type Config struct {
	// Member and Shares are nil on an external etcd.
	Member    *cluster.Member
	Shares    *space.Shares
	Store     *store.Store
	Blobs     *blob.Store
	States    *state.Service
	Audit     *audit.Log
	Ring      func() *keyring.Ring
	Chores    []Chore
	Pruners   []Pruner
	Retention state.Retention
	Interval  time.Duration
	Quota     int64
	Metrics   prometheus.Registerer
	Log       *slog.Logger
}

// Upkeep looks after one store.
type Upkeep struct {
	Config
	rounds int
	// compactTo is the revision at the last round. What was replaced since then is kept for the reads under way.
	compactTo int64
	// collectedAt is the revision at the start of the last collection of all chunks that succeeded.
	collectedAt int64
	// defragmentDue is set by a round, and cleared when no member's file needs it any more.
	defragmentDue bool
	// nextFreeSpace puts off the next try to free space, after one that found nothing to prune.
	nextFreeSpace time.Time
	// lastFailures is by the name of the step.
	lastFailures map[string]*problem.Latest

	pruned   *prometheus.CounterVec
	failures prometheus.Counter
}

// New registers the metrics of upkeep. Nothing else happens until Run.
func New(cfg Config) *Upkeep {
	with := promauto.With(cfg.Metrics)
	u := &Upkeep{
		Config: cfg, lastFailures: map[string]*problem.Latest{},
		pruned: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_pruned_versions_total", Help: "Versions that this member removed while it led, by reason.",
		}, []string{"reason"}),
		failures: with.NewCounter(prometheus.CounterOpts{
			Name: "tfstate_upkeep_failures_total", Help: "Steps of upkeep that failed and will be tried again.",
		}),
	}
	// An alert on an increase needs the series to exist before the first one.
	u.pruned.WithLabelValues("retention")
	u.pruned.WithLabelValues("space")
	return u
}

// Run works until ctx ends.
func (u *Upkeep) Run(ctx context.Context) {
	if u.Member == nil {
		u.runExternal(ctx)
	} else {
		u.runEmbedded(ctx)
	}
}

// runExternal only applies retention, and every server does so. Compacting that etcd is its operator's job.
func (u *Upkeep) runExternal(ctx context.Context) {
	// The first round comes early, since a sidecar does not live long.
	pause := min(u.Interval, 10*time.Second)
	for wait.For(ctx, pause) {
		u.step(ctx, "retention", u.expireRound)
		pause = u.Interval
	}
}

// runEmbedded does its steps only on the leader, to save work. Nothing breaks if two members believe that they lead.
func (u *Upkeep) runEmbedded(ctx context.Context) {
	rounds := time.Tick(u.Interval)
	seconds := time.Tick(time.Second)
	for {
		select {
		case <-ctx.Done():
			return
		case <-rounds:
			u.leaderStep(ctx, "retention", u.expireAndCompact)
			u.compactTo = u.Member.Database.Revision()
		case <-seconds:
			u.leaderStep(ctx, "a frequent chore", u.frequentChores)
			u.leaderStep(ctx, "pruning for space", u.freeSpace)
			u.leaderStep(ctx, "defragmentation", u.defragment)
			u.leaderStep(ctx, "key rotation", u.finishRotation)
		}
	}
}

func (u *Upkeep) frequentChores(ctx context.Context) error {
	var errs []error
	for _, chore := range u.Chores {
		if chore.Often {
			errs = append(errs, chore.Run(ctx))
		}
	}
	return errors.Join(errs...)
}

func (u *Upkeep) leaderStep(ctx context.Context, name string, work func(context.Context) error) {
	if u.Member.Readiness.MayActAsLeader() {
		u.step(ctx, name, work)
	}
}

// errPutOff is the result of a step that was not tried this time. It is no failure, and does not end one.
var errPutOff = errors.New("put off")

// step runs work and counts its failure. It logs that too, unless it is the same as last time.
func (u *Upkeep) step(ctx context.Context, name string, work func(context.Context) error) {
	err := work(ctx)
	if ctx.Err() != nil || errors.Is(err, errPutOff) {
		return
	}
	if err != nil {
		u.failures.Inc()
	}
	if u.lastFailures[name] == nil {
		u.lastFailures[name] = new(problem.Latest)
	}
	if u.lastFailures[name].IsNew(err) {
		u.Log.Warn(name+" did not finish, and will be tried again", "error", err, "hint", problem.HintOf(err))
	}
}
