package api

import (
	"strings"

	"tfstate/internal/auth/acl"
)

// The remote runs of a workspace are kept like those of an instance of a chain, and share its operations.
// The instance is named ORG/NAME, which no other can be, and its one module has the workspace's state.
const (
	// WorkspacesChain is the chain of every such instance.
	WorkspacesChain = "workspaces"
	// RootModule is the name of its module.
	RootModule = "root"
)

// InstanceOfWorkspace returns the instance that has a workspace's runs.
func InstanceOfWorkspace(workspace StateName) InstanceID {
	return InstanceID{Chain: WorkspacesChain, Instance: string(workspace)}
}

// IsWorkspace reports whether the instance stands for a workspace. Its Name is then that of the workspace.
func (id InstanceID) IsWorkspace() bool {
	return id.Chain == WorkspacesChain && strings.Contains(id.Instance, "/")
}

// CancelRemoteRun stops a remote run.
var CancelRemoteRun = declare[CancelRemoteParams, Done](Spec{
	Method: "POST", Path: "/workspace/cancel", Needs: onModules(acl.Plan), ForWorkspaces: true,
	Summary:     "Stop a workspace's remote run, or discard its plan",
	Description: "The chain is `workspaces`, and the instance is ORG/NAME. Unless the run is speculative, this takes `write` on the workspace.",
})

// CancelRemoteParams is for CancelRemoteRun.
type CancelRemoteParams struct {
	InstanceID
	// Run is a run's name or number.
	Run string `query:"run,required"`
}

// RemoteSpec is what a remote run is to plan, besides the files that were uploaded.
type RemoteSpec struct {
	Engine string `json:"engine"`
	// WorkingDirectory, Vars and Env are the workspace's settings when the run was queued.
	WorkingDirectory string            `json:"working_directory,omitempty"`
	Vars             map[string]string `json:"vars,omitempty"`
	Env              map[string]string `json:"env,omitempty"`
	// Variables are the user's own, each in HCL. They win over Vars.
	Variables map[string]string `json:"variables,omitempty"`
	// Targets and Replace have addresses.
	Targets     []string `json:"targets,omitempty"`
	Replace     []string `json:"replace,omitempty"`
	Destroy     bool     `json:"destroy,omitempty"`
	RefreshOnly bool     `json:"refresh_only,omitempty"`
	NoRefresh   bool     `json:"no_refresh,omitempty"`
	// Saved is set for `plan -out`.
	Saved bool `json:"saved,omitempty"`
	// Host is the name by which the user's client knows the cluster.
	Host string `json:"host,omitempty"`
}

// RunOptions returns those of the spec's options that the retry of a chain also has.
func (s RemoteSpec) RunOptions() RunOptions {
	opts := RunOptions{RefreshOnly: s.RefreshOnly}
	for _, address := range s.Targets {
		opts.Targets = append(opts.Targets, RootModule+":"+address)
	}
	for _, address := range s.Replace {
		opts.Replace = append(opts.Replace, RootModule+":"+address)
	}
	return opts
}
