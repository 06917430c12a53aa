package api

import "time"

// The operations on what has been kept from a fork.
var (
	ListKept = declare[Paging, Page[Kept]](Spec{
		Method: "GET", Path: "/cluster/fork", Needs: admin,
		Summary: "List what one member held alone after a fork, and what awaits a decision",
	})
	PullKept = declare[KeptParams, Bytes](Spec{
		Method: "GET", Path: "/cluster/fork/content", Needs: admin,
		Summary:     "Download something that was kept from a fork",
		Description: "That is a secret's value, a token's record, or else a tar file of records and their uploads.",
	})
	AdoptKept = declare[KeptParams, Resolved](Spec{
		Method: "POST", Path: "/cluster/fork/adopt", Needs: admin,
		Summary: "Give a state, a secret or a token what it had on the forked member",
	})
	DismissKept = declare[KeptParams, Resolved](Spec{
		Method: "POST", Path: "/cluster/fork/dismiss", Needs: admin,
		Summary:     "Drop something that was kept from a fork",
		Description: "A state's refused writes stay in its history. Anything else is deleted.",
	})
)

// KeptParams names something that was kept from a fork.
type KeptParams struct {
	ID string `query:"id,required"`
}

// The values of Kept.Kind.
const (
	KeptState  = "state"
	KeptSecret = "secret"
	KeptToken  = "token"
	// KeptModule is the record of an applied module, and KeptChain that of a submitted instance.
	KeptModule = "module"
	KeptChain  = "chain"
	// KeptRuns is an instance's runs, with their logs and outputs.
	KeptRuns = "runs"
	// KeptPublished is a version of a module in the registry.
	KeptPublished = "published"
	// KeptRecord is a record of any other kind, such as one that this release does not know.
	KeptRecord = "record"
)

// The values of Kept.Change.
const (
	// ChangeAdded means that the cluster had nothing of that name.
	ChangeAdded = "added"
	// ChangeDiffers means that the cluster had something else under that name.
	ChangeDiffers = "differs"
	// ChangeDeleted means that the cluster still had what the member had deleted.
	ChangeDeleted = "deleted"
)

// Kept is something that one member held alone after a fork. It never holds a secret's value.
type Kept struct {
	ID     string `json:"id"`
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Change string `json:"change"`
	Member string `json:"member"`
	// Time and Actor say when it was written on that member, and by whom, if that is known.
	Time  time.Time `json:"time,omitzero"`
	Actor string    `json:"actor,omitempty"`
	// Versions are the numbers of a state's refused writes, newest first.
	Versions []uint64 `json:"versions,omitempty"`
	Detail   string   `json:"detail"`
}

// Resolved answers a decision about something that was kept from a fork.
type Resolved struct {
	Kept
	// Message says what was done.
	Message string `json:"message"`
}
