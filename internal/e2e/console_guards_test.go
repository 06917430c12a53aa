package e2e

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// visitor is a browser without the browser, for sending what none would.
type visitor struct {
	session
	cookie *http.Cookie
	csrf   string
}

func (v *visitor) send(status int, method, path, form string, headers ...string) response {
	v.tb.Helper()
	if v.cookie != nil {
		headers = append(headers, "Cookie", v.cookie.Name+"="+v.cookie.Value)
	}
	r := v.want(status, method, path, []byte(form), append([]string{"Accept", "text/html", "Content-Type", "application/x-www-form-urlencoded"}, headers...)...)
	if cookie, err := http.ParseSetCookie(r.header.Get("Set-Cookie")); err == nil {
		v.cookie = cookie
	}
	if found := regexp.MustCompile(`name="csrf" value="(\w+)"`).FindSubmatch(r.body); found != nil {
		v.csrf = "csrf=" + string(found[1])
	}
	return r
}

// sees reloads a page until it has these words.
func (v *visitor) sees(path, words string) (page response) {
	v.tb.Helper()
	eventually(v.tb, func() error {
		page = v.send(200, "GET", path, "")
		return expect(strings.Contains(string(page.body), words), "%s lacks %q:\n%s", path, words, page.body)
	})
	return page
}

// logIn returns where it is sent on to.
func (v *visitor) logIn(token, next string) string {
	v.tb.Helper()
	v.send(200, "GET", "/ui/login", "")
	to := v.send(303, "POST", "/ui/login", v.csrf+"&token="+token+"&next="+url.QueryEscape(next)).header.Get("Location")
	v.send(200, "GET", "/ui/login", "")
	return to
}

func TestConsoleGuards(t *testing.T) {
	t.Parallel()
	f := formed(t, raced)
	a, b := f.members[0], f.members[1]
	a.furnish()
	token, v := a.token("ann", "admin:*"), &visitor{session: a.session("")}

	v.send(303, "GET", "/ui/state/download?name=prod/servers", "")
	v.send(403, "POST", "/ui/login", "token="+token)
	for _, elsewhere := range []string{"//example.com", "https://example.com/ui/", "/ui/../..//example.com", `/ui/\example.com`} {
		require.Equal(t, "/", v.logIn(token, elsewhere))
	}
	require.Equal(t, "/ui/states?q=a.b", v.logIn(token, "/ui/states?q=a.b"))
	require.True(t, v.cookie.Secure && v.cookie.HttpOnly && strings.HasPrefix(v.cookie.Name, "__Host-"))

	// The cookie is good on another member, and only for the console.
	b.session(token).want(200, "GET", "/api/v1/states", nil)
	v.session = b.session("")
	page := v.sees("/", "3 of 3")
	require.Contains(t, page.header.Get("Content-Security-Policy"), "default-src 'none'")
	require.NotRegexp(t, `(src|href|action)="(https?:|//)|style=|<script>`, string(page.body))
	v.send(401, "GET", "/api/v1/states", "")
	file := v.send(200, "GET", "/ui/state/download?name=prod/servers&version=1", "")
	require.Equal(t, "attachment; filename=prod-servers.1.tfstate", file.header.Get("Content-Disposition"))
	requireSameBytes(t, fleetState(1, 1, 8192, "main database"), file.body)

	const restore = "/ui/state/restore?name=old/mail"
	other := &visitor{session: b.session("")}
	other.logIn(token, "")
	v.send(200, "GET", restore, "")
	v.send(403, "POST", restore, "")
	v.send(403, "POST", restore, other.csrf)
	v.send(403, "POST", restore, v.csrf, "Sec-Fetch-Site", "cross-site")
	v.send(413, "POST", restore, v.csrf+"&x="+strings.Repeat("x", 40<<10))
	v.send(400, "POST", "/ui/state/unlock?name=prod/network", v.csrf)
	a.admin().want(404, "GET", "/states/old/mail", nil)
	v.send(303, "POST", restore, v.csrf)
	a.admin().want(200, "GET", "/states/old/mail", nil)

	// Only a browser is told 404, which Terraform would take for "no state".
	v.send(404, "GET", "/ui/state?name=none", "")
	v.send(400, "GET", "/ui/state?name=none", "", "Accept", "")
	b.admin().want(400, "GET", "/ui/state?name=none", nil)

	other.cookie.Value = other.cookie.Value[1:]
	other.send(303, "GET", "/ui/states", "")

	a.stop()
	f.members[2].stop()
	b.waitFor("/readyz", 503)
	v.sees("/", "No quorum")
	require.NotContains(t, a.log()+b.log(), token)
}
