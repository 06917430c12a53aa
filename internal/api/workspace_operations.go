package api

import "tfstate/internal/auth/acl"

// MaxWorkspaceSettings limits the settings of one workspace, as JSON.
const MaxWorkspaceSettings = 256 << 10

// The operations on workspaces.
var (
	ListWorkspaces = declare[ListWorkspacesParams, Page[Workspace]](Spec{
		Method: "GET", Path: "/workspaces", Needs: credential,
		Summary:      "List the workspaces that the caller may read, by name",
		MayBeUnknown: true,
	})
	GetWorkspace = declare[StateParams, Workspace](Spec{
		Method: "GET", Path: "/workspace", Needs: onState(acl.Read),
		Summary:      "Describe a workspace, whose name is ORG/NAME",
		MayBeUnknown: true,
	})
	SetWorkspace = declare[SetWorkspaceParams, Workspace](Spec{
		Method: "POST", Path: "/workspace", Needs: onState(acl.Write),
		Summary: "Change a workspace's settings, and create it if there is none",
		Description: "To change what its remote runs use, the caller must also have `submit` on its pool, " +
			"and be able to read all the secrets that it names.",
		MaxBody: 2 * MaxWorkspaceSettings, Example: `{"execution":"remote","env":{"VSPHERE_PASSWORD":"vsphere/prod"}}`,
		MayBeUnknown: true,
	})
	DeleteWorkspace = declare[StateParams, Done](Spec{
		Method: "DELETE", Path: "/workspace", Needs: onState(acl.Write),
		Summary:      "Remove a workspace's settings, and delete its state",
		Description:  "The state can be restored, and the settings cannot.",
		MayBeUnknown: true,
	})
)

// ListWorkspacesParams selects workspaces.
type ListWorkspacesParams struct {
	// Organization is by default all of them.
	Organization string `query:"organization"`
	Paging
}

// SetWorkspaceParams is for SetWorkspace.
type SetWorkspaceParams struct {
	StateParams
	Body WorkspaceChange
}
