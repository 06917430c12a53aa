package controller

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/chain"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/state"
)

var (
	network = api.Workspace{
		Name: "acme/network", Execution: api.ExecutionRemote, Pool: chain.DefaultPool, Env: map[string]string{"PASSWORD": "vsphere"},
	}
	networkRuns = api.InstanceOfWorkspace(network.Name)
	bob         = callerWith("bob", "write:acme/*", "outputs:shared/*", "read:secrets/other", "submit:default")
)

// uploaded completes a request with an archive of its own.
func (h *harness) uploaded(caller auth.Caller, request RemoteRequest) RemoteRequest {
	h.t.Helper()
	request.Workspace = network
	request.Configuration = rand.Text()
	request.Spec.Engine = "tofu"
	require.NoError(h.t, h.UploadConfiguration(h.ctx, caller, networkRuns, request.Configuration, strings.NewReader("the archive")))
	return request
}

// queue has bob queue a remote run, and returns its name.
func (h *harness) queue(request RemoteRequest) string {
	h.t.Helper()
	run, err := h.QueueRemote(h.ctx, bob, h.uploaded(bob, request))
	require.NoError(h.t, err)
	return run.Plan.Name
}

func (h *harness) remote(name string) RemoteRun {
	h.t.Helper()
	run, err := h.DescribeRemote(h.ctx, bob, networkRuns, name)
	require.NoError(h.t, err)
	return run
}

func (h *harness) offerRemote(request api.ClaimRequest) api.ClaimedRun {
	h.t.Helper()
	h.settle()
	claimed, err := h.Claim(h.ctx, callerWith("worker", "work:*"), api.ClaimParams{Staged: true, Remote: true, Speculative: true, Body: request})
	require.NoError(h.t, err)
	return claimed
}

// claimRemoteRun requires that the named run is the next, and returns its token.
func (h *harness) claimRemoteRun(name string) string {
	h.t.Helper()
	claimed := h.offerRemote(freeWorker)
	require.Equal(h.t, name, claimed.Run)
	return claimed.Token
}

func (h *harness) verdictOnRoot(token, digest string) string {
	h.t.Helper()
	verdict, err := h.Check(h.ctx, h.callerOf(token), planOf(api.RootModule, digest), strings.NewReader(`{"word":"a"}`+"\n"+`{"word":"a"}`))
	require.NoError(h.t, err)
	return verdict.Result
}

// planRemote performs the named run, which leaves a plan with the digest "changes".
func (h *harness) planRemote(name string) {
	h.t.Helper()
	token := h.claimRemoteRun(name)
	root := api.ModuleResult{Name: api.RootModule, Status: h.verdictOnRoot(token, "changes")}
	require.NotEqual(h.t, api.VerdictPassed, root.Status)
	plans, err := h.Instances.Upload(h.ctx, h.callerOf(token), networkRuns, "", strings.NewReader("the plans"))
	require.NoError(h.t, err)
	h.changed(h.Finish(h.ctx, h.callerOf(token), api.RunOutcome{Result: api.RunAwaiting, Plans: plans.ID, Modules: []api.ModuleResult{root}}))
}

func (h *harness) writeNetwork(token string) error {
	upload := state.Upload{Name: network.Name, Body: bytes.NewReader(fixture.Small("lineage", 1, "")), Size: -1}
	return errorOf(h.States.Write(h.ctx, h.callerOf(token), upload))
}

func (h *harness) requireNothingLeftOfRemotes() {
	h.t.Helper()
	require.Empty(h.t, h.keys(remotePrefix))
	require.Empty(h.t, h.keys("unclaimed/"))
}

