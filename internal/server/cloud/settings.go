package cloud

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

// settingsRoutes create a workspace, and read and change its settings.
func settingsRoutes() []server.Route {
	return []server.Route{
		route(http.MethodPost, "organizations/{org}/workspaces", createWorkspace),
		route(http.MethodPatch, workspaceByName, onWorkspace(updateWorkspace)),
		route(http.MethodPatch, workspaceByID, onWorkspace(updateWorkspace)),
		route(http.MethodPost, workspaceByID+"/relationships/tags", onWorkspace(addTags)),
		route(http.MethodDelete, workspaceByID+"/relationships/tags", onWorkspace(removeTags)),
		route(http.MethodGet, workspaceByID+"/tag-bindings", onWorkspace(listTagBindings)),
		route(http.MethodPatch, workspaceByID+"/tag-bindings", onWorkspace(addTagBindings)),
		route(http.MethodGet, workspaceByID+"/vars", onWorkspace(listVariables)),
		route(http.MethodGet, workspaceByID+"/all-vars", onWorkspace(listVariables)),
	}
}

// workspaceRequest is the data of a request that creates or changes a workspace.
type workspaceRequest struct {
	Attributes struct {
		Name             string  `json:"name"`
		ExecutionMode    string  `json:"execution-mode"`
		TerraformVersion *string `json:"terraform-version"`
		WorkingDirectory *string `json:"working-directory"`
	} `json:"attributes"`
	Relationships struct {
		Tags        document[[]resource[named]]      `json:"tags"`
		TagBindings document[[]resource[tagBinding]] `json:"tag-bindings"`
	} `json:"relationships"`
}

// tagBinding is a tag that may have a value.
type tagBinding struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

func (req workspaceRequest) change() api.WorkspaceChange {
	return api.WorkspaceChange{
		Execution:        req.Attributes.ExecutionMode,
		TerraformVersion: req.Attributes.TerraformVersion,
		WorkingDirectory: req.Attributes.WorkingDirectory,
		Tags:             tagsOf(req.Relationships.Tags.Data, req.Relationships.TagBindings.Data),
	}
}

func tagsOf(names []resource[named], bindings []resource[tagBinding]) map[string]string {
	tags := map[string]string{}
	for _, tag := range names {
		tags[tag.Attributes.Name] = ""
	}
	for _, binding := range bindings {
		tags[binding.Attributes.Key] = binding.Attributes.Value
	}
	return tags
}

func createWorkspace(r *server.Request) error {
	req, err := decode[workspaceRequest](r)
	if err != nil {
		return err
	}
	r.State, err = api.WorkspaceName(r.PathValue("org"), req.Attributes.Name)
	if err != nil {
		return err
	}
	w, err := r.Workspaces.Create(r.Context(), r.Caller, r.State, req.change())
	if err != nil {
		return err
	}
	return replyWorkspace(r, http.StatusCreated, w)
}

func updateWorkspace(r *server.Request, name api.StateName) error {
	req, err := decode[workspaceRequest](r)
	if err != nil {
		return err
	}
	_, ownName := name.Workspace()
	if req.Attributes.Name != "" && req.Attributes.Name != ownName {
		return problem.New(problem.Invalid, "a workspace cannot be renamed through this route").
			Hint("`tfstate state mv %s ORG/NAME` moves its state, with the history", name.Arg())
	}
	w, err := changeExisting(r, name, req.change())
	if err != nil {
		return err
	}
	return replyWorkspace(r, http.StatusOK, w)
}

func changeExisting(r *server.Request, name api.StateName, change api.WorkspaceChange) (api.Workspace, error) {
	if _, err := r.Workspaces.Get(r.Context(), r.Caller, name); err != nil {
		return api.Workspace{}, err
	}
	return r.Workspaces.Set(r.Context(), r.Caller, name, change)
}

func addTags(r *server.Request, name api.StateName) error {
	return changeTags(r, name, func(tags map[string]string) api.WorkspaceChange { return api.WorkspaceChange{Tags: tags} })
}

func removeTags(r *server.Request, name api.StateName) error {
	return changeTags(r, name, func(tags map[string]string) api.WorkspaceChange {
		return api.WorkspaceChange{RemoveTags: slices.Collect(maps.Keys(tags))}
	})
}

func changeTags(r *server.Request, name api.StateName, changeFor func(tags map[string]string) api.WorkspaceChange) error {
	names, err := decode[[]resource[named]](r)
	if err != nil {
		return err
	}
	if _, err := changeExisting(r, name, changeFor(tagsOf(names, nil))); err != nil {
		return err
	}
	return replyEmpty(r, http.StatusNoContent)
}

func listTagBindings(r *server.Request, name api.StateName) error {
	w, err := r.Workspaces.Get(r.Context(), r.Caller, name)
	if err != nil {
		return err
	}
	return replyTagBindings(r, w)
}

func addTagBindings(r *server.Request, name api.StateName) error {
	bindings, err := decode[[]resource[tagBinding]](r)
	if err != nil {
		return err
	}
	w, err := changeExisting(r, name, api.WorkspaceChange{Tags: tagsOf(nil, bindings)})
	if err != nil {
		return err
	}
	return replyTagBindings(r, w)
}

func replyTagBindings(r *server.Request, w api.Workspace) error {
	var all []resource[tagBinding]
	for _, key := range slices.Sorted(maps.Keys(w.Tags)) {
		binding := tagBinding{Key: key, Value: w.Tags[key]}
		all = append(all, resource[tagBinding]{Type: "tag-bindings", ID: "tb-" + encodeName(key), Attributes: binding})
	}
	return replyList(r, all)
}

type variable struct {
	Key      string `json:"key"`
	Value    string `json:"value"`
	Category string `json:"category"`
	// HCL is set if the value is an expression, and not a string.
	HCL bool `json:"hcl"`
}

// listVariables is for import, which runs on the user's machine even if the workspace's runs are remote.
func listVariables(r *server.Request, name api.StateName) error {
	w, err := r.Workspaces.Get(r.Context(), r.Caller, name)
	if err != nil {
		return err
	}
	var all []resource[variable]
	for _, key := range slices.Sorted(maps.Keys(w.Vars)) {
		value := w.Vars[key]
		// As with -var, only a list or a map is an expression. The variable's type is not known here, so the text must tell.
		isCollection := strings.HasPrefix(value, "[") || strings.HasPrefix(value, "{")
		described := variable{Key: key, Value: value, Category: "terraform", HCL: isCollection}
		all = append(all, resource[variable]{Type: "vars", ID: "var-" + encodeName(key), Attributes: described})
	}
	return replyList(r, all)
}
