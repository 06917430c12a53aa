// Package upkeep does what would otherwise need an operator: retention, collection,
// compaction, defragmentation, and finishing a rotation of the key.
package upkeep

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tfstate/internal/audit"
	"tfstate/internal/blob"
	"tfstate/internal/cluster"
	"tfstate/internal/instance"
	"tfstate/internal/keyring"
	"tfstate/internal/problem"
	"tfstate/internal/reconcile"
	"tfstate/internal/state"
	"tfstate/internal/store"
)

const (
	// Rounds between those that look for files worth shrinking, and between those
	// that read every manifest: one hour and six by default.
	roundsPerShrink = 12
	roundsPerSweep  = 72

	// History is pruned early from this percentage of the quota, down to shedTo.
	shedFrom = 70
	shedTo   = 60
)

// Config is what upkeep works on.
type Config struct {
	Member       *cluster.Member
	Store        *store.Store
	Blobs        *blob.Store
	States       *state.Service
	Instances    *instance.Service
	Chains       *reconcile.Service
	Audit        *audit.Log
	Ring         func() *keyring.Ring
	Retention    state.Retention
	AuditKeepFor time.Duration
	Interval     time.Duration
	Quota        int64
	Metrics      prometheus.Registerer
	Log          *slog.Logger
}

type keeper struct {
	Config
	rounds int
	// compactTo is the revision at the last round. What was replaced since is kept for reads under way.
	compactTo int64
	// shrinking is set from a round until the members' files need no more of it.
	shrinking bool
	// nextRelief puts off the next try when pruning has nothing left to take.
	nextRelief time.Time
	complaints map[string]string

	pruned   *prometheus.CounterVec
	failures prometheus.Counter
}

func newKeeper(cfg Config) *keeper {
	with := promauto.With(cfg.Metrics)
	k := &keeper{
		Config: cfg, complaints: map[string]string{},
		pruned: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_pruned_versions_total", Help: "Versions that this member removed while it led, by reason.",
		}, []string{"reason"}),
		failures: with.NewCounter(prometheus.CounterOpts{Name: "tfstate_upkeep_failures_total", Help: "Steps of upkeep that failed and will be tried again."}),
	}
	k.pruned.WithLabelValues("retention")
	k.pruned.WithLabelValues("space")
	return k
}

// RunOutside is Run for an outside etcd, where there is no Member. Every instance applies retention, and none compacts.
func RunOutside(ctx context.Context, cfg Config) {
	for k, wait := newKeeper(cfg), min(cfg.Interval, 10*time.Second); ; k.rounds, wait = k.rounds+1, cfg.Interval {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait): // the first comes early, since a sidecar does not live long
			k.step(ctx, "retention", func(ctx context.Context) error { return k.expire(ctx, k.rounds%roundsPerSweep == 0) })
		}
	}
}

// Run works until ctx ends. Only the leader does anything, to save work; nothing
// breaks if two members believe that they lead.
func Run(ctx context.Context, cfg Config) {
	k := newKeeper(cfg)
	for rounds, glances := time.Tick(cfg.Interval), time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-rounds:
			k.step(ctx, "retention", k.round)
			k.compactTo = k.Member.Revision()
		case <-glances:
			k.step(ctx, "pruning for space", k.relieve)
			k.step(ctx, "defragmentation", k.shrink)
			k.step(ctx, "key rotation", k.rekey)
		}
	}
}

// step runs work on the leader, and logs a failure unless it is the same as last time.
func (k *keeper) step(ctx context.Context, name string, work func(context.Context) error) {
	if k.Member != nil && !k.Member.Leading() {
		return
	}
	complaint := ""
	if err := work(ctx); err != nil && ctx.Err() == nil {
		k.failures.Inc()
		if complaint = err.Error(); complaint != k.complaints[name] {
			k.Log.Warn(name+" did not finish, and will be tried again", "error", err, "hint", problem.HintOf(err))
		}
	}
	k.complaints[name] = complaint
}