func TestARemoteRunWritesOnlyThePlanThatWasApproved(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	name := h.queue(RemoteRequest{})
	claimed := h.offerRemote(freeWorker)
	planner := h.callerOf(claimed.Token)
	require.Equal(t, "the archive", h.part(planner, api.PartSource))
	require.JSONEq(t, `{"engine":"tofu","env":{"PASSWORD":"vsphere"}}`, h.part(planner, api.PartSpec))
	require.True(t, planner.Can(acl.Read, "secrets/vsphere"))
	require.False(t, planner.Generates("chains/workspaces/acme/network/password"))
	require.Equal(t, []string{"read:acme/*", "outputs:shared/*"}, h.callerOf(claimed.ModuleToken).Identity().Grants)
	require.Equal(t, api.VerdictAwaiting, h.verdictOnRoot(claimed.Token, "changes"))
	require.ErrorContains(t, h.writeNetwork(claimed.Token), "no plan for it has passed")
	h.changed(h.Finish(h.ctx, planner, api.RunOutcome{Result: api.RunFailed}))
	require.ErrorContains(t, errorOf(h.ApproveRemote(h.ctx, bob, networkRuns, name, "")), "no plan that awaits approval")

	for digest, want := range map[string]string{"other changes": api.VerdictAwaiting, "changes": api.VerdictPassed} {
		name = h.queue(RemoteRequest{})
		h.planRemote(name)
		require.Empty(t, h.offerRemote(freeWorker).Run)
		h.changed(h.ApproveRemote(h.ctx, bob, networkRuns, name, ""))
		h.unchanged(h.ApproveRemote(h.ctx, bob, networkRuns, name, ""))
		token := h.claimRemoteRun(h.remote(name).Apply.Name)
		require.Equal(t, "the plans", h.part(h.callerOf(token), api.PartPlans))
		require.Equal(t, want, h.verdictOnRoot(token, digest))
		require.Equal(t, want == api.VerdictPassed, h.writeNetwork(token) == nil)
		// Whatever its worker says, an apply leaves no second plan under the same approval.
		h.changed(h.Finish(h.ctx, h.callerOf(token), api.RunOutcome{Result: api.RunAwaiting}))
		require.Equal(t, api.RunFailed, h.remote(name).Apply.Result)
	}
	h.requireNothingLeftOfRemotes()
}

func TestWhoMayQueueARemoteRun(t *testing.T) {
	t.Parallel()
	planner := callerWith("p", "plan:acme/network", "submit:default")
	require.NoError(t, RequireMayQueue(planner, network, true))
	require.ErrorContains(t, RequireMayQueue(planner, network, false), "write:acme/network")
	require.ErrorContains(t, RequireMayQueue(callerWith("w", "write:*"), network, true), "submit:default")
	require.ErrorContains(t, RequireMayQueue(bob, api.Workspace{Name: "acme/x", Execution: api.ExecutionLocal}, true), "local execution")

	h := newHarness(t)
	request := h.uploaded(bob, RemoteRequest{})
	require.ErrorContains(t, errorOf(h.QueueRemote(h.ctx, admin, request)), "you have uploaded nothing")
	first, err := h.QueueRemote(h.ctx, bob, request)
	require.NoError(t, err)
	repeated, err := h.QueueRemote(h.ctx, bob, request)
	require.NoError(t, err)
	require.Equal(t, first.Plan.Name, repeated.Plan.Name)
	request.Spec.Destroy = true
	require.ErrorContains(t, errorOf(h.QueueRemote(h.ctx, bob, request)), "has used that configuration version")

	// Only an administrator's code runs beside the cluster key.
	inMember := freeWorker
	inMember.AdminOnly = true
	require.Empty(t, h.offerRemote(inMember).Run)
	require.Empty(t, h.offer(freeWorker).Run, "this worker has not said that it knows remote runs")
	require.Equal(t, problem.Forbidden, kindOf(h.CancelRemote(h.ctx, planner, networkRuns, first.Plan.Name)))
	h.planRemote(first.Plan.Name)
	require.Equal(t, problem.Forbidden, kindOf(h.ApproveRemote(h.ctx, planner, networkRuns, first.Plan.Name, "")))

	// The plan's page takes the same grants as that of a chain.
	approver := callerWith("eve", "approve:acme/*")
	plan, err := h.Plan(h.ctx, approver, api.GetPlanParams{InstanceID: networkRuns, Run: first.Plan.Name, Paging: api.Paging{Limit: 10}})
	require.NoError(t, err)
	require.Nil(t, plan.Refusal)
	h.changed(h.Approve(h.ctx, approver, api.ApproveParams{InstanceID: networkRuns, Plan: plan.Digest}))
	require.Equal(t, "eve", h.remote(first.Plan.Name).Apply.StartedBy)
}

