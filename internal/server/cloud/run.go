package cloud

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/chain/controller"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/terraform/tfconfig"
)

// runRef names a remote run. The IDs of the run, of its plan and of its apply differ only in their prefix.
type runRef struct {
	Workspace api.StateName `json:"w"`
	Name      string        `json:"n"`
}

func (ref runRef) id(prefix string) string {
	return prefix + encodeName(string(ref.Workspace)) + "." + ref.Name
}

func (ref runRef) instance() api.InstanceID { return api.InstanceOfWorkspace(ref.Workspace) }

func parseRunID(prefix, id string) (runRef, error) {
	workspace, name, err := splitID(prefix, id)
	if err == nil && (name == "" || len(name) > maxNameInID) {
		return runRef{}, problem.New(problem.Invalid, "%.60q is not the ID of a run", id)
	}
	return runRef{Workspace: workspace, Name: name}, err
}

// onRun returns the handler of a route whose path has an ID with this prefix.
func onRun(prefix string, handle func(*server.Request, runRef) error) func(*server.Request) error {
	return func(r *server.Request) error {
		ref, err := parseRunID(prefix, r.PathValue("id"))
		if err != nil {
			return err
		}
		r.State = ref.Workspace
		return handle(r, ref)
	}
}

func runRoutes(cfg Config) []server.Route {
	return []server.Route{
		route(http.MethodPost, "runs", createRun),
		route(http.MethodGet, "runs/{id}", onRun("run-", cfg.readRun)),
		route(http.MethodGet, "runs/{id}/run-events", onRun("run-", listRunEvents)),
		route(http.MethodPost, "runs/{id}/actions/apply", onRun("run-", applyRun)),
		route(http.MethodPost, "runs/{id}/actions/discard", onRun("run-", discardRun)),
		route(http.MethodPost, "runs/{id}/actions/cancel", onRun("run-", cancelRun)),
		route(http.MethodGet, workspaceByID+"/runs", onWorkspace(listRuns)),
		route(http.MethodGet, "organizations/{org}/runs/queue", listOrganizationQueue),
		{Method: http.MethodGet, Path: "/app/{org}/{workspace}/runs/{id}", Public: true, Handle: onRun("run-", redirectToConsole)},
	}
}

type runRequest struct {
	Destroy     bool     `json:"is-destroy"`
	Refresh     *bool    `json:"refresh"`
	RefreshOnly bool     `json:"refresh-only"`
	Targets     []string `json:"target-addrs"`
	Replace     []string `json:"replace-addrs"`
	AutoApply   bool     `json:"auto-apply"`
	SavePlan    bool     `json:"save-plan"`
	PlanOnly    bool     `json:"plan-only"`
	// GenerateConfig is -generate-config-out.
	GenerateConfig bool `json:"allow-config-generation"`
	// InvokeActions is -invoke.
	InvokeActions []string `json:"invoke-action-addrs"`
	Variables     []struct {
		Key   string `json:"key"`
		Value string `json:"value"`
	} `json:"variables"`
}

func createRun(r *server.Request) error {
	asked, err := decode[resource[runRequest]](r)
	if err != nil {
		return err
	}
	configurationID := asked.Relationships["configuration-version"].Data.ID
	switch {
	case configurationID == "":
		return problem.New(problem.Invalid, "a run needs a configuration version of its own").Hint("none is kept from earlier runs")
	case asked.Attributes.GenerateConfig || len(asked.Attributes.InvokeActions) > 0:
		return problem.New(problem.Invalid, "a remote run takes neither -generate-config-out nor -invoke").
			Hint("set TF_FORCE_LOCAL_BACKEND=1 to run that command on your own machine")
	}
	c, err := parseConfigurationID(configurationID)
	if err != nil {
		return err
	}
	r.State = c.Workspace
	workspace, err := r.Workspaces.Get(r.Context(), r.Caller, c.Workspace)
	if err != nil {
		return err
	}
	run, err := r.Chains.QueueRemote(r.Context(), r.Caller, controller.RemoteRequest{
		Workspace: workspace, Configuration: c.Name, Spec: asked.Attributes.spec(r),
		Speculative: c.isSpeculative() || asked.Attributes.PlanOnly, AutoApply: asked.Attributes.AutoApply,
	})
	if err != nil {
		return err
	}
	return reply(r, http.StatusCreated, runResource(r.Caller, c.Workspace, run))
}

func isOpenTofu(r *server.Request) bool { return strings.HasPrefix(r.UserAgent(), "OpenTofu") }

func (asked runRequest) spec(r *server.Request) api.RemoteSpec {
	spec := api.RemoteSpec{
		Engine: tfconfig.Terraform, Variables: map[string]string{}, Targets: asked.Targets, Replace: asked.Replace, Host: r.Host,
		Destroy: asked.Destroy, RefreshOnly: asked.RefreshOnly, NoRefresh: asked.Refresh != nil && !*asked.Refresh, Saved: asked.SavePlan,
	}
	if isOpenTofu(r) {
		spec.Engine = tfconfig.Tofu
	}
	for _, variable := range asked.Variables {
		spec.Variables[variable.Key] = variable.Value
	}
	return spec
}

