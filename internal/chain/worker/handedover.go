package worker

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"tfstate/internal/host/disk"
	"tfstate/internal/host/systemd"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

const readHandoverEvery = 250 * time.Millisecond

// RunHandedOver waits for a member's handover in dir, and works until ctx ends or that member stops.
// It is meant to be started again then, so that a restart of the member gives its worker the new binary and settings too.
func RunHandedOver(ctx context.Context, dir string, log *slog.Logger) error {
	lock := handoverLock(dir)
	defer func() { _ = lock.Unlock() }()
	binaryReplaced := watchBinary()
	systemd.Ready("waiting for the member; there is no work while it is stopped, or has worker.enabled: false")
	handover, err := waitForHandover(ctx, dir, lock)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return nil
	}
	if binaryReplaced() {
		log.Info("tfstate was upgraded while the worker waited for its member, so the worker ends, to start again")
		return nil
	}
	err = runUntilWithdrawn(ctx, dir, handover, log)
	if problem.KindOf(err) == problem.Unauthenticated {
		// The kind is changed, because systemd does not restart a worker that ends with a mistake in its settings.
		return problem.New(problem.Unavailable, "the member has restarted since it left its handover: %w", err).
			Hint("start the worker again, as its unit does")
	}
	return err
}

// runUntilWithdrawn runs the worker, and meanwhile follows what the member does with the handover.
func runUntilWithdrawn(ctx context.Context, dir string, first Handover, log *slog.Logger) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	systemd.Status("taking the runs of pool " + first.Pool)
	cancelNotice := context.AfterFunc(ctx, func() {
		systemd.Stopping("stopping; an apply that has begun first saves its state", first.Drain+StopTime)
	})
	defer cancelNotice()

	var latest atomic.Pointer[Handover]
	latest.Store(&first)
	finish := make(chan struct{})
	finishRuns := sync.OnceFunc(func() {
		systemd.Status("finishing its runs, to start again")
		close(finish)
	})
	go func() {
		tick := time.Tick(readHandoverEvery)
		for ctx.Err() == nil {
			handover, err := disk.ReadJSON[Handover](handoverFile(dir))
			switch {
			case err != nil: // The member has withdrawn it.
				finishRuns()
			case handover.Recalled:
				stop()
			case handover.Token != first.Token: // The member has been started again.
				finishRuns()
			default:
				latest.Store(&handover)
			}
			<-tick
		}
	}()

	cfg := ConfigFrom(func() Handover { return *latest.Load() }, log)
	cfg.Finish = finish
	return Run(ctx, cfg)
}

// watchBinary returns a function that reports whether another file has since taken this program's place.
func watchBinary() (replaced func() bool) {
	path, _ := os.Executable()
	before, _ := os.Stat(path)
	return func() bool {
		now, _ := os.Stat(path)
		return before != nil && now != nil && !os.SameFile(before, now)
	}
}

// waitForHandover returns with the lock held, once there is a handover that is not recalled. It also returns if ctx ends.
func waitForHandover(ctx context.Context, dir string, lock *flock.Flock) (Handover, error) {
	for {
		handover, err := lockAndRead(dir, lock)
		if err != nil {
			return Handover{}, problem.New(problem.Invalid, "cannot use the handover in %s: %w", dir, err).
				Hint("give the member's worker.handover, a directory that this user may read")
		}
		if len(handover.Servers) > 0 && !handover.Recalled {
			return handover, nil
		}
		_ = lock.Unlock()
		if !wait.For(ctx, readHandoverEvery) {
			return Handover{}, nil
		}
	}
}

// lockAndRead returns the zero Handover if there is none, or if the member holds the lock.
// The lock is taken first, so that a member which recalls its worker cannot miss one that is just starting.
func lockAndRead(dir string, lock *flock.Flock) (Handover, error) {
	locked, err := lock.TryRLock()
	if err != nil {
		return Handover{}, err
	}
	if !locked {
		return Handover{}, nil
	}
	handover, err := disk.ReadJSON[Handover](handoverFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return Handover{}, nil
	}
	return handover, err
}
