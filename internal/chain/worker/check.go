package worker

import (
	"context"
	"encoding/json"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/client"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

// This file asks the server about a plan. Runs on a worker and on the user's own machine both go through here.

const (
	// maxAttributesSize limits the attributes that are stored of one module's plan, as JSON. The resources past it have only their addresses.
	maxAttributesSize = 4 << 20
	// upgradeRetryPause is the wait after a request has met only members of the first release.
	upgradeRetryPause = time.Second
)

func checkParamsOf(proposal runner.Proposal) api.CheckParams {
	return api.CheckParams{
		Module: proposal.Module, State: proposal.State, Commit: proposal.Commit, Digest: proposal.Digest(),
		Changes: uint64(len(proposal.Resources) + proposal.Outputs), Destructive: proposal.Destructive(),
		Provisional: proposal.Provisional, Restored: proposal.Restored, Replaces: proposal.Replaces, Moves: proposal.Moves,
		RefreshOnly: proposal.RefreshOnly,
	}
}

// askWithPlan calls ask without a body, and again with the plan's JSON if a policy needs that.
func askWithPlan(proposal runner.Proposal, ask func(body []byte) (api.Verdict, error)) (api.Verdict, error) {
	verdict, err := ask(nil)
	if verdict.Result != api.VerdictNeedsPlan {
		return verdict, err
	}
	body, err := proposal.ForPolicies(proposal.Hide)
	if err != nil {
		return api.Verdict{}, err
	}
	return ask(body)
}

// checkPlan takes a client with the run's token.
func checkPlan(ctx context.Context, c *client.Client, proposal runner.Proposal, confirmed bool) (api.Verdict, error) {
	params := checkParamsOf(proposal)
	params.Confirmed = confirmed
	return askWithPlan(proposal, func(body []byte) (api.Verdict, error) {
		params.Body = body
		return callUpgraded(ctx, c, api.CheckPlan, params)
	})
}

// checkUnread is Runner.CheckUnread. It takes a client with the run's token.
func checkUnread(ctx context.Context, c *client.Client, proposal runner.Proposal, confirmed bool) (passes bool, err error) {
	params := api.CheckParams{Module: proposal.Module, State: proposal.State, Commit: proposal.Commit, Digest: "unread", Unread: true, Confirmed: confirmed}
	verdict, err := callUpgraded(ctx, c, api.CheckPlan, params)
	return verdict.Result == api.VerdictPassed, err
}

// callUpgraded is client.Call for a run that an upgraded member has begun. Behind one address, the next member may be an older one.
func callUpgraded[Params, Reply any](ctx context.Context, c *client.Client, op api.Operation[Params, Reply], params Params) (Reply, error) {
	deadline := time.Now().Add(retryOutageFor)
	for {
		reply, err := client.Call(ctx, c, op, params)
		if !client.IsUnknownRoute(err) {
			return reply, err
		}
		if time.Now().After(deadline) {
			return reply, problem.New(problem.Unavailable, "only members of the first release answer, and they cannot check a plan").
				Hint("finish the upgrade, and run it again")
		}
		if !wait.For(ctx, upgradeRetryPause) {
			return reply, context.Cause(ctx)
		}
	}
}

// check is Runner.Check for a worker. It stores the changes of a plan that is not to be applied now.
func (t *task) check(ctx context.Context, proposal runner.Proposal) (api.Verdict, error) {
	verdict, err := checkPlan(ctx, t.client, proposal, false)
	if err != nil {
		return api.Verdict{}, err
	}
	if verdict.Result == api.VerdictPassed {
		return verdict, nil
	}
	if proposal.Replaces {
		t.approvalVoid.Store(true)
	}
	for part, changes := range inParts(proposal.Describe(proposal.Hide)) {
		_, err := callUpgraded(ctx, t.client, api.AddChanges, api.AddChangesParams{Module: proposal.Module, Part: uint64(part), Body: changes})
		if problem.KindOf(err) == problem.TooLarge {
			break // The plan's page counts what is missing, and the log has the plan's text.
		}
		if err != nil {
			return api.Verdict{}, err
		}
	}
	return verdict, nil
}

// inParts splits changes into lists that each fit in one request.
func inParts(changes []api.PlannedChange) [][]api.PlannedChange {
	var parts [][]api.PlannedChange
	var partSize, totalSize int
	for _, change := range changes {
		size := sizeOf(change)
		if size > batchSize || totalSize+size > maxAttributesSize {
			change.Omitted += len(change.Attributes)
			change.Attributes = nil
			size = sizeOf(change)
		}
		if len(parts) == 0 || partSize+size > batchSize {
			parts = append(parts, nil)
			partSize = 0
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], change)
		partSize += size
		totalSize += size
	}
	return parts
}

func sizeOf[T any](value T) int {
	text, _ := json.Marshal(value) // Only its size is wanted.
	return len(text)
}
