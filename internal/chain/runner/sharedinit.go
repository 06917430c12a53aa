package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"tfstate/internal/host/wait"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/providers"
	"tfstate/internal/terraform/tree"
)

// For a module that calls no others, init only chooses the providers and notes the backend. It reads each provider several times to do so.
// So of the modules of a run that ask for the same, one runs init, and the others get a copy of its result.
// An engine that finds the copy wanting asks for an init, and then gets one.

// sharedInit is the init that several modules have in common.
type sharedInit struct {
	// module is the one that runs it.
	module string
	// done is closed once result is final. That is nil if the init has failed, or cannot be copied.
	done   chan struct{}
	result *initResult
}

// initResult is all that such an init leaves.
type initResult struct {
	lockFile, backend []byte
	providers         providers.Installed
}

func (j *job) initOrCopy(ctx context.Context, mayShare bool) (initKind, error) {
	if !mayShare {
		return ownInit, j.initWithPins(ctx)
	}
	shared, isFirst := j.joinSharedInit()
	if isFirst {
		defer close(shared.done)
		if err := j.initWithPins(ctx); err != nil {
			return ownInit, err
		}
		shared.result = j.readInitResult()
		return ownInit, nil
	}
	if !wait.Until(ctx, shared.done) {
		return copiedInit, context.Cause(ctx)
	}
	if shared.result == nil {
		return ownInit, j.initWithPins(ctx)
	}
	j.log("Using the init of module " + shared.module + ", which needs the same providers.")
	return copiedInit, j.writeInitResult(shared.result)
}

// mayShareInit reports whether joinSharedInit knows of all that the job's init depends on.
func (j *job) mayShareInit() bool {
	if j.config.CallsModules || j.config.EarlyVariables || !j.config.Complete() {
		return false
	}
	if j.record.OwnBackend || j.inputs.Workspace != "" || len(j.inputs.Hooks) > 0 {
		return false
	}
	// Init takes providers from the first of these, and would ask about the second.
	if exists(filepath.Join(j.engine.Dir, "terraform.d")) || exists(filepath.Join(j.engine.Dir, "terraform.tfstate")) {
		return false
	}
	// It also installs the providers of the resources in the state. Those are the module's own if it has left that state.
	return j.isAsLastSuccessLeftIt() || !mayHoldResources(j.state)
}

// joinSharedInit returns the init of the modules that are like the job's. If it is the first of them, it has to run that.
func (j *job) joinSharedInit() (shared *sharedInit, isFirst bool) {
	key := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q",
		j.engine.Binary.Identity, j.config.InitDigest, j.inputs.LockFile, j.ownLockFile(), j.moduleEnv()))
	j.mu.Lock()
	defer j.mu.Unlock()
	if shared := j.sharedInits[key]; shared != nil {
		return shared, false
	}
	j.sharedInits[key] = &sharedInit{module: j.name, done: make(chan struct{})}
	return j.sharedInits[key], true
}

// readInitResult returns nil if the init has left anything else, or anything that belongs to this module alone.
func (j *job) readInitResult() *initResult {
	entries, _ := os.ReadDir(j.dataDir()) // If it cannot be listed, the backend cannot be read either.
	for _, entry := range entries {
		if entry.Name() != engine.BackendFile && entry.Name() != "providers" {
			return nil
		}
	}
	backend, backendErr := os.ReadFile(filepath.Join(j.dataDir(), engine.BackendFile))
	lockFile, lockErr := j.readLockFile()
	installed, installedErr := providers.InstalledIn(j.dataDir())
	instanceDir, dirErr := filepath.EvalSymlinks(j.dir)
	if errors.Join(backendErr, lockErr, installedErr, dirErr) != nil {
		return nil
	}
	for _, folder := range installed {
		if tree.Within(folder, instanceDir) {
			return nil
		}
	}
	return &initResult{lockFile: lockFile, backend: backend, providers: installed}
}

func (j *job) writeInitResult(result *initResult) error {
	if err := j.clearInit(result.lockFile); err != nil {
		return err
	}
	if err := os.Mkdir(j.dataDir(), 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(j.dataDir(), engine.BackendFile), result.backend, 0o600); err != nil {
		return err
	}
	return result.providers.LinkInto(j.dataDir())
}
