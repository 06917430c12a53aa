package console_test

import (
	"html"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
)

var (
	csrfField  = regexp.MustCompile(`name="csrf" value="([^"]+)"`)
	formTarget = regexp.MustCompile(`action="(/ui/state/[^"]+)"`)
)

// visitor keeps the cookies and the last page's CSRF token, as a browser does.
type visitor struct {
	server                  *daemontest.Server
	cookie, ssoCookie, csrf string
}

func (v *visitor) do(method, path, body string) daemontest.Response {
	reply := v.server.Do("", method, path, body,
		"Cookie", v.cookie+"; "+v.ssoCookie, "Accept", "text/html", "Content-Type", "application/x-www-form-urlencoded")
	for _, line := range reply.Header.Values("Set-Cookie") {
		cookie, _, _ := strings.Cut(line, ";")
		if strings.HasPrefix(cookie, "tfstate-sso=") {
			v.ssoCookie = cookie
		} else {
			v.cookie = cookie
		}
	}
	if match := csrfField.FindStringSubmatch(reply.Body); match != nil {
		v.csrf = match[1]
	}
	return reply
}

func (v *visitor) get(path string) daemontest.Response { return v.do("GET", path, "") }

func (v *visitor) post(path string) daemontest.Response { return v.do("POST", path, "csrf="+v.csrf) }

func logIn(t *testing.T, s *daemontest.Server, token string) *visitor {
	t.Helper()
	v := &visitor{server: s}
	v.get("/ui/login")
	require.Equal(t, 303, v.do("POST", "/ui/login", url.Values{"csrf": {v.csrf}, "token": {token}}.Encode()).Status)
	require.Equal(t, 200, v.get("/").Status)
	return v
}

func currentVersion(t *testing.T, s *daemontest.Server) uint64 {
	t.Helper()
	described, err := client.Call(t.Context(), s.Admin, api.GetState, api.OfState("app"))
	require.NoError(t, err)
	return described.Version
}

func TestPagesShowOnlyWhatTheTokenMayRead(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	content := fixture.State(1, "", fixture.Resource("null_resource.web", `"attributes":{"id":"i-123"}`))
	s.Push("app", content)
	s.Push("hidden", content)
	v := logIn(t, s, s.NewToken("reader", "read:app"))

	for path, text := range map[string]string{
		"/ui/states?q=&show=":                                   "/ui/state?name=app",
		"/ui/state?name=app&version=":                           "null_resource.web",
		"/ui/state?name=app&version=x":                          "must be a whole number",
		"/ui/state/resource?name=app&address=null_resource.web": "i-123",
		"/ui/state/history?name=app":                            "current",
		"/ui/state/diff?name=app":                               "null_resource.web",
		"/ui/search?q=i-123":                                    "null_resource.web",
	} {
		page := v.get(path)
		require.Equal(t, 200, page.Status, path)
		require.Contains(t, page.Body, text, path)
		require.NotContains(t, page.Body, "name=hidden", path)
	}
	require.Equal(t, string(content), v.get("/ui/state/download?name=app").Body)
	for _, path := range []string{"/ui/state?name=hidden", "/ui/state/download?name=hidden", "/ui/audit", "/ui/state/rollback?name=app&version=1"} {
		require.Equal(t, 403, v.get(path).Status, path)
	}
}

func TestRevokingATokenEndsItsLogin(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	v := logIn(t, s, s.NewToken("reader", "read:*"))
	require.NoError(t, s.Admin.RevokeToken(t.Context(), "reader"))
	require.Equal(t, "/ui/login?next=/ui/locks", v.get("/ui/locks").Header.Get("Location"))
	require.Contains(t, v.get("/ui/login").Body, "you have been logged out")
}

func TestARollbackDoesOnlyWhatItsQuestionShowed(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	s.Push("app", fixture.Small("L", 1, "one"))
	s.Push("app", fixture.Small("L", 2, "two"))
	v := logIn(t, s, s.NewToken("writer", "write:app"))
	ask := func() string {
		match := formTarget.FindStringSubmatch(v.get("/ui/state/rollback?name=app&version=1").Body)
		require.NotNil(t, match)
		return html.UnescapeString(match[1])
	}

	stale := ask()
	s.Push("app", fixture.Small("L", 3, "three"))
	require.Equal(t, 409, v.post(stale).Status)
	require.Equal(t, 403, v.do("POST", ask(), "csrf=forged").Status)
	require.Equal(t, 400, v.post("/ui/state/unlock?name=app").Status, "an unlock must name its lock")
	require.EqualValues(t, 3, currentVersion(t, s))

	require.Equal(t, 303, v.post(ask()).Status)
	require.EqualValues(t, 4, currentVersion(t, s))
	entries, err := client.List(t.Context(), s.Admin, api.ListAudit, api.AuditParams{Action: "state.rollback"}, 0)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	require.Equal(t, "writer", entries[0].Actor)
}

func TestTerraformNeverTakesAPageForAState(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	require.Equal(t, 400, s.Do("", "GET", "/", "", "Authorization", "Basic YTpi").Status)
	require.Equal(t, 400, s.Do("", "GET", "/ui/nothing", "").Status)
	require.Equal(t, 404, s.Do("", "GET", "/ui/nothing", "", "Accept", "text/html").Status)
}
