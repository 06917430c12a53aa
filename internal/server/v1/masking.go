package v1

import (
	"encoding/json"
	"strconv"

	"tfstate/internal/api"
	"tfstate/internal/server"
	"tfstate/internal/state/mask"
)

// A worker masks the secrets that its run was given. This file masks the other stored secrets in what a run has reported.

// withSecretsMasked wraps a handler, so that hide is applied to its reply.
func withSecretsMasked[Params, Reply any](
	handler func(*server.Request, Params) (Reply, error), hide func(*mask.Set, *Reply),
) func(*server.Request, Params) (Reply, error) {
	return func(r *server.Request, params Params) (Reply, error) {
		reply, err := handler(r, params)
		if err != nil {
			return reply, err
		}
		secrets, err := r.Secrets.ToMask(r.Context(), r.Caller.Grants)
		hide(secrets, &reply)
		return reply, err
	}
}

func maskStatus(secrets *mask.Set, status *api.ChainStatus) {
	status.Message = secrets.Mask(status.Message)
	for i := range status.Conditions {
		status.Conditions[i].Message = secrets.Mask(status.Conditions[i].Message)
	}
	if status.Following != nil {
		status.Following.Problem = secrets.Mask(status.Following.Problem)
	}
	maskModules(secrets, status.Modules)
	maskPolicies(secrets, status.Policies)
	for _, outputs := range status.Outputs {
		for name, value := range outputs {
			if secrets.FindsInJSON(value) {
				outputs[name] = json.RawMessage(strconv.Quote(mask.Hidden))
			}
		}
	}
}

func maskChains(secrets *mask.Set, page *api.Page[api.Chain]) {
	for i := range page.Items {
		status := api.ChainStatus{Chain: page.Items[i]}
		maskStatus(secrets, &status)
		page.Items[i] = status.Chain
	}
}

func maskSpec(secrets *mask.Set, spec *api.SubmittedSpec) {
	spec.Text = secrets.Mask(spec.Text)
	for _, values := range []map[string]string{spec.Vars, spec.VarFileValues} {
		for name, value := range values {
			values[name] = secrets.Mask(value)
		}
	}
}

func maskComparison(secrets *mask.Set, comparison *api.Comparison) {
	for i := range comparison.Differences {
		difference := &comparison.Differences[i]
		difference.Before = secrets.Mask(difference.Before)
		difference.After = secrets.Mask(difference.After)
	}
}

func maskRuns(secrets *mask.Set, page *api.Page[api.Run]) {
	for i := range page.Items {
		maskRun(secrets, &page.Items[i])
	}
}

func maskRun(secrets *mask.Set, run *api.Run) {
	run.Reason = secrets.Mask(run.Reason)
	run.Message = secrets.Mask(run.Message)
	maskModules(secrets, run.Modules)
}

func maskLog(secrets *mask.Set, log *api.Log) {
	maskRun(secrets, &log.Run)
	for i := range log.Events {
		event := &log.Events[i]
		event.Message = secrets.Mask(event.Message)
		maskModules(secrets, event.Results)
		if event.Result != nil {
			maskModule(secrets, event.Result)
		}
	}
}

func maskPlan(secrets *mask.Set, plan *api.Plan) {
	maskRun(secrets, &plan.Run)
	if plan.AppliedBy != nil {
		maskRun(secrets, plan.AppliedBy)
	}
	maskPolicies(secrets, plan.Policies)
	for _, module := range plan.Modules {
		maskHooks(secrets, module.Hooks)
	}
	for i := range plan.Changes {
		change := &plan.Changes[i]
		maskAddresses(secrets, &change.PlannedResource)
		for j := range change.Attributes {
			attribute := &change.Attributes[j]
			attribute.Path = secrets.Mask(attribute.Path)
			attribute.Before = secrets.Mask(attribute.Before)
			attribute.After = secrets.Mask(attribute.After)
		}
	}
}

func maskModules(secrets *mask.Set, modules []api.ModuleResult) {
	for i := range modules {
		maskModule(secrets, &modules[i])
	}
}

func maskModule(secrets *mask.Set, module *api.ModuleResult) {
	module.Message = secrets.Mask(module.Message)
	maskHooks(secrets, module.Hooks)
	for i := range module.Resources {
		maskAddresses(secrets, &module.Resources[i])
	}
}

func maskHooks(secrets *mask.Set, hooks []string) {
	for i, line := range hooks {
		hooks[i] = secrets.Mask(line)
	}
}

func maskAddresses(secrets *mask.Set, resource *api.PlannedResource) {
	resource.Address = secrets.Mask(resource.Address)
	resource.PreviousAddress = secrets.Mask(resource.PreviousAddress)
}

func maskPolicies(secrets *mask.Set, results []api.PolicyResult) {
	for i := range results {
		results[i].Message = secrets.Mask(results[i].Message)
	}
}
