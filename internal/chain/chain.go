// Package chain reads chain files. It knows their formats, the order of a chain's modules, and which value reaches
// which variable. It does no I/O beyond reading the file, and the packages below it do the running.
//
// Begin with the type Chain. File.Parse makes one in three steps: yaml.go turns the text into Values, native.go,
// instances.go, foreign.go and module.go decode those, and graph.go links the modules. Chain.Wire then finds a value for each variable.
package chain

import (
	"slices"
	"time"

	"tfstate/internal/api"
)

// Chain is one instance of a chain, as its file describes it.
type Chain struct {
	api.InstanceID
	// File names the file in messages.
	File string
	// Foreign is set if the file was written for another tool.
	Foreign bool
	// Terrachain is set if that tool is terrachain.
	Terrachain bool
	// Guessed is set if the chain's name comes from that of the file, since neither its text nor the user gave one.
	Guessed bool
	// Instances has all that the file lists, or is nil if it lists none.
	Instances []string
	// NeedsNewRelease is set if the first release could not read the file.
	NeedsNewRelease       bool
	Engine, EngineVersion string
	Vars                  []Field
	// Modules are in the file's order.
	Modules []*Module
	Policy  Policy
	// Warnings tell of the parts of the file that were ignored.
	Warnings []string

	// env is for every module.
	env []Env
	// workspace is for the modules that name none.
	workspace string
	// firstLine is where the chain's YAML document begins. nextLine is where the next one does, or 0.
	firstLine, nextLine int
	// idInFile is the ID that the chain would have without --name and --instance.
	idInFile api.InstanceID
}

// Policy is how the cluster looks after a submitted chain. The controller stores it as JSON.
type Policy struct {
	ManualApproval bool `json:"manual_approval,omitempty"`
	// DestructiveApproval has only those plans wait that destroy, replace or forget something.
	DestructiveApproval bool `json:"destructive_approval,omitempty"`
	// NoSelfApproval keeps whoever submitted the spec, or started the run, from approving its plan.
	NoSelfApproval bool `json:"no_self_approval,omitempty"`
	// Protected lets only the chain's own runs and administrators write its states.
	Protected bool `json:"protected,omitempty"`
	// Retries is how often a run is repeated that has failed before it applied anything.
	Retries int `json:"retries,omitempty"`
	// Reads are patterns of the states whose outputs the chain's runs may read.
	Reads         []string      `json:"reads,omitempty"`
	PollInterval  time.Duration `json:"poll_interval"`
	DriftInterval time.Duration `json:"drift_interval,omitempty"`
	// DropIfDestroyFails drops a deleted chain even if its destroy fails.
	DropIfDestroyFails bool           `json:"release,omitempty"`
	Pool               string         `json:"pool"`
	Notify             []Notification `json:"notify,omitempty"`
	PullRequests       *PullRequests  `json:"pull_requests,omitempty"`
}

// The values of the key approval, from the weakest to the strongest.
const (
	ApprovalAuto        = "auto"
	ApprovalDestructive = "destructive"
	ApprovalManual      = "manual"
)

// Approval returns the value of the key approval.
func (p Policy) Approval() string {
	switch {
	case p.ManualApproval:
		return ApprovalManual
	case p.DestructiveApproval:
		return ApprovalDestructive
	}
	return ApprovalAuto
}

// NeedsApproval reports whether a plan with changes must wait for a person.
func (p Policy) NeedsApproval(destructive bool) bool {
	return p.ManualApproval || p.DestructiveApproval && destructive
}

// Notification is a webhook to call.
type Notification struct {
	URL string `json:"url"`
	// Secret names the key that signs the calls, if any.
	Secret string `json:"secret,omitempty"`
	// URLFrom names the secret that holds the address, if URL is empty.
	URLFrom string `json:"url_from,omitempty"`
	// Format is empty for tfstate's own.
	Format string `json:"format,omitempty"`
}

// The values of Notification.Format.
const (
	FormatTeams      = "teams"
	FormatGoogleChat = "google-chat"
)

// The values of Module.Backend.
const (
	BackendOwn     = "own"
	BackendReplace = "replace"
)

// Module is one module of a chain.
//
// Its JSON, and that of the types within it, is the input of Chain.Digest. So the tags and the order of the fields
// must not change, and a new field needs omitempty.
type Module struct {
	Name string `json:"Name"`
	Line int    `json:"-"`
	// Repo is empty for a local folder.
	Repo    string   `json:"Repo"`
	Ref     string   `json:"Ref"`
	Path    string   `json:"Path"`
	Include []string `json:"Include"`
	// Credentials names the secret that opens Repo.
	Credentials string `json:"Credentials"`
	HostKey     string `json:"HostKey"`
	// Needs are the modules that this one follows directly, whether the file says so under needs or under inputs.
	Needs []string `json:"Needs"`
	Args  []Field  `json:"Args"`
	// Fallbacks are values that count only if nothing else gives one, as TF_VAR_ variables do.
	Fallbacks []Field  `json:"Fallbacks"`
	Inputs    []Input  `json:"Inputs"`
	Secrets   []Secret `json:"Secrets"`
	Env       []Env    `json:"Env"`
	Backend   string   `json:"Backend"`
	// Cloud is set if the module belongs in HCP Terraform or Terraform Enterprise, whether its own code says so or not.
	Cloud          bool     `json:"Cloud"`
	PlanArguments  []string `json:"PlanArguments"`
	ApplyArguments []string `json:"ApplyArguments"`
	// VarFiles are relative to the module's folder.
	VarFiles []string `json:"VarFiles,omitempty"`
	// State is empty unless the file names one. See Chain.StateOf.
	State       api.StateName `json:"State,omitempty"`
	RenamedFrom string        `json:"RenamedFrom,omitempty"`
	Hooks       Hooks         `json:"Hooks,omitempty"`
	// Workspace is the value of terraform.workspace, from the module's key or else from the chain's. It is empty without either.
	Workspace string `json:"Workspace,omitempty"`
	// WithFile is set if the module is at the same commit as the file, which the cluster follows.
	WithFile bool `json:"WithFile,omitempty"`

	// besideFile is set if the module has its Repo from that file.
	besideFile bool
	// needsLine is the line of the key needs, or 0 if the module has no such key.
	needsLine int
}

// Included lists the files that must come along with the module's folder.
func (m *Module) Included() []string { return slices.Concat(m.Include, m.VarFiles) }

// Secret gives a variable the value of a stored secret.
type Secret struct {
	Variable string `json:"variable"`
	// Name is that of the stored secret. If there is a Recipe, the secret is generated at its first use.
	Name   string      `json:"name"`
	Recipe *api.Recipe `json:"recipe,omitempty"`
	Line   int         `json:"-"`
}

// Env is an environment variable. Its value is that of the secret named From if that is set, and otherwise Value.
type Env struct {
	Name  string `json:"name"`
	Value string `json:"value,omitempty"`
	From  string `json:"from,omitempty"`
}

// Module returns the module of that name, or nil.
func (c *Chain) Module(name string) *Module {
	for _, module := range c.Modules {
		if module.Name == name {
			return module
		}
	}
	return nil
}

// Names returns the names of the modules, in the file's order.
func (c *Chain) Names() []string {
	names := make([]string, len(c.Modules))
	for i, m := range c.Modules {
		names[i] = m.Name
	}
	return names
}
