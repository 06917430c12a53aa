package console_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"tfstate/internal/api"
	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
)

func find(t *testing.T, pattern string, page daemontest.Response) string {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(page.Body)
	require.NotNil(t, match, "%s is not in %s", pattern, page.Body)
	return html.UnescapeString(match[1])
}

// question opens a question, and returns where its form goes.
func (v *visitor) question(t *testing.T, path string) string {
	t.Helper()
	return find(t, `class="narrow card" method="post" action="([^"]+)"`, v.get(path))
}

func writeFile(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func auditedActions(t *testing.T, s *daemontest.Server, kind string) (actions []string) {
	entries, err := client.List(t.Context(), s.Admin, api.ListAudit, api.AuditParams{Action: kind}, 0)
	require.NoError(t, err)
	for _, entry := range entries {
		actions = append(actions, entry.Actor+" "+entry.Action+" "+entry.Target)
	}
	return actions
}

func TestLoggingOutEndsACopyOfTheCookieToo(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	token := s.NewToken("ann", "read:*")
	laptop, phone := logIn(t, s, token), logIn(t, s, token)
	copied := *laptop
	require.Equal(t, 200, copied.get("/ui/states").Status)

	require.Equal(t, 303, laptop.post("/ui/logout").Status)
	require.Equal(t, 303, copied.get("/ui/states").Status)
	require.Equal(t, 200, phone.get("/ui/states").Status)
	require.Equal(t, []string{"ann session.end ann", "ann session.begin ann", "ann session.begin ann"}, auditedActions(t, s, "session"))
}

func TestSessionsAreListedAndRevoked(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	bobsToken := s.NewToken("bob", "read:*")
	ann, bob, bobsPhone := logIn(t, s, s.NewToken("ann", "admin:*")), logIn(t, s, bobsToken), logIn(t, s, bobsToken)
	const current = `this one(?s:.*?)href="(/ui/sessions/revoke\?[^"]+)"`
	annsSession, bobsSession := find(t, current, ann.get("/ui/sessions")), find(t, current, bob.get("/ui/sessions"))
	require.NotContains(t, bob.get("/ui/sessions").Body, annsSession)
	require.Equal(t, 404, bob.get(annsSession).Status)
	require.Equal(t, 403, bob.post(annsSession).Status)
	require.Equal(t, 403, bob.post("/ui/sessions/revoke-all?name=ann").Status)

	require.Contains(t, ann.get("/ui/sessions").Body, bobsSession)
	require.Equal(t, 303, ann.post(ann.question(t, bobsSession)).Status)
	require.Equal(t, 303, bob.get("/ui/states").Status)
	require.Equal(t, 200, bobsPhone.get("/ui/states").Status)
	require.Equal(t, 303, ann.post(ann.question(t, "/ui/sessions/revoke-all?name=bob")).Status)
	require.Equal(t, 303, bobsPhone.get("/ui/states").Status)
}

func TestASessionEndsWithItsPassword(t *testing.T) {
	t.Parallel()
	users := writeFile(t, "users.yaml", "ann: first\n")
	s := daemontest.Start(t, "auth: {basic_file: "+users+"}")
	ann := logIn(t, s, "ann:first")
	require.NoError(t, os.WriteFile(users, []byte("ann: the second\n"), 0o600))
	require.Eventually(t, func() bool { return ann.get("/ui/states").Status == 303 }, time.Minute, 50*time.Millisecond)
}

func TestTokensAreMadeAndRevoked(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	ann, bob := logIn(t, s, s.NewToken("ann", "admin:*")), logIn(t, s, s.NewToken("bob", "write:*"))
	submit := func(v *visitor, grants, ttl string) daemontest.Response {
		return v.do("POST", "/ui/tokens", url.Values{"csrf": {v.csrf}, "name": {" ci "}, "grants": {grants}, "ttl": {ttl}}.Encode())
	}
	require.Equal(t, 403, bob.get("/ui/tokens").Status)
	require.Equal(t, 403, submit(bob, "read:*", "").Status)
	require.Contains(t, submit(ann, "read:*", "90").Body, "is not a lifetime")
	refused := submit(ann, "wirte:<b>", "")
	require.Equal(t, 400, refused.Status)
	require.Contains(t, refused.Body, "unknown right")
	require.Contains(t, refused.Body, "wirte:&lt;b&gt;</textarea>")

	made := submit(ann, "read:a b/*\r\n\r\nmetrics\r\n", "90d")
	require.Equal(t, "no-store", made.Header.Get("Cache-Control"))
	require.Equal(t, "tfstate login "+s.URL+" --token-stdin", find(t, `id="login-command"[^>]*>([^<]+)`, made))
	token := find(t, `id="value"[^>]*>([^<]+)`, made)
	require.JSONEq(t, `{"name":"ci","grants":["read:a b/*","metrics"]}`, s.Do(token, "GET", "/api/v1/whoami", "").Body)
	require.NotContains(t, ann.get("/ui/tokens").Body+s.Log(), token)

	// An answer spares a token that has taken the name since the question.
	stale := ann.question(t, "/ui/token?name=ci")
	require.NoError(t, s.Admin.RevokeToken(t.Context(), "ci"))
	token = s.NewToken("ci", "read:*")
	require.Equal(t, 409, ann.post(stale).Status)
	require.Equal(t, 200, s.Do(token, "GET", "/api/v1/whoami", "").Status)

	form := ann.question(t, "/ui/token?name=ci")
	require.Equal(t, 303, ann.post(form).Status)
	require.Equal(t, 401, s.Do(token, "GET", "/api/v1/whoami", "").Status)
	require.Contains(t, ann.get(ann.post(form).Header.Get("Location")).Body, "That had been done already")
	require.Equal(t, "ann token.revoke ci", auditedActions(t, s, "token")[0])
}

// commandLogin is what `tofu login` sends.
type commandLogin struct {
	verifier string
	query    url.Values
}

func newCommandLogin() commandLogin {
	verifier := oauth2.GenerateVerifier()
	return commandLogin{verifier: verifier, query: url.Values{
		"client_id": {"terraform-cli"}, "response_type": {"code"}, "state": {"a&b"}, "redirect_uri": {"http://localhost:10000/login"},
		"code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}, "code_challenge_method": {"S256"},
	}}
}

func (c commandLogin) page() string { return api.AuthorizePath + "?" + c.query.Encode() }

// allow returns the form with which the command asks for its token.
func (c commandLogin) allow(t *testing.T, v *visitor) string {
	back, err := url.Parse(v.post(v.question(t, c.page())).Header.Get("Location"))
	require.NoError(t, err)
	require.Equal(t, "localhost:10000", back.Host)
	require.Equal(t, "a&b", back.Query().Get("state"))
	return url.Values{
		"grant_type": {"authorization_code"}, "code": back.Query()["code"], "code_verifier": {c.verifier},
		"client_id": c.query["client_id"], "redirect_uri": c.query["redirect_uri"],
	}.Encode()
}

func exchange(t *testing.T, s *daemontest.Server, form string) string {
	reply := s.Do("", "POST", api.OAuthTokenPath, form)
	require.Equal(t, 200, reply.Status, reply.Body)
	var granted api.OAuthToken
	require.NoError(t, json.Unmarshal([]byte(reply.Body), &granted))
	return granted.AccessToken
}

func TestACommandGetsASessionOfItsOwn(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	ann := logIn(t, s, s.NewToken("ann", "write:app"))
	form := newCommandLogin().allow(t, ann)
	token := exchange(t, s, form)
	require.Contains(t, s.Do("", "POST", api.OAuthTokenPath, "grant_type=password").Body, `"error":"invalid_request"`)

	ann.post("/ui/logout")
	require.Equal(t, 200, s.Do(token, "POST", "/states/app", string(fixture.Small("L", 1, ""))).Status)
	require.Equal(t, 403, s.Do(token, "GET", "/states/other", "").Status)
	require.Equal(t, []string{"ann state.write app"}, auditedActions(t, s, "state.write"))

	again := s.Do("", "POST", api.OAuthTokenPath, form)
	require.Equal(t, 400, again.Status)
	require.Contains(t, again.Body, `"error":"invalid_grant"`)
	require.Equal(t, 401, s.Do(token, "GET", "/states/app", "").Status)
	require.Equal(t, []string{"ann session.revoke ann"}, auditedActions(t, s, "session.revoke"))
	require.NotContains(t, s.Log(), token)
}

func TestACommandGetsATokenWhereAuthenticationIsOff(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, "auth: {disabled: true}")
	token := exchange(t, s, newCommandLogin().allow(t, &visitor{server: s}))
	require.Contains(t, s.Do(token, "GET", "/api/v1/whoami", "").Body, "(anonymous)")

	require.NoError(t, s.Stop())
	require.Equal(t, 401, daemontest.StartIn(t, s.DataDir).Do(token, "GET", "/api/v1/whoami", "").Status, "once it is on")
}

