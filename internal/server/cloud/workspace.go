package cloud

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/server"
	"tfstate/internal/state/workspace"
)

// The two paths of a workspace.
const (
	workspaceByName = "organizations/{org}/workspaces/{workspace}"
	workspaceByID   = "workspaces/{id}"
)

func workspaceRoutes() []server.Route {
	return []server.Route{
		route(http.MethodGet, workspaceByName, onWorkspace(readWorkspace)),
		route(http.MethodGet, workspaceByID, onWorkspace(readWorkspace)),
		route(http.MethodGet, "organizations/{org}/workspaces", listWorkspaces),
		route(http.MethodDelete, workspaceByName, onWorkspace(deleteWorkspace)),
		route(http.MethodDelete, workspaceByID, onWorkspace(deleteWorkspace)),
		route(http.MethodPost, workspaceByName+"/actions/safe-delete", onWorkspace(deleteEmptyWorkspace)),
		route(http.MethodPost, workspaceByID+"/actions/safe-delete", onWorkspace(deleteEmptyWorkspace)),
	}
}

// onWorkspace returns the handler of a route whose path names a workspace.
func onWorkspace(handle func(*server.Request, api.StateName) error) func(*server.Request) error {
	return func(r *server.Request) error {
		name, err := workspaceInPath(r)
		if err != nil {
			return err
		}
		return handle(r, name)
	}
}

type workspaceAttributes struct {
	Name          string `json:"name"`
	ExecutionMode string `json:"execution-mode"`
	// Operations is the older way to say that runs are remote.
	Operations       bool                 `json:"operations"`
	TerraformVersion string               `json:"terraform-version"`
	WorkingDirectory string               `json:"working-directory"`
	Locked           bool                 `json:"locked"`
	ResourceCount    *int                 `json:"resource-count,omitempty"`
	TagNames         []string             `json:"tag-names"`
	Permissions      workspacePermissions `json:"permissions"`
}

type workspacePermissions struct {
	CanReadStateVersions bool `json:"can-read-state-versions"`
	CanLock              bool `json:"can-lock"`
	CanUnlock            bool `json:"can-unlock"`
	CanForceUnlock       bool `json:"can-force-unlock"`
	CanUpdate            bool `json:"can-update"`
	CanDestroy           bool `json:"can-destroy"`
	CanForceDelete       bool `json:"can-force-delete"`
	CanQueueRun          bool `json:"can-queue-run"`
	CanQueueApply        bool `json:"can-queue-apply"`
	CanQueueDestroy      bool `json:"can-queue-destroy"`
}

func permissionsOf(caller auth.Caller, w api.Workspace) workspacePermissions {
	plan := caller.Can(acl.Plan, string(w.Name))
	write := caller.Can(acl.Write, string(w.Name))
	submit := caller.Can(acl.Submit, w.Pool)
	return workspacePermissions{
		CanReadStateVersions: true, CanLock: plan, CanUnlock: plan,
		CanForceUnlock: write, CanUpdate: write, CanDestroy: write, CanForceDelete: write,
		CanQueueRun: plan && submit, CanQueueApply: write && submit, CanQueueDestroy: write && submit,
	}
}

// workspaceResource describes a workspace to the caller.
func workspaceResource(caller auth.Caller, w api.Workspace) resource[workspaceAttributes] {
	org, name := w.Name.Workspace()
	attributes := workspaceAttributes{
		Name: name, ExecutionMode: w.Execution, Operations: w.Execution == api.ExecutionRemote,
		TerraformVersion: cmp.Or(w.TerraformVersion, workspace.Latest), WorkingDirectory: w.WorkingDirectory,
		Locked: w.Locked(), TagNames: []string{}, Permissions: permissionsOf(caller, w),
	}
	if w.State != nil {
		attributes.ResourceCount = w.State.Resources
	}
	for _, tag := range slices.Sorted(maps.Keys(w.Tags)) {
		// Terraform takes a tag that is listed here for one without a value.
		if w.Tags[tag] == "" {
			attributes.TagNames = append(attributes.TagNames, tag)
		}
	}
	return resource[workspaceAttributes]{
		Type: "workspaces", ID: workspaceID(w.Name), Attributes: attributes,
		Relationships: relationships{"organization": related("organizations", org)},
	}
}

func readWorkspace(r *server.Request, name api.StateName) error {
	w, err := r.Workspaces.Get(r.Context(), r.Caller, name)
	if err != nil {
		return err
	}
	return replyWorkspace(r, http.StatusOK, w)
}

// replyWorkspace answers with a workspace, under the ID by which the client is to know it from now on.
func replyWorkspace(r *server.Request, status int, w api.Workspace) error {
	described := workspaceResource(r.Caller, w)
	described.ID = idForClient(r, w)
	if clientVersion(r) != "" && w.Execution == api.ExecutionLocal {
		// Otherwise some commands would refuse a client of any other version, as they do with no other backend.
		described.Attributes.TerraformVersion = workspace.Latest
	}
	return reply(r, status, described)
}
