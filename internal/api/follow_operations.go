package api

import "tfstate/internal/auth/acl"

// The operations on chain files in git, and on speculative runs.
var (
	FollowFile = declare[FollowParams, FollowedFile](Spec{
		Method: "PUT", Path: "/chain/follow", Needs: byHandler("what submitting each of the file's instances takes"),
		Summary:     "Have the cluster follow a chain file in git",
		Description: "Each later commit is submitted with the grants that the caller has now.",
		MaxBody:     16 << 20, Example: `{"repo":"https://git.example.com/infra.git","file":"chain.yaml"}`,
	})
	UnfollowFile = declare[UnfollowParams, Done](Spec{
		Method: "DELETE", Path: "/chain/follow", Needs: byHandler("`write` on each instance of the file"),
		Summary: "Stop following a chain's file, and leave its instances at the commit that is in force",
	})
	ApproveCommit = declare[ApproveCommitParams, Done](Spec{
		Method: "POST", Path: "/chain/approve-commit", Needs: approver,
		Summary:     "Let a commit that weakens a safeguard come into force",
		Description: "The caller must be an approver of each instance that it weakens, and an administrator of those that are guarded.",
	})
	PlanRef = declare[PlanRefParams, Run](Spec{
		Method: "POST", Path: "/chain/speculative", Needs: onModules(acl.Plan),
		Summary:     "Queue a speculative run of a branch, a tag or a commit",
		Description: "The caller must also have `submit` on the chain's pool.",
	})
	PlanPull = declare[PlanPullParams, Page[InstanceProposal]](Spec{
		Method: "POST", Path: "/chain/pull", Needs: byHandler("`plan` on the instances, and `submit` on their pools"),
		Summary: "Queue speculative runs of a pull request, also if it is from a fork",
	})
	CancelSpeculative = declare[CancelSpeculativeParams, Done](Spec{
		Method: "DELETE", Path: "/chain/speculative", Needs: onModules(acl.Plan),
		Summary:     "Cancel a speculative run",
		Description: "The caller must also have `submit` on the chain's pool.",
	})
)

// FollowParams is for FollowFile.
type FollowParams struct {
	// DryRun only checks the file, and compares it.
	DryRun bool `query:"dry_run"`
	Body   FollowRequest
}

// UnfollowParams is for UnfollowFile.
type UnfollowParams struct {
	Chain string `query:"chain,required"`
}

// ApproveCommitParams is for ApproveCommit.
type ApproveCommitParams struct {
	InstanceID
	// Commit is the commit, or its first 12 characters or more.
	Commit string `query:"commit,required"`
}

// PlanRefParams is for PlanRef.
type PlanRefParams struct {
	InstanceID
	// Ref is of the chain's own repository. Without it, what is in force is planned.
	Ref string `query:"ref"`
}

// PlanPullParams is for PlanPull.
type PlanPullParams struct {
	Chain string `query:"chain,required"`
	// Instance limits it to one of the instances that the pull request touches.
	Instance string `query:"instance"`
	Pull     uint64 `query:"pull,required" min:"1" max:"2147483647"`
	// Commit, if given, is how the pull request's newest commit must begin.
	Commit string `query:"commit"`
}

// CancelSpeculativeParams is for CancelSpeculative.
type CancelSpeculativeParams struct {
	InstanceID
	Run string `query:"run,required"`
}
