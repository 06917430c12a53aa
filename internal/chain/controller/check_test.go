package controller

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/state"
)

const (
	passed = api.VerdictPassed
	denied = api.VerdictDenied
	// deniesAll is a policy whose message quotes the plan.
	deniesAll = "package main\ndeny contains sprintf(\"not %s\", [input.word]) if true"
)

// stagedRun is a run with its tokens, which are looked up again for each request.
type stagedRun struct {
	*harness
	token, moduleToken string
	// modules is what the run reports at its end. Each check adds to it.
	modules *[]api.ModuleResult
}

func (h *harness) begin(kind string) stagedRun {
	h.t.Helper()
	claimed := h.offer(freeWorker)
	require.Equal(h.t, kind, claimed.Kind)
	return stagedRun{harness: h, token: claimed.Token, moduleToken: claimed.ModuleToken, modules: new([]api.ModuleResult)}
}

func (h *harness) callerOf(token string) auth.Caller {
	h.t.Helper()
	caller, err := h.tokens.Authenticate(h.ctx, token)
	require.NoError(h.t, err)
	return caller
}

func planOf(module, digest string) api.CheckParams {
	return api.CheckParams{Module: module, Digest: digest, Changes: 1}
}

func destructive(plan api.CheckParams) api.CheckParams {
	plan.Destructive = true
	return plan
}

func provisional(plan api.CheckParams) api.CheckParams {
	plan.Provisional = true
	return plan
}

// check sends a plan whose only value is sensitive.
func (r stagedRun) check(plan api.CheckParams) string {
	r.t.Helper()
	verdict, err := r.Check(r.ctx, r.callerOf(r.token), plan, strings.NewReader(`{"word":"hunter2"}`+"\n"+`{"word":"(sensitive)"}`))
	require.NoError(r.t, err)
	status := verdict.Result
	if status == passed {
		status = api.ModuleApplied
	}
	*r.modules = append(*r.modules, api.ModuleResult{Name: plan.Module, Status: status})
	return verdict.Result
}

func (r stagedRun) end(result string) {
	r.t.Helper()
	r.finish(r.callerOf(r.token), result, *r.modules...)
}

func (h *harness) writeAs(caller auth.Caller, module string) error {
	body := bytes.NewReader(fixture.Small("lineage", uint64(h.revision()), "note"))
	return errorOf(h.States.Write(h.ctx, caller, state.Upload{Name: shop.State(module), Body: body, Size: -1}))
}

func (h *harness) putDenyingPolicy(name string, match ...string) {
	h.t.Helper()
	_, err := h.Policies.Put(h.ctx, admin, name, api.PolicyRequest{Match: match, Files: []api.PolicyFile{{Path: "p.rego", Text: deniesAll}}})
	require.NoError(h.t, err)
}

// approvedRun has one run leave these plans, approves them, and returns the run that follows.
func (h *harness) approvedRun(approval api.ApproveParams, plans ...api.CheckParams) stagedRun {
	h.t.Helper()
	first := h.begin(api.RunApply)
	for _, plan := range plans {
		require.NotEqual(h.t, passed, first.check(plan))
	}
	first.end(awaiting)
	approval.InstanceID = shop
	approval.Plan = h.status().PendingPlan + h.status().DeniedPlan
	h.changed(h.Approve(h.ctx, admin, approval))
	return h.begin(api.RunApply)
}

