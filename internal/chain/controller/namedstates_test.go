package controller

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
	"tfstate/internal/state"
)

const takesOver = shopFile + "  state: prod/app\n"

func TestNoRemoteRunIsQueuedForAStateThatAChainHasTakenOver(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	change := h.Store.Change()
	state.SetOwner(change, network.Name, state.OwnerIn(shop, "app"))
	state.SetProtected(change, shop, true)
	require.NoError(t, errorOf(change.Commit(h.ctx)))
	for _, caller := range []auth.Caller{bob, admin} {
		_, err := h.QueueRemote(h.ctx, caller, h.uploaded(caller, RemoteRequest{}))
		require.ErrorContains(t, err, "acme/network is the state of module app of chain shop/prod")
	}
	require.Empty(t, h.keys(remotePrefix))
}

func TestANamedStateGivesAChainNoRightThatItsSubmitterLacks(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	submission := api.Submission{Text: takesOver + "driftInterval: 1h"}
	require.Equal(t, problem.Forbidden, kindOf(h.Submit(h.ctx, developer("plan:prod/app"), shop, submission)))
	h.submitAs(developer("write:prod/*"), shop, submission)

	apply := h.claim(api.RunApply)
	require.True(t, apply.Can(acl.Write, "prod/app"))
	require.False(t, apply.Can(acl.Read, "prod/db"))
	outputs := api.Outputs{"app": {"url": json.RawMessage(`"here"`)}}
	h.changed(h.Finish(h.ctx, apply, api.RunOutcome{Result: succeeded, Outputs: outputs}))
	require.NotEmpty(t, h.status().Outputs)
	status, err := h.Status(h.ctx, developer(), shop)
	require.NoError(t, err)
	require.Empty(t, status.Outputs)

	h.skip(time.Hour)
	drift := h.claim(api.RunDrift)
	require.True(t, drift.Can(acl.Plan, "prod/app"))
	require.False(t, drift.Can(acl.Write, "prod/app"))
	h.finish(drift, succeeded)

	require.Equal(t, problem.Forbidden, kindOf(h.RetryWith(h.ctx, developer(), shop, api.RunOptions{Replace: []string{"app:a.b"}})))
	require.Equal(t, problem.Forbidden, kindOf(h.Delete(h.ctx, developer(), destroying(shop))))
}

func TestTwoChainsCannotBeSubmittedWithOneState(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(takesOver)
	h.submit(takesOver + "retries: 1")
	require.ErrorContains(t, errorOf(h.Submit(h.ctx, admin, blog, api.Submission{Text: takesOver})), "module app of chain shop/prod")
	h.submit(shopFile)
	h.submitAs(admin, blog, api.Submission{Text: takesOver})
}

func TestTheNewKeysWaitForTheUpgradeOfAllMembers(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.oldMember = problem.New(problem.Conflict, "member b is old")
	h.submit(shopFile)
	require.ErrorContains(t, errorOf(h.Submit(h.ctx, admin, shop, api.Submission{Text: takesOver})), "member b is old")
	require.ErrorContains(t, errorOf(h.RetryWith(h.ctx, admin, shop, api.RunOptions{RefreshOnly: true})), "member b is old")
}
