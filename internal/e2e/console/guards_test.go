package console

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

// The console refuses forms from other sites and altered cookies, and redirects only to itself.
// Its cookie works on every member, but not for the API.
func TestConsoleRefusesForgedRequests(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	a, b, c := cluster.Three()
	addSampleStates(a)
	token := a.CreateToken("ann", "admin:*")
	user := &visitor{HTTPClient: a.Client("")}

	user.send(303, "GET", "/ui/state/download?name=prod/servers", "")
	user.send(403, "POST", "/ui/login", "token="+token)
	for _, elsewhere := range []string{"//example.com", "https://example.com/ui/", "/ui/../..//example.com", `/ui/\example.com`} {
		require.Equal(t, "/", user.logIn(token, elsewhere))
	}
	require.Equal(t, "/ui/states?q=a.b", user.logIn(token, "/ui/states?q=a.b"))
	require.True(t, user.cookie.Secure)
	require.True(t, user.cookie.HttpOnly)
	require.True(t, strings.HasPrefix(user.cookie.Name, "__Host-"))

	// The cookie is good on another member, and only for the console.
	b.Client(token).Want(200, "GET", "/api/v1/states", nil)
	user.HTTPClient = b.Client("")
	page := user.waitForText("/", "3 of 3")
	require.Contains(t, page.Header.Get("Content-Security-Policy"), "default-src 'none'")
	require.NotRegexp(t, `(src|href|action)="(https?:|//)|style=|<script>`, string(page.Body))
	user.send(401, "GET", "/api/v1/states", "")
	file := user.send(200, "GET", "/ui/state/download?name=prod/servers&version=1", "")
	require.Equal(t, "attachment; filename=prod-servers.1.tfstate", file.Header.Get("Content-Disposition"))
	harness.RequireSameBytes(t, serversState(1, 1, 8192, "main database"), file.Body)

	described := harness.Decode[api.State](t, a.Admin().Want(200, "GET", "/api/v1/state?name=old/mail", nil))
	restore := "/ui/state/restore?name=old/mail&etag=" + described.ETag
	other := &visitor{HTTPClient: b.Client("")}
	other.logIn(token, "")
	user.send(200, "GET", restore, "")
	user.send(403, "POST", restore, "")
	user.send(403, "POST", restore, other.csrf)
	user.send(403, "POST", restore, user.csrf, "Sec-Fetch-Site", "cross-site")
	user.send(413, "POST", restore, user.csrf+"&x="+strings.Repeat("x", 40<<10))
	user.send(400, "POST", "/ui/state/unlock?name=prod/network", user.csrf)
	a.Admin().Want(404, "GET", "/states/old/mail", nil)
	user.send(303, "POST", restore, user.csrf)
	a.Admin().Want(200, "GET", "/states/old/mail", nil)

	// Only a browser is told 404, which Terraform would take for "no state".
	user.send(404, "GET", "/ui/state?name=none", "")
	user.send(400, "GET", "/ui/state?name=none", "", "Accept", "")
	b.Admin().Want(400, "GET", "/ui/state?name=none", nil)

	other.cookie.Value = other.cookie.Value[1:]
	other.send(303, "GET", "/ui/states", "")

	a.Stop()
	c.Stop()
	b.WaitForStatus("/readyz", 503)
	user.waitForText("/", "No quorum")

	// Without a quorum no session can be ended or begun, and yet a person can log out and in.
	user.send(303, "POST", "/ui/logout", user.csrf)
	user.waitForText("/", "could not end the session")
	user.logIn(token, "")
	require.LessOrEqual(t, user.cookie.MaxAge, 3600)
	user.waitForText("/", "No quorum")
	require.NotContains(t, a.Log()+b.Log(), token)
}
