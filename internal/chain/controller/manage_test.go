package controller

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

func TestAnApprovedPlanIsApplied(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	digest := h.pendingPlan(manualFile + withWebhook)
	require.Contains(t, h.notifications()[0].Text, "tfstate chain approve shop/prod --plan "+digest[:minDigest])
	h.requireNoRunDue()

	require.Equal(t, problem.Invalid, kindOf(h.Approve(h.ctx, admin, approving(digest[:minDigest-1]))))
	require.Equal(t, problem.Conflict, kindOf(h.Approve(h.ctx, admin, approving("not the plan's digest"))))
	h.changed(h.Approve(h.ctx, admin, approving(strings.ToUpper(digest[:minDigest]))))
	h.unchanged(h.Approve(h.ctx, admin, approving(digest)))
	require.Equal(t, problem.Conflict, kindOf(h.Reject(h.ctx, admin, shop, digest)))
	require.Equal(t, api.RunApproved, h.runs()[0].Result)

	run := h.claim(api.RunApply)
	require.Equal(t, "approved by ann", h.runs()[0].Reason)
	require.Equal(t, "the plans", h.part(run, api.PartPlans))
	h.finish(run, succeeded)
	require.Len(t, h.keys("manifest/"), 1, "only the submission is left")
}

func TestAPlanIsVoidBeforeTheControllerNotices(t *testing.T) {
	t.Parallel()
	const file = shopFile + "  secrets: {password: {from: password}}\napproval: manual\nreads: [shared/*]\n"
	for name, change := range map[string]func(*harness){
		"its own state":         func(h *harness) { h.writeState(shop.State("app")) },
		"a state that it reads": func(h *harness) { h.writeState("shared/network") },
		"a secret":              func(h *harness) { h.setSecret("password", "new") },
		"the spec":              func(h *harness) { h.submit(file + "vars: {size: 2}") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHarness(t)
			digest := h.pendingPlan(file)
			change(h)
			require.ErrorContains(t, errorOf(h.Approve(h.ctx, admin, approving(digest))), "void")
			h.claim(api.RunApply)
			require.Equal(t, api.RunVoid, h.runs()[1].Result)
		})
	}
}

func TestOtherStatesLeaveAPlanAlone(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	digest := h.pendingPlan(manualFile + "reads: [shared/*]")
	h.writeState(blog.State("app"))
	h.writeState("chains/shop/production/app")
	h.changed(h.Approve(h.ctx, admin, approving(digest)))
	require.True(t, h.offer(freeWorker).Approved)
}

func TestACommitThatWasNotPolledYetVoidsAnApproval(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	digest := h.pendingPlan(manualFile)
	h.repository.answer("c2", nil)
	h.changed(h.Approve(h.ctx, admin, approving(digest)))
	claimed := h.offer(freeWorker)
	require.False(t, claimed.Approved)
	require.Equal(t, "c2", claimed.Commits["app"])
}

func TestNothingRunsAfterARejectionUntilARetry(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	digest := h.pendingPlan(manualFile)
	require.ErrorContains(t, errorOf(h.Reject(h.ctx, admin, shop, "other")), "another plan")
	h.changed(h.Reject(h.ctx, admin, shop, digest))
	require.Equal(t, "the plan was rejected by ann", h.status().Message)
	require.Equal(t, api.RunRejected, h.runs()[0].Result)
	h.requireNoRunDue()

	h.changed(h.Retry(h.ctx, admin, unseen(shop)))
	h.claim(api.RunApply)
	require.Equal(t, problem.Conflict, kindOf(h.Retry(h.ctx, admin, unseen(shop))), "that run has not ended")
}

func TestCancellingTheActiveRun(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	run := h.claim(api.RunApply)
	toldToStop := func() bool {
		reply, err := h.Heartbeat(h.ctx, run)
		require.NoError(t, err)
		return reply.Cancel
	}
	require.False(t, toldToStop())
	h.changed(h.Cancel(h.ctx, admin, unseen(shop)))
	h.unchanged(h.Cancel(h.ctx, admin, unseen(shop)))
	require.True(t, toldToStop())

	h.finish(run, failed)
	require.Equal(t, api.RunCancelled, h.runs()[0].Result)
	require.Equal(t, "cancelled by ann; the run's message", h.status().Message)
	h.requireNoRunDue()
}

func TestCancellingTheRunThatIsDue(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	require.ErrorContains(t, errorOf(h.Cancel(h.ctx, admin, unseen(shop))), "sources are not known")
	h.settle()
	h.changed(h.Cancel(h.ctx, admin, unseen(shop)))
	h.unchanged(h.Cancel(h.ctx, admin, unseen(shop)))
	h.requireNoRunDue()
}

func TestAPausedInstanceRunsWithTheNewestCommitWhenItIsResumed(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	h.settle()
	h.changed(h.Pause(h.ctx, admin, unseen(shop), true))
	h.unchanged(h.Pause(h.ctx, admin, unseen(shop), true))
	h.repository.answer("c2", nil)
	h.requireNoRunDue()
	h.changed(h.Pause(h.ctx, admin, unseen(shop), false))
	require.Equal(t, "c2", h.offer(freeWorker).Commits["app"])
}

func TestADeletionWaitsForADestroyThatSucceeds(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	h.recordApply()
	h.changed(h.Delete(h.ctx, admin, destroying(shop)))
	h.changed(h.Cancel(h.ctx, admin, unseen(shop)))
	require.False(t, h.status().Deleting, "nothing had been destroyed")

	h.changed(h.Delete(h.ctx, admin, destroying(shop)))
	h.run(api.RunDestroy, failed)
	require.Equal(t, "the destroy failed: the run's message", h.status().Message)
	h.requireNoRunDue()

	h.changed(h.Retry(h.ctx, admin, unseen(shop)))
	h.run(api.RunDestroy, succeeded)
	require.Equal(t, problem.NotFound, kindOf(h.Status(h.ctx, admin, shop)))
	require.Len(t, h.runs(), 2, "the runs outlive the instance")
}

func TestADeletionWithNothingToDestroyNeedsNoWorker(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	h.changed(h.Delete(h.ctx, admin, destroying(shop)))
	require.Empty(t, h.keys(submittedPrefix))
	require.Empty(t, h.keys("manifest/"))
}

func TestADeletionThatKeepsResourcesWaitsOnlyForTheActiveRun(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	run := h.claim(api.RunApply)
	h.writeState(shop.State("app"))
	h.changed(h.Delete(h.ctx, admin, dropping(shop)))
	h.settle()
	require.Equal(t, api.PhaseRunning, h.status().Phase)
	h.finish(run, succeeded)
	h.settle()
	require.Empty(t, h.keys(submittedPrefix))
}

func TestCancellingDuringADriftCheckCallsOffWhatWaitsForIt(t *testing.T) {
	t.Parallel()
	for name, makeDue := range map[string]func(*harness){
		"an approved plan": func(h *harness) { h.changed(h.Approve(h.ctx, admin, approving(h.status().PendingPlan))) },
		"a deletion":       func(h *harness) { h.changed(h.Delete(h.ctx, admin, destroying(shop))) },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.submit(shopFile + "driftInterval: 1h\n")
			h.run(api.RunApply, succeeded)
			h.skip(2 * time.Hour)
			h.run(api.RunDrift, awaiting)
			h.skip(2 * time.Hour)
			check := h.claim(api.RunDrift)
			makeDue(h)

			h.changed(h.Cancel(h.ctx, admin, unseen(shop)))
			h.finish(check, api.RunCancelled)
			h.requireNoRunDue()
			require.False(t, h.status().Deleting)
		})
	}
}
