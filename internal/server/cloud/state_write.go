package cloud

import (
	"errors"
	"net/http"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/state"
)

// A client first asks for URLs to upload to. Those would take no token, and a save would be several requests that
// can each fail. So it gets the answer of a server that has no such URLs, and sends the state in a second request.

// errNoState has the words that clients look for.
var errNoState = problem.New(problem.Invalid, "param is missing or the value is empty: state").
	Hint(`tfstate has no upload URLs; send the state in the attribute "state", as base64`)

// bodyFactor limits a request to this many times the largest state. Base64 adds a third, and the plain JSON is larger than the state.
const bodyFactor = 8

func (cfg Config) write(r *server.Request, name api.StateName) error {
	// The service checks this again, but only after a part of the body has been read.
	if !r.Caller.CouldWrite(string(name)) {
		if err := r.Caller.Require(acl.Write, string(name)); err != nil {
			return err
		}
	}
	body, err := openStateBody(cfg.Transfer.Body(r), bodyFactor*cfg.StateSize+maxBody)
	if errors.Is(err, errNoState) {
		// Every save begins so. It is no failure, and is not to be logged as one.
		writeError(r, withStatus(http.StatusUnprocessableEntity, err))
		return nil
	}
	if err != nil {
		return err
	}
	lockID, err := r.States.OwnLock(r.Context(), r.Caller, name, lockIDInPath(r))
	if err != nil {
		return err
	}
	upload := state.Upload{Name: name, Body: body, Size: -1, LockID: lockID, Mode: state.ModeBackend}
	// Under a lock, the rules take any serial and lineage anyway. They must, since the cloud block never says that a push is forced.
	if body.force && lockID == "" {
		upload.Mode = state.ModeForcePush
	}
	out, err := cfg.Transfer.Write(r, r.States, upload)
	if problem.KindOf(err) == problem.NoSpace && lockID != "" {
		// This may be the only record of what an apply has created, so the client should keep trying while space is freed.
		return withStatus(http.StatusInsufficientStorage, err)
	}
	if err != nil {
		return err
	}
	return reply(r, http.StatusCreated, stateVersionResource(name, *out.Version))
}
