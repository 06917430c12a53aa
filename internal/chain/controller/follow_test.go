//go:build programs

package controller

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/host/allowlist"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source/gittest"
)

const followedFile = `apiVersion: tfstate/v1
name: shop
pollInterval: 1h
notify: [{url: 'https://chat.example.com/hook'}]
env: {TOKEN: {from: key}}
approval: destructive
instances: {prod: {}}
modules:
- {name: app, path: ../app}
`

// followingHarness has a real repository, whose file the developer has had followed. Its first apply has succeeded.
type followingHarness struct {
	*harness
	repo  *gittest.Repo
	first string
	dev   auth.Caller
	api.FollowParams
}

func newFollowingHarness(t *testing.T) *followingHarness {
	t.Parallel()
	h := &followingHarness{harness: newHarness(t), repo: gittest.New(t), dev: developer("read:secrets/key", "read:secrets/unused")}
	h.controller.poller.resolveRef = h.resolveAllowed
	h.setSecret("key", "value")
	h.first = h.repo.Commit(map[string]string{"chains/shop.yaml": followedFile})
	url, _ := h.repo.ServeHTTP("")
	h.Body.GitFile = api.GitFile{Repo: url, File: "chains/shop.yaml"}
	require.NoError(t, errorOf(h.Follow(h.ctx, h.dev, h.FollowParams)))
	h.changed(h.Finish(h.ctx, h.claim(api.RunApply), api.RunOutcome{Result: succeeded, Paths: []string{"app"}}))
	return h
}

// commit changes the file, and returns the commit.
func (h *followingHarness) commit(old, next string) string {
	require.Contains(h.t, followedFile, old)
	return h.repo.Commit(map[string]string{"chains/shop.yaml": strings.Replace(followedFile, old, next, 1)})
}

func (h *followingHarness) poll() {
	h.controller.poller.notePush(everyRepository)
	h.settle()
}

func (h *followingHarness) push(old, next string) string {
	commit := h.commit(old, next)
	h.poll()
	return commit
}

func TestACommitChangesTheFileAndItsModulesTogether(t *testing.T) {
	h := newFollowingHarness(t)
	require.Equal(t, "main", h.status().Following.Ref)
	commit := h.push("modules:\n", "modules:\n- {name: db, path: ../db}\n")
	require.Equal(t, map[string]string{"app": commit, "db": commit}, h.offer(freeWorker).Commits)
	require.EqualValues(t, 2, h.status().Generation)

	revision := h.revision()
	h.poll()
	require.Equal(t, revision, h.revision(), "an idle controller has written")
}

// An instance that was added after the backup has resources, of which the restored store knows nothing.
func TestAnInstanceThatARestoreHasLostComesBackPaused(t *testing.T) {
	for name, bringIntoForce := range map[string]func(*followingHarness){
		"by the controller": func(*followingHarness) {},
		"by a person":       func(h *followingHarness) { require.NoError(h.t, errorOf(h.Follow(h.ctx, h.dev, h.FollowParams))) },
		"after a refused commit": func(h *followingHarness) {
			h.changed(h.Pause(h.ctx, admin, unseen(shop), false))
			h.push("modules:", "modulse:")
			h.changed(h.Pause(h.ctx, admin, unseen(shop), true))
			h.commit("prod: {}", "prod: {}, lost: {}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newFollowingHarness(t)
			h.commit("prod: {}", "prod: {}, lost: {}")
			h.restore()
			bringIntoForce(h)
			h.changed(h.Pause(h.ctx, admin, unseen(shop), false))
			h.poll()
			require.True(t, h.isPaused("lost"))
			require.False(t, h.isPaused("prod"))

			h.push("prod: {}", "prod: {}, lost: {}, later: {}")
			require.False(t, h.isPaused("later"))
		})
	}
}

func TestAfterARestoreThatHasLostNoCommitANewInstanceRuns(t *testing.T) {
	h := newFollowingHarness(t)
	h.restore()
	h.changed(h.Pause(h.ctx, admin, unseen(shop), false))
	h.poll()
	h.push("prod: {}", "prod: {}, later: {}")
	require.False(t, h.isPaused("later"))
}

// restore also replaces the controller, since a restored store is served by a new process.
func (h *followingHarness) restore() {
	h.t.Helper()
	require.NoError(h.t, errorOf(PauseAll(h.ctx, h.Store, h.Now())))
	h.replaceController()
	h.controller.poller.resolveRef = h.resolveAllowed
}