func TestTheQueueOfAWorkspace(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	saved := h.queue(RemoteRequest{Spec: api.RemoteSpec{Saved: true}})
	h.planRemote(saved)
	first := h.queue(RemoteRequest{})
	second := h.queue(RemoteRequest{AutoApply: true})
	h.planRemote(first)

	// A question holds up the next run, but no speculative one.
	require.Contains(t, h.remote(second).Plan.Message, "it waits for run 2, whose plan bob has not answered")
	speculative := h.queue(RemoteRequest{Speculative: true})
	token := h.claimRemoteRun(speculative)
	require.False(t, h.callerOf(token).Can(acl.Plan, string(network.Name)))
	require.Empty(t, h.offerRemote(freeWorker).Run)
	h.changed(h.RejectRemote(h.ctx, bob, networkRuns, first))

	// So does a lock.
	_, err := h.States.Lock(h.ctx, admin, network.Name, api.LockInfo{ID: "lock", Who: "ann@laptop"}, 0)
	require.NoError(t, err)
	require.Empty(t, h.offerRemote(freeWorker).Run)
	require.Equal(t, "it waits for the lock that ann@laptop holds", h.remote(second).Plan.Message)
	_, err = h.States.Unlock(h.ctx, admin, network.Name, state.Release{ID: "lock"})
	require.NoError(t, err)

	h.planRemote(second)
	applier := h.claimRemoteRun(h.remote(second).Apply.Name)
	// The saved plan is older, and yet waits for the apply that has begun.
	h.changed(h.ApproveRemote(h.ctx, bob, networkRuns, saved, ""))
	require.Empty(t, h.offerRemote(freeWorker).Run)
	h.changed(h.Finish(h.ctx, h.callerOf(applier), api.RunOutcome{Result: api.RunSucceeded}))
	h.claimRemoteRun(h.remote(saved).Apply.Name)
}

func TestARemotePlanBecomesVoid(t *testing.T) {
	t.Parallel()
	for why, cause := range map[string]func(*harness){
		"the state changed":            func(h *harness) { h.writeState(network.Name) },
		"nobody answered within a day": func(h *harness) { h.skip(25 * time.Hour) },
		whyRestored: func(h *harness) {
			_, err := PauseAll(h.ctx, h.Store, h.Now())
			require.NoError(h.t, err)
		},
	} {
		h := newHarness(t)
		name := h.queue(RemoteRequest{})
		h.planRemote(name)
		cause(h)
		require.ErrorContains(t, errorOf(h.ApproveRemote(h.ctx, bob, networkRuns, name, "")), "void")
		h.settle()
		require.Equal(t, api.RunVoid, h.remote(name).Plan.Result)
		run, err := h.loadRun(h.ctx, networkRuns, 1)
		require.NoError(t, err)
		require.Equal(t, why, run.Value.Review.Why)
		h.requireNothingLeftOfRemotes()
	}
}

func TestAQueuedRunDoesNotOutliveItsWorkspaceOrItsDay(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	late := h.queue(RemoteRequest{AutoApply: true})
	h.skip(25 * time.Hour)
	orphan := h.queue(RemoteRequest{AutoApply: true})
	h.settle()
	require.Equal(t, "it could not begin within a day", h.remote(late).Plan.Message)

	// A worker asks before the controller has looked.
	h.workspaceDeleted = true
	h.writeState("elsewhere") // A real deletion changes the store too.
	claimed, err := h.Claim(h.ctx, admin, api.ClaimParams{Staged: true, Remote: true, Body: freeWorker})
	require.NoError(t, err)
	require.Empty(t, claimed.Run)
	h.settle()
	require.Contains(t, h.remote(orphan).Plan.Message, "the workspace was deleted")
	h.requireNothingLeftOfRemotes()
}

