package worker

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"os"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tfconfig"
)

// This file has what differs for the remote run of a workspace.

// executeRemote plans what a user's client has uploaded, or applies the plan of that.
func (t *task) executeRemote(ctx context.Context) ([]api.ModuleResult, error) {
	text, err := t.download(ctx, api.PartSpec)
	if err != nil {
		return nil, err
	}
	var spec api.RemoteSpec
	if err := json.Unmarshal(text, &spec); err != nil {
		return nil, err
	}
	archive, err := t.openArchive(ctx)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	prepared, err := t.prepareRemote(spec, archive)
	if err != nil {
		return nil, err
	}
	opts := runner.Options{LockTimeout: stateLockTimeout, PlanOnly: t.Speculative, Speculative: t.Speculative, NoStateLocks: t.Speculative}
	opts = opts.With(spec.RunOptions(), prepared.Names())
	opts.Remote.Host = spec.Host
	opts.Remote.CalledModules = archive.CalledModules(prepared.Modules[0].Path)
	if opts.Approved, err = t.approvedPlans(ctx); err != nil {
		return nil, err
	}
	t.runner.Approve = func(context.Context, runner.Proposal) error {
		return errors.New("it is not the plan that was approved")
	}
	if !t.Speculative && !t.Approved {
		t.runner.Approve = func(context.Context, runner.Proposal) error { return runner.ErrAwaiting }
		t.keepPlans()
	}
	if spec.Saved && !t.Speculative && !t.Approved {
		opts.Remote.KeepJSON = func(plan, forShow []byte) { t.planJSON, t.planForShow = plan, forShow }
	}
	return t.runner.Apply(ctx, prepared, opts)
}

func (t *task) openArchive(ctx context.Context) (archive *source.Archive, err error) {
	if err := os.MkdirAll(t.cfg.Host.WorkDir, 0o700); err != nil {
		return nil, err
	}
	err = client.Stream(ctx, t.client, api.GetRunPart, api.RunPartParams{Part: api.PartSource}, func(resp *http.Response) (err error) {
		archive, err = source.OpenArchive(ctx, resp.Body, t.cfg.Host.WorkDir)
		return err
	})
	return archive, err
}

func (t *task) prepareRemote(spec api.RemoteSpec, archive *source.Archive) (*runner.Prepared, error) {
	c := chain.OfRemoteRun(t.id, spec)
	root, err := archive.Root(c.Modules[0].Path)
	if err != nil {
		return nil, err
	}
	given, err := valuesOf(spec)
	if err != nil {
		return nil, err
	}
	return t.runner.Host.Prepare(c, map[string]runner.Source{api.RootModule: {Snapshot: root}}, "", given)
}

// valuesOf returns the values of the workspace's variables, and those of the user, which win.
func valuesOf(spec api.RemoteSpec) (chain.Given, error) {
	given := chain.Given{Vars: maps.Clone(spec.Vars), VarFiles: tfconfig.Values{}}
	for name, expression := range spec.Variables {
		values, err := tfconfig.ReadValues(source.File{Path: "its value", Data: []byte("value = " + expression + "\n")})
		if err != nil {
			return given, problem.New(problem.Invalid, "variable %.80q: %w", name, err)
		}
		given.VarFiles[name] = tfconfig.Value{JSON: values["value"].JSON, Where: "your value"}
		delete(given.Vars, name)
	}
	return given, nil
}

// remoteOutcome completes the outcome of a remote run. Its message is the last that the user's client shows.
func (t *task) remoteOutcome(ctx context.Context, outcome api.RunOutcome, runErr error) api.RunOutcome {
	if outcome.Result == api.RunFailed {
		outcome.Message = describeRemoteFailure(outcome, runErr)
	}
	if t.planJSON == nil || outcome.Result != api.RunAwaiting && outcome.Result != api.RunSucceeded {
		return outcome
	}
	var planErr, showErr error
	outcome.PlanJSON, planErr = t.upload(ctx, t.planJSON)
	outcome.PlanForShow, showErr = t.upload(ctx, t.planForShow)
	if err := errors.Join(planErr, showErr); err != nil {
		return api.RunOutcome{Result: api.RunFailed, Message: "the plan could not be stored: " + err.Error(), Modules: outcome.Modules}
	}
	return outcome
}

// describeRemoteFailure does not speak of modules, since the user knows of only one.
func describeRemoteFailure(outcome api.RunOutcome, runErr error) string {
	if len(outcome.Modules) == 0 || outcome.Modules[0].Status != api.ModuleFailed {
		return describeFailure(outcome, runErr)
	}
	root := outcome.Modules[0]
	return strings.TrimSuffix(root.Message+"\nhint: "+root.Hint, "\nhint: ")
}