func (h *followingHarness) isPaused(instance string) bool {
	h.t.Helper()
	status, err := h.Status(h.ctx, admin, api.InstanceID{Chain: shop.Chain, Instance: instance})
	require.NoError(h.t, err)
	return status.Paused
}

func TestARefusedCommitLeavesTheLastGoodOneInForce(t *testing.T) {
	h := newFollowingHarness(t)
	h.setSecret("other", "value")
	for _, test := range []struct{ old, next, want string }{
		{"modules:", "modulse:", `chains/shop.yaml:8: unknown key "modulse"`},
		{"name: shop", "name: store", "has changed the chain's name"},
		{"../app", "../../app", "leads out of the repository"},
		{"from: key", "from: other", "secrets/other"},
		{"prod: {}", "prod: {pool: other}", "submit"},
		{"prod: {}", "prod: {reads: [shared/*]}", "shared/*"},
		{"prod: {}", "prod: {protected: true}", "takes an administrator"},
		{"../app", "../app, state: prod/db", "prod/db"},
		{"path: ../app", "repo: 'file:///srv/other'", "admin:*"},
		{"approval:", "pullRequests: {forge: gitea, token: {from: other}, url: 'https://example.com'}\napproval:", "OWNER/NAME"},
		{followedFile, "", "there is no such file"},
	} {
		before := len(h.notifications())
		commit := h.push(test.old, test.next)
		status := h.status()
		require.Contains(t, status.Message, "commit "+commit[:12]+" is refused, so commit "+h.first[:12]+" stays in force")
		require.Contains(t, status.Message, test.want)
		require.Equal(t, api.CommitRefused, status.Condition(api.Ready).Reason)
		require.Equal(t, map[string]string{"app": h.first}, status.Commits)
		h.skip(retakeAfter)
		h.requireNoRunDue()
		require.Len(t, h.notifications(), before+1)
	}
	h.push("", "")
	require.Empty(t, h.status().Following.Problem)
	h.claim(api.RunApply)
}

func TestACommitThatWeakensApprovalWaitsForOne(t *testing.T) {
	h := newFollowingHarness(t)
	weaker := h.push("approval: destructive", "approval: auto")
	require.Equal(t, api.CommitAwaitsApproval, h.status().Condition(api.Ready).Reason)
	h.requireNoRunDue()

	approve := func(caller auth.Caller, commit string) (api.Done, error) {
		return h.ApproveCommit(h.ctx, caller, api.ApproveCommitParams{InstanceID: shop, Commit: commit})
	}
	require.Equal(t, problem.Forbidden, kindOf(approve(callerWith("eve", "plan:*"), weaker)))
	require.Equal(t, problem.Conflict, kindOf(approve(admin, h.first)))
	require.ErrorContains(t, errorOf(approve(admin, weaker[:7])), "at least 12 characters")
	h.changed(approve(callerWith("bob", "approve:chains/shop/*"), weaker[:12]))
	h.settle()
	require.Equal(t, "auto", h.status().Approval)

	h.push("approval: destructive", "approval: manual\nselfApproval: false")
	h.repo.Git("reset", "--hard", weaker)
	h.poll()
	require.Equal(t, "manual", h.status().Approval, "the approval was used again")
	require.ErrorContains(t, errorOf(approve(callerWith("bob", "approve:chains/shop/*"), weaker)), "takes an administrator")
}

func TestAnInstanceCannotReturnToTheFileWithWeakerSafeguards(t *testing.T) {
	h := newFollowingHarness(t)
	h.push("prod: {}", "stage: {}")
	back := h.push("prod: {}", "stage: {}, prod: {approval: auto}")
	stage := api.InstanceID{Chain: "shop", Instance: "stage"}
	approver := callerWith("eve", "approve:chains/shop/stage/*")
	require.Equal(t, problem.Conflict, kindOf(h.ApproveCommit(h.ctx, approver, api.ApproveCommitParams{InstanceID: stage, Commit: back})))
	h.settle()
	require.Equal(t, "destructive", h.status().Approval)

	h.push("prod: {}", "stage: {}, prod: {}")
	require.False(t, h.status().Following.Left)
}

