package console

import "tfstate/internal/api"

// workspacePage lists the remote runs of a workspace. Each has the pages of a chain's run.
type workspacePage struct {
	About instanceLinks
	Runs  []api.Run
}

func showWorkspace(r *request) error {
	id := r.instance()
	runs, err := call(r, api.ListRuns, id)
	if err != nil {
		return err
	}
	return render(r, "workspace", pageInfo{Title: "Runs of " + id.String(), Section: "states", Refresh: 2}, workspacePage{About: instanceLinks{id}, Runs: runs.Items})
}

// remoteRunsLink returns "" unless the state is that of a workspace whose execution is remote.
func remoteRunsLink(r *request, stateName string) string {
	name, err := api.ParseWorkspaceName(stateName)
	if err != nil {
		return ""
	}
	workspace, err := call(r, api.GetWorkspace, api.OfState(name))
	if err != nil || workspace.Execution != api.ExecutionRemote {
		return ""
	}
	return chainLink(api.InstanceOfWorkspace(name))
}
