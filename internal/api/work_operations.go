package api

import "tfstate/internal/auth/acl"

// The operations of workers, and of commands that run a chain themselves.
var (
	ListWorkers = declare[NoParams, Page[Worker]](Spec{
		Method: "GET", Path: "/workers", Needs: credential,
		Summary: "List all workers of the pools that the caller may submit to",
	})
	ClaimRun = declare[ClaimParams, ClaimedRun](Spec{
		Method: "POST", Path: "/work/claim", Needs: byHandler("`work:POOL`"),
		Summary: "Announce a worker, and ask for a run",
		MaxBody: 4 << 10, Polled: true,
	})
	BeginRun = declare[BeginRunParams, BegunRun](Spec{
		Method: "POST", Path: "/work/begin", Needs: onInstance(acl.Write),
		Summary: "Record that a run begins on the caller's own machine",
		MaxBody: 8 << 10, MayBeUnknown: true, SharesQuorum: true,
	})
	Heartbeat = declare[NoParams, HeartbeatReply](Spec{
		Method: "POST", Path: "/work/heartbeat", Needs: runToken,
		Summary: "Keep a run alive for 20 more seconds",
	})
	GetRunPart = declare[RunPartParams, Bytes](Spec{
		Method: "GET", Path: "/work/part", Needs: runToken,
		Summary: "Download what a run is to apply: the Submission or the RemoteSpec as JSON, or the bytes that were uploaded",
	})
	AppendLog = declare[AppendLogParams, Done](Spec{
		Method: "POST", Path: "/work/log", Needs: runToken,
		Summary: "Add to a run's log",
		MaxBody: MaxLogBatch, Example: "an array of events",
	})
	CheckPlan = declare[CheckParams, Verdict](Spec{
		Method: "POST", Path: "/work/check", Needs: runToken,
		Summary:      "Ask whether a module's plan may be applied",
		Description:  "Once the verdict is `passed`, the run's token may write the module's state. " + planBody,
		SharesQuorum: true,
		MayBeUnknown: true,
	})
	AddChanges = declare[AddChangesParams, Done](Spec{
		Method: "POST", Path: "/work/changes", Needs: runToken,
		Summary: "Store a part of a plan's changes, for the person who is to approve it",
		MaxBody: MaxLogBatch, Example: "an array of changes", MayBeUnknown: true,
	})
	FinishRun = declare[FinishParams, Done](Spec{
		Method: "POST", Path: "/work/finish", Needs: runToken,
		Summary:     "End a run",
		Description: "That also ends the run's token, so a repeat is answered 403.",
		MaxBody:     8 << 20, SharesQuorum: true,
	})
)

// ClaimParams is for ClaimRun.
type ClaimParams struct {
	// Staged says that the worker calls CheckPlan before it applies a plan. A worker of the first release does not.
	Staged bool `query:"staged"`
	// Speculative says that the worker has room for a speculative run. Those do not count against its room for other runs.
	Speculative bool `query:"speculative"`
	// Remote says that the worker can perform the remote runs of workspaces.
	Remote bool `query:"remote"`
	// Wait has the answer wait for up to half a second while there is no run.
	Wait bool `query:"wait"`
	Body ClaimRequest
}

// BeginRunParams is for BeginRun.
type BeginRunParams struct {
	InstanceID
	Body LocalRun
}

// planBody describes the body of the operations that evaluate policies.
const planBody = "The body may be empty. If a policy matches the module, the verdict is then `needs_plan`. " +
	"Repeat the request with the JSON of the plan on one line, and on a second line the same with its sensitive values masked."

// CheckParams is for CheckPlan.
type CheckParams struct {
	Module string `query:"module,required"`
	// State is the module's state, if that does not have the usual name.
	State string `query:"state"`
	// Commit is that of the module's source, if it has a repository.
	Commit string `query:"commit"`
	// Digest is equal for plans that make the same changes.
	Digest string `query:"digest,required"`
	// Changes counts the resources and outputs that the plan changes.
	Changes uint64 `query:"changes" max:"2147483647"`
	// Destructive is set if it destroys, replaces or forgets something.
	Destructive bool `query:"destructive"`
	// Provisional is set if the module follows one whose changes have not been applied. It is planned again after that.
	Provisional bool `query:"provisional"`
	// Restored is set if it is one of the plan files that the run has downloaded.
	Restored bool `query:"restored"`
	// Replaces is set if it takes the place of such a file, which no longer holds.
	Replaces bool `query:"replaces"`
	// Moves is set if it takes the module from the old layout to the new.
	Moves bool `query:"moves"`
	// RefreshOnly is set if it only records that resources are gone already.
	RefreshOnly bool `query:"refresh_only"`
	// Unread is set if the plan has not been read yet. Unless any plan would pass, the verdict is then `needs_plan`, and is not kept.
	Unread bool `query:"unread"`
	// Confirmed is set, in a run on the user's own machine, once the user has agreed to it.
	Confirmed bool `query:"confirmed"`
	Body      Bytes
}

// AddChangesParams is for AddChanges.
type AddChangesParams struct {
	Module string `query:"module,required"`
	// Part counts from 0 for each module, and makes a repeat harmless.
	Part uint64 `query:"part" max:"65535"`
	Body []PlannedChange
}

// RunPartParams is for GetRunPart.
type RunPartParams struct {
	Part string `query:"part,required" enum:"spec,source,plans"`
	ByteRange
}

// AppendLogParams is for AppendLog.
type AppendLogParams struct {
	// Batch counts from 0, and makes a repeat harmless.
	Batch uint64 `query:"batch" max:"2147483647"`
	Body  []Event
}

// FinishParams is for FinishRun.
type FinishParams struct {
	Body RunOutcome
}
