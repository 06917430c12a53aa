package v1

import (
	"tfstate/internal/api"
	"tfstate/internal/chain/controller"
	"tfstate/internal/server"
)

// ChainRoutes returns the routes of the operations on submitted chains.
func ChainRoutes() []server.Route {
	return []server.Route{
		handle(api.ListChains, withSecretsMasked(listChains, maskChains)),
		handle(api.GetChain, withSecretsMasked(getChain, maskStatus)),
		handle(api.SubmitChain, withSecretsMasked(submitChain, maskStatus)),
		handle(api.CompareChain, withSecretsMasked(compareChain, maskComparison)),
		handle(api.GetChainSpec, withSecretsMasked(getChainSpec, maskSpec)),
		handle(api.DeleteChain, deleteChain),
		handle(api.ApproveChain, approveChain),
		handle(api.RejectChain, rejectChain),
		handle(api.CancelChain, cancelChain),
		handle(api.CancelRemoteRun, cancelRemoteRun),
		handle(api.RetryChain, retryChain),
		handle(api.RetryChainWith, retryChainWith),
		handle(api.PauseChain, pauseChain),
		handle(api.ResumeChain, resumeChain),
		handle(api.GetChainGraph, getChainGraph),
		handle(api.ListRuns, withSecretsMasked(listRuns, maskRuns)),
		handle(api.GetPlan, withSecretsMasked(getPlan, maskPlan)),
		handle(api.GetRunLog, withSecretsMasked(getRunLog, maskLog)),
	}
}

func listChains(r *server.Request, p api.ListChainsParams) (api.Page[api.Chain], error) {
	query := controller.ListQuery{Prefix: p.Prefix, Attention: p.Attention, After: p.After, Limit: p.Limit}
	return r.Chains.List(r.Context(), r.Caller, query)
}

func getChain(r *server.Request, id api.InstanceID) (api.ChainStatus, error) {
	return r.Chains.Status(r.Context(), r.Caller, id)
}

func submitChain(r *server.Request, p api.SubmitParams) (api.ChainStatus, error) {
	return r.Chains.Submit(r.Context(), r.Caller, p.InstanceID, p.Body)
}

func compareChain(r *server.Request, p api.CompareParams) (api.Comparison, error) {
	return r.Chains.Compare(r.Context(), r.Caller, p)
}

func getChainSpec(r *server.Request, id api.InstanceID) (api.SubmittedSpec, error) {
	return r.Chains.Spec(r.Context(), r.Caller, id)
}

func deleteChain(r *server.Request, p api.DeleteChainParams) (api.Done, error) {
	return r.Chains.Delete(r.Context(), r.Caller, p)
}

func approveChain(r *server.Request, p api.ApproveParams) (api.Done, error) {
	return r.Chains.Approve(r.Context(), r.Caller, p)
}

func rejectChain(r *server.Request, p api.RejectParams) (api.Done, error) {
	return r.Chains.Reject(r.Context(), r.Caller, p.InstanceID, p.Plan)
}

func cancelChain(r *server.Request, seen api.SeenParams) (api.Done, error) {
	return r.Chains.Cancel(r.Context(), r.Caller, seen)
}

func cancelRemoteRun(r *server.Request, p api.CancelRemoteParams) (api.Done, error) {
	return r.Chains.CancelRemote(r.Context(), r.Caller, p.InstanceID, p.Run)
}

func retryChain(r *server.Request, seen api.SeenParams) (api.Done, error) {
	return r.Chains.Retry(r.Context(), r.Caller, seen)
}

func retryChainWith(r *server.Request, p api.RetryWithParams) (api.Done, error) {
	return r.Chains.RetryWith(r.Context(), r.Caller, p.InstanceID, p.Body)
}

func pauseChain(r *server.Request, id api.InstanceID) (api.Done, error) {
	return r.Chains.Pause(r.Context(), r.Caller, api.SeenParams{InstanceID: id}, true)
}

func resumeChain(r *server.Request, seen api.SeenParams) (api.Done, error) {
	return r.Chains.Pause(r.Context(), r.Caller, seen, false)
}

func getChainGraph(r *server.Request, id api.InstanceID) (api.ChainGraph, error) {
	return r.Chains.Graph(r.Context(), r.Caller, id)
}

func listRuns(r *server.Request, id api.InstanceID) (api.Page[api.Run], error) {
	return r.Chains.Runs(r.Context(), r.Caller, id)
}

func getPlan(r *server.Request, p api.GetPlanParams) (api.Plan, error) {
	return r.Chains.Plan(r.Context(), r.Caller, p)
}

func getRunLog(r *server.Request, p api.LogParams) (api.Log, error) {
	return r.Chains.ReadLog(r.Context(), r.Caller, p)
}