type runAttributes struct {
	Status      string    `json:"status"`
	Message     string    `json:"message"`
	CreatedAt   time.Time `json:"created-at"`
	HasChanges  bool      `json:"has-changes"`
	Destroy     bool      `json:"is-destroy"`
	RefreshOnly bool      `json:"refresh-only"`
	PlanOnly    bool      `json:"plan-only"`
	SavePlan    bool      `json:"save-plan"`
	AutoApply   bool      `json:"auto-apply"`
	Actions     struct {
		Confirmable bool `json:"is-confirmable"`
		Discardable bool `json:"is-discardable"`
		Cancelable  bool `json:"is-cancelable"`
	} `json:"actions"`
	Permissions struct {
		CanApply   bool `json:"can-apply"`
		CanDiscard bool `json:"can-discard"`
		CanCancel  bool `json:"can-cancel"`
	} `json:"permissions"`
}

func runResource(caller auth.Caller, workspace api.StateName, run controller.RemoteRun) resource[runAttributes] {
	attributes := runAttributes{
		Status: runStatus(run), Message: run.Plan.Reason, CreatedAt: run.Plan.Started.Truncate(time.Second), HasChanges: hasChanges(run.Plan),
		Destroy: run.Destroy, RefreshOnly: run.RefreshOnly, PlanOnly: run.Plan.Speculative, SavePlan: run.Saved, AutoApply: run.AutoApply,
	}
	attributes.Actions.Confirmable = run.Plan.Result == api.RunAwaiting
	attributes.Actions.Discardable = attributes.Actions.Confirmable
	attributes.Actions.Cancelable = !run.Plan.HasEnded() || run.Apply != nil && !run.Apply.HasEnded()
	attributes.Permissions.CanApply = caller.Can(acl.Approve, string(workspace))
	attributes.Permissions.CanDiscard = attributes.Permissions.CanApply
	attributes.Permissions.CanCancel = caller.Can(acl.Write, string(workspace)) || run.Plan.Speculative && caller.Can(acl.Plan, string(workspace))
	ref := runRef{Workspace: workspace, Name: run.Plan.Name}
	return resource[runAttributes]{
		Type: "runs", ID: ref.id("run-"), Attributes: attributes,
		Relationships: relationships{
			"workspace": related("workspaces", workspaceID(workspace)),
			"plan":      related("plans", ref.id("plan-")),
			"apply":     related("applies", ref.id("apply-")),
		},
	}
}

func describeRun(r *server.Request, ref runRef) (controller.RemoteRun, error) {
	return r.Chains.DescribeRemote(r.Context(), r.Caller, ref.instance(), ref.Name)
}

func (cfg Config) readRun(r *server.Request, ref runRef) error {
	run, err := describeRun(r, ref)
	if err != nil {
		return err
	}
	var included []any
	includes := strings.Split(r.Query.Get("include"), ",")
	if slices.Contains(includes, "workspace") {
		workspace, err := r.Workspaces.Get(r.Context(), r.Caller, ref.Workspace)
		if err != nil {
			return err
		}
		included = append(included, workspaceResource(r.Caller, workspace))
	}
	if slices.Contains(includes, "plan") {
		plan, err := cfg.planResource(r, ref, run)
		if err != nil {
			return err
		}
		included = append(included, plan)
	}
	return reply(r, http.StatusOK, runResource(r.Caller, ref.Workspace, run), included...)
}

func listRuns(r *server.Request, workspace api.StateName) error {
	runs, err := r.Chains.ListRemote(r.Context(), r.Caller, api.InstanceOfWorkspace(workspace))
	if err != nil {
		return err
	}
	var all []resource[runAttributes]
	for _, run := range runs {
		all = append(all, runResource(r.Caller, workspace, run))
	}
	return replyList(r, all)
}

// listOrganizationQueue lists no run, since only workspaces have queues. A client fails if it cannot ask.
func listOrganizationQueue(r *server.Request) error { return replyList[runAttributes](r, nil) }

type runEvent struct {
	Action      string `json:"action"`
	Description string `json:"description"`
}

// listRunEvents says why a run that has just been queued must wait.
func listRunEvents(r *server.Request, ref runRef) error {
	run, err := describeRun(r, ref)
	if err != nil {
		return err
	}
	var events []resource[runEvent]
	if run.Plan.Result == api.RunQueued && run.Plan.Message != "" {
		// This is the one action whose description the clients print as it is.
		event := runEvent{Action: "ignored_policy_sets", Description: problem.Printable("The run is queued: " + run.Plan.Message + ".")}
		events = append(events, resource[runEvent]{Type: "run-events", ID: ref.id("re-"), Attributes: event})
	}
	return replyList(r, events)
}

func applyRun(r *server.Request, ref runRef) error {
	_, err := r.Chains.ApproveRemote(r.Context(), r.Caller, ref.instance(), ref.Name, "")
	return replyAccepted(r, err)
}

func discardRun(r *server.Request, ref runRef) error {
	_, err := r.Chains.RejectRemote(r.Context(), r.Caller, ref.instance(), ref.Name)
	return replyAccepted(r, err)
}

func cancelRun(r *server.Request, ref runRef) error {
	_, err := r.Chains.CancelRemote(r.Context(), r.Caller, ref.instance(), ref.Name)
	return replyAccepted(r, err)
}

func replyAccepted(r *server.Request, err error) error {
	if err != nil {
		return err
	}
	return replyEmpty(r, http.StatusAccepted)
}

// redirectToConsole serves the address that the clients print as the run's page. That page asks for the login.
func redirectToConsole(r *server.Request, ref runRef) error {
	id := ref.instance()
	query := url.Values{"chain": {id.Chain}, "instance": {id.Instance}, "run": {ref.Name}}
	http.Redirect(r.Writer, r.Request, "/ui/chain/plan?"+query.Encode(), http.StatusFound)
	return nil
}
