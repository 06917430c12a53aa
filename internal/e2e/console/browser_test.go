package console

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// browser is a headless Chromium with one tab, which can reach nothing but loopback.
type browser struct {
	t       *testing.T
	ctx     context.Context
	baseURL string
}

func newBrowser(t *testing.T, member *harness.Member) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(harness.Tool(t, "chromium")),
		chromedp.DisableGPU,
		chromedp.IgnoreCertErrors,
		chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WindowSize(1280, 900),
		chromedp.WSURLReadTimeout(harness.Timeout),
	)
	ctx, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	require.NoError(t, chromedp.Do(ctx))
	return &browser{t: t, ctx: ctx, baseURL: member.URL()}
}

func inBrowser[T any](tab *browser, action chromedp.Action[T]) T {
	tab.t.Helper()
	ctx, cancel := context.WithTimeout(tab.ctx, harness.Timeout)
	defer cancel()
	out, err := chromedp.Run(ctx, action)
	require.NoError(tab.t, err)
	return out
}

// evaluate returns the value of a JavaScript expression in the open page.
func evaluate[T any](tab *browser, expression string) T {
	tab.t.Helper()
	return inBrowser(tab, chromedp.Evaluate[T](expression))
}

// navigate returns the status of the page that the steps lead to.
func (b *browser) navigate(steps ...chromedp.Action[chromedp.Void]) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Timeout)
	defer cancel()
	response, err := chromedp.RunResponse(ctx, steps...)
	require.NoError(b.t, err)
	require.NotNil(b.t, response, "the steps led to no page")
	return int(response.Status)
}

func (b *browser) open(path string) int {
	b.t.Helper()
	return b.navigate(chromedp.Navigate(b.baseURL + path))
}

const focusByText = `{
  const it = [...document.querySelectorAll("a, button")].find(e => e.textContent.trim() === %q);
  it?.focus();
  it === document.activeElement
}`

// press goes to the first link or button with this text, and presses Enter.
func (b *browser) press(text string) int {
	b.t.Helper()
	harness.Eventually(b.t, func() error {
		found := evaluate[bool](b, fmt.Sprintf(focusByText, text))
		return harness.Check(found, "nothing to press says %q in:\n%s", text, b.text())
	})
	return b.navigate(chromedp.KeyEvent("\r"))
}

func (b *browser) logIn(token string) int {
	b.t.Helper()
	return b.navigate(chromedp.SendKeys(chromedp.CSS("#token"), token+"\r"))
}

func (b *browser) text() string {
	b.t.Helper()
	return evaluate[string](b, "document.body.innerText")
}

func (b *browser) count(selector string) int {
	b.t.Helper()
	return evaluate[int](b, fmt.Sprintf("document.querySelectorAll(%q).length", selector))
}

// waitForText waits until the page has all these words. It does not reload.
func (b *browser) waitForText(words ...string) {
	b.t.Helper()
	for _, want := range words {
		harness.Eventually(b.t, func() error {
			text := b.text()
			return harness.Check(strings.Contains(text, want), "the page lacks %q:\n%s", want, text)
		})
	}
}

// requireAbsent looks at the page's source, so it also finds what is hidden.
func (b *browser) requireAbsent(words ...string) {
	b.t.Helper()
	source := evaluate[string](b, "document.documentElement.outerHTML")
	for _, unwanted := range words {
		require.NotContains(b.t, source, unwanted)
	}
}
