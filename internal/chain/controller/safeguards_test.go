package controller

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
)

const protectedFile = manualFile + "protected: true\n"

func TestOnlyItsRunsAndAdministratorsChangeAProtectedChainsStates(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	app, dev := shop.State("app"), developer()
	require.NoError(t, h.writeAs(dev, "app"))
	require.NoError(t, h.writeAs(dev, "app"))
	h.submit(protectedFile)

	_, err := h.States.Lock(h.ctx, dev, shop.Name(), api.LockInfo{ID: "lock"}, 0)
	require.NoError(t, err)
	for what, err := range map[string]error{
		"a write":       h.writeAs(dev, "app"),
		"a new state":   h.writeAs(dev, "other"),
		"a rollback":    errorOf(h.States.Rollback(h.ctx, dev, app, 1)),
		"a deletion":    errorOf(h.States.Delete(h.ctx, dev, app)),
		"a restore":     errorOf(h.States.Restore(h.ctx, dev, app)),
		"a dismissal":   errorOf(h.States.Dismiss(h.ctx, dev, app, 0)),
		"an apply":      errorOf(h.States.Lock(h.ctx, dev, app, api.LockInfo{ID: "a", Operation: "OperationTypeApply"}, 0)),
		"a local run":   errorOf(h.BeginLocal(h.ctx, dev, shop, api.LocalRun{Kind: api.RunApply})),
		"a lost record": errorOf(h.Instances.Forget(h.ctx, dev, shop, "lock", "app")),
	} {
		require.ErrorContains(t, err, "shop/prod is protected", what)
		require.Equal(t, problem.Forbidden, problem.KindOf(err), what)
	}
	require.NoError(t, errorOf(h.States.Lock(h.ctx, dev, shop.State("db"), api.LockInfo{ID: "p", Operation: "OperationTypePlan"}, 0)))
	require.NoError(t, h.writeAs(callerWith("lead", "admin:chains/shop/*"), "app"))

	run := h.approvedRun(api.ApproveParams{}, planOf("app", "1"))
	require.Equal(t, passed, run.check(planOf("app", "1")))
	require.NoError(t, h.writeAs(h.callerOf(run.token), "app"))
	run.end(succeeded)

	require.Equal(t, problem.Forbidden, kindOf(h.Delete(h.ctx, dev, dropping(shop))))
	require.Equal(t, problem.Forbidden, kindOf(h.Delete(h.ctx, dev, destroying(shop))))
	h.changed(h.Delete(h.ctx, admin, dropping(shop)))
	require.NoError(t, h.writeAs(dev, "app"))
}

func TestAnApplyThatProtectionOvertakesKeepsItsState(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	app, dev := shop.State("app"), developer()
	require.NoError(t, errorOf(h.States.Lock(h.ctx, dev, app, api.LockInfo{ID: "apply", Operation: "OperationTypeApply"}, 0)))
	h.submit(protectedFile)
	for i, test := range []struct {
		caller auth.Caller
		upload state.Upload
		kept   bool
	}{
		{dev, state.Upload{LockID: "apply"}, true},
		{dev, state.Upload{Mode: state.ModeAside}, true},
		{admin.WithoutGrants(), state.Upload{}, true}, // its JWT has expired
		{dev, state.Upload{LockID: "made up"}, false},
	} {
		test.upload.Name = app
		test.upload.Size = -1
		test.upload.Body = bytes.NewReader(fixture.Small("lineage", uint64(i+1), "note"))
		outcome, err := h.States.Write(h.ctx, test.caller, test.upload)
		require.Error(t, err, i)
		require.Equal(t, test.kept, outcome.Version != nil, "%d: %v", i, err)
	}
	require.Equal(t, problem.NotFound, kindOf(h.States.Document(h.ctx, admin, app, 0)))
}

