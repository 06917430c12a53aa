package worker

import (
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
)

// A member refuses a body with a field that it does not know. During an upgrade a worker may meet one of the first
// release, and then repeats its report with only the fields that this had.

func resultForFirstRelease(result api.ModuleResult) api.ModuleResult {
	result.Changes = api.Changes{Add: result.Add, Change: result.Change, Destroy: result.Destroy}
	result.Resources = nil
	result.ResourcesOmitted = 0
	result.Hooks = nil
	return result
}

func eventsForFirstRelease(events []api.Event) []api.Event {
	events = slices.Clone(events)
	for i, event := range events {
		if event.Result != nil {
			events[i].Result = new(resultForFirstRelease(*event.Result))
		}
	}
	return events
}

func outcomeForFirstRelease(outcome api.RunOutcome) api.RunOutcome {
	outcome.Modules = slices.Clone(outcome.Modules)
	for i, result := range outcome.Modules {
		outcome.Modules[i] = resultForFirstRelease(result)
	}
	return outcome
}

// isStaged is false if a member of the first release has given out the run. That member checks no plan.
func (t *task) isStaged() bool { return t.ModuleToken != "" }

// approveForFirstRelease decides in the server's place. Such a cluster has no policies, and no approval but manual.
func (t *task) approveForFirstRelease(policy chain.Policy, proposal runner.Proposal) error {
	if proposal.Replaces {
		t.approvalVoid.Store(true)
	}
	if policy.ManualApproval || proposal.Replaces || proposal.Moves {
		return runner.ErrAwaiting
	}
	return nil
}