func TestSavedPlansCannotFillTheQueue(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	for range maxSetAside + 2 {
		h.planRemote(h.queue(RemoteRequest{Spec: api.RemoteSpec{Saved: true}}))
	}
	h.settle()
	require.Len(t, h.keys(remotePrefix), maxSetAside)
	require.Equal(t, api.RunVoid, h.remote("2").Plan.Result)

	// The oldest that is left outlasts both pruning and expiry.
	h.skip(2 * time.Minute)
	h.changed(h.ApproveRemote(h.ctx, bob, networkRuns, "3", ""))
	require.NoError(t, h.Expire(h.ctx, time.Second))
	applier := h.claimRemoteRun(h.remote("3").Apply.Name)
	h.changed(h.Finish(h.ctx, h.callerOf(applier), api.RunOutcome{Result: api.RunSucceeded}))
	require.Equal(t, api.RunSucceeded, h.remote("3").Apply.Result)
	require.Equal(t, problem.NotFound, kindOf(h.DescribeRemote(h.ctx, bob, networkRuns, "2")))

	for len(h.keys(remotePrefix)) < maxOpenRemote/2 {
		h.queue(RemoteRequest{Speculative: true})
	}
	require.ErrorContains(t, errorOf(h.QueueRemote(h.ctx, bob, h.uploaded(bob, RemoteRequest{Speculative: true}))), "are waiting already")
	for len(h.keys(remotePrefix)) < maxOpenRemote {
		h.queue(RemoteRequest{})
	}
	require.ErrorContains(t, errorOf(h.QueueRemote(h.ctx, bob, h.uploaded(bob, RemoteRequest{}))), fmt.Sprintf("has %d runs", maxOpenRemote))
	require.NotEmpty(t, h.offerRemote(freeWorker).Run)
}

func TestAPolicyDeniesARemotePlan(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.putDenyingPolicy("never", "workspaces/acme/*")
	name := h.queue(RemoteRequest{AutoApply: true})
	h.planRemote(name)
	require.Equal(t, api.RunDenied, h.remote(name).Plan.Result)
	require.Nil(t, h.remote(name).Apply)
	require.ErrorContains(t, errorOf(h.ApproveRemote(h.ctx, bob, networkRuns, name, "")), "cannot be approved")
	require.ErrorContains(t, errorOf(h.ApproveRemote(h.ctx, bob, networkRuns, name, "urgent")), "admin:acme/network")
	h.changed(h.ApproveRemote(h.ctx, admin, networkRuns, name, "urgent"))
	require.Equal(t, api.VerdictPassed, h.verdictOnRoot(h.claimRemoteRun(h.remote(name).Apply.Name), "changes"))
}

func TestARemoteRunIsCancelledOrLosesItsWorker(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	loseWorker := func(name string) {
		run, err := h.loadRun(h.ctx, networkRuns, numberIn(name))
		require.NoError(t, err)
		h.Store.Revoke(h.ctx, run.Value.Lease)
		h.settle()
	}
	name := h.queue(RemoteRequest{})
	lostToken := h.claimRemoteRun(name)
	loseWorker(name)
	// It had logged nothing, so it is given out again. The first token must not come back to life with it.
	worker := h.callerOf(h.claimRemoteRun(name))
	require.Error(t, errorOf(h.tokens.Authenticate(h.ctx, lostToken)))
	h.changed(h.AppendLog(h.ctx, worker, 0, []api.Event{{Type: api.EventLog}}))
	loseWorker(name)
	require.Equal(t, "worker w1 stopped answering", h.remote(name).Plan.Message)

	name = h.queue(RemoteRequest{AutoApply: true})
	waiting := h.queue(RemoteRequest{})
	token := h.claimRemoteRun(name)
	h.verdictOnRoot(token, "changes")
	for _, run := range []string{name, waiting} {
		h.changed(h.CancelRemote(h.ctx, bob, networkRuns, run))
		h.unchanged(h.CancelRemote(h.ctx, bob, networkRuns, run))
	}
	reply, err := h.Heartbeat(h.ctx, h.callerOf(token))
	require.NoError(t, err)
	require.True(t, reply.Cancel)
	// The plan was finished before the worker heard of that.
	h.changed(h.Finish(h.ctx, h.callerOf(token), api.RunOutcome{Result: api.RunAwaiting}))
	require.Equal(t, [2]string{api.RunCancelled, api.StageCheck}, [2]string{h.remote(name).Plan.Result, h.remote(name).Plan.Stage})
	require.Nil(t, h.remote(name).Apply)
	require.Equal(t, api.RunCancelled, h.remote(waiting).Plan.Result)
	h.requireNothingLeftOfRemotes()
}