func TestWhatLeavesTheFileIsNotDestroyedUnasked(t *testing.T) {
	h := newFollowingHarness(t)
	require.ErrorContains(t, errorOf(h.Delete(h.ctx, admin, destroying(shop))), "follows chains/shop.yaml")
	require.ErrorContains(t, errorOf(h.Submit(h.ctx, admin, shop, api.Submission{Text: shopFile})), "follows chains/shop.yaml")

	h.commit("approval: destructive", "approval: auto")
	h.Body.Prune = true
	require.NoError(t, errorOf(h.Follow(h.ctx, h.dev, h.FollowParams)))
	run := h.claim(api.RunApply)
	for module, want := range map[string]string{"app": api.VerdictPassed, "gone": api.VerdictAwaiting} {
		verdict, err := h.Check(h.ctx, run, api.CheckParams{Module: module, Digest: "d", Destructive: true}, strings.NewReader(""))
		require.NoError(t, err)
		require.Equal(t, want, verdict.Result)
	}
	h.finish(run, succeeded)

	h.push("prod: {}", "stage: {}")
	require.True(t, h.status().Following.Left)
	require.Equal(t, "stage", h.offer(freeWorker).Instance)
	h.requireNoRunDue()
	h.changed(h.Delete(h.ctx, admin, destroying(shop)))
}

func TestARevertDoesNotLetTheRunBeforeItDestroyUnasked(t *testing.T) {
	h := newFollowingHarness(t)
	h.commit("approval: destructive", "approval: auto")
	h.Body.Prune = true
	require.NoError(t, errorOf(h.Follow(h.ctx, h.dev, h.FollowParams)))
	run := h.claim(api.RunApply)

	withDatabase := strings.Replace(followedFile, "destructive", "auto", 1) + "- {name: db, path: ../db}\n"
	h.repo.Commit(map[string]string{"chains/shop.yaml": withDatabase})
	h.poll()
	require.EqualValues(t, 3, h.status().Generation)
	for module, want := range map[string]string{"app": api.VerdictPassed, "db": api.VerdictAwaiting} {
		verdict, err := h.Check(h.ctx, run, api.CheckParams{Module: module, Digest: "d", Destructive: true}, strings.NewReader(""))
		require.NoError(t, err)
		require.Equal(t, want, verdict.Result, module)
	}
}

func TestFollowingAgainWithFewerRightsGivesUpTheOthers(t *testing.T) {
	h := newFollowingHarness(t)
	for _, caller := range []auth.Caller{admin, h.dev} {
		require.NoError(t, errorOf(h.Follow(h.ctx, caller, h.FollowParams)))
		stored, err := h.load(h.ctx, shop)
		require.NoError(t, err)
		require.Equal(t, caller.IsAdmin(), stored.Value.Spec.ByAdmin)
	}
	h.requireNoRunDue()
}

func TestARequestToFollowThatIsRefusedHasNoLaterEffect(t *testing.T) {
	h := newFollowingHarness(t)
	h.recordApply()
	h.changed(h.Unfollow(h.ctx, h.dev, "shop"))
	h.changed(h.Delete(h.ctx, admin, destroying(shop)))
	destroy := h.claim(api.RunDestroy)
	require.ErrorContains(t, errorOf(h.Follow(h.ctx, h.dev, h.FollowParams)), "is being destroyed")

	h.finish(destroy, succeeded)
	h.poll()
	require.Equal(t, problem.NotFound, kindOf(h.Status(h.ctx, admin, shop)))
}

func TestAnUnfollowedChainStaysAtItsCommit(t *testing.T) {
	h := newFollowingHarness(t)
	require.Equal(t, problem.Forbidden, kindOf(h.Unfollow(h.ctx, callerWith("eve", "write:chains/shop/stage/*"), "shop")))
	h.changed(h.Unfollow(h.ctx, h.dev, "shop"))
	h.push("../app", "../web")
	require.Nil(t, h.status().Following)
	h.requireNoRunDue()
	h.submit(shopFile)
}

func TestAnApprovalIsVoidIfTheFileHasMovedOn(t *testing.T) {
	h := newFollowingHarness(t)
	h.push("../app", "../web")
	h.run(api.RunApply, awaiting)
	h.commit("../app", "../api")
	h.changed(h.Approve(h.ctx, admin, approving(h.status().PendingPlan)))
	claimed := h.offer(freeWorker)
	require.Equal(t, api.RunApply, claimed.Kind)
	require.False(t, claimed.Approved)
}