func (k *keeper) round(ctx context.Context) error {
	err := k.expire(ctx, k.rounds%roundsPerSweep == 0)
	k.rounds++
	k.shrinking = k.shrinking || k.rounds%roundsPerShrink == 0
	_, compactErr := k.Member.Compact(ctx, k.compactTo, time.Hour)
	return errors.Join(err, compactErr)
}

// expire removes what retention no longer keeps, and what nothing needs.
func (k *keeper) expire(ctx context.Context, sweep bool) error {
	versions, pruneErr := k.States.Prune(ctx, k.Retention)
	k.pruned.WithLabelValues("retention").Add(float64(versions))
	chunks, collectErr := k.Blobs.CollectAbandoned(ctx, time.Now())
	err := errors.Join(pruneErr, collectErr, k.Audit.Prune(ctx, k.AuditKeepFor), k.Instances.DropUnclaimed(ctx))
	if sweep {
		more, sweepErr := k.Blobs.CollectAll(ctx)
		chunks, err = chunks+more, errors.Join(err, sweepErr, k.States.ForgetLocks(ctx), k.Chains.Expire(ctx, k.Retention.DeletedFor))
	}
	if versions+chunks > 0 {
		k.Log.Info("upkeep", "expired_versions", versions, "leftover_chunks", chunks)
	}
	return err
}

// relieve frees space near the quota: first all that nobody would miss, and only then history.
func (k *keeper) relieve(ctx context.Context) error {
	if inUse, _ := k.Member.InUse(); inUse <= k.Quota/100*shedFrom || time.Now().Before(k.nextRelief) {
		return nil
	}
	began, removed := time.Now(), 0
	defer func() {
		if removed == 0 {
			k.nextRelief = time.Now().Add(10 * time.Since(began))
		}
	}()
	var expireErr error
	if _, full := k.Member.InUse(); full {
		// No upload can finish now, and one that has died would shield garbage until its deadline.
		_, expireErr = k.Blobs.CollectAbandoned(ctx, time.Now().AddDate(1, 0, 0))
	}
	expireErr = errors.Join(expireErr, k.expire(ctx, true))
	whole, err := k.compactAll(ctx)
	inUse, _ := k.Member.InUse()
	if !whole || inUse <= k.Quota/100*shedFrom {
		return errors.Join(expireErr, err) // a figure that overstates the need would cost history
	}
	removed, err = k.States.Shed(ctx, inUse-k.Quota/100*shedTo, k.Retention.DeletedFor)
	if removed == 0 {
		return errors.Join(err, problem.New(problem.NoSpace, "the database is above %d%% of its quota, and no history is left to prune", shedFrom).
			Hint("remove states with `tfstate state rm --purge`, or raise cluster.quota"))
	}
	k.pruned.WithLabelValues("space").Add(float64(removed))
	k.Log.Warn("pruned history early, for lack of space", "versions", removed, "hint", "raise cluster.quota to keep more")
	_, compactErr := k.compactAll(ctx)
	return errors.Join(expireErr, err, compactErr)
}

// compactAll is for when space is short, and so has less patience with a backup than a round has.
func (k *keeper) compactAll(ctx context.Context) (whole bool, err error) {
	patience := 5 * time.Minute
	if _, full := k.Member.InUse(); full {
		patience = time.Minute
	}
	return k.Member.Compact(ctx, k.Member.Revision(), patience)
}

func (k *keeper) shrink(ctx context.Context) error {
	if _, full := k.Member.InUse(); full {
		if _, err := k.compactAll(ctx); err != nil {
			return err
		}
	}
	done, err := k.Member.Shrink(ctx, k.shrinking)
	k.shrinking = k.shrinking && !done && err == nil
	return err
}

// rekey moves the store to the key file's active generation, once every member has that file.
func (k *keeper) rekey(ctx context.Context) error {
	from, to := k.Store.Identity().Generation(), k.Ring().ID()
	if from == to || !k.Member.AllUse(ctx, to) {
		return nil
	}
	return k.Store.Rekey(ctx, func(c *store.Change) error {
		applied, err := k.Audit.Commit(ctx, c, audit.System, audit.Event{Action: "key.rotate", Target: to, Detail: "from " + from})
		if applied {
			k.Log.Info("the data is now sealed under the new key", "key", to, "previous", from)
		}
		return err
	})
}
