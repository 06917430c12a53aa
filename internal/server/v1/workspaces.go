package v1

import (
	"tfstate/internal/api"
	"tfstate/internal/server"
	"tfstate/internal/state/workspace"
)

// WorkspaceRoutes returns the routes of the operations on workspaces.
func WorkspaceRoutes() []server.Route {
	return []server.Route{
		handle(api.ListWorkspaces, listWorkspaces),
		handle(api.GetWorkspace, getWorkspace),
		handle(api.SetWorkspace, setWorkspace),
		handle(api.DeleteWorkspace, deleteWorkspace),
	}
}

func listWorkspaces(r *server.Request, p api.ListWorkspacesParams) (api.Page[api.Workspace], error) {
	return r.Workspaces.List(r.Context(), r.Caller, workspace.Query{Organization: p.Organization, After: p.After, Limit: p.Limit})
}

func getWorkspace(r *server.Request, p api.StateParams) (api.Workspace, error) {
	return r.Workspaces.Get(r.Context(), r.Caller, p.Name)
}

func setWorkspace(r *server.Request, p api.SetWorkspaceParams) (api.Workspace, error) {
	return r.Workspaces.Set(r.Context(), r.Caller, p.Name, p.Body)
}

func deleteWorkspace(r *server.Request, p api.StateParams) (api.Done, error) {
	return r.Workspaces.Delete(r.Context(), r.Caller, p.Name)
}
