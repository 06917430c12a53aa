// Package worker claims the runs of submitted chains over the API, and performs them with package runner.
//
// Begin with [Run], which is the loop that claims runs. One run is performed in perform.go, and its outcome is worded
// in outcome.go. A member's own worker gets its settings from a [Handover].
//
// [Local] reports a run on the user's own machine in the same way.
package worker

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/child"
)

const (
	claimEvery        = api.ClaimWait
	pauseAfterFailure = 4 * claimEvery
	// announceEvery is how often a worker renews its place in the list of workers, even while it has no room for a run.
	announceEvery = 5 * time.Second
	// leaveWithin is short, since that place also expires by itself.
	leaveWithin = 500 * time.Millisecond
)

// Config has a worker's settings.
type Config struct {
	// Connect is called before every request for a run, by one goroutine.
	Connect    func() Connection
	Name, Pool string
	// InMember is set if its modules could read the cluster key. It then gets only chains that were submitted with admin:*.
	InMember bool
	Host     runner.Host
	// Concurrency is how many runs may be under way. As many speculative ones may be besides.
	Concurrency int
	// Timeout is how long each run may take.
	Timeout time.Duration
	// Drain is how long runs may go on after a stop, before they are interrupted.
	Drain time.Duration
	// Once Finish is closed, the worker takes no more runs, and returns when those under way have ended by themselves.
	Finish <-chan struct{}
	Log    *slog.Logger
}

// Connection is how a worker reaches the cluster.
type Connection struct {
	// Claims has the worker's own token.
	Claims *client.Client
	// Runs is used with the token of each run.
	Runs *client.Client
	// Authority is the CA certificate in PEM with which modules trust the cluster, if they need one.
	Authority []byte
}

// worker is the state of one call of Run.
type worker struct {
	Config
	id string
	// slots holds an element for each run that is under way.
	slots chan struct{}
	// speculativeSlots is the same for speculative runs, so that those hold up no other.
	speculativeSlots chan struct{}
	running          sync.WaitGroup
	// announced is zero until the cluster has accepted the worker.
	announced time.Time
	failure   problem.Latest
}

var errStopping = errors.New("the worker was stopped")

// Run works until ctx ends, and returns when its runs have. It fails only if the cluster refuses the worker at the start.
func Run(ctx context.Context, cfg Config) error {
	// The runs have a context of their own, which ends only after the time to drain.
	runCtx, interruptRuns := context.WithCancelCause(context.WithoutCancel(ctx))
	defer interruptRuns(nil)
	stop := context.AfterFunc(ctx, func() {
		time.AfterFunc(cfg.Drain, func() { interruptRuns(stopCause(ctx)) })
	})
	defer stop()

	w := &worker{Config: cfg, id: rand.Text(), slots: make(chan struct{}, cfg.Concurrency), speculativeSlots: make(chan struct{}, cfg.Concurrency)}
	defer w.running.Wait()
	var pause time.Duration
	for w.waitToClaim(ctx, pause) {
		var err error
		pause, err = w.claim(ctx, runCtx)
		if err != nil {
			return err
		}
	}
	w.leave()
	return nil
}

// waitToClaim waits out a pause. It returns false, and logs why, if the worker is to claim no more runs.
func (w *worker) waitToClaim(ctx context.Context, pause time.Duration) bool {
	select {
	case <-ctx.Done():
		if len(w.slots) > 0 {
			w.Log.Info("the worker is waiting for its runs, and will then interrupt them", "runs", len(w.slots), "after", w.Drain)
		}
		return false
	case <-w.Finish:
		w.Log.Info("its member has stopped, so the worker ends when its runs have", "runs", len(w.slots))
		return false
	case <-time.After(pause):
		return true
	}
}

// claim asks for a run, and starts it with runCtx. It returns how long to pause before the next claim.
func (w *worker) claim(ctx, runCtx context.Context) (pause time.Duration, fatal error) {
	request := w.newRequest()
	request.Free = len(w.slots) < cap(w.slots)
	request.Announce = time.Since(w.announced) >= announceEvery
	speculative := len(w.speculativeSlots) < cap(w.speculativeSlots)
	if !request.Free && !speculative && !request.Announce {
		return claimEvery, nil
	}
	connection := w.Connect()
	// The first claim does not wait, so that a worker learns at once that it has been accepted.
	params := api.ClaimParams{Staged: true, Speculative: speculative, Wait: !w.announced.IsZero(), Body: request}
	asked := time.Now()
	claimed, err := client.Call(ctx, connection.Claims, api.ClaimRun, params)
	if err != nil {
		return w.afterFailedClaim(ctx, err)
	}
	wasFailing := w.failure.Message() != ""
	if w.announced.IsZero() || wasFailing {
		w.Log.Info("the worker is taking runs", "worker", w.Name, "pool", w.Pool, "concurrency", w.Concurrency)
	}
	w.failure.IsNew(nil) // This records the success, so that the next failure is logged.
	if request.Announce {
		w.announced = time.Now()
	}
	if claimed.Run == "" {
		return claimEvery - time.Since(asked), nil // A member of the first release answers at once.
	}
	slots := w.slots
	if claimed.Speculative {
		slots = w.speculativeSlots
	}
	slots <- struct{}{}
	w.running.Go(func() {
		defer func() { <-slots }()
		newTask(w.Config, connection, claimed).perform(runCtx)
	})
	return 0, nil // More runs may be due.
}

func (w *worker) afterFailedClaim(ctx context.Context, err error) (pause time.Duration, fatal error) {
	if ctx.Err() != nil {
		return claimEvery, nil //nolint:nilerr // the stop has cut the request short
	}
	// A refusal of the very first claim means that the worker's settings are wrong.
	refused := isRefusedToken(err) || problem.KindOf(err) == problem.Invalid
	if refused && w.announced.IsZero() {
		return 0, err
	}
	if w.failure.IsNew(err) {
		w.Log.Warn("the worker cannot ask for runs, and keeps trying", "error", err, "hint", problem.HintOf(err))
	}
	return pauseAfterFailure, nil
}

func isRefusedToken(err error) bool {
	kind := problem.KindOf(err)
	return kind == problem.Unauthenticated || kind == problem.Forbidden
}

func (w *worker) newRequest() api.ClaimRequest {
	return api.ClaimRequest{ID: w.id, Name: w.Name, Pool: w.Pool, AdminOnly: w.InMember}
}

// leave takes the worker off the list of workers.
func (w *worker) leave() {
	ctx, cancel := context.WithTimeout(context.Background(), leaveWithin)
	defer cancel()
	request := w.newRequest()
	request.Leave = true
	_, _ = client.Call(ctx, w.Connect().Claims, api.ClaimRun, api.ClaimParams{Staged: true, Body: request})
}

// stopCause is the cause with which a stop interrupts runs.
// It wraps the signal, if there was one, since an engine may have got that too and must not be interrupted twice.
func stopCause(ctx context.Context) error {
	if signalled, ok := errors.AsType[child.Signalled](context.Cause(ctx)); ok {
		return fmt.Errorf("%w, and the run %w", errStopping, signalled)
	}
	return errStopping
}
