package console

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// In a real browser, states can be compared, searched, rolled back, unlocked and restored.
// No page shows a sensitive value or runs markup from a state.
func TestConsoleShowsAndChangesStates(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	addSampleStates(member)
	planted := addStateWithMarkup(member)
	tab := newBrowser(t, member)

	// A link leads through the login to its page.
	tab.open("/ui/state/history?name=prod/servers")
	require.Equal(t, 401, tab.logIn("tfs_wrong"))
	tab.requireAbsent("tfs_wrong", "gitlab-ci")
	require.Equal(t, 200, tab.logIn(member.CreateToken("ann", "admin:*")))
	tab.waitForText("Version 3", "gitlab-ci")
	require.Empty(t, evaluate[string](tab, "document.cookie"))

	tab.press("Changes")
	tab.waitForText("From version 2 to 3", "proxmox_vm.web[2]", "8192 → 16384", "disk[0].size",
		"root_password\t(sensitive), changed")
	tab.requireAbsent(plantedPassword)
	for _, page := range []string{"state?", "state/outputs?", "state/resource?address=proxmox_vm.db&", "state/diff?to=1&"} {
		require.Equal(t, 200, tab.open("/ui/"+page+"name=prod/servers"))
		require.Zero(t, tab.count("#problem"), page)
		tab.requireAbsent(plantedPassword)
	}
	tab.open("/ui/state?name=prod/vault")
	tab.waitForText("This cannot be shown", "is encrypted")

	// A rollback asks first, and a question that has gone stale changes nothing.
	tab.open("/ui/state/history?name=prod/servers")
	tab.press("Roll back")
	tab.waitForText("Roll back to version 2?", "16384 → 8192")
	require.Len(t, member.History("prod/servers"), 3)
	member.Admin().Want(200, "POST", "/states/prod/servers", serversState(4, 3, 16384, "newer"))
	require.Equal(t, 409, tab.press("Roll back"))
	tab.open("/ui/state/rollback?name=prod/servers&version=2")
	tab.press("Roll back")
	tab.waitForText("is current now", "rollback to 2")
	member.Admin().WantBody("/states/prod/servers", rolledBackState())
	require.Equal(t, "ann", harness.At(t, member.Audit("--action", "state.rollback"), 0).Actor)

	tab.press("Overview")
	tab.waitForText("1 of 1", "staging/servers", "1 refused write waits", "ann@laptop")
	tab.press("Review")
	tab.press("Adopt")
	tab.press("Adopt")
	require.Equal(t, api.Adopted, harness.At(t, member.History("staging/servers"), 1).Resolution)
	tab.open("/ui/state?name=prod/network")
	tab.press("Unlock")
	tab.press("Unlock")
	require.Len(t, member.Locks(), 1)
	tab.press("States")
	tab.press("Deleted")
	tab.press("old/mail")
	tab.press("Restore")
	tab.press("Restore")
	member.Admin().Want(200, "GET", "/states/old/mail", nil)

	tab.navigate(chromedp.KeyEvent("/"), chromedp.KeyEvent("qemu/113\r"))
	tab.waitForText("proxmox_vm.web[3]", "staging/servers", "Not searched", "prod/vault")
	tab.open("/ui/search?q=" + plantedPassword)
	tab.waitForText("Nothing found")

	for _, page := range []string{
		"states?q=", "locks?x=", "audit?target=", "search?q=", "state?name=", "state/history?name=", "state/diff?name=",
		"state/resource?address=proxmox_vm.db&name=", "state/rollback?version=1&name=",
		"state/unlock?id=" + planted + "&name=", "state?name=no",
	} {
		tab.open("/ui/" + page + planted)
		tab.waitForText(markup)
		require.Zero(t, tab.count(".planted"), page)
	}

	for i := range 60 {
		member.Admin().Want(200, "POST", fmt.Sprintf("/states/many/%02d", i), fixture.Small("L", 1, ""))
	}
	tab.open("/ui/states?q=MANY")
	require.Equal(t, 50, tab.count("tbody tr"))
	tab.press("Next page")
	require.Equal(t, 10, tab.count("tbody tr"))

	tab.press("Log out")
	tab.open("/ui/states")
	tab.requireAbsent("many/00")
}

// rolledBackState is version 2 of prod/servers under the serial that follows 4.
func rolledBackState() []byte {
	return bytes.Replace(serversState(2, 2, 8192, "main database"), []byte(`"serial":2`), []byte(`"serial":5`), 1)
}