func TestARunWritesOnlyTheStatesWhosePlansHavePassed(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile + "approval: destructive\n")
	h.writeState(shop.State("db"))
	run := h.begin(api.RunApply)
	require.Equal(t, api.StagePlan, h.runs()[0].Stage)
	require.ErrorContains(t, h.writeAs(h.callerOf(run.token), "app"), "no plan for it has passed")

	require.Equal(t, awaiting, run.check(destructive(planOf("db", "1"))))
	require.Equal(t, api.StageApprove, h.runs()[0].Stage)
	require.Equal(t, passed, run.check(planOf("app", "2")))
	require.Equal(t, api.StageApply, h.runs()[0].Stage)
	worker := h.callerOf(run.token)
	require.NoError(t, h.writeAs(worker, "app"))
	db := shop.State("db")
	for _, err := range []error{
		h.writeAs(worker, "db"), errorOf(h.States.Delete(h.ctx, worker, db)), errorOf(h.States.Rollback(h.ctx, worker, db, 1)),
		errorOf(h.States.Lock(h.ctx, worker, db, api.LockInfo{ID: "a", Operation: "OperationTypeApply"}, 0)),
	} {
		require.ErrorContains(t, err, "no plan for it has passed")
	}

	// A module gets one verdict, so a run cannot try again with other facts.
	require.Equal(t, awaiting, run.check(planOf("db", "1")))
	require.Equal(t, problem.Conflict, kindOf(h.Check(h.ctx, worker, planOf("db", "other"), nil)))

	modules := h.callerOf(run.moduleToken)
	require.NoError(t, errorOf(h.States.Describe(h.ctx, modules, db)))
	for _, err := range []error{
		h.writeAs(modules, "app"), errorOf(h.Check(h.ctx, modules, planOf("other", "3"), nil)),
		errorOf(h.Finish(h.ctx, modules, api.RunOutcome{Result: succeeded})), errorOf(h.Heartbeat(h.ctx, modules)),
		errorOf(h.Instances.Upload(h.ctx, modules, shop, "", strings.NewReader("code"))),
	} {
		require.Equal(t, problem.Forbidden, problem.KindOf(err))
	}

	// What comes late is kept only for a module that was being applied.
	run.end(awaiting)
	require.Equal(t, problem.Conflict, problem.KindOf(h.writeAs(h.callerOf(run.token), "app")))
	require.Equal(t, problem.Forbidden, problem.KindOf(h.writeAs(h.callerOf(run.token), "db")))
}

func TestAnApprovalCoversOnlyTheChangesThatWereShown(t *testing.T) {
	t.Parallel()
	shown := []api.CheckParams{planOf("app", "1"), provisional(planOf("next", "2"))}
	replacing := planOf("app", "1")
	replacing.Replaces = true
	claimsToBeRestored := planOf("unseen", "3")
	claimsToBeRestored.Restored = true
	for name, test := range map[string]struct {
		plan                api.CheckParams
		plain, andFollowing string
	}{
		"the same":                    {planOf("app", "1"), passed, passed},
		"other changes":               {planOf("app", "9"), awaiting, awaiting},
		"a void plan made again":      {replacing, awaiting, awaiting},
		"a follower, the same":        {planOf("next", "2"), passed, passed},
		"a follower, too early":       {provisional(planOf("next", "2")), awaiting, awaiting},
		"a follower, changed":         {planOf("next", "9"), awaiting, passed},
		"another module's digest":     {planOf("unseen", "1"), awaiting, passed},
		"unseen, and said to be seen": {destructive(claimsToBeRestored), awaiting, awaiting},
		"unseen and destructive":      {destructive(planOf("unseen", "3")), awaiting, awaiting},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for andFollowing, want := range map[bool]string{false: test.plain, true: test.andFollowing} {
				h := newHarness(t)
				h.submit(manualFile)
				require.Equal(t, want, h.approvedRun(api.ApproveParams{AndFollowing: andFollowing}, shown...).check(test.plan), andFollowing)
			}
		})
	}
}

func TestAnApprovalDoesNotCoverACheckedPlanThatItsPageLacks(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(manualFile)
	first := h.begin(api.RunApply)
	first.check(planOf("app", "1"))
	first.check(provisional(destructive(planOf("next", "2"))))
	(*first.modules)[1].Status = api.ModuleWaiting // its changes could not be stored
	first.end(awaiting)
	h.changed(h.Approve(h.ctx, admin, approving(h.status().PendingPlan)))
	require.Equal(t, awaiting, h.begin(api.RunApply).check(destructive(planOf("next", "2"))))
}

func TestADeniedPlanIsMadeAgainIfItIsVoidButNotIfItIsRejected(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.putDenyingPolicy("strict")
	h.submit(shopFile)
	for _, next := range []func(){
		func() { h.writeState(shop.State("app")) },
		func() { h.changed(h.Reject(h.ctx, admin, shop, h.status().DeniedPlan)) },
	} {
		run := h.begin(api.RunApply)
		require.Equal(t, denied, run.check(planOf("app", "1")))
		run.end(awaiting)
		next()
	}
	h.requireNoRunDue()
}

func TestADenialDoesNotHideALostWorker(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.putDenyingPolicy("strict", "*/db")
	h.submit(shopFile)
	run := h.begin(api.RunApply)
	require.Equal(t, passed, run.check(planOf("app", "1")))
	require.Equal(t, denied, run.check(planOf("db", "2")))
	h.loseWorker()
	h.settle()
	require.Contains(t, h.status().Message, "stopped answering")
	require.Equal(t, api.StageApply, h.runs()[0].Stage)
}

