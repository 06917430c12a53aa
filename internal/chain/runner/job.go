package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/state/mask"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/gateway"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tfconfig"
)

// job is one module's part of a run.
type job struct {
	*run
	name       string
	destroying bool
	// executing is set for the job of Runner.Exec.
	executing bool
	// last and state are what the store had when the job began.
	last  api.AppliedModule
	state api.State

	snapshot *source.Snapshot
	config   *tfconfig.Config
	inputs   inputs
	// values has the values of inputs, and also those of the stored secrets that it names.
	values map[string]json.RawMessage
	masker mask.Masker
	// hideWithPlan masks what masker does, and also the sensitive values of the plan. It is nil until a plan with changes has been read.
	hideWithPlan func(string) string

	engine engine.Engine
	// gateway is nil for a module with a backend of its own.
	gateway *gateway.Gateway
	// gatewayConfig is the entry of the environment that names a CLI configuration for the gateway's workspace, if it has one.
	// Every job writes that file anew, so it is no reason for an init.
	gatewayConfig string
	// stateLock ends, with the reason as its cause, if the state's lock is lost.
	stateLock context.Context

	// provisional is set if the module follows one that has changes which this run does not apply.
	provisional bool
	// onceArgs are the arguments that hold for this run only, and toReplace the addresses among them that are to be replaced.
	onceArgs, toReplace []string
	// partial is set if those may keep the plan from having all of the module's changes.
	partial bool
	// hasLastPins is set if the lock file in inputs is that of the last apply, and the module may have changed since.
	hasLastPins bool
	// planApproved is set if the job's plan was approved before this run.
	planApproved bool
	// approvalVoid is set if there was such a plan, and it no longer holds.
	approvalVoid bool
	// early is set if the job only does early work. It then shows nothing, and leaves its log there.
	early *earlyWork
	// earlyPlan is set if such work has found that the module has no changes, and that still holds.
	earlyPlan *earlyWork

	// record is what the store is to have.
	record api.AppliedModule
	// outputsPart is stored with the record, if only an engine can read the module's state.
	outputsPart []byte
	// earlyUploads is nil unless parts of the record were uploaded during the plan.
	earlyUploads *earlyUploads
	// step is the one that an error would be blamed on.
	step   string
	result api.ModuleResult
}

func (r *run) newJob(module string) *job {
	j := &job{run: r, name: module, step: api.StepInputs, stateLock: context.Background()}
	j.last, j.state = r.stored(module)
	return j
}

func (j *job) beginStep(step string) {
	j.step = step
	j.showStep()
}

// setApplying tells the gateway whether what runs is there to change the state. No hook is.
func (j *job) setApplying(applying bool) {
	if j.gateway != nil {
		j.gateway.SetApplying(applying)
	}
}

func (j *job) showStep() {
	if j.early == nil {
		j.emit(api.Event{Type: api.EventStep, Module: j.name, Step: j.step})
	}
}

func (j *job) log(line string) {
	switch {
	case j.early != nil:
		j.early.lines[j.step] = append(j.early.lines[j.step], line)
	case line != "":
		j.emit(api.Event{Type: api.EventLog, Module: j.name, Step: j.step, Message: line})
	}
}

// whileStateLocked returns a context that ends with ctx, and also if the state's lock is lost.
func (j *job) whileStateLocked(ctx context.Context) (context.Context, func()) {
	ctx, interrupt := context.WithCancelCause(ctx)
	stop := context.AfterFunc(j.stateLock, func() { interrupt(context.Cause(j.stateLock)) })
	return ctx, func() {
		stop()
		interrupt(nil)
	}
}

// finish ends the job, and turns its error into its result.
func (j *job) finish(ctx context.Context, err error) api.ModuleResult {
	defer j.closeEngine()
	result := j.resultOf(ctx, err)
	j.runOnFailure(ctx, result)
	return result
}

func (j *job) resultOf(ctx context.Context, err error) api.ModuleResult {
	result := j.result
	if err == nil {
		return result
	}
	_, unsaved := errors.AsType[*unsavedStateError](err)
	switch {
	case unsaved: // This comes first, since the user must hear of it even after an interrupt.
		result.Status = api.ModuleFailed
		result.Step = j.step
	case ctx.Err() != nil:
		result.Status = api.ModuleInterrupted
		result.Step = j.step
		return result
	case errors.Is(err, ErrAwaiting):
		result.Status = api.ModuleAwaiting
		return result
	case errors.Is(err, errDenied):
		result.Status = api.ModuleDenied
	case errors.Is(err, errDeclined):
		result.Status = api.ModuleDeclined
	default:
		result.Status = api.ModuleFailed
		result.Step = j.step
		err = j.causeOf(err)
	}
	result.Message = j.hide(err.Error())
	result.Hint = j.hide(problem.HintOf(err))
	return result
}

// causeOf replaces an engine's failure with the gateway's, if that had one. The engine saw only an HTTP status of it.
func (j *job) causeOf(err error) error {
	_, byEngine := errors.AsType[*engine.Failure](err)
	if !byEngine {
		return err
	}
	if j.gateway == nil {
		return j.explainRemoteExecution(err)
	}
	return cmp.Or(context.Cause(j.stateLock), j.gateway.Failure(), err)
}