// In a real browser, a plan can be approved or rejected and its run followed live, but only by someone who may write.
func TestConsoleApprovesAndFollowsChains(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false")
	addSampleStates(member)
	project := writePlatformChain(member.ProjectWithWorker(), markup)
	tab := newBrowser(t, member)
	project.OK("chain", "submit", ".")
	digest := project.Instance(member.API(member.AdminToken()), "platform").WaitForNewPlan("")

	// Whoever may only read sees the plan and no way to act; nor does a form that they make up work.
	tab.open("/")
	tab.logIn(member.CreateToken("viewer", "read:*"))
	actions := []string{
		"state/rollback?name=prod/servers&version=1&etag=any",
		"state/dismiss?name=staging/servers&version=2&etag=any",
		"state/restore?name=old/mail&etag=any",
		"state/unlock?name=prod/network&id=" + networkLock,
		"chain/approve?chain=platform&plan=" + digest,
		"chain/reject?chain=platform&plan=" + digest,
		"chain/cancel?chain=platform&etag=any",
		"chain/retry?chain=platform&etag=any",
		"chain/resume?chain=platform&etag=any",
		"chain/pause?chain=platform",
	}
	offered := func() (count int) {
		for _, page := range []string{
			"state/history?name=staging/servers", "state/history?name=prod/servers", "state?name=prod/network",
			"state?name=old/mail", "chain?chain=platform", "chain/plan?chain=platform",
		} {
			require.Equal(t, 200, tab.open("/ui/"+page))
			for _, action := range actions {
				path, _, _ := strings.Cut(action, "?")
				count += tab.count(fmt.Sprintf(`[href^="/ui/%s"], [action^="/ui/%[1]s"]`, path))
			}
		}
		return count
	}
	require.Zero(t, offered())
	tab.waitForText("This plan destroys nothing", "terraform_data.subnet")
	tab.requireAbsent("Audit log")
	for _, action := range actions {
		answer := inBrowser(tab, chromedp.Evaluate[string](fmt.Sprintf(postForm, action), chromedp.EvalAwaitPromise))
		require.Regexp(t, `(?s)^403.*does not have the grant`, answer, action)
	}
	require.Equal(t, 403, tab.open("/ui/"+actions[0]))
	require.Equal(t, 403, tab.open("/ui/audit"))
	require.Equal(t, member.Audit("--action", "session.begin", "--actor", "viewer"), member.Audit("--actor", "viewer"), "a login, and no change")

	tab.press("Log out")
	tab.logIn(member.CreateToken("ann", "write:*"))
	require.Equal(t, 10, offered())
	tab.press("Overview")
	tab.waitForText("Chain platform", "awaits approval")
	tab.press("Chains")
	tab.press("platform")
	require.Equal(t, 4, tab.count(".graph svg:first-child a"))
	require.Equal(t, 5, tab.count(".graph svg:first-child .arrow"))
	require.Equal(t, 1, tab.count(".graph svg:first-child a.warn"))
	require.Zero(t, tab.count(".graph a[href]"), "no module has a state yet")
	tab.press("Review the plan")
	tab.waitForText("terraform_data.held", "1 output", "admin@a")
	tab.press("Approve")
	tab.waitForText("2 to add, 0 to change, 0 to destroy, 1 output", digest[:12])
	tab.press("Approve and apply")

	// From here on, the pages keep themselves current.
	tab.press("Follow the log")
	tab.waitForText("before: " + markup)
	tab.requireAbsent("after: ")
	project.OpenGate()
	tab.waitForText("after: "+markup, "Apply complete!", "succeeded")
	require.Equal(t, 1, strings.Count(tab.text(), "before: "+markup))
	require.Zero(t, tab.count(".planted"))
	tab.press("platform")
	tab.waitForText("network.subnet\t10.20.0.0/24", "approved by ann")
	harness.Eventually(t, func() error {
		return harness.Check(tab.count(".graph svg:first-child a.good") == 4, "not all modules are good:\n%s", tab.text())
	})

	project.Write("dns/main.tf", harness.Resource("record"))
	project.OK("chain", "submit", ".")
	tab.press("Review the plan")
	tab.press("Reject")
	tab.press("Reject")
	tab.waitForText("rejected by ann")

	member.OK("token", "revoke", "ann", "--yes")
	harness.Eventually(t, func() error {
		ctx, cancel := context.WithTimeout(tab.ctx, harness.Timeout/10)
		defer cancel()
		// This fails, or gets no answer, while the page is being replaced.
		title, err := chromedp.Run(ctx, chromedp.Title())
		return harness.Check(strings.HasPrefix(title, "Log in"), "an open page outlives its token: %q, %v", title, err)
	})
}

// postForm sends an action's form with the open page's CSRF field, and gives the status followed by the body.
const postForm = `fetch("/ui/%s", {
  method: "POST",
  body: new URLSearchParams({csrf: document.querySelector("[name=csrf]").value}),
}).then(async r => r.status + await r.text())`
