package api

import "tfstate/internal/auth/acl"

// The operations on states, their versions and their locks.
var (
	ListStates = declare[ListStatesParams, Page[State]](Spec{
		Method: "GET", Path: "/states", Needs: credential,
		Summary:      "List the states that the caller may read, by name",
		SharesQuorum: true,
	})
	GetState = declare[StateParams, State](Spec{
		Method: "GET", Path: "/state", Needs: onState(acl.Read),
		Summary: "Describe a state, deleted or not",
	})
	DeleteState = declare[DeleteStateParams, Outcome](Spec{
		Method: "DELETE", Path: "/state", Needs: byHandler("`write:NAME`, or `admin:NAME` to purge"),
		Summary: "Delete a state that is not locked",
	})
	ListVersions = declare[ListVersionsParams, Page[Version]](Spec{
		Method: "GET", Path: "/state/history", Needs: onState(acl.Read),
		Summary: "List a state's versions and refused writes, newest first",
	})
	PullState = declare[VersionParams, StateFile](Spec{
		Method: "GET", Path: "/state/content", Needs: onState(acl.Read),
		Summary:      "Read a version, byte for byte",
		SharesQuorum: true,
	})
	PushState = declare[PushParams, Outcome](Spec{
		Method: "PUT", Path: "/state/content", Needs: writeOrEndedRun,
		Summary:     "Write a state that is not locked",
		Description: "A refused document is kept as a refused write, and the answer is 409.",
	})
	SetStateAside = declare[SetAsideParams, Outcome](Spec{
		Method: "POST", Path: "/state/aside", Needs: writeOrEndedRun,
		Summary: "Keep a state that a run could not save as a refused write, unless the history has it",
	})
	RollBackState = declare[RollBackParams, Outcome](Spec{
		Method: "POST", Path: "/state/rollback", Needs: onState(acl.Write),
		Summary: "Make a past or refused version's content current, under the next serial",
	})
	DismissRefused = declare[DismissParams, Outcome](Spec{
		Method: "POST", Path: "/state/dismiss", Needs: onState(acl.Write),
		Summary: "Mark refused writes as not wanted",
	})
	RestoreState = declare[SeenStateParams, Outcome](Spec{
		Method: "POST", Path: "/state/restore", Needs: onState(acl.Write),
		Summary: "Undo a deletion",
	})
	MoveState = declare[MoveParams, Outcome](Spec{
		Method: "POST", Path: "/state/move", Needs: onState(acl.Write),
		Summary:     "Give a state another name, with its history",
		Description: "The caller must also have `write` on the new name. The old name then answers 410, with the code `moved`.",
	})
	UnlockState = declare[UnlockParams, Outcome](Spec{
		Method: "POST", Path: "/state/unlock", Needs: onState(acl.Plan),
		Summary:     "Release a lock",
		Description: "Releasing someone else's lock needs `write:NAME`.",
	})
	ListLocks = declare[Paging, Page[Lock]](Spec{
		Method: "GET", Path: "/locks", Needs: credential,
		Summary: "List the held locks of the states that the caller may read, by name",
	})
)

var writeOrEndedRun = byHandler("`write:NAME`; a run that has ended can still add a refused write")

// StateParams names a state.
type StateParams struct {
	// Name is the state's name.
	Name StateName `query:"name,required"`
}

// Check fails for a name that no state can have, and drops the slashes around any other.
func (p *StateParams) Check() (err error) {
	p.Name, err = ParseStateName(string(p.Name))
	return err
}

// StateName implements AboutState.
func (p StateParams) StateName() StateName { return p.Name }

// OfState returns the parameters that name a state.
func OfState[Name ~string](name Name) StateParams { return StateParams{Name: StateName(name)} }

// SeenStateParams is for a change that depends on how the state stands.
type SeenStateParams struct {
	StateParams
	// ETag, if given, is that of the state as the caller has seen it. If it has another now, nothing is done.
	ETag string `query:"etag"`
}

// Unseen returns the parameters that name a state, and require nothing of it.
func Unseen[Name ~string](name Name) SeenStateParams {
	return SeenStateParams{StateParams: OfState(name)}
}

// ListStatesParams selects states.
type ListStatesParams struct {
	Prefix string `query:"prefix"`
	// Contains is a part of the name, in any letter case.
	Contains string `query:"contains"`
	// Refused lists only the states with unresolved refused writes, deleted or not.
	Refused bool `query:"refused"`
	// Deleted lists the deleted states instead.
	Deleted bool `query:"deleted"`
	Paging
}

// DeleteStateParams is for DeleteState.
type DeleteStateParams struct {
	SeenStateParams
	// Purge also removes the history, for good.
	Purge bool `query:"purge"`
}

// ListVersionsParams is for ListVersions.
type ListVersionsParams struct {
	StateParams
	// Changes also counts what each version changed, which costs the server some reading.
	Changes bool `query:"changes"`
	Paging
}

// VersionParams names a version of a state.
type VersionParams struct {
	StateParams
	// Version is the current one by default.
	Version uint64 `query:"version" min:"1"`
}

// PushParams is for PushState.
type PushParams struct {
	StateParams
	// Create fails, and keeps nothing, if the state exists with other bytes.
	Create bool `query:"create"`
	// Force accepts any serial and lineage.
	Force bool `query:"force"`
	Body  StateFile
}

// SetAsideParams is for SetStateAside.
type SetAsideParams struct {
	StateParams
	Body StateFile
}

// RollBackParams is for RollBackState.
type RollBackParams struct {
	SeenStateParams
	Version uint64 `query:"version,required" min:"1"`
}

// DismissParams is for DismissRefused.
type DismissParams struct {
	SeenStateParams
	// Version is one refused write. By default all are dismissed.
	Version uint64 `query:"version" min:"1"`
}

// MoveParams is for MoveState.
type MoveParams struct {
	StateParams
	// To is the new name.
	To StateName `query:"to,required"`
}

// Check checks both names.
func (p *MoveParams) Check() (err error) {
	if p.To, err = ParseStateName(string(p.To)); err != nil {
		return err
	}
	return p.StateParams.Check()
}

// UnlockParams is for UnlockState.
type UnlockParams struct {
	StateParams
	// ID is the lock's. Without it, whichever lock is held is released, so a repeat could release the next.
	ID string `query:"id"`
}
