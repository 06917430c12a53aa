package offsite

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/backup/target"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/keyring"
)

// Config is what a Copier works with.
type Config struct {
	Store  *store.Store
	Ring   func() *keyring.Ring
	Member string
	// Leading reports whether this server is the one to copy. It does no harm if two believe that.
	Leading func() bool

	Target target.Target
	// URL names the target. It holds no secret.
	URL string
	// KeepFor is the retention. If it is 0, the copier removes nothing.
	KeepFor time.Duration
	// Scratch is the folder for the temporary file of a proof. Reserve returns how much of that disk must stay free.
	Scratch string
	Reserve func() int64

	Now func() time.Time
	Log *slog.Logger
	// Tuning is DefaultTuning if it is left empty.
	Tuning Tuning
}

// Tuning is the pace and the sizes of copying.
type Tuning struct {
	// SendEvery is how long changes are gathered. The other pauses are multiples of it.
	SendEvery time.Duration
	// ObjectSize is the size of a full copy's parts, and roughly the most that changes fill.
	ObjectSize int
	// QueueSize limits the memory for changes that wait for the target.
	QueueSize int
	// A new full copy follows a change, once the last is FullEvery old, or has MaxChanges objects after it.
	// It also does once the changes since the last are larger than both that and QueueSize.
	FullEvery  time.Duration
	MaxChanges int
}

// DefaultTuning has a change at the target about 2 seconds after it was made.
var DefaultTuning = Tuning{SendEvery: 2 * time.Second, ObjectSize: 4 << 20, QueueSize: 64 << 20, FullEvery: 7 * 24 * time.Hour, MaxChanges: 10_000}

const (
	// Each pause after a failure is longer by this part of the one before.
	// So the wait for a target that has come back grows by that part of its outage, and is short after a short one.
	pauseGrowth = 32
	// longestPause is in multiples of SendEvery.
	longestPause = 15
)

// pauseAfter returns the pause after a try with this result. Last is the pause before that try, or 0.
func (t Tuning) pauseAfter(last time.Duration, err error) time.Duration {
	if err == nil || last == 0 {
		return t.SendEvery
	}
	return min(last+last/pauseGrowth, longestPause*t.SendEvery)
}

// Copier keeps one target up to date while its server leads.
type Copier struct {
	Config
	// copy is the folder that it writes to.
	copy string
	// These hold the outcome of the last try at each job.
	sending, fullCopying, proving, pruning problem.Latest

	mu sync.Mutex
	// behindSince is when it began to lead, or lost its place. It is zero while it does not lead.
	behindSince time.Time
	// session is nil until it has found its place.
	session   *session
	lastProof time.Time
}

// NewCopier returns a copier that does nothing until Run.
func NewCopier(cfg Config) *Copier {
	cfg.Tuning = cmp.Or(cfg.Tuning, DefaultTuning)
	return &Copier{Config: cfg, copy: copyOf(cfg.Store.Identity())}
}

// Status makes no request.
func (c *Copier) Status() api.OffsiteStatus {
	c.mu.Lock()
	defer c.mu.Unlock()
	status := api.OffsiteStatus{URL: c.URL}
	if c.behindSince.IsZero() {
		return status
	}
	since := c.behindSince
	if c.session != nil && c.session.hasFull() {
		since = c.session.queue.state().oldest
	}
	if !since.IsZero() {
		status.Lag = max(c.Now().Sub(since), time.Millisecond).Round(time.Millisecond).Seconds()
	}
	status.Copying = true
	status.LastProof = c.lastProof
	status.Problem = cmp.Or(c.sending.Message(), c.fullCopying.Message())
	status.ProofProblem = c.proving.Message()
	status.PruneProblem = c.pruning.Message()
	return status
}

// Run works until ctx ends. It then takes a few seconds at most to send the last changes.
func (c *Copier) Run(ctx context.Context) {
	for c.awaitLeading(ctx, true) {
		term, endTerm := context.WithCancel(ctx)
		var leading sync.WaitGroup
		leading.Go(func() { c.lead(term) })
		c.awaitLeading(ctx, false)
		endTerm()
		leading.Wait()
	}
}

// awaitLeading reports false if ctx ends first.
func (c *Copier) awaitLeading(ctx context.Context, want bool) bool {
	for c.Leading() != want {
		if !wait.For(ctx, c.Tuning.SendEvery/8) {
			break
		}
	}
	return ctx.Err() == nil
}

func (c *Copier) lead(ctx context.Context) {
	c.losePlace(c.Now())
	defer c.losePlace(time.Time{})
	var pause time.Duration
	for {
		s, err := c.findPlace(ctx)
		c.note(ctx, &c.sending, "cannot reach the off-site copy", err)
		if err == nil {
			c.fullCopying.IsNew(nil) // that was about another session
			c.mu.Lock()
			c.session = s
			c.mu.Unlock()
			s.run(ctx)
			c.losePlace(c.Now())
		}
		pause = c.Tuning.pauseAfter(pause, err)
		if !wait.For(ctx, pause) {
			return
		}
	}
}

func (c *Copier) losePlace(behindSince time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.session, c.behindSince = nil, behindSince
}

// note records the outcome of a job. It logs only the first of a run of failures, and the end of that run.
func (c *Copier) note(ctx context.Context, latest *problem.Latest, failure string, err error) {
	if ctx.Err() != nil {
		return
	}
	wasFailing := latest.Message() != ""
	latest.IsNew(err)
	if err != nil && !wasFailing {
		c.Log.Error(failure+"; it will be tried again", "url", c.URL, "error", err, "hint", problem.HintOf(err))
	}
	if err == nil && wasFailing {
		c.Log.Info("the off-site copy works again", "url", c.URL, "after", failure)
	}
}

// put seals a body, and stores it under a new name.
func (c *Copier) put(ctx context.Context, o object, body []byte) error {
	// The newest identity opens all that has been committed.
	if err := c.Store.Refresh(ctx); err != nil {
		return err
	}
	o.copy = c.copy
	name := o.stem() + "-" + random()
	raw, err := seal(name, body, c.Store.Identity(), c.Ring())
	if err != nil {
		return err
	}
	err = within(ctx, timeFor(int64(len(raw))), func(ctx context.Context) error { return c.Target.Put(ctx, name, raw) })
	if err != nil {
		return fmt.Errorf("store an object: %w", err)
	}
	return nil
}
