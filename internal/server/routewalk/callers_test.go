package routewalk

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/daemon/daemontest"
)

// The objects that exist, and the patterns that match just those.
const (
	workspace = "acme/app"
	modules   = "chains/shop/prod/*"
	secret    = "secrets/database"
	pool      = "own"
	published = "acme/network/any"
)

// caller has a token, and a login to the console with it. The one without grants has neither.
type caller struct {
	kind                kind
	grants              []string
	token, cookie, csrf string
}

// kind says where a caller's token comes from.
type kind string

const (
	plainToken   kind = "a token"
	jwt          kind = "a JWT"
	workersToken kind = "a worker's run"
	modulesToken kind = "the modules of a run"
	localToken   kind = "a local run"
	endedToken   kind = "a run that has ended"
)

func (c caller) String() string {
	if c.grants == nil {
		return "no credential"
	}
	return fmt.Sprint(c.kind, " with ", c.grants)
}

// allGrants has each right alone, over each object. The widest rights are also there over names that only resemble an object's.
// A few pairs follow, for the routes that no single grant but admin:* opens.
func allGrants() [][]string {
	all := [][]string{nil, {"metrics"}, {"backup"}}
	for _, right := range []string{"outputs", "read", "plan", "approve", "write", "admin"} {
		for _, pattern := range []string{workspace, modules, secret} {
			if right != "approve" || pattern != secret {
				all = append(all, []string{right + ":" + pattern})
			}
		}
	}
	for _, grant := range []string{
		"admin:acme/ap", "approve:acme/ap", "admin:chains/shop/pro/*", "approve:chains/shop/pro/*", "admin:secrets/data", "admin:database",
		"submit:" + pool, "submit:ow", "work:" + pool, "work:ow",
		"modules:" + published, "modules:acme/network/an", "publish:" + published, "publish:acme/network/an", "write:*",
	} {
		all = append(all, []string{grant})
	}
	for _, grant := range []string{"plan:" + workspace, "write:" + workspace, "plan:" + modules, "write:" + modules} {
		all = append(all, []string{grant, "submit:" + pool})
	}
	return append(all, []string{"admin:*"})
}

var csrfField = regexp.MustCompile(`name="csrf" value="([^"]+)"`)

func (w *world) tokenCallers() []caller {
	return w.withEachGrant(plainToken, func(name string, grants []string) string { return w.NewToken(name, grants...) })
}

func (w *world) jwtCallers() []caller {
	return w.withEachGrant(jwt, func(name string, _ []string) string { return w.issuer.Sign(federatedtest.Claims{"sub": name}) })
}

func callerName(number int) string { return fmt.Sprint("caller-", number) }

// issuerSettings has a rule for each of the callers with a JWT.
func issuerSettings(issuerURL, caFile string) string {
	var rules []string
	for i, grants := range allGrants() {
		if grants != nil {
			rules = append(rules, fmt.Sprintf(`{when: {sub: %s}, grants: ["%s"]}`, callerName(i), strings.Join(grants, `", "`)))
		}
	}
	return fmt.Sprintf("auth: {oidc: [{name: ci, issuer: %q, audience: %s, ca_file: %q, rules: [%s]}]}",
		issuerURL, federatedtest.Audience, caFile, strings.Join(rules, ", "))
}

func (w *world) withEachGrant(k kind, issue func(name string, grants []string) string) (callers []caller) {
	for i, grants := range allGrants() {
		c := w.visitor()
		if grants != nil {
			c.kind, c.grants, c.token = k, grants, issue(callerName(i), grants)
			page := w.logIn(c)
			require.Equal(w.t, 303, page.Status, gist(page))
			c.cookie = cookieOf(page)
		}
		callers = append(callers, c)
	}
	return callers
}

// visitor has only seen the console's login page.
func (w *world) visitor() caller {
	page := w.send(caller{}, call{method: "GET", target: "/ui/login"})
	return caller{csrf: csrfField.FindStringSubmatch(page.Body)[1], cookie: cookieOf(page)}
}

func (w *world) logIn(c caller) daemontest.Response {
	return w.send(c, call{method: "POST", target: "/ui/login", body: url.Values{"token": {c.token}}.Encode(), isPage: true})
}

func cookieOf(page daemontest.Response) string {
	cookie, _, _ := strings.Cut(page.Header.Get("Set-Cookie"), ";")
	return cookie
}

// rule says who is let in. The rules are written from the manual, and do not ask package acl.
type rule func(caller) bool

func anyone(caller) bool          { return true }
func nobody(caller) bool          { return false }
func anyCredential(c caller) bool { return c.grants != nil }
func admin(c caller) bool         { return slices.Contains(c.grants, "admin:*") }

// is is for those whose token is of one of these kinds.
func is(kinds ...kind) rule { return func(c caller) bool { return slices.Contains(kinds, c.kind) } }

var notRun = is(plainToken, jwt)

// givenBy has the rights that include each right.
var givenBy = map[string][]string{
	"outputs": {"outputs", "read", "plan", "write", "admin"},
	"read":    {"read", "plan", "write", "admin"},
	"view":    {"read", "plan", "approve", "write", "admin"},
	"plan":    {"plan", "write", "admin"},
	"approve": {"approve", "write", "admin"},
	"write":   {"write", "admin"},
	"admin":   {"admin"},
	"submit":  {"submit"},
	"work":    {"work"},
	"modules": {"modules", "publish"},
	"publish": {"publish"},
}

// can is for those who have a right over one of the objects.
func can(right, object string) rule {
	return func(c caller) bool {
		gives := func(given string) bool {
			overAll := object != secret && slices.Contains(c.grants, given+":*")
			return overAll || slices.Contains(c.grants, given+":"+object)
		}
		return admin(c) || slices.ContainsFunc(givenBy[right], gives)
	}
}

// has is for those with a grant that begins so.
func has(start string) rule {
	return func(c caller) bool {
		return admin(c) || slices.ContainsFunc(c.grants, func(grant string) bool { return strings.HasPrefix(grant, start) })
	}
}

func (r rule) and(other rule) rule { return func(c caller) bool { return r(c) && other(c) } }
func (r rule) or(other rule) rule  { return func(c caller) bool { return r(c) || other(c) } }
