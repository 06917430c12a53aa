package controller

import (
	"time"

	"tfstate/internal/api"
	"tfstate/internal/store"
)

// runRecord is one run in an instance's history. The fields down to Modules are those of api.Run.
type runRecord struct {
	Name       string            `json:"name"`
	Number     uint64            `json:"number"`
	Kind       string            `json:"kind"`
	Reason     string            `json:"reason"`
	Approved   bool              `json:"approved,omitempty"`
	Result     string            `json:"result"`
	Message    string            `json:"message,omitempty"`
	Generation uint64            `json:"generation"`
	SpecHash   string            `json:"specHash"`
	Commits    map[string]string `json:"commits,omitempty"`
	Worker     string            `json:"worker"`
	Started    time.Time         `json:"started"`
	Finished   time.Time         `json:"finished,omitzero"`
	Modules    []moduleResult    `json:"modules"`

	ID storedID `json:"id"`
	// TokenHash identifies the run's token, which is revoked when the run is removed.
	TokenHash string `json:"token_hash"`
	// Batches is the number of the log's next batch.
	Batches uint64 `json:"batches"`
	// LogBytes is the size of the log as it is stored.
	LogBytes int        `json:"log_bytes"`
	Review   planReview `json:"verdict,omitzero"`

	// The first release stored none of the fields from here on. These four are those of api.Run.
	Stage     string `json:"stage,omitempty"`
	StartedBy string `json:"startedBy,omitempty"`
	Local     bool   `json:"local,omitempty"`
	FailedAt  uint64 `json:"failedAt,omitempty"`
	// Applies is the number of the run whose plan it is to apply, if an approval has started it.
	Applies uint64 `json:"applies,omitempty"`
	// ModuleTokenHash is like TokenHash, for the token that the run's modules have.
	ModuleTokenHash string `json:"module_token_hash,omitempty"`
	// ChangesBytes is the size of the changes that it has stored for approval, as JSON.
	ChangesBytes int `json:"changes_bytes,omitempty"`
	// Lease and Override belong to a run that stands apart. For other runs, the instance's record has them.
	Lease    store.Lease `json:"lease,omitempty"`
	Override string      `json:"override,omitempty"`
	// FileCommit is the commit of the followed file, if there is one.
	FileCommit  string       `json:"file_commit,omitempty"`
	Speculation *speculation `json:"speculation,omitempty"`
	Remote      *remoteInfo  `json:"remote,omitempty"`
}

// standsApart reports whether the run is one that is never an instance's active run.
func (r runRecord) standsApart() bool { return r.Local || r.Speculation != nil || r.Remote != nil }

// leftPlan reports whether the run has ended with plans that someone can approve, or could.
func (r runRecord) leftPlan() bool { return r.Result == api.RunAwaiting || r.Result == api.RunDenied }

func (r runRecord) toAPI() api.Run {
	run := api.Run{
		Name: r.Name, Number: r.Number, Kind: r.Kind, Reason: r.Reason, Approved: r.Approved,
		Result: r.Result, Message: r.Message, Generation: r.Generation, SpecHash: r.SpecHash, Commits: r.Commits,
		Worker: r.Worker, Started: r.Started, Finished: r.Finished, Modules: convertAll(r.Modules, moduleResult.toAPI),
		Stage: r.Stage, StartedBy: r.StartedBy, Local: r.Local, FailedAt: r.FailedAt,
	}
	if r.Speculation != nil {
		run.Speculative = true
		run.Pull = (*api.PullRequest)(r.Speculation.Pull)
	}
	if r.Remote != nil {
		run.Speculative = r.Remote.Speculative
	}
	return run
}

// planReview is what has become of the plan that a run left.
type planReview struct {
	Result string `json:"result"`
	By     string `json:"by"`
	// Why says what has made it void, or is the reason for an override.
	Why string `json:"why,omitempty"`
}

