package api

import (
	"slices"
	"time"
)

// The values of Event.Type.
const (
	// EventStore says in Message which store is used.
	EventStore = "store"
	// EventStart begins a run, and lists its Modules.
	EventStart = "start"
	// EventStep says that Module has begun Step.
	EventStep = "step"
	// EventLog has one line of a step's output in Message.
	EventLog     = "log"
	EventWarning = "warning"
	// EventPlan has the text of a plan that changes something in Message.
	EventPlan = "plan"
	// EventResult has the Result of one module.
	EventResult = "result"
	// EventSummary ends a run, with the Results of all modules.
	EventSummary = "summary"
)

// Event is one line of a run's --json output.
type Event struct {
	Time     time.Time      `json:"time"`
	Type     string         `json:"type"`
	Chain    string         `json:"chain,omitempty"`
	Instance string         `json:"instance,omitempty"`
	Module   string         `json:"module,omitempty"`
	Step     string         `json:"step,omitempty"`
	Message  string         `json:"message,omitempty"`
	Modules  []string       `json:"modules,omitempty"`
	Result   *ModuleResult  `json:"result,omitempty"`
	Results  []ModuleResult `json:"results,omitempty"`
}

// The steps of a module.
const (
	StepFetch   = "fetch"
	StepInputs  = "inputs"
	StepInit    = "init"
	StepPlan    = "plan"
	StepCheck   = "check"
	StepApprove = "approve"
	StepApply   = "apply"
	// StepExec is the command of `chain exec`.
	StepExec = "exec"
	// StepDestroy stands for StepApply in the result of a module that was being destroyed.
	StepDestroy = "destroy"
)

// The values of ModuleResult.Status.
const (
	// ModuleUnchanged had a plan without changes, or was passed over by --changed.
	ModuleUnchanged = "unchanged"
	// ModulePlanned has changes that were not applied.
	ModulePlanned = "planned"
	// ModuleWaiting cannot be planned until the values in ModuleResult.WaitingFor are known.
	ModuleWaiting   = "waiting"
	ModuleApplied   = "applied"
	ModuleDestroyed = "destroyed"
	// ModuleRemoved is no longer in the file, and was left as it is.
	ModuleRemoved = "removed"
	// ModuleAwaiting has a stored plan that someone must approve.
	ModuleAwaiting = "awaiting"
	// ModuleDenied has a plan that a policy denies.
	ModuleDenied      = "denied"
	ModuleQueued      = "queued"
	ModuleRunning     = "running"
	ModuleDeclined    = "declined"
	ModuleSkipped     = "skipped"
	ModuleInterrupted = "interrupted"
	ModuleFailed      = "failed"
)

// MaxHookLine is where each of ModuleResult.Hooks is cut off, in bytes.
const MaxHookLine = 200

// ModuleResult is what a run did with one module.
type ModuleResult struct {
	Name   string `json:"name"`
	Status string `json:"status"`
	Changes
	// Resources are those that the plan does something to. After an apply that failed, they are those that it finished.
	Resources []PlannedResource `json:"resources,omitempty"`
	// ResourcesOmitted is how many more there are: the list was too long, or the caller may not read the module's state.
	ResourcesOmitted int `json:"resources_omitted,omitempty"`
	// Hooks are those that applying its plan may run, if that was left. Each is a name and the commands, cut off after 200 bytes.
	Hooks []string `json:"hooks,omitempty"`
	// Step is the one that failed, or is running.
	Step       string   `json:"step,omitempty"`
	Message    string   `json:"message,omitempty"`
	Hint       string   `json:"hint,omitempty"`
	WaitingFor []string `json:"waiting_for,omitempty"`
	Seconds    float64  `json:"seconds"`
}

// Succeeded reports whether the module did what was asked, so that those which wait for it may go ahead.
func (r ModuleResult) Succeeded() bool {
	return slices.Contains([]string{ModuleUnchanged, ModulePlanned, ModuleWaiting, ModuleApplied, ModuleDestroyed}, r.Status)
}

// IsUnapplied reports whether the module has a plan with changes that was left. Its counts are then those of that plan.
func (r ModuleResult) IsUnapplied() bool {
	return slices.Contains([]string{ModuleAwaiting, ModulePlanned, ModuleDenied}, r.Status)
}