func TestAPlanOfTheFirstReleaseIsAppliedOnItsApproval(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(manualFile)
	run := h.approvedRun(api.ApproveParams{}) // its run reported no check
	restored := planOf("app", "1")
	restored.Restored = true
	require.Equal(t, passed, run.check(restored))
	require.Equal(t, awaiting, run.check(planOf("next", "2")))
}

func TestNoApprovalLetsTwoRunsApply(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(manualFile)
	run := h.approvedRun(api.ApproveParams{}, planOf("app", "1"))
	require.Equal(t, passed, run.check(planOf("app", "1")))
	run.end(api.RunDeferred)
	h.skip(time.Minute)
	require.Equal(t, awaiting, h.begin(api.RunApply).check(planOf("app", "1")))
}

func TestADenialFailsTheChainUntilAnAdministratorOverridesIt(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.putDenyingPolicy("strict", "chains/*/prod/app")
	h.submit(shopFile + withWebhook + "retries: 3\n")
	run := h.begin(api.RunApply)
	verdict, err := h.Check(h.ctx, h.callerOf(run.token), planOf("app", "1"), nil)
	require.NoError(t, err)
	require.Equal(t, api.VerdictNeedsPlan, verdict.Result)
	require.Equal(t, denied, run.check(planOf("app", "1")))
	require.Equal(t, passed, run.check(planOf("unmatched", "2")))
	require.Error(t, h.writeAs(h.callerOf(run.token), "app"))
	run.end(awaiting)

	status := h.status()
	require.Equal(t, api.PhaseFailed, status.Phase)
	require.Equal(t, api.PolicyDenied, status.Condition(api.Ready).Reason)
	require.Equal(t, "policy strict denies module app: not (sensitive)", status.Message)
	require.Empty(t, status.PendingPlan)
	require.Equal(t, []string{api.RunDenied, api.StageCheck}, []string{h.runs()[0].Result, h.runs()[0].Stage})
	require.Contains(t, h.notifications()[0].Text, "is denied by policy strict")
	h.skip(time.Hour)
	h.requireNoRunDue()

	override := api.ApproveParams{InstanceID: shop, Plan: status.DeniedPlan, Override: "the outage"}
	require.ErrorContains(t, errorOf(h.Approve(h.ctx, admin, approving(status.DeniedPlan))), "cannot be approved")
	require.ErrorContains(t, errorOf(h.Approve(h.ctx, developer("approve:*"), override)), `"admin:chains/shop/prod/*"`)
	h.changed(h.Approve(h.ctx, callerWith("lead", "admin:chains/shop/*"), override))
	require.Contains(t, h.runs()[0].Message, "approved by lead: the outage")
	require.Equal(t, passed, h.begin(api.RunApply).check(planOf("app", "1")))
}

func TestAnOverrideCoversOnlyWhatWasDenied(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.putDenyingPolicy("strict")
	h.submit(shopFile)
	run := h.approvedRun(api.ApproveParams{Override: "why", AndFollowing: true}, planOf("app", "1"), planOf("db", "2"), planOf("dns", "3"))
	require.Equal(t, passed, run.check(planOf("app", "1")))
	require.Equal(t, denied, run.check(planOf("db", "other changes")))
	require.Equal(t, denied, run.check(planOf("unseen", "4")))
	h.putDenyingPolicy("newer")
	require.Equal(t, denied, run.check(planOf("dns", "3")))
}

func TestADeniedDestroyKeepsTheChain(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile + "onDestroyFailure: release\n")
	h.run(api.RunApply, succeeded)
	h.recordApply()
	h.putDenyingPolicy("strict")
	h.changed(h.Delete(h.ctx, admin, destroying(shop)))
	run := h.begin(api.RunDestroy)
	require.Equal(t, denied, run.check(destructive(planOf("app", "1"))))
	run.end(api.RunFailed)
	require.Equal(t, api.PolicyDenied, h.status().Condition(api.Ready).Reason)

	override := api.DeleteChainParams{InstanceID: shop, Override: "it is replaced"}
	require.Equal(t, problem.Forbidden, kindOf(h.Delete(h.ctx, developer(), override)))
	h.changed(h.Delete(h.ctx, admin, override))
	require.Equal(t, passed, h.begin(api.RunDestroy).check(destructive(planOf("app", "1"))))
}

