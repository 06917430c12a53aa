package runner

import (
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/chain"
	"tfstate/internal/host/textfile"
	"tfstate/internal/terraform/providers"
)

const (
	workspaceVariable = "TF_WORKSPACE"
	defaultWorkspace  = "default"
)

// gatewayWorkspace returns the workspace that the job's gateway must serve, or "" if the http backend will do.
func (j *job) gatewayWorkspace() string {
	if j.record.OwnBackend || j.inputs.Workspace == defaultWorkspace {
		return ""
	}
	return j.inputs.Workspace
}

// configureWorkspace leads the engine to a gateway that serves a workspace. It returns entries for the environment.
func (j *job) configureWorkspace(moduleEnv []string) ([]string, error) {
	blocks := j.remoteCredentials()
	if j.gatewayWorkspace() != "" {
		blocks += j.gateway.CLIConfig()
	}
	if blocks == "" {
		return nil, nil
	}
	own, err := providers.ReadCLIConfig(providers.Module{Engine: j.record.Engine, Scratch: j.scratchDir(), Env: moduleEnv})
	if err != nil {
		return nil, err
	}
	j.gatewayConfig, err = own.WriteWith("", blocks)
	return []string{j.gatewayConfig}, err
}

// warnOfWorkspace warns if a module may run in another workspace than it does by hand.
// A state does not say which workspace it came from, so there is no telling whether that changes the plan.
func (h Host) warnOfWorkspace(p *Prepared, m *chain.Module, report *chain.Report) {
	if m.Workspace != "" {
		return
	}
	if !p.hasOwnBackend(m) {
		if where := p.Configs[m.Name].Workspace; where != "" {
			report.Warn(m.Line, "module %s uses terraform.workspace at %s, which is %q here; "+
				"if its state came from another workspace, add `workspace: NAME`, or the plan will rename what depends on it",
				m.Name, where, defaultWorkspace)
		}
		return
	}
	named := lookupEnv(h.Environ, workspaceVariable) != "" ||
		slices.ContainsFunc(m.Env, func(entry chain.Env) bool { return entry.Name == workspaceVariable })
	selected := h.selectedWorkspace(p, m)
	if selected != "" && !named {
		report.Warn(m.Line, "module %s has the workspace %.100q selected in its folder, but a chain does not go by that; add `workspace: %.100[2]q`",
			m.Name, selected)
	}
}

// selectedWorkspace returns what `terraform workspace select` has chosen in a module's folder on this machine.
// It returns "" for the default.
func (h Host) selectedWorkspace(p *Prepared, m *chain.Module) string {
	if !h.Ambient || m.Repo != "" {
		return ""
	}
	dir := m.Path
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(filepath.Dir(p.File), dir)
	}
	text, _ := textfile.Read("file", filepath.Join(dir, ".terraform", "environment")) // Most modules have none.
	name := strings.TrimSpace(string(text))
	if name == defaultWorkspace {
		return ""
	}
	return name
}
