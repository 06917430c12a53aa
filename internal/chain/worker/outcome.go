package worker

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/state/mask"
	"tfstate/internal/terraform/engine"
)

// outcome says how the run ended. Interrupt is the reason for which it was interrupted, or nil.
func (t *task) outcome(ctx context.Context, results []api.ModuleResult, runErr, interrupt error) api.RunOutcome {
	var outputs api.Outputs
	if results != nil && t.Kind == api.RunApply && !t.id.IsWorkspace() {
		outputs = t.outputs(ctx)
	}
	var outcome api.RunOutcome
	switch {
	case interrupt == nil && t.rest.Written != nil && isOnlyDenied(results):
		outcome = t.awaitApproval(ctx, results) // An administrator may override the denial.
	case runErr != nil:
		outcome = t.outcomeOfError(results, runErr, interrupt)
	case len(t.plans) > 0:
		outcome = t.awaitApproval(ctx, results)
	case t.Kind == api.RunDrift && anyHasStatus(results, api.ModuleWaiting):
		outcome = api.RunOutcome{Result: api.RunFailed, Message: "a module could not be planned, since one of its inputs does not exist"}
	default:
		outcome = api.RunOutcome{Result: api.RunSucceeded, Message: describeSuccess(t.Kind, results)}
	}
	outcome.Modules = api.LimitResources(results)
	outcome.Outputs = outputs
	outcome.Paths = t.paths
	if t.id.IsWorkspace() {
		return t.remoteOutcome(ctx, outcome, runErr)
	}
	return outcome
}

// outcomeOfError tells a failure from a cancelled run, and from one that is deferred, which the controller starts again.
func (t *task) outcomeOfError(results []api.ModuleResult, runErr, interrupt error) api.RunOutcome {
	switch {
	case errors.Is(interrupt, errStopping) && !t.applying.Load():
		return api.RunOutcome{Result: api.RunDeferred, Message: errStopping.Error()}
	case errors.Is(interrupt, errCancelled) && !anyHasStatus(results, api.ModuleFailed):
		return api.RunOutcome{Result: api.RunCancelled}
	case results == nil && t.mayPassLater(runErr):
		return api.RunOutcome{Result: api.RunDeferred, Message: runErr.Error()}
	}
	return api.RunOutcome{Result: api.RunFailed, Message: strings.ReplaceAll(runErr.Error(), "\n", "; ")}
}

// mayPassLater reports whether a run that could not begin should simply be started again.
func (t *task) mayPassLater(err error) bool {
	_, inDownload := errors.AsType[downloadError](err)
	if inDownload || runner.IsBusy(err) {
		return true
	}
	// A check for drift is repeated at its own interval anyway.
	return problem.KindOf(err) == problem.Unavailable && t.Kind != api.RunDrift
}

// isOnlyDenied reports whether a policy has denied a plan, and nothing else has gone wrong.
func isOnlyDenied(results []api.ModuleResult) bool {
	return anyHasStatus(results, api.ModuleDenied) && !anyHasStatus(results, api.ModuleFailed)
}

func anyHasStatus(results []api.ModuleResult, status string) bool {
	return slices.ContainsFunc(results, func(result api.ModuleResult) bool { return result.Status == status })
}

// successWords has, for each kind of run, the words for its success.
var successWords = map[string]string{
	api.RunApply:   "applied",
	api.RunPlan:    "planned only",
	api.RunDrift:   "no drift",
	api.RunDestroy: "destroyed",
}

func describeSuccess(kind string, results []api.ModuleResult) string {
	if kind == api.RunExec {
		return "the command has succeeded"
	}
	var total api.Changes
	var removed []string
	for _, result := range results {
		total = total.Plus(result.Changes)
		if result.Status == api.ModuleRemoved {
			removed = append(removed, result.Name)
		}
	}
	text := successWords[kind] + " (" + total.Counts() + ")"
	if len(removed) > 0 {
		text += "; no longer in the file, and left alone without --prune: " + strings.Join(removed, ", ")
	}
	return text
}

// awaitApproval uploads the run's plans, and returns the outcome that asks for their approval.
func (t *task) awaitApproval(ctx context.Context, results []api.ModuleResult) api.RunOutcome {
	uploadID, err := t.uploadPlans(ctx)
	if err != nil {
		return api.RunOutcome{Result: api.RunFailed, Message: "the plan could not be stored: " + err.Error()}
	}
	return api.RunOutcome{Result: api.RunAwaiting, Message: t.describePlans(results), Plans: uploadID, PlansSummary: digestOfTexts(t.plans)}
}

func (t *task) uploadPlans(ctx context.Context) (uploadID string, err error) {
	plans := t.rest
	plans.Modules = maps.Clone(t.plans)
	maps.DeleteFunc(plans.Modules, func(_ string, plan runner.SavedPlan) bool { return plan.Provisional })
	packed, err := runner.PackPlans(plans)
	if err != nil {
		return "", err
	}
	return t.upload(ctx, packed)
}

func (t *task) upload(ctx context.Context, content []byte) (uploadID string, err error) {
	upload, err := client.Call(ctx, t.client, api.UploadPart, api.UploadParams{InstanceID: t.id, Body: content})
	return upload.ID, err
}

func (t *task) describePlans(results []api.ModuleResult) string {
	var modules []string
	for _, result := range results {
		if _, saved := t.plans[result.Name]; saved {
			modules = append(modules, result.Name+" ("+result.Counts()+")")
		}
	}
	slices.Sort(modules)
	subject := "a plan"
	switch {
	case t.Kind == api.RunDrift:
		subject = "it has drifted, and a plan"
	case t.approvalVoid.Load():
		subject = "the approved plan was void, and a new one"
	}
	return subject + " awaits approval: " + strings.Join(modules, ", ")
}

// digestOfTexts is equal for plans that read the same. Their files differ from one run to the next.
func digestOfTexts(plans map[string]runner.SavedPlan) string {
	sum := sha256.New()
	for _, module := range slices.Sorted(maps.Keys(plans)) {
		_, _ = fmt.Fprintf(sum, "%q %q\n", module, plans[module].Text)
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// outputs returns nil if they cannot be read, which leaves those in the chain's status as they are.
func (t *task) outputs(ctx context.Context) api.Outputs {
	modules, err := t.runner.Outputs(ctx, &chain.Chain{InstanceID: t.id})
	if err != nil {
		return nil
	}
	return outputsForStatus(modules)
}

// These limit the size of one output in a status, and of all together. `chain output` shows them whatever their size.
const (
	maxOutput  = 16 << 10
	maxOutputs = 256 << 10
)

// outputsForStatus hides the sensitive outputs, and leaves out what is too large.
func outputsForStatus(modules map[string]engine.Outputs) api.Outputs {
	all := api.Outputs{}
	room := maxOutputs
	for _, module := range slices.Sorted(maps.Keys(modules)) {
		all[module] = map[string]json.RawMessage{}
		for _, name := range slices.Sorted(maps.Keys(modules[module])) {
			// No value gets more than half of the room, which leaves some for the names of those that follow.
			value := valueForStatus(modules[module][name], min(maxOutput, room/2))
			room -= len(name) + len(value)
			if room > 0 {
				all[module][name] = value
			}
		}
	}
	return all
}

func valueForStatus(output engine.Output, maxSize int) json.RawMessage {
	if output.Sensitive {
		return json.RawMessage(strconv.Quote(mask.Hidden))
	}
	compact, _ := json.Marshal(output.Value) // It has been parsed before.
	if len(compact) > maxSize {
		return json.RawMessage(`"(too large for the status)"`)
	}
	return compact
}