func TestRetriesRepeatOnlyARunThatAppliedNothing(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(manualFile + withWebhook + "retries: 2\n")
	h.approvedRun(api.ApproveParams{}, planOf("app", "1")).end(api.RunFailed)
	require.Equal(t, api.PhasePending, h.status().Phase)
	require.Contains(t, h.status().Message, "try 1 of 3 failed")
	h.requireNoRunDue()
	h.skip(time.Minute)
	// The approval stands, since nothing was applied.
	again := h.begin(api.RunApply)
	require.Equal(t, passed, again.check(planOf("app", "1")))
	again.end(api.RunFailed)
	require.Equal(t, api.PhaseFailed, h.status().Phase)
	h.skip(time.Hour)
	h.requireNoRunDue()

	h.changed(h.Retry(h.ctx, admin, unseen(shop)))
	for range 3 {
		h.skip(time.Minute)
		h.run(api.RunApply, api.RunFailed)
	}
	require.Equal(t, api.PhaseFailed, h.status().Phase)
	require.Len(t, h.notifications(), 3, "one for the plan, and one for each final failure")
	require.Equal(t, "retried, try 3", h.runs()[0].Reason)
}

func TestDriftChecksGoOnAfterAFailedRun(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile + "driftInterval: 1h\n")
	h.run(api.RunApply, succeeded)
	h.changed(h.Retry(h.ctx, admin, unseen(shop)))
	h.run(api.RunApply, api.RunFailed)
	h.requireNoRunDue()
	h.skip(time.Hour)
	h.run(api.RunDrift, awaiting)
	require.Equal(t, api.PhaseAwaitingApproval, h.status().Phase)
	require.Contains(t, h.status().Message, "the last apply failed")
}

func TestAChangeThatWasDecidedOnAnOlderStatusDoesNothing(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(manualFile)
	first := h.begin(api.RunApply)
	whileRunning := api.SeenParams{InstanceID: shop, ETag: h.status().ETag}
	first.end(awaiting)
	whileAwaiting := api.SeenParams{InstanceID: shop, ETag: h.status().ETag}
	h.changed(h.Approve(h.ctx, admin, approving(h.status().PendingPlan)))
	require.ErrorContains(t, errorOf(h.Retry(h.ctx, admin, whileAwaiting)), "nothing was done")
	h.begin(api.RunApply)
	require.ErrorContains(t, errorOf(h.Cancel(h.ctx, admin, whileRunning)), "nothing was done")
	h.changed(h.Cancel(h.ctx, admin, api.SeenParams{InstanceID: shop, ETag: h.status().ETag}))
}

func TestANotificationMasksAStoredSecretInAnAddress(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	generated, err := h.Secrets.Ensure(h.ctx, admin, "other", api.Recipe{})
	require.NoError(t, err)
	h.submit(manualFile + withWebhook)
	destroyed := api.PlannedResource{Address: `t.r["` + generated.Value + `"]`, Actions: []string{"delete"}}
	h.finish(h.claim(api.RunApply), awaiting, api.ModuleResult{Name: "app", Status: api.ModuleAwaiting, Resources: []api.PlannedResource{destroyed}})
	require.Contains(t, h.notifications()[0].Text, `t.r["(sensitive)"] in app`)
}

func TestARetryThatIsSentTwiceHappensOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	h.run(api.RunApply, succeeded)
	seen := api.SeenParams{InstanceID: shop, ETag: h.status().ETag}
	h.changed(h.Retry(h.ctx, developer(), seen))
	h.run(api.RunApply, succeeded)
	h.unchanged(h.Retry(h.ctx, developer(), seen))
	require.ErrorContains(t, errorOf(h.Retry(h.ctx, admin, seen)), "the last to act on it was dev, with `chain retry`")
	h.requireNoRunDue()
}

