package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"tfstate/internal/problem"
	"tfstate/internal/terraform/engine"
)

// This file reads what a plan does from its JSON, and writes that JSON for --plan-json.

// modulePlan is the plan in a job's plan file. Unless it changes something, its Planned is empty.
type modulePlan struct {
	engine.Plan
	engine.Planned
	// unread is set if it has passed its check without having been read. Its Planned is empty then too.
	unread bool
}

// hide masks the module's secrets, and the sensitive values of its plan.
func (j *job) hide(text string) string {
	if j.hideWithPlan == nil {
		return j.masker.Mask(text)
	}
	return j.hideWithPlan(text)
}

// readPlanJSON completes a plan. That takes a process, which a plan without changes is spared unless its JSON is asked for.
func (j *job) readPlanJSON(ctx context.Context, made engine.Plan) (modulePlan, error) {
	plan := modulePlan{Plan: made}
	if !plan.Changed && j.PlanJSONDir == "" && j.Remote.KeepJSON == nil {
		return plan, nil
	}
	document, err := j.engine.Show(ctx, j.planFile(), j.earlyVariableArgs()...)
	if err != nil {
		return modulePlan{}, fmt.Errorf("read the plan as JSON: %w", err)
	}
	planned, err := engine.ReadPlan(document)
	if err != nil {
		return modulePlan{}, err
	}
	if err := j.keepJSON(ctx, document, planned); err != nil {
		return modulePlan{}, err
	}
	if j.RefreshOnly {
		planned = planned.AsRefresh()
	}
	if plan.Changed {
		plan.Planned = planned
		j.hideWithPlan = planned.Masking(j.masker.Mask)
		plan.Text = j.hide(plan.Text)
	}
	return plan, j.writePlanJSON(document)
}

// setEffects puts what is planned, or what has been done, in the job's result.
func (j *job) setEffects(effects engine.Effects) {
	j.result.Changes = effects.Changes
	j.result.Resources = nil
	for _, resource := range effects.Resources {
		// The key of a for_each may be a secret, if its variable is not marked as sensitive.
		resource.Address = j.hide(resource.Address)
		resource.PreviousAddress = j.hide(resource.PreviousAddress)
		j.result.Resources = append(j.result.Resources, resource)
	}
}

func (r *run) planJSONPath(module string) string { return filepath.Join(r.PlanJSONDir, module+".json") }

// clearPlanJSON makes the folder for --plan-json, and removes the modules' files from it.
// Otherwise the file of an earlier run would stand for a module that this one cannot plan.
func (r *run) clearPlanJSON(modules []string) error {
	if r.PlanJSONDir == "" {
		return nil
	}
	if err := os.MkdirAll(r.PlanJSONDir, 0o700); err != nil {
		return unusablePlanJSONDir(err)
	}
	for _, module := range modules {
		err := os.Remove(r.planJSONPath(module))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return unusablePlanJSONDir(err)
		}
	}
	return nil
}

func (j *job) writePlanJSON(document []byte) error {
	if j.PlanJSONDir == "" {
		return nil
	}
	// The temporary file is in the same folder, so that no secret is left elsewhere.
	err := renameio.WriteFile(j.planJSONPath(j.name), append(document, '\n'), 0o600, renameio.WithTempDir(j.PlanJSONDir))
	if err != nil {
		return unusablePlanJSONDir(err)
	}
	return nil
}

func unusablePlanJSONDir(err error) error {
	return problem.New(problem.Invalid, "cannot write the plans' JSON: %w", err).Hint("give --plan-json a folder that this user may write to")
}