func TestACodeGoesOnlyToThePersonsOwnMachine(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	ann := logIn(t, s, s.NewToken("ann", "read:*"))
	for _, wrong := range [][2]string{
		{"redirect_uri", "https://other.invalid/login"}, {"redirect_uri", "http://localhost.other.invalid:10000/login"},
		{"redirect_uri", "http://localhost:10000@other.invalid/login"}, {"redirect_uri", "http://localhost:10000/login; script-src *"},
		{"code_challenge", ""}, {"code_challenge_method", "plain"}, {"response_type", "token"}, {"client_id", "console"},
	} {
		login := newCommandLogin()
		login.query.Set(wrong[0], wrong[1])
		require.Equal(t, 400, ann.get(login.page()).Status, wrong)
		require.Equal(t, 400, ann.post(login.page()).Status, wrong)
	}
	require.Equal(t, 403, ann.do("POST", newCommandLogin().page(), "csrf=forged").Status)
	require.Empty(t, auditedActions(t, s, "session.authorize"))
}

func TestAnApplyOutlastsItsSession(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t, "auth: {session_lifetime: 2s}")
	ann := s.Admin.WithToken(s.NewToken("ann", "write:*"))
	// On a busy machine, a session may expire before it has taken the lock.
	var token string
	require.Eventually(t, func() bool {
		session, _ := client.Call(t.Context(), ann, api.BeginSession, api.BeginSessionParams{Body: api.SessionRequest{Client: api.CommandClient}})
		token = session.Token
		return s.Do(token, "LOCK", "/states/app", `{"ID":"1"}`).Status == 200
	}, time.Minute, time.Millisecond)
	require.Eventually(t, func() bool { return s.Do(token, "GET", "/api/v1/whoami", "").Status == 401 }, time.Minute, 100*time.Millisecond)

	require.Contains(t, s.Do(token, "LOCK", "/states/other", `{"ID":"2"}`).Body, "the session of ann expired")
	require.Equal(t, 200, s.Do(token, "POST", "/states/app?ID=1", string(fixture.Small("L", 1, ""))).Status)
	require.Equal(t, 200, s.Do(token, "UNLOCK", "/states/app", `{"ID":"1"}`).Status)
	require.Equal(t, 401, s.Do(token, "GET", "/states/app", "").Status)
}

