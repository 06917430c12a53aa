package runner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/child"
	"tfstate/internal/terraform/gateway"
	"tfstate/internal/terraform/tree"
)

const (
	lockRetryPause = 250 * time.Millisecond
	// storeIDLength is how much of a store's ID names its folders in the work directory.
	storeIDLength = 8
)

// lockInstance takes the instance's lock in the cluster. It waits for another run for up to LockTimeout.
func (r *run) lockInstance(ctx context.Context, operation string, lost func(error)) (*gateway.Lease, error) {
	info := api.LockInfo{ID: r.lockID, Operation: operation, Who: UserAtHost()}
	deadline := time.Now().Add(r.LockTimeout)
	for try := 0; ; try++ {
		lease, err := gateway.Acquire(ctx, r.Client, r.id.Name(), info, lost)
		if problem.KindOf(err) != problem.Conflict {
			return lease, err
		}
		if r.FailIfLocked || !time.Now().Before(deadline) {
			return nil, err
		}
		if try == 0 {
			r.warn("", "waiting up to %s: %s", r.LockTimeout, err)
		}
		if !wait.For(ctx, lockRetryPause) {
			return nil, context.Cause(ctx)
		}
	}
}

// checkStatesUnlocked is the part of FailIfLocked that concerns the modules' states.
func (r *run) checkStatesUnlocked(ctx context.Context) error {
	if !r.FailIfLocked {
		return nil
	}
	// The list of states would not do, since a state may be locked before it exists.
	locks, err := client.List(ctx, r.Client, api.ListLocks, api.Paging{}, 0)
	if err != nil {
		return err
	}
	for _, lock := range locks {
		isNamed := slices.Contains(slices.Collect(maps.Values(r.namedStates)), api.StateName(lock.Name))
		if isNamed || strings.HasPrefix(lock.Name, r.statePrefix()) {
			return problem.New(problem.Conflict, "%s is locked by %s: %w", lock.Name, cmp.Or(lock.Who, lock.Actor), errBusy)
		}
	}
	return nil
}

// lockWorkDir locks the instance's part of the work directory, and makes its scratch folder.
// The lock in the cluster is not enough, because a run that has lost that lock may still be stopping here.
func (r *run) lockWorkDir(storeID string) (unlock func(), err error) {
	if err := api.CheckName("a store", storeID); err != nil {
		return nil, err
	}
	if r.Speculative {
		return r.makeOwnWorkDir()
	}
	instancePath := filepath.Join(storeID[:min(len(storeID), storeIDLength)], r.id.Chain, r.id.Instance)
	r.dir = filepath.Join(r.Host.WorkDir, "runs", instancePath)
	r.erroredDir = filepath.Join(r.Host.WorkDir, "errored", instancePath)

	if err := os.MkdirAll(r.dir, 0o700); err != nil {
		return nil, unusableWorkDir(err)
	}
	lock := flock.New(r.path(lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, unusableWorkDir(err)
	}
	if !locked {
		return nil, problem.New(problem.Conflict, "an earlier run of %s is still stopping on this machine: %w", r.id, errBusy).
			Hint("wait for it to end")
	}
	removeScratch, err := child.Scratch(r.scratchRoot())
	if err != nil {
		return nil, errors.Join(err, lock.Unlock())
	}
	markUsed(r.dir)
	return func() {
		r.removeUnusedInstances()
		removeScratch()
		_ = lock.Unlock()
	}, nil
}

// makeOwnWorkDir keeps what a speculative run writes away from every other run.
func (r *run) makeOwnWorkDir() (remove func(), err error) {
	r.dir = filepath.Join(r.Host.WorkDir, "speculative", r.lockID)
	r.erroredDir = filepath.Join(r.dir, "errored")
	if err := os.MkdirAll(filepath.Dir(r.dir), 0o700); err != nil {
		return nil, unusableWorkDir(err)
	}
	removeScratch, err := child.Scratch(r.dir)
	if err != nil {
		return nil, unusableWorkDir(err)
	}
	remove = func() {
		_ = tree.RemoveAll(r.dir) // Unlike the other, this also removes a folder that a module has made read-only.
		removeScratch()
	}
	if err := os.Mkdir(r.scratchRoot(), 0o700); err != nil {
		remove()
		return nil, unusableWorkDir(err)
	}
	return remove, nil
}

func unusableWorkDir(err error) error {
	return problem.New(problem.Invalid, "cannot use the work directory: %w", err).
		Hint("give --work-dir one that this user may write to")
}
