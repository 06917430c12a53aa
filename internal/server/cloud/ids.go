package cloud

import (
	"encoding/base64"
	"fmt"
	"math"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

// An ID spells the name that it stands for, so none is stored, and a state has one before it has settings.
//
//	ws-<name>            a workspace
//	ws-<name>.<lock ID>  the same, as one run of a client knows it; see lock.go
//	sv-<name>.<number>   a version of its state

func workspaceID(name api.StateName) string { return "ws-" + encodeName(string(name)) }

// parseWorkspaceID returns the name of the workspace's state.
func parseWorkspaceID(id string) (api.StateName, error) {
	name, _, err := splitID("ws-", id)
	return name, err
}

func stateVersionID(name api.StateName, number uint64) string {
	return fmt.Sprintf("sv-%s.%d", encodeName(string(name)), number)
}

// stateVersionInPath returns the version that a route names by {id}. It sets r.State.
func stateVersionInPath(r *server.Request) (api.StateName, uint64, error) {
	name, rest, err := splitID("sv-", r.PathValue("id"))
	if err != nil {
		return "", 0, err
	}
	r.State = name
	number, err := api.ParseNumber("the number in the ID", rest, 0, math.MaxInt64)
	return name, number, err
}

// splitID returns the workspace's name in an ID, and whatever follows it after a dot.
// It fails with Invalid, since a 404 could be taken for an empty state.
func splitID(prefix, id string) (name api.StateName, rest string, err error) {
	encoded, hasPrefix := strings.CutPrefix(id, prefix)
	encoded, rest, _ = strings.Cut(encoded, ".")
	text, decodeErr := base64.RawURLEncoding.DecodeString(encoded)
	name, nameErr := api.ParseWorkspaceName(string(text))
	if !hasPrefix || decodeErr != nil || nameErr != nil {
		return "", "", problem.New(problem.Invalid, "%.60q is not an ID that tfstate has given out", id).
			Hint("IDs from another server mean nothing here; read the workspace by its name")
	}
	return name, rest, nil
}

// workspaceInPath returns the workspace that a route names, by {id} or else by {org} and {workspace}. It sets r.State.
func workspaceInPath(r *server.Request) (name api.StateName, err error) {
	if id := r.PathValue("id"); id != "" {
		name, err = parseWorkspaceID(id)
	} else {
		name, err = api.WorkspaceName(r.PathValue("org"), r.PathValue("workspace"))
	}
	r.State = name
	return name, err
}
