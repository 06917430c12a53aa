package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/gateway"
)

// This file gives an engine its backend. The variables of the http backend also reach terraform_remote_state,
// so they must serve for the gateway, for the cluster, and for any other server that the module reads from.

const (
	usernameVariable = gateway.EnvPrefix + "USERNAME"
	passwordVariable = gateway.EnvPrefix + "PASSWORD"
)

// isHTTPCredential reports whether an environment variable says how to log in to an http backend, or whom to trust.
func isHTTPCredential(name string) bool {
	return name == usernameVariable || name == passwordVariable || strings.HasPrefix(name, gateway.EnvPrefix+"CLIENT_")
}

// choosesState reports whether an environment variable could lead the engine to another state than the gateway's.
func choosesState(name string) bool {
	return name == workspaceVariable || (strings.HasPrefix(name, gateway.EnvPrefix) && !isHTTPCredential(name))
}

// inheritsBackendSetting is true for any environment variable that has nothing to do with backends.
func (j *job) inheritsBackendSetting(name string) bool {
	if j.record.OwnBackend {
		return true
	}
	if isHTTPCredential(name) {
		return j.config.MayReadRemoteState()
	}
	return !choosesState(name)
}

// openBackend starts the module's gateway, unless it has a backend of its own. It returns entries for the environment.
func (j *job) openBackend(ctx context.Context, moduleEnv []string) ([]string, error) {
	if j.record.OwnBackend && j.config.Backend != nil && j.config.Backend.Type == "http" {
		return nil, nil // That backend would send our credentials to someone else's server.
	}
	var trust []string
	var err error
	if j.config.MayReadRemoteState() {
		trust, err = gateway.Trust(j.Host.Authority, func(name string) string { return lookupEnv(moduleEnv, name) }, j.scratchDir())
		if err != nil {
			return nil, err
		}
	}
	login := j.ownLogin(moduleEnv)
	j.masker.Add(login.Password)
	if j.record.OwnBackend && login.Password != "" {
		return trust, nil
	}
	if j.record.OwnBackend {
		credentials, err := gateway.Credentials(j.Client.WithToken(cmp.Or(j.ModuleToken, j.Client.Token())))
		return append(trust, credentials...), err
	}
	stateLock, lose := context.WithCancelCause(context.Background())
	j.stateLock = stateLock
	j.gateway, err = gateway.Open(ctx, gateway.Config{
		Client: j.Client,
		Name:   j.stateOf(j.name),
		Token:  j.ModuleToken,
		Login:  login,
		Lost:   lose,
		Report: j.warnOfRefusal,

		Workspace: j.gatewayWorkspace(),
		Who:       UserAtHost(),
		// The run's token can write from the check until the run ends. Hooks, which get the gateway too, have passed no check.
		Guarded: j.ModuleToken != "",
	})
	if err != nil {
		return nil, err
	}
	cliConfig, err := j.configureWorkspace(moduleEnv)
	return slices.Concat(trust, j.gateway.Env(), cliConfig), err
}

func (j *job) warnOfRefusal(err error) {
	if j.early == nil {
		j.warnOf(j.name, err)
	}
}

// ownLogin returns the login that the module has for another server. It is empty if the run's token is to take its place.
// An inherited one gives way if it is only another token, or if the module reads from the cluster.
func (j *job) ownLogin(moduleEnv []string) gateway.Login {
	login := gateway.Login{Username: lookupEnv(moduleEnv, usernameVariable), Password: lookupEnv(moduleEnv, passwordVariable)}
	if slices.ContainsFunc(j.inputs.Env, func(entry chain.Env) bool { return entry.Name == passwordVariable }) {
		return login
	}
	if j.config.ReadsCluster || strings.HasPrefix(login.Password, api.TokenPrefix) {
		return gateway.Login{}
	}
	return login
}

// explainRemoteExecution replaces the error with which the remote backend refuses a plan that it would run remotely.
// Only the server knows the mode of a workspace, so that cannot be found out earlier.
func (j *job) explainRemoteExecution(err error) error {
	failure, byEngine := errors.AsType[*engine.Failure](err)
	backend := j.config.Backend
	if !byEngine || backend == nil || backend.Type != "remote" {
		return err
	}
	if !strings.Contains(failure.Summary, "currently not supported") {
		return err
	}
	return problem.New(problem.Invalid, "its \"remote\" backend at %s uses remote execution, which cannot save the plan that a chain applies", backend.Where).
		Hint("set the workspace's execution mode to local; or push its state with `tfstate state push %s FILE`, and use `backend: replace`",
			j.stateOf(j.name).Arg())
}