func TestAQueuedRunCanBeCancelledOnceItsStateHasMoved(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.writeState(network.Name)
	name := h.queue(RemoteRequest{})
	_, err := h.States.Move(h.ctx, admin, state.MoveRequest{From: network.Name, To: "acme/moved"})
	require.NoError(t, err)

	runs, err := h.Runs(h.ctx, bob, networkRuns)
	require.NoError(t, err)
	require.Len(t, runs.Items, 1)
	h.changed(h.CancelRemote(h.ctx, bob, networkRuns, name))
	h.requireNothingLeftOfRemotes()
}

func TestRunsThatAreCancelledInTheQueueArePruned(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	for range keptSpeculations + 2 {
		h.skip(2 * time.Minute)
		h.changed(h.CancelRemote(h.ctx, bob, networkRuns, h.queue(RemoteRequest{Speculative: true})))
	}
	require.Len(t, h.keys(runPrefix), keptSpeculations)
}

func TestARemoteRunDoesNotBeginOnceItsTokenIsRevoked(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	newToken := func() auth.Caller {
		made, err := h.tokens.Create(h.ctx, admin, api.TokenRequest{Name: "ci", Grants: []string{"write:acme/*", "submit:default"}}, "")
		require.NoError(t, err)
		return h.callerOf(made.Value)
	}
	revoke := func() { require.NoError(t, errorOf(h.tokens.Revoke(h.ctx, admin, api.TokenParams{Name: "ci"}))) }
	queueAs := func(caller auth.Caller, request RemoteRequest) string {
		run, err := h.QueueRemote(h.ctx, caller, h.uploaded(caller, request))
		require.NoError(t, err)
		return run.Plan.Name
	}

	// A new token of the same name does not bring the run back, and the next run is not held up.
	first := queueAs(newToken(), RemoteRequest{})
	revoke()
	second := queueAs(newToken(), RemoteRequest{AutoApply: true})
	require.Empty(t, h.offerRemote(freeWorker).Run)
	require.Equal(t, api.RunCancelled, h.remote(first).Plan.Result)
	require.Contains(t, h.remote(first).Plan.Message, "has been revoked")

	h.planRemote(second)
	revoke()
	require.Empty(t, h.offerRemote(freeWorker).Run)
	require.Equal(t, api.RunCancelled, h.remote(second).Apply.Result)

	// A logout does the same.
	sessions := auth.NewSessions(h.tokens, time.Hour, h.registry)
	session, err := sessions.Begin(h.ctx, bob, auth.Login{Method: auth.ByPassword, Time: h.Now()}, api.TerraformClient)
	require.NoError(t, err)
	loggedIn := bob
	loggedIn.Session = session.Session
	third := queueAs(loggedIn, RemoteRequest{Speculative: true})
	require.NoError(t, errorOf(sessions.End(h.ctx, session.Token, "")))
	require.Empty(t, h.offerRemote(freeWorker).Run)
	require.Equal(t, api.RunCancelled, h.remote(third).Plan.Result)
	h.requireNothingLeftOfRemotes()

	// Another person's approval stands.
	fourth := queueAs(newToken(), RemoteRequest{})
	h.planRemote(fourth)
	h.changed(h.ApproveRemote(h.ctx, bob, networkRuns, fourth, ""))
	revoke()
	h.claimRemoteRun(h.remote(fourth).Apply.Name)
}
