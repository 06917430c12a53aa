package routewalk

import (
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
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
	grants              []string
	token, cookie, csrf string
}

func (c caller) String() string {
	if c.grants == nil {
		return "no credential"
	}
	return strings.Join(c.grants, "+")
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

func (w *world) newCallers() (callers []caller) {
	for i, grants := range allGrants() {
		page := w.send(caller{}, call{method: "GET", target: "/ui/login"})
		c := caller{grants: grants, csrf: csrfField.FindStringSubmatch(page.Body)[1]}
		c.cookie, _, _ = strings.Cut(page.Header.Get("Set-Cookie"), ";")
		if grants != nil {
			c.token = w.NewToken(fmt.Sprint("caller-", i), grants...)
			page = w.send(c, call{method: "POST", target: "/ui/login", body: url.Values{"token": {c.token}}.Encode(), isPage: true})
			require.Equal(w.t, 303, page.Status)
			c.cookie, _, _ = strings.Cut(page.Header.Get("Set-Cookie"), ";")
		}
		callers = append(callers, c)
	}
	return callers
}

// rule says who is let in. The rules are written from the manual, and do not ask package acl.
type rule func(caller) bool

func anyone(caller) bool          { return true }
func nobody(caller) bool          { return false }
func anyCredential(c caller) bool { return c.grants != nil }
func admin(c caller) bool         { return slices.Contains(c.grants, "admin:*") }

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