func TestAPlanListsWhatItDestroysFirstAndNothingThatWasApplied(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile + withWebhook + "approval: destructive\n")
	run := h.begin(api.RunApply)
	worker := h.callerOf(run.token)
	change := func(address, action string) api.PlannedChange {
		return api.PlannedChange{PlannedResource: api.PlannedResource{Address: address, Actions: []string{action}}}
	}
	run.check(planOf("done", "0"))
	outcome := api.RunOutcome{Result: awaiting, Plans: h.upload(worker, "plans"), Modules: []api.ModuleResult{
		{Name: "done", Status: api.ModuleApplied, Changes: api.Changes{Add: 7}}, {Name: "last", Status: api.ModuleWaiting},
	}}
	for _, module := range []string{"a", "b"} {
		run.check(api.CheckParams{Module: module, Digest: module, Changes: 3, Destructive: true})
		changes := []api.PlannedChange{change(module+".old", "delete"), change(module+".new", "create")}
		for range 2 {
			require.NoError(t, errorOf(h.AddChanges(h.ctx, worker, api.AddChangesParams{Module: module, Body: changes})))
		}
		outcome.Modules = append(outcome.Modules, api.ModuleResult{
			Name: module, Status: api.ModuleAwaiting, Changes: api.Changes{Add: 1, Destroy: 1}, Resources: []api.PlannedResource{changes[0].PlannedResource},
		})
	}
	h.changed(h.Finish(h.ctx, worker, outcome))

	approver := callerWith("approver", "approve:chains/shop/*")
	var addresses []string
	params := api.GetPlanParams{InstanceID: shop, Paging: api.Paging{Limit: 3}}
	for range 2 {
		plan, err := h.Plan(h.ctx, approver, params)
		require.NoError(t, err)
		require.Equal(t, "+2 ~0 -2, 2 of 4, last waits, 1 omitted, started by ann",
			fmt.Sprintf("%s, %d of %d, %s waits, %d omitted, started by %s",
				plan.Counts().Counts(), plan.Destructive, plan.Total, plan.Waiting[0].Name, plan.Modules[0].Omitted, plan.Run.StartedBy))
		require.Nil(t, plan.Refusal)
		for _, change := range plan.Changes {
			addresses = append(addresses, change.Address)
		}
		params.After = plan.Next
	}
	require.Equal(t, []string{"a.old", "b.old", "a.new", "b.new"}, addresses)
	require.Empty(t, params.After)
	require.Contains(t, h.notifications()[0].Text,
		"a plan (+2 ~0 -2) awaits approval. It would destroy a.old in a, destroy b.old in b. Started by ann. Commit c1. Not planned yet: last. To apply it")

	h.changed(h.Approve(h.ctx, approver, approving(h.status().PendingPlan)))
	h.repository.answer("c2", nil)
	h.settle()
	require.Equal(t, api.RunVoid, h.runs()[0].Result, "the approval was overtaken")
	require.Equal(t, "there is a new commit", h.reviewOf(1).Why)
}

func (h *harness) reviewOf(number uint64) planReview {
	h.t.Helper()
	run, err := h.loadRun(h.ctx, shop, number)
	require.NoError(h.t, err)
	return run.Value.Review
}

func TestAPlanWithManyMessagesKeepsEveryDenyingPolicy(t *testing.T) {
	t.Parallel()
	var results []api.PolicyResult
	for policy := range 100 {
		for i := range 200 {
			level := map[bool]string{true: api.PolicyDeny, false: api.PolicyWarn}[i == 199]
			results = append(results, api.PolicyResult{Policy: fmt.Sprint(policy), Level: level, Message: strings.Repeat("x", 1000)})
		}
	}
	kept := checkRecord{Policies: keepable(results)}.policies()
	require.Len(t, api.DenyingPolicies(kept), 100)
	require.Less(t, len(fmt.Sprint(kept)), 256<<10)
}

func TestAPlanPassesUnreadOnlyIfAnyWould(t *testing.T) {
	t.Parallel()
	unread := api.CheckParams{Module: "app", Digest: "unread", Unread: true}
	for _, keys := range []string{"", "approval: destructive\n", "approval: manual\n", "# with a policy\n"} {
		h := newHarness(t)
		if strings.Contains(keys, "policy") {
			h.putDenyingPolicy("never", "chains/*")
		}
		h.submit(shopFile + keys)
		run := h.begin(api.RunApply)
		verdict, err := h.Check(h.ctx, h.callerOf(run.token), unread, nil)
		require.NoError(t, err)
		writeErr := h.writeAs(h.callerOf(run.token), "app")
		if keys == "" {
			require.Equal(t, passed, verdict.Result)
			require.NoError(t, writeErr)
			continue
		}
		require.Equal(t, api.VerdictNeedsPlan, verdict.Result, keys)
		require.ErrorContains(t, writeErr, "no plan for it has passed")
		require.NotEqual(t, passed, run.check(destructive(planOf("app", "digest"))), "the plan itself still gets its verdict")
	}
}
