package console

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

var screenshots = flag.String("console.screenshots", "",
	"save a picture of every page, in both themes and both widths, in this `folder`")

// unnamedControls lists the links, buttons and fields that a screen reader could not name.
const unnamedControls = `[...document.querySelectorAll("a, button, input:not([type=hidden])")]
.filter(e => !e.textContent.trim() && !e.ariaLabel && !e.labels?.length).map(e => e.outerHTML)`

// checkLayout requires that a page fits a phone, and that every control has a name. It also takes the screenshots, if asked to.
func (b *browser) checkLayout(name, path string) {
	b.t.Helper()
	inBrowser(b, chromedp.EmulateViewport(375, 760))
	require.Less(b.t, b.open(path), 500, name)
	require.LessOrEqual(b.t, evaluate[int](b, "document.documentElement.scrollWidth"), 375, "%s is too wide", name)
	require.Empty(b.t, evaluate[[]string](b, unnamedControls), name)
	require.Equal(b.t, 1, b.count("h1"), name)
	if *screenshots == "" {
		return
	}
	require.NoError(b.t, os.MkdirAll(*screenshots, 0o700))
	for _, theme := range []string{"light", "dark"} {
		for _, width := range []int64{375, 1200} {
			inBrowser(b, chromedp.EmulateViewport(width, 640))
			evaluate[string](b, fmt.Sprintf("document.documentElement.dataset.theme = %q", theme))
			file := filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, theme, width))
			harness.WriteFile(b.t, file, inBrowser(b, chromedp.FullScreenshot(100)))
		}
	}
}

// checkLayouts takes pages as NAME=PATH.
func (b *browser) checkLayouts(pages ...string) {
	b.t.Helper()
	for _, page := range pages {
		name, path, _ := strings.Cut(page, "=")
		b.checkLayout(name, path)
	}
}

// Every page fits a narrow screen, has one main heading, and names its controls.
func TestConsolePagesFitAPhone(t *testing.T) {
	t.Parallel()
	var member *harness.Member
	if *screenshots == "" {
		member = harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false", "TFSTATE_CLUSTER_QUOTA=64MiB")
	} else {
		member = harness.StartCluster(t).Members[0]
	}
	tab := newBrowser(t, member)
	tab.checkLayout("login", "/")
	tab.logIn(member.CreateToken("ann", "admin:*"))
	tab.checkLayouts(
		"empty-overview=/",
		"empty-states=/ui/states",
		"empty-chains=/ui/chains",
		"empty-registry=/ui/registry",
		"empty-search=/ui/search",
		"missing=/ui/state?name=none",
	)

	project := writePlatformChain(member.ProjectWithWorker(), "the network is up")
	project.OK("chain", "submit", ".")
	chain := project.Instance(member.API(member.AdminToken()), "platform")
	digest := chain.WaitForNewPlan("")
	addSampleStates(member)
	const servers = "?name=prod/servers"
	tab.checkLayouts(
		"overview=/",
		"states=/ui/states",
		"locks=/ui/locks",
		"resources=/ui/state?name=prod/network",
		"deleted=/ui/state?name=old/mail",
		"resource=/ui/state/resource"+servers+"&address=proxmox_vm.db",
		"outputs=/ui/state/outputs"+servers,
		"history=/ui/state/history?name=staging/servers",
		"diff=/ui/state/diff"+servers,
		"encrypted=/ui/state?name=prod/vault",
		"rollback=/ui/state/rollback"+servers+"&version=2",
		"unlock=/ui/state/unlock?name=prod/network&id="+networkLock,
		"search=/ui/search?q=web-1",
		"audit=/ui/audit",
		"sessions=/ui/sessions",
		"tokens=/ui/tokens",
		"chains=/ui/chains",
		"chain=/ui/chain?chain=platform",
		"plan=/ui/chain/plan?chain=platform",
		"approve=/ui/chain/approve?chain=platform&plan="+digest,
	)
	if *screenshots != "" {
		project.OpenGate()
		project.OK("chain", "approve", "platform", "--plan", digest)
		chain.WaitForPhase(api.PhaseSucceeded, "")
		tab.checkLayout("applied", "/ui/chain?chain=platform")
	}
	tab.checkLayout("run", "/ui/chain/run?chain=platform")

	checkRegistryPages(tab, member)

	long := strings.Repeat("long", 100)
	member.Admin().Want(200, "POST", "/states/"+long, serversState(1, 1, 1024, long))
	tab.checkLayouts(
		"long-states=/ui/states",
		"long-diff=/ui/state/diff?name="+long,
	)
}
