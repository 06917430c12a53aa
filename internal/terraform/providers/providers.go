// Package providers lets many runs of terraform or tofu share downloaded providers.
//
// Terraform takes no lock on its plugin cache and rewrites entries that are in
// use, so no engine is given the shared one. Instead:
//
//   - Every init gets a new private cache, with links to shared packages.
//   - Only packages that the engine will accept are linked, because it
//     downloads over one that it does not.
//   - Downloads move to the shared cache only after init has succeeded, by
//     rename, and never change there.
//
// Begin with [Cache.Init]. The shared cache's layout is in shared.go.
package providers

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"tfstate/internal/problem"
)

// Cache is the shared cache, and the place where missing providers come from.
type Cache struct {
	// Dir is shared by all runs and processes.
	Dir string
	// Mirror is a folder or an https:// network mirror. If it is "", the user's own CLI configuration applies.
	Mirror string
	// Store is the ID of the store whose mirror the caller adds to init, if it does. That gets packages of its own too.
	Store string
}

// Module is what Init needs to know about a root module.
type Module struct {
	// Engine is "terraform" or "tofu".
	Engine string
	// Private is a folder of this module's own. Its .terraform will link into it.
	Private string
	// Scratch is a 0700 folder that is removed after the run, for what may hold credentials.
	Scratch string
	// LockFile is its .terraform.lock.hcl, if any.
	LockFile []byte
	// Types are the provider types that it seems to need, such as "random". A wrong guess costs only time.
	Types []string
	// Env is the environment that the engine will get.
	Env []string
}

// Init prepares a private cache and calls run, which must run the engine's init with the extra arguments and
// environment entries that it is given. An error from run is returned unchanged.
// The module must have no .terraform from an earlier call. The engine's later commands need nothing extra.
func (c Cache) Init(ctx context.Context, module Module, run func(args, env []string) error) error {
	from, err := parseMirror(c.Mirror)
	if err != nil {
		return err
	}
	work, err := newWorkDir(module.Private)
	if err != nil {
		return unusable(err)
	}
	args, env, err := from.configure(module, work)
	if err != nil {
		return err
	}
	shared, err := openShared(c.Dir, module.Engine, from.folder+from.url+c.Store)
	if err != nil {
		return unusable(err)
	}
	pins := parseLockFile(module.LockFile)
	downloads, err := lockDownloads(ctx, shared.downloadLocksDir(), append(pins.versions(), module.Types...))
	if err != nil {
		return unusable(err)
	}
	defer downloads.release()
	private := filepath.Join(work, "cache")
	if err := shared.linkInto(private, pins); err != nil {
		return unusable(err)
	}
	// Without the second setting, the engines ignore the cache for a provider that the lock file lacks.
	env = append(env, "TF_PLUGIN_CACHE_DIR="+private, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE=true")
	if err := run(args, env); err != nil {
		return err
	}
	if err := shared.takeDownloads(ctx, private); err != nil {
		return unusable(err)
	}
	return unusable(downloads.markMet())
}

// newWorkDir replaces the folder of the last init. The name is new, because
// the engine of a killed run may still be writing under the old one.
func newWorkDir(private string) (string, error) {
	parent, err := filepath.Abs(filepath.Join(private, "providers"))
	if err != nil {
		return "", err
	}
	_ = os.RemoveAll(parent) // Anything that cannot be removed is never used again.
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "")
}

// unusable explains an error of the file system. It leaves nil and the end of a context as they are.
func unusable(err error) error {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	return problem.New(problem.Unavailable, "cannot use the provider cache: %w", err).
		Hint("check that the folder is writable and that its disk has room")
}
