package e2e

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
)

var screenshots = flag.String("console.screenshots", "", "save a picture of every page, in both themes and both widths, in this `folder`")

// look requires that a page fits a phone, and that every control has a name.
func (b *browser) look(name, path string) {
	b.t.Helper()
	inBrowser(b, chromedp.EmulateViewport(375, 760))
	require.Less(b.t, b.open(path), 500, name)
	require.LessOrEqual(b.t, inBrowser(b, chromedp.Evaluate[int]("document.documentElement.scrollWidth")), 375, "%s is too wide", name)
	require.Empty(b.t, inBrowser(b, chromedp.Evaluate[[]string](`[...document.querySelectorAll("a, button, input:not([type=hidden])")]
		.filter(e => !e.textContent.trim() && !e.ariaLabel && !e.labels?.length).map(e => e.outerHTML)`)), name)
	require.Equal(b.t, 1, b.count("h1"), name)
	if *screenshots == "" {
		return
	}
	for _, theme := range []string{"light", "dark"} {
		for _, width := range []int64{375, 1200} {
			inBrowser(b, chromedp.EmulateViewport(width, 640))
			inBrowser(b, chromedp.Evaluate[string](fmt.Sprintf("document.documentElement.dataset.theme = %q", theme)))
			writeFile(b.t, filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, theme, width)), inBrowser(b, chromedp.FullScreenshot(100)))
		}
	}
}

// lookAt takes pages as NAME=PATH.
func (b *browser) lookAt(pages ...string) {
	b.t.Helper()
	for _, page := range pages {
		name, path, _ := strings.Cut(page, "=")
		b.look(name, path)
	}
}

func TestConsolePagesFitAPhone(t *testing.T) {
	t.Parallel()
	var m *member
	if *screenshots == "" {
		m = lone(t, "TFSTATE_WORKER_ENABLED=false")
	} else {
		require.NoError(t, os.MkdirAll(*screenshots, 0o700))
		m = formed(t).members[0]
	}
	b := newBrowser(t, m)
	b.look("login", "/")
	b.logIn(m.token("ann", "admin:*"))
	b.lookAt("empty-overview=/", "empty-states=/ui/states", "empty-chains=/ui/chains", "empty-search=/ui/search", "missing=/ui/state?name=none")

	p := m.withWorker().platform("the network is up")
	p.ok("chain", "submit", ".")
	chain := p.watch(m.api(m.adminToken()), "platform")
	digest := chain.awaitsAnother("")
	m.furnish()
	const servers = "?name=prod/servers"
	b.lookAt("overview=/", "states=/ui/states", "locks=/ui/locks", "resources=/ui/state?name=prod/network", "deleted=/ui/state?name=old/mail",
		"resource=/ui/state/resource"+servers+"&address=proxmox_vm.db", "outputs=/ui/state/outputs"+servers, "history=/ui/state/history?name=staging/servers",
		"diff=/ui/state/diff"+servers, "encrypted=/ui/state?name=prod/vault", "rollback=/ui/state/rollback"+servers+"&version=2",
		"unlock=/ui/state/unlock?name=prod/network&id="+networkLock, "search=/ui/search?q=web-1", "audit=/ui/audit",
		"chains=/ui/chains", "chain=/ui/chain?chain=platform", "approve=/ui/chain/approve?chain=platform&plan="+digest)
	if *screenshots != "" {
		p.proceed()
		p.ok("chain", "approve", "platform", "--plan", digest)
		chain.reaches(api.PhaseSucceeded, "")
		b.look("applied", "/ui/chain?chain=platform")
	}
	b.look("run", "/ui/chain/run?chain=platform")

	long := strings.Repeat("long", 100)
	m.admin().want(200, "POST", "/states/"+long, fleetState(1, 1, 1024, long))
	b.lookAt("long-states=/ui/states", "long-diff=/ui/state/diff?name="+long)
}