func TestWhichChangesOfASpecTakeAnAdministrator(t *testing.T) {
	t.Parallel()
	const protected, others = "protected: true\n", "selfApproval: false\n"
	const manual, onlyDestructive = "approval: manual\n", "approval: destructive\n"
	for _, test := range []struct{ old, next, refusal string }{
		{"", protected, "changing `protected`"},
		{protected, "", "changing `protected`"},
		{protected + manual, protected + onlyDestructive, "weakening `approval`"},
		{protected + onlyDestructive, protected, "weakening `approval`"},
		{others + manual, others, "weakening `approval`"},
		{others + manual, manual, "allowing `selfApproval`"},
		{protected, protected + "pool: mine\n", "changing `pool`"},
		{protected, protected + others + manual + "vars: {size: 2}\n", ""},
		{manual, "pool: mine\n", ""},
	} {
		h := newHarness(t)
		h.submit(shopFile + test.old)
		_, err := h.Submit(h.ctx, developer("submit:mine"), shop, api.Submission{Text: shopFile + test.next})
		if test.refusal == "" {
			require.NoError(t, err, test)
			continue
		}
		require.ErrorContains(t, err, test.refusal+" takes an administrator", test)
		require.EqualValues(t, 1, h.status().Generation)
		h.submitAs(callerWith("lead", "admin:chains/shop/*", "submit:*"), shop, api.Submission{Text: shopFile + test.next})
	}
}

func TestALaterSpecTakesNoSafeguardFromARunThatHasBegun(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(manualFile)
	run := h.claim(api.RunApply)
	h.submit(shopFile + "vars: {size: 2}\n")
	verdict, err := h.Check(h.ctx, run, api.CheckParams{Module: "app", Digest: "d"}, strings.NewReader(""))
	require.NoError(t, err)
	require.Equal(t, api.VerdictAwaiting, verdict.Result)
}

func TestADestroyThatTookAnAdministratorIsRetriedOnlyByOne(t *testing.T) {
	t.Parallel()
	for keys, override := range map[string]string{"protected: true\n": "", "": "it is obsolete"} {
		h := newHarness(t)
		h.submit(shopFile + keys)
		h.run(api.RunApply, succeeded)
		h.recordApply()
		h.changed(h.Delete(h.ctx, admin, api.DeleteChainParams{InstanceID: shop, Override: override}))
		h.run(api.RunDestroy, api.RunFailed)
		require.ErrorContains(t, errorOf(h.Retry(h.ctx, developer(), unseen(shop))), "takes an administrator")
		h.requireNoRunDue()
		h.changed(h.Retry(h.ctx, admin, unseen(shop)))
		h.claim(api.RunDestroy)
	}
}

func TestNobodyApprovesWhatTheySubmittedOrStarted(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	tokenBy := func(maker auth.Caller, name string) auth.Caller {
		made, err := h.tokens.Create(h.ctx, maker, api.TokenRequest{Name: name, Grants: []string{"admin:*"}}, "")
		require.NoError(t, err)
		return h.callerOf(made.Value)
	}
	operator := callerWith("admin@a", "admin:*")
	alice, bob, carol := tokenBy(operator, "alice"), tokenBy(operator, "bob"), tokenBy(operator, "carol")
	second, sibling := tokenBy(alice, "second"), tokenBy(alice, "sibling")
	third := tokenBy(second, "third")
	requireRefused := func(because string, callers ...auth.Caller) {
		t.Helper()
		for _, caller := range callers {
			require.ErrorContains(t, errorOf(h.Approve(h.ctx, caller, approving(h.status().PendingPlan))), because, caller.Name)
		}
	}

	const file = manualFile + "selfApproval: false\n"
	h.submitAs(second, shop, api.Submission{Text: file})
	h.run(api.RunApply, awaiting)
	requireRefused("second submitted it", alice, second, sibling, third)

	h.changed(h.Retry(h.ctx, bob, unseen(shop)))
	h.run(api.RunApply, awaiting)
	// Someone else changes a key that leaves the plan as it is.
	h.submitAs(tokenBy(operator, "dave"), shop, api.Submission{Text: file + "pollInterval: 5m\n"})
	requireRefused("second submitted it", alice)
	requireRefused("bob started its run", bob, tokenBy(bob, "bobs-other"))
	h.changed(h.Approve(h.ctx, carol, approving(h.status().PendingPlan)))
	// Carol's approval starts a run, and she may approve what that leaves too.
	h.run(api.RunApply, awaiting)
	requireRefused("bob started its run", bob)
	h.changed(h.Approve(h.ctx, carol, approving(h.status().PendingPlan)))
	h.run(api.RunApply, succeeded)

	h.submitAs(operator, shop, api.Submission{Text: file + "vars: {size: 2}\n"})
	h.run(api.RunApply, awaiting)
	requireRefused("admin@a submitted it", operator, callerWith("admin@b", "admin:*"), tokenBy(operator, "fresh"))
}

