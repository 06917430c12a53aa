package api

import (
	"strings"
	"time"
	"unicode"

	"tfstate/internal/problem"
)

// The values of Workspace.Execution.
const (
	ExecutionLocal  = "local"
	ExecutionRemote = "remote"
)

// Workspace is a state as the cloud block and backend "remote" see it, with its settings.
type Workspace struct {
	// Name is ORG/NAME, which is also the name of its state.
	Name StateName `json:"name"`
	// Execution says where plan and apply run: on the user's machine, or on a worker.
	Execution string `json:"execution" enum:"local,remote"`
	// Pool is that of the workers which perform its remote runs.
	Pool string `json:"pool"`
	// Vars are Terraform variables for remote runs. Each value is written as for -var.
	Vars map[string]string `json:"vars"`
	// Env has the name of a stored secret for each variable of a remote run's environment.
	Env map[string]string `json:"env"`
	// WorkingDirectory is the root module's folder within what a remote run uploads.
	WorkingDirectory string `json:"working_directory,omitempty"`
	// TerraformVersion is at first that of the client which created the workspace.
	TerraformVersion string `json:"terraform_version,omitempty"`
	// Tags has an empty value for each tag that is only a name.
	Tags map[string]string `json:"tags"`
	// Updated is when the settings last changed. It is absent for a state that has never had any.
	Updated   time.Time `json:"updated,omitzero"`
	UpdatedBy string    `json:"updated_by,omitempty"`
	// State is absent while the workspace has no state, no lock and no refused write.
	State *State `json:"state,omitempty"`
	// Changed is set in the answer to a request that has changed it.
	Changed bool `json:"changed,omitempty"`
}

// Locked reports whether the workspace's state is locked.
func (w Workspace) Locked() bool { return w.State != nil && w.State.Lock != nil }

// WorkspaceChange has the settings to change. Whatever it leaves out stays as it is.
type WorkspaceChange struct {
	Execution string `json:"execution,omitempty" enum:"local,remote"`
	Pool      string `json:"pool,omitempty"`
	// WorkingDirectory is removed if it is the empty string.
	WorkingDirectory *string `json:"working_directory,omitempty"`
	// TerraformVersion is removed if it is the empty string, or "latest".
	TerraformVersion *string           `json:"terraform_version,omitempty"`
	Vars             map[string]string `json:"vars,omitempty"`
	// Env has the name of a stored secret for each variable.
	Env        map[string]string `json:"env,omitempty"`
	Tags       map[string]string `json:"tags,omitempty"`
	RemoveVars []string          `json:"remove_vars,omitempty"`
	RemoveEnv  []string          `json:"remove_env,omitempty"`
	RemoveTags []string          `json:"remove_tags,omitempty"`
}

// MaxWorkspacePart limits the name of an organization, and that of a workspace within it, in bytes.
const MaxWorkspacePart = 200

// ParseWorkspaceName checks ORG/NAME, and returns it as the name of the workspace's state.
func ParseWorkspaceName(text string) (StateName, error) {
	org, name, found := strings.Cut(text, "/")
	if !found {
		return "", problem.New(problem.Invalid, "%.80q names no organization", text).Hint("a workspace is ORG/NAME, such as acme/network")
	}
	return WorkspaceName(org, name)
}

// WorkspaceName checks the two parts of a workspace's name, and returns the name of its state.
func WorkspaceName(org, name string) (StateName, error) {
	if err := CheckOrganization(org); err != nil {
		return "", err
	}
	if err := checkWorkspacePart("a workspace", name); err != nil {
		return "", err
	}
	return ParseStateName(org + "/" + name)
}

// CheckOrganization fails for a name that no organization can have.
func CheckOrganization(org string) error {
	if org == "secrets" {
		return problem.New(problem.Invalid, "an organization cannot be named %q, since names under secrets/ are reserved", org)
	}
	return checkWorkspacePart("an organization", org)
}

// checkWorkspacePart refuses slashes and white space, as the clients do. It refuses a * so that a grant can name exactly one workspace.
func checkWorkspacePart(what, name string) error {
	hasBadCharacter := strings.ContainsAny(name, "/*") || strings.ContainsFunc(name, unicode.IsSpace) || !isPlainText(name)
	if hasBadCharacter || isDotSegment(name) || len(name) > MaxWorkspacePart {
		return problem.New(problem.Invalid, "%s cannot be named %.80q", what, name).
			Hint(`a name has up to %d bytes, holds no /, * or white space, and is not "." or ".."`, MaxWorkspacePart)
	}
	return nil
}

// Workspace splits the name of a workspace's state into that of the organization and that within it.
func (n StateName) Workspace() (org, name string) {
	org, name, _ = strings.Cut(string(n), "/")
	return org, name
}
