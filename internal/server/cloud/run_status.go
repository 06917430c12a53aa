package cloud

import (
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/chain/controller"
)

// This file words a remote run in the statuses of the protocol. It does no I/O.
//
// The clients decide their exit status by these words, and exit with 0 where they disagree.
// So those of a run, its plan and its apply all come from the same records.

const (
	statusPending  = "pending"
	statusErrored  = "errored"
	statusCanceled = "canceled"
	statusFinished = "finished"
)

func runStatus(run controller.RemoteRun) string {
	if run.Apply != nil {
		return statusWithApply(run.Apply.Result)
	}
	switch run.Plan.Result {
	case api.RunQueued:
		return statusPending
	case api.RunRunning:
		return "planning"
	case api.RunSucceeded:
		return "planned_and_finished"
	case api.RunAwaiting:
		if run.Saved {
			return "planned_and_saved"
		}
		return "planned"
	}
	// A client that is asking its question takes any other status for an approval.
	if wasPlanned(run.Plan) {
		return "discarded"
	}
	return phaseStatus(run.Plan.Result)
}

// wasPlanned reports whether the run has made a plan that no policy has denied.
func wasPlanned(plan api.Run) bool {
	return plan.Result == api.RunSucceeded || plan.HasEnded() && plan.Stage == api.StageApprove
}

func statusWithApply(result string) string {
	switch result {
	case api.RunQueued:
		return "apply_queued"
	case api.RunRunning:
		return "applying"
	case api.RunSucceeded:
		return "applied"
	}
	return phaseStatus(result)
}

// phaseStatus is the status of a plan or of an apply, by the result of the run that performs it.
func phaseStatus(result string) string {
	switch result {
	case api.RunQueued:
		return "queued"
	case api.RunRunning:
		return "running"
	case api.RunSucceeded:
		return statusFinished
	case api.RunCancelled:
		return statusCanceled
	}
	return statusErrored
}

func planStatus(plan api.Run) string {
	if wasPlanned(plan) {
		return statusFinished
	}
	return phaseStatus(plan.Result)
}

func applyStatus(run controller.RemoteRun) string {
	switch {
	case run.Apply != nil:
		return phaseStatus(run.Apply.Result)
	case run.Plan.HasEnded() && run.Plan.Result != api.RunAwaiting:
		return "unreachable"
	}
	return statusPending
}

func hasChanges(plan api.Run) bool {
	return slices.ContainsFunc(plan.Modules, func(m api.ModuleResult) bool { return m.IsUnapplied() || m.Status == api.ModuleDeclined })
}