func TestTheGrantApproveShowsAChainAndNoState(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.writeState(shop.State("app"))
	digest := h.pendingPlan(manualFile)
	approver := callerWith("approver", "approve:chains/shop/prod/*")
	require.NoError(t, errorOf(h.Status(h.ctx, approver, shop)))
	require.NoError(t, errorOf(h.ReadLog(h.ctx, approver, api.LogParams{InstanceID: shop})))
	for what, err := range map[string]error{
		"a state":       errorOf(h.States.Document(h.ctx, approver, shop.State("app"), 0)),
		"its records":   errorOf(h.Instances.Describe(h.ctx, approver, shop)),
		"a write":       h.writeAs(approver, "app"),
		"a retry":       errorOf(h.Retry(h.ctx, approver, unseen(shop))),
		"a cancel":      errorOf(h.Cancel(h.ctx, approver, unseen(shop))),
		"a submission":  errorOf(h.Submit(h.ctx, approver, shop, api.Submission{Text: shopFile})),
		"another chain": errorOf(h.Status(h.ctx, approver, blog)),
		"a reader":      errorOf(h.Approve(h.ctx, callerWith("reader", "plan:*"), approving(digest))),
	} {
		require.Equal(t, problem.Forbidden, problem.KindOf(err), what)
	}
	h.changed(h.Reject(h.ctx, approver, shop, digest))
}

func TestAWorkerOfTheFirstReleaseGetsNoInstanceInTheNewLayout(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	require.NoError(t, errorOf(h.States.Lock(h.ctx, admin, shop.Name(), api.LockInfo{ID: "lock"}, 0)))
	h.changed(h.Instances.Record(h.ctx, admin, shop, "lock", api.AppliedModule{
		Name: "app", Progress: api.ProgressDone, Engine: "tofu", SourceDigest: api.NewLayoutPrefix + "digest",
		Parts: map[string]string{api.PartSource: h.upload(admin, "source"), api.PartInputs: h.upload(admin, "inputs")},
	}))
	h.submit(shopFile)
	h.settle()
	h.submitAs(admin, blog, api.Submission{Text: shopFile})
	h.settle()
	for _, want := range []string{blog.Chain, ""} {
		claimed, err := h.Claim(h.ctx, admin, api.ClaimParams{Body: freeWorker})
		require.NoError(t, err)
		require.Equal(t, want, claimed.Chain)
	}
	require.Equal(t, shop.Chain, h.offer(freeWorker).Chain)
}

func TestNothingThatTheFirstReleaseWouldIgnoreIsStoredWhileItRuns(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	oldWorker := api.ClaimParams{Body: api.ClaimRequest{ID: "old", Name: "old", Pool: "default", Announce: true}}
	requireRefused := func(because string) {
		t.Helper()
		for _, key := range []string{"protected: true", "selfApproval: false", "approval: destructive", "retries: 1"} {
			require.ErrorContains(t, errorOf(h.Submit(h.ctx, admin, shop, api.Submission{Text: shopFile + key})), because)
		}
		require.ErrorContains(t, errorOf(h.Submit(h.ctx, admin, shop, api.Submission{Text: shopFile, NewLayout: true})), because)
		files := []api.PolicyFile{{Path: "p.rego", Text: deniesAll}}
		require.ErrorContains(t, errorOf(h.Policies.Put(h.ctx, admin, "p", api.PolicyRequest{Files: files})), because)
	}
	h.oldMember = errors.New("member b has not been upgraded")
	requireRefused("member b")
	h.oldMember = nil
	require.NoError(t, errorOf(h.Claim(h.ctx, admin, oldWorker)))
	requireRefused("worker old of pool default has not been upgraded")
	h.submit(manualFile)
	format, err := h.Store.Format(h.ctx)
	require.NoError(t, err)
	require.Equal(t, 1, format)

	// It stops announcing itself before its run has ended.
	h.settle()
	claimed, err := h.Claim(h.ctx, admin, api.ClaimParams{Body: freeWorker})
	require.NoError(t, err)
	oldWorker.Body.Leave = true
	require.NoError(t, errorOf(h.Claim(h.ctx, admin, oldWorker)))
	requireRefused("of shop/prod began before the upgrade")
	h.finish(h.callerOf(claimed.Token), succeeded)

	// A member of the first release has listed an upgraded worker.
	upgraded := api.ClaimRequest{ID: "new", Name: "new", Pool: "default", Announce: true}
	require.NoError(t, errorOf(h.Claim(h.ctx, admin, api.ClaimParams{Body: upgraded})))
	require.NoError(t, errorOf(h.Claim(h.ctx, admin, staged(upgraded))))
	h.submit(protectedFile)
	format, err = h.Store.Format(h.ctx)
	require.NoError(t, err)
	require.Equal(t, store.FormatOfPolicies, format)
	require.ErrorContains(t, errorOf(h.Claim(h.ctx, admin, api.ClaimParams{Body: freeWorker})), "a worker of the first release")
}

