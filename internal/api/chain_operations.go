package api

import "tfstate/internal/auth/acl"

// The operations on submitted chains.
var (
	ListChains = declare[ListChainsParams, Page[Chain]](Spec{
		Method: "GET", Path: "/chains", Needs: credential,
		Summary: "List the submitted instances that the caller may read, by name",
	})
	GetChain = declare[InstanceID, ChainStatus](Spec{
		Method: "GET", Path: "/chain", Needs: onInstance(acl.View),
		Summary: "Describe a submitted instance",
	})
	SubmitChain = declare[SubmitParams, ChainStatus](Spec{
		Method: "PUT", Path: "/chain", Needs: chainManager,
		Summary:     "Submit a chain",
		Description: "The caller must also have `submit` on the chain's pool, and be able to read the secrets and outputs that it names.",
		// This is four times the limit of a chain file, since JSON may escape much of it, and variables come on top.
		MaxBody: 16 << 20, Example: `{"text":"apiVersion: tfstate/v1 …"}`,
	})
	CompareChain = declare[CompareParams, Comparison](Spec{
		Method: "POST", Path: "/chain/compare", Needs: chainManager,
		Summary:     "Say how a submission differs from the instance's spec, and submit nothing",
		Description: "It takes the rights that submitting does. The local modules need not have been uploaded.",
		MaxBody:     16 << 20, Example: `{"text":"apiVersion: tfstate/v1 …"}`, MayBeUnknown: true,
	})
	GetChainSpec = declare[InstanceID, SubmittedSpec](Spec{
		Method: "GET", Path: "/chain/spec", Needs: chainManager,
		Summary: "Read what was submitted, with its secrets masked",
	})
	DeleteChain = declare[DeleteChainParams, Done](Spec{
		Method: "DELETE", Path: "/chain", Needs: chainManager,
		Summary:     "Have an instance destroyed and dropped",
		Description: "The destroy also needs `submit` on the chain's pool.",
	})
	ApproveChain = declare[ApproveParams, Done](Spec{
		Method: "POST", Path: "/chain/approve", Needs: approver,
		Summary:       "Let a stored plan be applied",
		Description:   "To override a policy, the caller must also have `admin` on the chain.",
		ForWorkspaces: true,
	})
	RejectChain = declare[RejectParams, Done](Spec{
		Method: "POST", Path: "/chain/reject", Needs: approver,
		Summary:       "Throw away the plan that awaits approval",
		ForWorkspaces: true,
	})
	CancelChain = declare[SeenParams, Done](Spec{
		Method: "POST", Path: "/chain/cancel", Needs: chainManager,
		Summary: "Interrupt the active run, or call off the one that is due",
	})
	RetryChain = declare[SeenParams, Done](Spec{
		Method: "POST", Path: "/chain/retry", Needs: chainManager,
		Summary: "Run the spec again, or the destroy",
	})
	RetryChainWith = declare[RetryWithParams, Done](Spec{
		Method: "POST", Path: "/chain/retry-with", Needs: chainManager,
		Summary:     "Run the spec again, with options for that one run",
		Description: "The caller must also have `submit` on the chain's pool, and `write` on the states that its modules have taken over.",
		MaxBody:     256 << 10,
	})
	PauseChain = declare[InstanceID, Done](Spec{
		Method: "POST", Path: "/chain/pause", Needs: chainManager,
		Summary: "Keep runs from starting",
	})
	ResumeChain = declare[SeenParams, Done](Spec{
		Method: "POST", Path: "/chain/resume", Needs: chainManager,
		Summary: "Let runs start again",
	})
	GetChainGraph = declare[InstanceID, ChainGraph](Spec{
		Method: "GET", Path: "/chain/graph", Needs: onInstance(acl.View),
		Summary: "Say how the modules follow each other",
	})
	ListRuns = declare[InstanceID, Page[Run]](Spec{
		Method: "GET", Path: "/chain/runs", Needs: onInstance(acl.View),
		Summary:       "List all of an instance's runs that are kept, newest first, also after it was deleted",
		ForWorkspaces: true,
	})
	GetPlan = declare[GetPlanParams, Plan](Spec{
		Method: "GET", Path: "/chain/plan", Needs: onModules(acl.View),
		Summary:       "Describe the plans that a run has left, with a page of their changes",
		ForWorkspaces: true,
	})
	GetRunLog = declare[LogParams, Log](Spec{
		Method: "GET", Path: "/chain/log", Needs: onModules(acl.View),
		Summary:       "Read a part of a run's log",
		ForWorkspaces: true,
	})
)

// ListChainsParams selects submitted instances.
type ListChainsParams struct {
	// Prefix is the beginning of CHAIN/INSTANCE.
	Prefix string `query:"prefix"`
	// Attention lists only those that have failed, have drifted, await approval, are paused or put off, or lack a source or a worker.
	Attention bool `query:"attention"`
	Paging
}

// SubmitParams is for SubmitChain.
type SubmitParams struct {
	InstanceID
	Body Submission
}

// CompareParams is for CompareChain.
type CompareParams struct {
	InstanceID
	// DryRun says that no submission will follow, and has the request recorded in the audit log.
	DryRun bool `query:"dry_run"`
	Body   Submission
}

// RetryWithParams is for RetryChainWith.
type RetryWithParams struct {
	InstanceID
	Body RunOptions
}

// DeleteChainParams is for DeleteChain.
type DeleteChainParams struct {
	InstanceID
	// KeepResources drops the instance without destroying anything.
	KeepResources bool `query:"keep_resources"`
	// Override is the reason for destroying the resources even if a policy denies that. It takes admin on the chain.
	Override string `query:"override"`
}

// ApproveParams is for ApproveChain.
type ApproveParams struct {
	InstanceID
	// Plan is the plan's digest, or its first 12 characters or more.
	Plan string `query:"plan"`
	// AndFollowing also approves the plans of the modules that are waiting, as far as they destroy nothing.
	AndFollowing bool `query:"and_following"`
	// Override is the reason for applying a plan that a policy has denied.
	Override string `query:"override"`
}

// SeenParams is for a change that depends on how the instance stands.
type SeenParams struct {
	InstanceID
	// ETag, if given, is that of the status which the caller has seen. If the instance has another now, nothing is done.
	ETag string `query:"etag"`
}

// GetPlanParams is for GetPlan.
type GetPlanParams struct {
	InstanceID
	// Run is a run's name or number. By default it is the run that says most about the chain.
	Run string `query:"run"`
	Paging
}

// RejectParams is for RejectChain.
type RejectParams struct {
	InstanceID
	// Plan, if given, is how the digest of the waiting plan must begin.
	Plan string `query:"plan"`
}

// LogParams is for GetRunLog.
type LogParams struct {
	InstanceID
	// Run is a run's name or number. By default it is the run that says most about the chain.
	Run string `query:"run"`
	// From is the "next" of the part before.
	From uint64 `query:"from"`
	// Batches is the most batches of events to send, 16 by default. A batch has up to about 256 KiB.
	Batches uint64 `query:"batches" min:"1" max:"16"`
}
