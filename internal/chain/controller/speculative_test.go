package controller

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

var planner = callerWith("pat", "plan:chains/shop/*", "submit:default")

func (h *harness) speculate(caller auth.Caller) api.Run {
	h.t.Helper()
	run, err := h.PlanRef(h.ctx, caller, api.PlanRefParams{InstanceID: shop})
	require.NoError(h.t, err)
	return run
}

// claimSpeculative returns what a worker gets that has room only for a speculative run, and the caller that its token stands for.
func (h *harness) claimSpeculative(request api.ClaimRequest) (claimed api.ClaimedRun, run auth.Caller) {
	h.t.Helper()
	request.Free = false
	claimed, err := h.Claim(h.ctx, callerWith("worker", "work:*"), api.ClaimParams{Staged: true, Speculative: true, Body: request})
	require.NoError(h.t, err)
	if claimed.Token != "" {
		run, err = h.tokens.Authenticate(h.ctx, claimed.Token)
		require.NoError(h.t, err)
	}
	return claimed, run
}

func TestSpeculativeRunsGoOnBesideARealOneAndChangeNothing(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	h.speculate(planner)
	h.speculate(planner)
	_, first := h.claimSpeculative(freeWorker)
	_, second := h.claimSpeculative(freeWorker)
	h.run(api.RunApply, succeeded)
	before := h.status()

	verdict, err := h.Check(h.ctx, first, api.CheckParams{Module: "app", Digest: "d", Confirmed: true, RefreshOnly: true}, strings.NewReader(""))
	require.NoError(t, err)
	require.Equal(t, api.VerdictPlanned, verdict.Result)
	require.False(t, first.Can(acl.Plan, string(shop.State("app"))), "it could take a lock")
	require.Equal(t, problem.Invalid, kindOf(h.Finish(h.ctx, first, api.RunOutcome{Result: awaiting})))
	h.finish(first, succeeded)
	h.finish(second, api.RunFailed)
	require.Equal(t, before, h.status())
	h.requireNoRunDue()
}

func TestWhoMayHaveASpeculativeRun(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile + "  state: prod/app")
	plan := func(grants ...string) problem.Kind {
		return kindOf(h.PlanRef(h.ctx, callerWith("pat", grants...), api.PlanRefParams{InstanceID: shop}))
	}
	require.Equal(t, problem.Forbidden, plan("plan:*"))
	require.Equal(t, problem.Forbidden, plan("read:*", "submit:default"))
	require.Equal(t, problem.Forbidden, plan("plan:chains/*", "submit:default"))
	h.changed(h.Pause(h.ctx, admin, unseen(shop), true))
	require.Equal(t, problem.Conflict, plan("plan:*", "submit:default"))
}

func TestAWorkerInsideAMemberPlansOnlyWhatAnAdministratorChose(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	inMember := freeWorker
	inMember.AdminOnly = true
	inMember.Announce = true
	h.speculate(planner)
	claimed, _ := h.claimSpeculative(inMember)
	require.Empty(t, claimed.Run)
	require.Contains(t, h.runs()[0].Message, "those inside members run only code that an administrator has chosen")

	ofAdmin := h.speculate(admin)
	claimed, _ = h.claimSpeculative(inMember)
	require.Equal(t, ofAdmin.Name, claimed.Run)
}

func TestASpeculativeRunIsCancelledWhetherItWaitsOrRuns(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	running, waiting := h.speculate(planner), h.speculate(planner)
	_, run := h.claimSpeculative(freeWorker)
	for _, name := range []string{running.Name, waiting.Name} {
		h.changed(h.CancelSpeculative(h.ctx, planner, api.CancelSpeculativeParams{InstanceID: shop, Run: name}))
	}
	claimed, _ := h.claimSpeculative(freeWorker)
	require.Empty(t, claimed.Run)
	reply, err := h.Heartbeat(h.ctx, run)
	require.NoError(t, err)
	require.True(t, reply.Cancel)
	h.finish(run, api.RunCancelled)
	for _, ended := range h.runs() {
		require.Equal(t, "cancelled by pat", ended.Message)
	}
}

func TestSpeculativeRunsDoNotCrowdOutTheOthers(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	h.run(api.RunApply, api.RunFailed)
	h.changed(h.Retry(h.ctx, admin, unseen(shop)))
	h.run(api.RunApply, succeeded)
	for range keptRuns + 1 {
		h.speculate(planner)
		_, run := h.claimSpeculative(freeWorker)
		h.finish(run, succeeded)
	}
	require.Len(t, h.runs(), 2+keptSpeculations)
}

func TestRunsThatAreCancelledWhileTheyWaitDoNotPileUp(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	for range keptSpeculations + 2 {
		h.speculate(planner)
		require.NoError(t, h.CancelRun(h.ctx, shop, h.runs()[0].Name, "a newer commit"))
	}
	require.Len(t, h.runs(), keptSpeculations)
}

func TestASpeculativeRunThatNeverReachedItsWorkerHasNotFailed(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	h.run(api.RunApply, api.RunSucceeded)
	for _, want := range []string{api.RunDeferred, api.RunFailed} {
		queued := h.speculate(admin)
		_, worker := h.claimSpeculative(freeWorker)
		if want == api.RunFailed {
			h.changed(h.AppendLog(h.ctx, worker, 0, []api.Event{{Type: api.EventLog}}))
		}
		run, err := h.loadRun(h.ctx, shop, queued.Number)
		require.NoError(t, err)
		h.Store.Revoke(h.ctx, run.Value.Lease)
		require.Equal(t, want, h.runs()[0].Result)
	}
}