func (h *harness) beginLocal(caller auth.Caller, override string) stagedRun {
	h.t.Helper()
	begun, err := h.BeginLocal(h.ctx, caller, shop, api.LocalRun{Kind: api.RunApply, Who: "dev@laptop", Override: override})
	require.NoError(h.t, err)
	return stagedRun{harness: h, token: begun.Token, modules: new([]api.ModuleResult)}
}

func confirmed(plan api.CheckParams) api.CheckParams {
	plan.Confirmed = true
	return plan
}

func TestAnApplyByHandIsListedAndHasTheChainChecked(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.beginLocal(developer(), "").end(succeeded) // it is not submitted yet
	h.submit(shopFile + "driftInterval: 1h\n")
	h.run(api.RunApply, succeeded)

	local := h.beginLocal(developer(), "")
	require.Empty(t, h.callerOf(local.token).Grants)
	require.Equal(t, awaiting, local.check(planOf("app", "1")))
	require.Equal(t, api.PhaseSucceeded, h.status().Phase, "the user has not agreed yet")
	require.Equal(t, passed, local.check(confirmed(planOf("app", "1"))))
	status := h.status()
	require.Equal(t, []string{api.PhasePending, "False"}, []string{status.Phase, status.Condition(api.Applied).Status})
	require.Contains(t, status.Message, "dev has changed it by hand, in run 3-")

	// Its machine dies.
	stored, err := h.loadRun(h.ctx, shop, 3)
	require.NoError(t, err)
	h.Store.Revoke(h.ctx, stored.Value.Lease)
	run := h.runs()[0]
	require.Equal(t, "failed: dev@laptop stopped answering, by dev", run.Result+": "+run.Message+", by "+run.StartedBy)
	h.run(api.RunDrift, api.RunFailed)
	require.Equal(t, api.PhaseFailed, h.status().Phase)
	require.Contains(t, h.status().Message, "and no drift check has succeeded since; the last drift check failed")
	h.skip(2 * time.Hour)
	h.run(api.RunDrift, succeeded)
	require.Equal(t, api.PhaseSucceeded, h.status().Phase)
	require.Len(t, h.runs(), 5)
}

func TestPoliciesHoldForARunByHand(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.putDenyingPolicy("strict")
	local := h.beginLocal(developer(), "")
	verdict, err := h.Check(h.ctx, h.callerOf(local.token), confirmed(planOf("app", "1")), strings.NewReader(`{"word":"hunter2"}`+"\n{}"))
	require.NoError(t, err)
	require.Equal(t, denied, verdict.Result)
	require.Equal(t, "not hunter2", verdict.Policies[0].Message, "whoever sent the plan knows its values")
	h.finish(h.callerOf(local.token), api.RunFailed, api.ModuleResult{Name: "app", Status: api.ModuleDenied})
	require.Equal(t, api.RunDenied, h.runs()[0].Result)
	require.NotContains(t, h.runs()[0].Message, "hunter2")

	require.Equal(t, problem.Forbidden, kindOf(h.BeginLocal(h.ctx, developer(), shop, api.LocalRun{Kind: api.RunApply, Override: "why"})))
	require.Equal(t, passed, h.beginLocal(admin, "why").check(confirmed(planOf("app", "1"))))
}
