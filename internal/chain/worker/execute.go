package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source"
)

// This file downloads what a run is to apply, and calls the runner.

// stateLockTimeout is how long a run that has begun waits for someone who has just taken a state's lock.
const stateLockTimeout = 5 * time.Minute

// downloadError marks the failure to download a part of the run. Nothing has begun then, and a later run may well succeed.
type downloadError struct{ error }

func (e downloadError) Unwrap() error { return e.error }

func (t *task) download(ctx context.Context, part string) ([]byte, error) {
	content, err := client.Download(ctx, t.client, api.GetRunPart, api.RunPartParams{Part: part})
	if err != nil {
		return nil, downloadError{err}
	}
	return content, nil
}

func (t *task) execute(ctx context.Context) ([]api.ModuleResult, error) {
	if err := t.id.Check(); err != nil {
		return nil, err
	}
	opts := runner.Options{FailIfLocked: true, RemoveDestroyed: true, LockTimeout: stateLockTimeout}
	if t.Kind == api.RunDestroy {
		t.runner.Approve = func(context.Context, runner.Proposal) error { return nil }
		return t.runner.Destroy(ctx, &chain.Chain{InstanceID: t.id}, opts)
	}
	return t.planOrApply(ctx, opts)
}

func (t *task) planOrApply(ctx context.Context, opts runner.Options) ([]api.ModuleResult, error) {
	submission, err := t.submission(ctx)
	if err != nil {
		return nil, err
	}
	prepared, err := t.prepare(ctx, submission)
	if err != nil {
		return nil, err
	}
	if submission.Git != nil {
		t.paths = usedPaths(prepared)
	}
	opts.Approved, err = t.approvedPlans(ctx)
	if err != nil {
		return nil, err
	}
	opts = opts.With(t.Options, prepared.Names())
	opts.PlanOnly = t.Kind != api.RunApply
	opts.NoStateLocks = t.Kind == api.RunDrift || t.Speculative
	opts.Speculative = t.Speculative
	opts.FailIfLocked = !t.Speculative
	opts.Prune = submission.Prune
	t.runner.Approve = func(_ context.Context, proposal runner.Proposal) error {
		if t.isStaged() {
			return runner.ErrAwaiting // The server has said so.
		}
		return t.approveForFirstRelease(prepared.Policy, proposal)
	}
	if t.Kind != api.RunPlan { // The plans of that kind are only shown, and cannot be approved.
		t.runner.SavePlan = t.savePlan
		t.runner.SaveRest = func(rest runner.Plans) { t.rest = rest }
	}
	return t.runner.Apply(ctx, prepared, opts)
}

func (t *task) savePlan(module string, plan runner.SavedPlan) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.plans[module] = plan
}

func (t *task) submission(ctx context.Context) (api.Submission, error) {
	var submission api.Submission
	text, err := t.download(ctx, api.PartSpec)
	if err != nil {
		return submission, err
	}
	err = json.Unmarshal(text, &submission)
	if err == nil && t.FileCommit != "" && submission.Git != nil {
		submission.Text, err = t.fileAt(ctx, *submission.Git)
	}
	return submission, err
}

func (t *task) approvedPlans(ctx context.Context) (runner.Plans, error) {
	if !t.Approved {
		return runner.Plans{}, nil
	}
	packed, err := t.download(ctx, api.PartPlans)
	if err != nil {
		return runner.Plans{}, err
	}
	return runner.UnpackPlans(packed)
}

// uploadedSources returns the local modules that were uploaded with the submission.
func (t *task) uploadedSources(ctx context.Context, submission api.Submission) (map[string]*source.Snapshot, error) {
	if submission.Sources == "" {
		return nil, nil
	}
	stored := runner.RangesOf(t.client, api.GetRunPart, func(wanted api.ByteRange) api.RunPartParams {
		return api.RunPartParams{Part: api.PartSource, ByteRange: wanted}
	})
	return runner.OpenSources(ctx, func(ctx context.Context, offset, size int64, receive func(io.Reader) error) error {
		if err := stored(ctx, offset, size, receive); err != nil {
			return downloadError{err}
		}
		return nil
	})
}

func (t *task) prepare(ctx context.Context, submission api.Submission) (*runner.Prepared, error) {
	c, err := chain.FromSubmission(t.id, submission)
	if err != nil {
		return nil, err
	}
	uploaded, err := t.uploadedSources(ctx, submission)
	if err != nil {
		return nil, err
	}
	instance, err := client.Call(ctx, t.client, api.GetInstance, t.id)
	if err != nil {
		return nil, err
	}
	fetcher := t.fetcher(uploaded)
	if !submission.NewLayout {
		fetcher.OldLayout = runner.OldLayout(c, instance)
	}
	sources, err := fetcher.Fetch(ctx, c)
	t.tellOrigins(c)
	if err != nil {
		return nil, fmt.Errorf("fetch failed: %w", err)
	}
	given := chain.Given{Vars: submission.Vars, Only: chain.ModulesToRun(t.Options, c.Names())}
	given.VarFiles = chain.ValuesOf(submission.VarFiles)
	return t.runner.Host.WithMirrorOf(ctx, t.client).Prepare(c, sources, instance.Engine, given)
}

func (t *task) fetcher(uploaded map[string]*source.Snapshot) runner.Fetcher {
	return runner.Fetcher{
		Git:     t.runner.Host.Git(),
		Commits: t.Commits,
		Secret:  runner.SecretsOf(t.client),
		Local: func(_ context.Context, m *chain.Module) (*source.Snapshot, error) {
			snapshot := uploaded[m.Name]
			if snapshot == nil {
				return nil, problem.New(problem.Invalid, "its folder was not uploaded")
			}
			return snapshot, nil
		},
	}
}

// tellOrigins logs where each module comes from.
func (t *task) tellOrigins(c *chain.Chain) {
	for _, m := range c.Modules {
		origin := "the folder " + m.Path + ", as it was submitted"
		if m.Repo != "" {
			origin = fmt.Sprintf("%s at %s, path %s", m.Repo, cmp.Or(t.Commits[m.Name], m.Ref, "its default branch"), m.Path)
		}
		t.tell(api.Event{Type: api.EventLog, Module: m.Name, Step: api.StepFetch, Message: "From " + origin})
	}
}
