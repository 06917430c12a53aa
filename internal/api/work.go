package api

import "time"

// ClaimWait is how long a claim may wait for a run.
const ClaimWait = 500 * time.Millisecond

// ClaimRequest is what a worker says each time that it asks for a run.
type ClaimRequest struct {
	// ID is the same for as long as the worker's process lives.
	ID   string `json:"id"`
	Name string `json:"name"`
	Pool string `json:"pool"`
	// AdminOnly is set by a worker whose modules could read the cluster key.
	AdminOnly bool `json:"adminOnly,omitempty"`
	// Free is set if it can take a run now.
	Free bool `json:"free,omitempty"`
	// Announce keeps the worker listed for 20 seconds.
	Announce bool `json:"announce,omitempty"`
	// Leave takes the worker off the list.
	Leave bool `json:"leave,omitempty"`
}

// Worker is a worker that has announced itself lately.
type Worker struct {
	Name  string    `json:"name"`
	Pool  string    `json:"pool"`
	Actor string    `json:"actor"`
	Since time.Time `json:"since"`
	// AdminOnly marks the worker inside a member, which takes only chains that were submitted with admin:*.
	AdminOnly bool `json:"adminOnly"`
}

// ClaimedRun is a run that a worker has claimed. It is empty if there was none.
type ClaimedRun struct {
	Run      string `json:"run,omitempty"`
	Chain    string `json:"chain,omitempty"`
	Instance string `json:"instance,omitempty"`
	Kind     string `json:"kind,omitempty"`
	// Token opens what this run needs, and nothing else.
	Token string `json:"token,omitempty"`
	// ModuleToken is for the environment of the run's modules. It only reads. It is set if the worker has asked for stages.
	ModuleToken string            `json:"moduleToken,omitempty"`
	Commits     map[string]string `json:"commits,omitempty"`
	// Approved is set if there are stored plans to apply.
	Approved bool `json:"approved,omitempty"`
	// Options are those of the retry that has led to this run.
	Options RunOptions `json:"options,omitzero"`
	// Speculative is set for a plan that takes no lock. If FileCommit is set, it plans the followed file as it is at that commit.
	Speculative bool   `json:"speculative,omitempty"`
	FileCommit  string `json:"fileCommit,omitempty"`
}

// LocalRun is a run that a command is about to perform on the user's own machine.
type LocalRun struct {
	Kind string `json:"kind" enum:"apply,destroy,exec"`
	// Detail says which options it has, or which command it runs. It must hold no secret.
	Detail string `json:"detail,omitempty"`
	// Who is the user@host of the run.
	Who string `json:"who"`
	// Override is the reason for applying its plans even if a policy denies them. It takes admin on the chain.
	Override string `json:"override,omitempty"`
}

// BegunRun is a run on the user's own machine that has been recorded.
type BegunRun struct {
	Run string `json:"run"`
	// Token is for the run's heartbeats, its checks and its end. It has no grants.
	Token string `json:"token"`
	// Submitted is set if the cluster also runs this instance.
	Submitted bool `json:"submitted,omitempty"`
}

// What a run downloads, besides PartSource.
const (
	PartSpec  = "spec"
	PartPlans = "plans"
)

// HeartbeatReply answers a run's heartbeat.
type HeartbeatReply struct {
	// Cancel is set if the run is to stop.
	Cancel bool `json:"cancel"`
}

// RunOutcome is how a run ended.
type RunOutcome struct {
	Result  string         `json:"result" enum:"succeeded,failed,awaiting,cancelled,deferred"`
	Message string         `json:"message,omitempty"`
	Modules []ModuleResult `json:"modules,omitempty"`
	Outputs Outputs        `json:"outputs,omitzero"`
	// Plans is the upload of the plans that await approval.
	Plans string `json:"plans,omitempty"`
	// PlansSummary is equal for plans that read the same.
	PlansSummary string `json:"plansSummary,omitempty"`
	// Paths are the files and folders that the modules use, in the repository of a followed file.
	Paths []string `json:"paths,omitzero"`
}

// Notification is the body of a notification. It holds no value, and no text that a module has printed.
type Notification struct {
	// Text is what a Slack-compatible receiver shows.
	Text string `json:"text"`
	// ID is the same when a delivery is repeated.
	ID       string    `json:"id"`
	Event    string    `json:"event"`
	Chain    string    `json:"chain"`
	Instance string    `json:"instance"`
	Run      string    `json:"run,omitempty"`
	Plan     string    `json:"plan,omitempty"`
	Time     time.Time `json:"time"`
}

// The values of Notification.Event.
const (
	NotifySucceeded = "succeeded"
	NotifyFailed    = "failed"
	NotifyDrift     = "drift"
	NotifyApproval  = "approval"
	// NotifyCommit tells of a commit of a followed file that is refused, that awaits approval, or that drops the instance.
	NotifyCommit = "commit"
)
