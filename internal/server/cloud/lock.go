package cloud

import (
	"cmp"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/state"
)

// The protocol has no lock ID. By the token alone, a repeated request for a lock cannot be told from that of a
// second job with the same token. The first must succeed, or losing a member fails an apply. The second must not.
//
// But terraform and tofu read a workspace once, and then name it by the ID from that answer when they lock, write and
// unlock. So each of them gets an ID that ends in a new lock ID, and its requests meet the rules of the http backend.
//
// A request with the plain ID is known only by its credential. That then holds the lock, and a second request for it is refused.

func lockRoutes() []server.Route {
	const actions = workspaceByID + "/actions/"
	return []server.Route{
		underLock(server.RenewLock, route(http.MethodPost, actions+"lock", onWorkspace(lock))),
		underLock(server.ReleaseLock, route(http.MethodPost, actions+"unlock", onWorkspace(unlock))),
		route(http.MethodPost, actions+"force-unlock", onWorkspace(forceUnlock)),
	}
}

// underLock marks a route that a client calls, for this action, while it holds a lock.
func underLock(action server.LockAction, route server.Route) server.Route {
	route.LockUse = func(r *server.Request) (server.LockUse, bool) {
		name, err := workspaceInPath(r)
		return server.LockUse{Action: action, State: name, LockID: lockIDInPath(r)}, err == nil
	}
	return route
}

// clientVersion returns the version of terraform or tofu, or "" if the request comes from another program.
func clientVersion(r *server.Request) string {
	return problem.Shorten(r.Header.Get("Terraform-Version"), 64)
}

// idForClient keeps the ID that the request has named. Otherwise it adds a lock ID, with two exceptions. Other programs
// may store or compare IDs. And Terraform compares the ID with that in a saved plan, which only remote runs have.
func idForClient(r *server.Request, w api.Workspace) string {
	switch {
	case r.PathValue("id") != "":
		return r.PathValue("id")
	case clientVersion(r) == "", w.Execution == api.ExecutionRemote:
		return workspaceID(w.Name)
	}
	return workspaceID(w.Name) + "." + rand.Text()
}

// randomText matches what rand.Text returns.
var randomText = lazyregexp.New(`^[A-Z2-7]{26,64}$`)

// lockIDInPath returns "" for the plain ID of a workspace.
func lockIDInPath(r *server.Request) string {
	_, lockID, _ := strings.Cut(r.PathValue("id"), ".")
	if !randomText().MatchString(lockID) {
		return ""
	}
	return lockID
}

// lockRequest has the reason. go-tfe puts that in the attributes, and HashiCorp's examples for curl beside the data.
type lockRequest struct {
	Reason string `json:"reason"`
	Data   struct {
		Attributes struct {
			Reason string `json:"reason"`
		} `json:"attributes"`
	} `json:"data"`
}

func lock(r *server.Request, name api.StateName) error {
	body, err := decodeWhole[lockRequest](r)
	if err != nil {
		return err
	}
	// The workspace is read first, so that nothing can fail once the lock is taken.
	w, err := r.Workspaces.GetOrDefault(r.Context(), r.Caller, name)
	if err != nil {
		return err
	}
	info := api.LockInfo{
		ID: lockIDInPath(r), Who: lockHolder(r), Version: clientVersion(r),
		Operation: state.UnnamedOperation(r.Caller, name),
		Info:      problem.Shorten(cmp.Or(body.Data.Attributes.Reason, body.Reason), maxReason),
	}
	if info.ID == "" {
		info.ID = state.NewCredentialLockID()
	}
	_, err = r.States.Lock(r.Context(), r.Caller, name, info, 0)
	refusal, refused := errors.AsType[*state.LockRefusal](err)
	if refused && !refusal.Held {
		// With a 409 the client would drop the reason, and keep trying for its -lock-timeout.
		return withStatus(http.StatusLocked, err)
	}
	if err != nil {
		return err
	}
	return replyLocked(r, w, true)
}

// maxReason is how many bytes of a lock's reason are kept.
const maxReason = 1024

// lockHolder stands in for the user and the host, which these clients do not send.
func lockHolder(r *server.Request) string { return r.Caller.Name + "@" + r.RemoteHost() }

func replyLocked(r *server.Request, w api.Workspace, locked bool) error {
	described := workspaceResource(r.Caller, w)
	described.ID = idForClient(r, w)
	described.Attributes.Locked = locked
	return reply(r, http.StatusOK, described)
}

// unlock ends only the caller's own lock. It succeeds if that has ended already, since the request may be a repeat.
func unlock(r *server.Request, name api.StateName) error {
	if err := r.Caller.Require(acl.Plan, string(name)); err != nil {
		return err
	}
	w, err := r.Workspaces.GetOrDefault(r.Context(), r.Caller, name)
	if err != nil {
		return err
	}
	lockID, err := r.States.OwnLock(r.Context(), r.Caller, name, lockIDInPath(r))
	if err != nil {
		return err
	}
	if !w.Locked() {
		return replyLocked(r, w, false)
	}
	held := w.State.Lock
	if lockID == "" {
		// Clients look for these words. Without them, they report that the workspace is not locked.
		return problem.New(problem.Conflict, "%s is locked by User %s", name, held.Actor).Hint("force-unlock ends that lock")
	}
	if _, err := r.States.Unlock(r.Context(), r.Caller, name, state.Release{ID: lockID, Who: held.Who}); err != nil {
		return err
	}
	return replyLocked(r, w, held.ID != lockID)
}

func forceUnlock(r *server.Request, name api.StateName) error {
	w, err := r.Workspaces.GetOrDefault(r.Context(), r.Caller, name)
	if err != nil {
		return err
	}
	if _, err := r.States.Unlock(r.Context(), r.Caller, name, state.Release{}); err != nil {
		return err
	}
	return replyLocked(r, w, false)
}