func TestAMemberFetchesOnlyForWhoMaySubmitAndFromAllowedHosts(t *testing.T) {
	h := newFollowingHarness(t)
	require.ErrorContains(t, errorOf(h.Follow(h.ctx, callerWith("eve", "write:*"), h.FollowParams)), "may not submit")
	h.Body.Credentials = "key"
	require.Equal(t, problem.Forbidden, kindOf(h.Follow(h.ctx, developer(), h.FollowParams)))

	h.GitHosts = allowlist.Hosts{"*.example.com"}
	require.ErrorContains(t, errorOf(h.Follow(h.ctx, admin, h.FollowParams)), `may not be at "127.0.0.1:`)
	h.submitAs(admin, blog, api.Submission{Text: shopFile})
	require.ErrorContains(t, errorOf(h.Submit(h.ctx, admin, blog, api.Submission{Text: strings.Replace(shopFile, ".com", ".org", 1)})), "may not be at")
}

func TestASpeculativeRunGetsNothingMoreThanTheChainHas(t *testing.T) {
	h := newFollowingHarness(t)
	h.setSecret("unused", "value")
	h.repo.Git("checkout", "-q", "-b", "topic")
	plan := func(old, next string) error {
		h.commit(old, next)
		return errorOf(h.PlanRef(h.ctx, planner, api.PlanRefParams{InstanceID: shop, Ref: "topic"}))
	}
	require.ErrorContains(t, plan("from: key", "from: unused"), "it uses the secret unused")
	require.ErrorContains(t, plan("path: ../app", "repo: 'https://example.com/a', credentials: {from: key}"), "it uses the repository")
	require.Error(t, plan("prod: {}", "prod: {pool: other}"))

	require.NoError(t, plan("../app", "../app, secrets: {fresh: {}}"))
	claimed, run := h.claimSpeculative(freeWorker)
	require.Equal(t, h.repo.Git("rev-parse", "topic"), claimed.FileCommit)
	require.Equal(t, claimed.FileCommit, claimed.Commits["app"])
	require.ElementsMatch(t, callerWith("", "read:chains/shop/prod/*", "read:secrets/key", "read:secrets/chains/shop/prod/app/fresh").Grants, run.Grants)
	require.Equal(t, problem.Forbidden, kindOf(h.Secrets.Ensure(h.ctx, run, shop.Secret("app", "fresh"), api.Recipe{})))
}

func TestWhichPullRequestsTouchAnInstance(t *testing.T) {
	h := newFollowingHarness(t)
	h.push("../app}", "../app, varFiles: ['${instance}.tfvars']}")
	h.repo.Git("checkout", "-q", "-b", "topic")
	pull := int64(0)
	proposalOf := func(commit string, files ...string) (words []string) {
		pull++
		all, err := h.Propose(h.ctx, Proposal{Chain: "shop", Pull: api.PullRequest{Number: pull}, Commit: commit, Files: files})
		require.NoError(t, err)
		for _, one := range all {
			words = append(words, strings.TrimSpace(one.Instance+" "+map[bool]string{true: "planned"}[one.Run != ""]+one.Note))
		}
		return words
	}
	same := h.repo.Commit(nil)
	require.Empty(t, proposalOf(same, "README.md", "application/main.tf", "chains/shop.yaml"))
	require.Equal(t, []string{"prod planned"}, proposalOf(same, "app/main.tf"))
	require.Equal(t, []string{"prod planned"}, proposalOf(same))
	require.Equal(t, []string{"prod planned"}, proposalOf(h.commit("../app", "../web"), "chains/shop.yaml"))

	two := h.commit("{prod: {}}\nmodules:\n- {name: app, path: ../app}", "{prod: {}, stage: {}}\nmodules:\n- {name: app, path: ../app, varFiles: ['${instance}.tfvars']}")
	require.Equal(t, []string{"stage it is new, and has no pool or secrets to be planned with until the merge"}, proposalOf(two, "chains/shop.yaml", "app/stage.tfvars"))

	before := len(h.runs())
	pull = 1
	require.Equal(t, []string{"prod planned"}, proposalOf(same, "app/main.tf"))
	require.Len(t, h.runs(), before, "a new leader would plan it again")
}
