package runner

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
)

// run is one plan, apply or destroy of one instance.
type run struct {
	*Runner
	Options
	id     api.InstanceID
	lockID string
	// file is nil in a run that goes by the records alone.
	file *chain.Chain
	// dir and erroredDir are the instance's parts of the work directory.
	dir, erroredDir string
	// secrets is filled while no job runs, so it needs no lock.
	secrets map[string]api.SecretValue
	// copyNames has the name of each module's copy of its source. It is filled before any job runs.
	copyNames map[string]string
	// earlyWork has what may be done for each module before its turn. It is filled before any job runs.
	earlyWork map[string]*earlyWork
	// looksAround is set if any module may read what lies beside its source.
	looksAround bool

	// mu guards the maps below while jobs run. Their keys are the names of modules.
	mu      sync.Mutex
	records map[string]api.AppliedModule
	// states is as of the run's beginning, or of the module's apply in this run.
	states map[string]api.State
	// namedStates has the states that modules have taken over, and formerNames the names of modules that have yet to be renamed.
	namedStates map[string]api.StateName
	formerNames map[string]string
	outputs     map[string]*moduleOutputs
	// unchanged has the modules that have ended with no changes.
	unchanged map[string]bool
	// sharedInits is by a hash of what each depends on.
	sharedInits map[[sha256.Size]byte]*sharedInit
	// settled names the modules that need no new plan once the saved ones are approved.
	settled []string
	// unapplied has the modules whose changes this run does not apply, and those that could not be planned.
	unapplied map[string]bool
	// copies has the copies of sources that the run has used, by their names.
	copies map[string]*sourceCopy
	// changedOthers is set once a module has been applied that may have written to another's folder.
	changedOthers atomic.Bool
	savedPlan     atomic.Bool
}

func (r *Runner) newRun(id api.InstanceID, opts Options) *run {
	return &run{
		Runner:    r,
		Options:   opts,
		id:        id,
		lockID:    rand.Text(),
		secrets:   map[string]api.SecretValue{},
		records:   map[string]api.AppliedModule{},
		states:    map[string]api.State{},
		outputs:   map[string]*moduleOutputs{},
		copies:    map[string]*sourceCopy{},
		copyNames: map[string]string{},
		earlyWork: map[string]*earlyWork{},
		unchanged: map[string]bool{},
		unapplied: map[string]bool{},

		namedStates: map[string]api.StateName{},
		sharedInits: map[[sha256.Size]byte]*sharedInit{},
		formerNames: map[string]string{},
	}
}

// withLocks calls work while it holds the instance's lock and its part of the work directory.
// If the instance's lock is lost, the context of work ends.
func (r *run) withLocks(ctx context.Context, operation string, work func(context.Context) ([]api.ModuleResult, error)) ([]api.ModuleResult, error) {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	if r.PlanOnly {
		operation = "plan"
	}
	if !r.Speculative && !r.id.IsWorkspace() {
		lease, err := r.lockInstance(ctx, "chain "+operation, interrupt)
		if err != nil {
			return nil, err
		}
		defer func() { r.warnOf("", lease.Release()) }()
	}
	storeID, err := r.load(ctx)
	if err != nil {
		return nil, err
	}
	unlock, err := r.lockWorkDir(storeID)
	if err != nil {
		return nil, err
	}
	defer unlock()
	releaseCaches, err := r.Host.holdCaches(ctx)
	if err != nil {
		return nil, err
	}
	defer releaseCaches()

	// Both checks are made in any case, since the second also uploads the states that earlier runs could not save.
	lockedErr := r.checkStatesUnlocked(ctx)
	unsavedErr := r.checkAllStatesSaved(ctx)
	if err := cmp.Or(lockedErr, unsavedErr); err != nil {
		return nil, err
	}
	results, err := work(ctx)
	if err != nil && results == nil {
		return nil, err
	}
	r.emit(api.Event{Type: api.EventSummary, Results: results})
	return results, cmp.Or(errorOfResults(ctx, results), err)
}

// errorOfResults returns the error of a run whose modules did not all do what was asked, or nil.
func errorOfResults(ctx context.Context, results []api.ModuleResult) error {
	var reasons []string
	hint := ""
	stopped := context.Cause(ctx)
	for _, result := range results {
		switch result.Status {
		case api.ModuleFailed:
			reasons = append(reasons, fmt.Sprintf("module %s failed in %s: %s", result.Name, result.Step, result.Message))
		case api.ModuleDeclined:
			reasons = append(reasons, fmt.Sprintf("the plan of module %s was not approved", result.Name))
		case api.ModuleDenied:
			reasons = append(reasons, fmt.Sprintf("the plan of module %s was %s", result.Name, result.Message))
		case api.ModuleInterrupted, api.ModuleSkipped:
			if stopped != nil && !slices.Contains(reasons, stopped.Error()) {
				reasons = append(reasons, stopped.Error())
			}
		}
		hint = cmp.Or(hint, result.Hint)
	}
	if len(reasons) == 0 {
		return nil
	}
	hint = cmp.Or(hint, "once the cause is gone, running it again carries on from here")
	return problem.New(problem.Conflict, "%s", strings.Join(reasons, "; ")).Hint("%s", hint)
}

// stored returns what the store has of a module.
// The record's Name is empty if there is no record, and the state's Version is 0 if there is no state.
func (r *run) stored(module string) (api.AppliedModule, api.State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.records[module], r.states[module]
}

// selected reports whether --only lets a module run.
func (r *run) selected(module string) bool {
	return r.Only == nil || slices.Contains(r.Only, module)
}

// onlySelected returns those of the modules that --only lets run.
func (r *run) onlySelected(modules []string) []string {
	return slices.DeleteFunc(slices.Clone(modules), func(module string) bool { return !r.selected(module) })
}

func (r *run) emit(event api.Event) {
	event.Time = time.Now().UTC()
	event.Chain = r.id.Chain
	event.Instance = r.id.Instance
	r.Emit(event)
}

func (r *run) emitResult(result api.ModuleResult) {
	r.emit(api.Event{Type: api.EventResult, Module: result.Name, Result: &result})
}

func (r *run) warn(module, format string, args ...any) {
	r.emit(api.Event{Type: api.EventWarning, Module: module, Message: fmt.Sprintf(format, args...)})
}

// warnOf shows an error that does not fail the run. It ignores nil.
func (r *run) warnOf(module string, err error) {
	if err == nil {
		return
	}
	message := err.Error()
	if hint := problem.HintOf(err); hint != "" {
		message += "\nhint: " + hint
	}
	r.warn(module, "%s", message)
}