func startWithSSO(t *testing.T) (*daemontest.Server, *federatedtest.Issuer) {
	provider := federatedtest.NewIssuer(t)
	const settings = "auth: {sso: {issuer: '%s', client_id: tfstate, client_secret_file: %s, ca_file: %s, rules: [{when: {groups: ops}, grants: 'read:*'}]}}"
	s := daemontest.Start(t, fmt.Sprintf(settings, provider.URL, writeFile(t, "secret", federatedtest.ClientSecret), writeFile(t, "ca.pem", string(provider.CA))))
	return s, provider
}

func TestOneAddressCannotFloodTheProvider(t *testing.T) {
	t.Parallel()
	s, provider := startWithSSO(t)
	began := &visitor{server: s}
	back := provider.LogIn(began.get("/ui/login/sso").Header.Get("Location"), federatedtest.Person{})
	provider.Down.Store(true) // so that no try counts as a failed login
	for _, path := range []string{"/ui/login/sso", back.RequestURI()} {
		var page daemontest.Response
		var before int64
		for tries := 0; page.Status != 429; tries++ {
			require.Less(t, tries, 1000, path)
			before = provider.Requests.Load()
			sameCookie := *began
			page = sameCookie.get(path)
		}
		require.Equal(t, before, provider.Requests.Load(), path)
		require.NotEmpty(t, page.Header.Get("Retry-After"))
		require.Contains(t, page.Body, "30 at once")
	}
	logIn(t, s, s.AdminToken)
}

func TestSingleSignOnLogsInOnlyTheBrowserThatBeganIt(t *testing.T) {
	t.Parallel()
	s, provider := startWithSSO(t)
	callback := func(v *visitor, group string) string {
		start := find(t, `id="sso"[^>]*href="([^"]+)"`, v.get("/ui/login?next=/ui/locks"))
		person := federatedtest.Person{InToken: federatedtest.Claims{"preferred_username": "ann", "groups": group}}
		return provider.LogIn(v.get(start).Header.Get("Location"), person).RequestURI()
	}
	ann, other := &visitor{server: s}, &visitor{server: s}
	require.Contains(t, ann.get(callback(ann, "sales")).Body, "rule gives sso:ann#7 a grant")
	require.Contains(t, ann.get(callback(ann, "ops")+"&error=access_denied").Body, "has not logged you in")
	require.Contains(t, ann.get(callback(ann, "ops")+"&error=invalid_scope").Body, "auth.sso.scopes")

	back := callback(ann, "ops")
	require.Equal(t, 403, other.get(back).Status)
	callback(other, "ops")
	require.Equal(t, 403, other.get(back).Status)
	require.Equal(t, "/ui/locks", ann.get(back).Header.Get("Location"))
	require.Contains(t, ann.get("/ui/locks").Body, "sso:ann#7")
	require.Equal(t, 403, ann.get(back).Status)

	provider.Down.Store(true)
	require.Equal(t, 503, other.get("/ui/login/sso").Status)
	token := exchange(t, s, newCommandLogin().allow(t, ann))
	require.Contains(t, s.Do(token, "GET", "/api/v1/whoami", "").Body, `"name":"sso:ann#7","grants":["read:*"]`)
	require.Contains(t, s.Do(s.AdminToken, "GET", "/metrics", "").Body, `tfstate_login_failures_total{kind="sso"} 1`)
}
