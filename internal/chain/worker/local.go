package worker

import (
	"context"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// maxDetail keeps the request that begins a run within its limit.
const maxDetail = 1000

// Local takes a run on the user's own machine through the same stages as a worker's.
type Local struct {
	// Runner has the user's own client. Its Approve asks the user.
	Runner runner.Runner
	ID     api.InstanceID
	// Kind is api.RunPlan, api.RunApply, api.RunDestroy or api.RunExec.
	Kind string
	// Detail is as in api.LocalRun.
	Detail string
	// Confirmed is set if the user has agreed to all plans beforehand.
	Confirmed bool
	// Override is the reason for applying the plans even if a policy denies them.
	Override string
	// OnSubmitted is called first if the cluster also runs this instance.
	OnSubmitted func()
}

// Perform calls work with a runner whose plans the server checks. A run that only plans leaves no record.
func (l Local) Perform(ctx context.Context, work func(*runner.Runner) ([]api.ModuleResult, error)) ([]api.ModuleResult, error) {
	if l.Kind == api.RunPlan {
		l.Runner.Check = l.preview
		return work(&l.Runner)
	}
	request := api.LocalRun{Kind: l.Kind, Detail: problem.Shorten(l.Detail, maxDetail), Who: runner.UserAtHost(), Override: l.Override}
	begun, err := client.Call(ctx, l.Runner.Client, api.BeginRun, api.BeginRunParams{InstanceID: l.ID, Body: request})
	if client.IsUnknownRoute(err) {
		return work(&l.Runner) // A cluster that has a member of the first release has no policies.
	}
	if err != nil {
		return nil, err
	}
	if begun.Submitted {
		l.OnSubmitted()
	}
	runClient := l.Runner.Client.WithToken(begun.Token)
	reportCtx, stopReporting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReporting()
	go keepLocalRunAlive(reportCtx, runClient)

	results, runErr := work(l.checkedBy(runClient))
	outcome := l.outcome(ctx, results, runErr)
	// If this fails, the run is soon listed as one that stopped answering.
	_, _ = client.Call(reportCtx, runClient.WithRetryFor(0), api.FinishRun, api.FinishParams{Body: outcome})
	return results, runErr
}

// keepLocalRunAlive goes on after a refusal, since a member of the first release refuses every heartbeat of a local run.
// If the run's record is really lost, its next check fails. An apply that has begun is left to its locks.
func keepLocalRunAlive(ctx context.Context, runClient *client.Client) {
	for ctx.Err() == nil {
		sendHeartbeats(ctx, runClient, func(error) {})
	}
}

func (l Local) preview(ctx context.Context, proposal runner.Proposal) (api.Verdict, error) {
	verdict, err := askWithPlan(proposal, func(body []byte) (api.Verdict, error) {
		params := api.EvaluateParams{InstanceID: l.ID, Module: proposal.Module, State: proposal.State, Commit: proposal.Commit, Body: body}
		return client.Call(ctx, l.Runner.Client, api.EvaluatePolicies, params)
	})
	if client.IsUnknownRoute(err) {
		return api.Verdict{Result: api.VerdictPlanned}, nil
	}
	return verdict, err
}

// checkedBy returns a runner that has each plan checked, then asks the user, and then tells the server of their answer.
func (l Local) checkedBy(runClient *client.Client) *runner.Runner {
	checked := l.Runner
	checked.Check = func(ctx context.Context, proposal runner.Proposal) (api.Verdict, error) {
		return checkPlan(ctx, runClient, proposal, l.Confirmed)
	}
	checked.CheckUnread = func(ctx context.Context, proposal runner.Proposal) (bool, error) {
		return checkUnread(ctx, runClient, proposal, l.Confirmed)
	}
	checked.Approve = func(ctx context.Context, proposal runner.Proposal) error {
		if err := l.Runner.Approve(ctx, proposal); err != nil {
			return err
		}
		if _, err := checkPlan(ctx, runClient, proposal, true); err != nil {
			return problem.New(problem.KindOf(err), "%w", err).Hint("the server did not take the approval: %s", err)
		}
		return nil
	}
	return &checked
}

func (l Local) outcome(ctx context.Context, results []api.ModuleResult, runErr error) api.RunOutcome {
	outcome := api.RunOutcome{Result: api.RunSucceeded, Message: describeSuccess(l.Kind, results), Modules: api.LimitResources(results)}
	if runErr == nil {
		return outcome
	}
	outcome.Message = strings.ReplaceAll(runErr.Error(), "\n", "; ")
	wasStopped := ctx.Err() != nil || anyHasStatus(results, api.ModuleDeclined)
	switch {
	case results == nil && runner.IsBusy(runErr):
		outcome.Result = api.RunDeferred
	case wasStopped && !anyHasStatus(results, api.ModuleFailed):
		outcome.Result = api.RunCancelled
	default:
		outcome.Result = api.RunFailed
	}
	return outcome
}
