package cloud

import (
	"net/http"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/state"
	"tfstate/internal/state/inspect"
)

// deleteWorkspace succeeds if there is no such workspace, since the request may be a repeat.
func deleteWorkspace(r *server.Request, name api.StateName) error {
	if _, err := r.Workspaces.Delete(r.Context(), r.Caller, name); err != nil {
		return err
	}
	return replyEmpty(r, http.StatusNoContent)
}

// deleteEmptyWorkspace is deleteWorkspace for one whose state manages no resources.
func deleteEmptyWorkspace(r *server.Request, name api.StateName) error {
	if err := r.Caller.Require(acl.Write, string(name)); err != nil {
		return err
	}
	described, err := r.States.Describe(r.Context(), r.Caller, name)
	if err != nil && problem.KindOf(err) != problem.NotFound {
		return err
	}
	// Only OpenTofu has the key, and it has looked into the state before it asks.
	if described.Encrypted && described.Deleted.IsZero() && !isOpenTofu(r) {
		return problem.New(problem.Conflict, "this workspace may still manage resources, since its state is encrypted").
			Hint("delete it with `tofu workspace delete`, or force the deletion")
	}
	manages, err := managesResources(r, described)
	if err != nil {
		return err
	}
	if manages {
		return problem.New(problem.Conflict, "this workspace still manages resources").Hint("destroy them first, or force the deletion")
	}
	r.Request = r.WithContext(state.AsSeen(r.Context(), described.ETag))
	return deleteWorkspace(r, name)
}

// managesResources cannot see into a state that OpenTofu has encrypted.
func managesResources(r *server.Request, described api.State) (bool, error) {
	switch {
	case described.Size == 0, described.Encrypted, !described.Deleted.IsZero():
		return false, nil
	case described.Resources == nil:
		return true, nil // It is too old to be counted, or still in the keys of an older backend.
	}
	query := inspect.ContentsQuery{Version: described.Version, Limit: api.MaxPageSize}
	contents, err := r.Inspect.Contents(r.Context(), r.Caller, r.State, query)
	isManaged := func(resource api.Resource) bool { return !resource.Data }
	return contents.Next != "" || slices.ContainsFunc(contents.Resources, isManaged), err
}