// moduleResult is the stored form of api.ModuleResult.
type moduleResult struct {
	Name       string   `json:"name"`
	Status     string   `json:"status"`
	Add        int      `json:"add"`
	Change     int      `json:"change"`
	Destroy    int      `json:"destroy"`
	Step       string   `json:"step,omitempty"`
	Message    string   `json:"message,omitempty"`
	Hint       string   `json:"hint,omitempty"`
	WaitingFor []string `json:"waiting_for,omitempty"`
	Seconds    float64  `json:"seconds"`

	Import           int               `json:"import,omitempty"`
	Forget           int               `json:"forget,omitempty"`
	Move             int               `json:"move,omitempty"`
	Drift            int               `json:"drift,omitempty"`
	Outputs          int               `json:"outputs,omitempty"`
	Resources        []plannedResource `json:"resources,omitempty"`
	ResourcesOmitted int               `json:"resources_omitted,omitempty"`
	Hooks            []string          `json:"hooks,omitempty"`
}

// plannedResource is the stored form of api.PlannedResource.
type plannedResource struct {
	Address         string   `json:"address"`
	Actions         []string `json:"actions"`
	PreviousAddress string   `json:"previous_address,omitempty"`
	Import          bool     `json:"import,omitempty"`
	Deposed         string   `json:"deposed,omitempty"`
}

func newModuleResult(m api.ModuleResult) moduleResult {
	return moduleResult{
		Name: m.Name, Status: m.Status, Add: m.Add, Change: m.Change, Destroy: m.Destroy,
		Step: m.Step, Message: m.Message, Hint: m.Hint, WaitingFor: m.WaitingFor, Seconds: m.Seconds,
		Import: m.Import, Forget: m.Forget, Move: m.Move, Drift: m.Drift, Outputs: m.Outputs,
		Resources:        convertAll(m.Resources, func(r api.PlannedResource) plannedResource { return plannedResource(r) }),
		ResourcesOmitted: m.ResourcesOmitted, Hooks: m.Hooks,
	}
}

func (m moduleResult) toAPI() api.ModuleResult {
	return api.ModuleResult{
		Name: m.Name, Status: m.Status, Changes: m.changes(),
		Step: m.Step, Message: m.Message, Hint: m.Hint, WaitingFor: m.WaitingFor, Seconds: m.Seconds,
		Resources:        convertAll(m.Resources, func(r plannedResource) api.PlannedResource { return api.PlannedResource(r) }),
		ResourcesOmitted: m.ResourcesOmitted, Hooks: m.Hooks,
	}
}

func (m moduleResult) changes() api.Changes {
	return api.Changes{
		Add: m.Add, Change: m.Change, Destroy: m.Destroy,
		Import: m.Import, Forget: m.Forget, Move: m.Move, Drift: m.Drift, Outputs: m.Outputs,
	}
}

// logEvent is the stored form of api.Event.
type logEvent struct {
	Time     time.Time      `json:"time"`
	Type     string         `json:"type"`
	Chain    string         `json:"chain,omitempty"`
	Instance string         `json:"instance,omitempty"`
	Module   string         `json:"module,omitempty"`
	Step     string         `json:"step,omitempty"`
	Message  string         `json:"message,omitempty"`
	Modules  []string       `json:"modules,omitempty"`
	Result   *moduleResult  `json:"result,omitempty"`
	Results  []moduleResult `json:"results,omitempty"`
}

func newLogEvent(e api.Event) logEvent {
	event := logEvent{
		Time: e.Time, Type: e.Type, Chain: e.Chain, Instance: e.Instance, Module: e.Module, Step: e.Step,
		Message: e.Message, Modules: e.Modules, Results: convertAll(e.Results, newModuleResult),
	}
	if e.Result != nil {
		event.Result = new(newModuleResult(*e.Result))
	}
	return event
}

func (e logEvent) toAPI() api.Event {
	event := api.Event{
		Time: e.Time, Type: e.Type, Chain: e.Chain, Instance: e.Instance, Module: e.Module, Step: e.Step,
		Message: e.Message, Modules: e.Modules, Results: convertAll(e.Results, moduleResult.toAPI),
	}
	if e.Result != nil {
		event.Result = new(e.Result.toAPI())
	}
	return event
}

// convertAll converts each element. A nil slice stays nil, since JSON tells it apart from an empty one.
func convertAll[From, To any](all []From, convert func(From) To) []To {
	if all == nil {
		return nil
	}
	converted := make([]To, len(all))
	for i, element := range all {
		converted[i] = convert(element)
	}
	return converted
}
