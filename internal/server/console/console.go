// Package console serves the web pages.
//
// A page gets its data by calling the API within the process, with the visitor's token and address.
// So the console needs no rules of its own: its grants and its audit entries are those of the API.
package console

import (
	"maps"
	"net/http"
	"slices"

	"tfstate/internal/auth/federated"
	"tfstate/internal/server"
	"tfstate/internal/store/keyring"
)

// Prefix begins the path of every page but the first, which is "/".
const Prefix = "/ui/"

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

var securityHeaders = map[string]string{
	"Content-Security-Policy":      contentSecurityPolicy,
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "same-origin",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
}

// Config is what the console is made of.
type Config struct {
	// Server has the API's routes.
	Server *server.Server
	// Trust has the provider of single sign-on, if there is one.
	Trust *federated.Trust
	// Ring returns the cluster key, which seals the login cookie.
	Ring            func() *keyring.Ring
	Member, Version string
	// HasMembers is false on an external etcd.
	HasMembers bool
	// HasUsers is set if there is a basic-auth file.
	HasUsers bool
}

// page answers one method on one path.
type page func(*request) error

type console struct {
	Config
	// pages are keyed by method and path, as in "GET /ui/locks".
	pages map[string]page
}

// Routes returns the routes of all pages. They are public to the server, since the console logs people in itself.
func Routes(cfg Config) []server.Route {
	c := &console{Config: cfg, pages: allPages()}
	return slices.Concat(
		server.Route{Path: "/", Public: true, Handle: c.serve}.ForMethods(http.MethodGet, http.MethodHead),
		server.Route{Path: "/ui", Public: true, Handle: c.serve}.ForMethods(http.MethodGet, http.MethodHead),
		server.Route{Path: Prefix + server.AnyName, Public: true, Handle: c.serve}.ForMethods(http.MethodGet, http.MethodHead, http.MethodPost),
	)
}

// Pages lists the method and the path of every page, as in "GET /ui/locks". To the server, most of them are one route.
func Pages() []string { return slices.Sorted(maps.Keys(allPages())) }

func allPages() map[string]page {
	pages := map[string]page{
		"GET /":                  showOverview,
		"GET /ui":                toOverview,
		"GET /ui/":               toOverview,
		"GET /ui/states":         showStates,
		"GET /ui/locks":          showLocks,
		"GET /ui/state":          showResources,
		"GET /ui/state/resource": showResource,
		"GET /ui/state/outputs":  showOutputs,
		"GET /ui/state/history":  showHistory,
		"GET /ui/state/diff":     showDiff,
		"GET /ui/state/download": download,
		"GET /ui/chains":         showChains,
		"GET /ui/chain":          showChain,
		"GET /ui/chain/plan":     showPlan,
		"GET /ui/chain/run":      showRun,
		"GET /ui/chain/log":      continueLog,
		"GET /ui/registry":       showRegistry,
		"GET /ui/module":         showModule,
		"GET /ui/audit":          showAudit,
		"GET /ui/audit/export":   exportAudit,
		"GET /ui/search":         showSearch,
		"GET /ui/login":          showLogin,
		"POST /ui/login":         logIn,
		"GET /ui/login/sso":      beginSSO,
		"GET /ui/login/callback": finishSSO,
		"GET /ui/authorize":      askToAuthorize,
		"POST /ui/authorize":     authorize,
		"GET /ui/sessions":       showSessions,
		"GET /ui/tokens":         showTokens,
		"POST /ui/tokens":        createToken,
		"POST /ui/logout":        logOut,
		"POST /ui/theme":         chooseTheme,
	}
	for _, a := range slices.Concat(stateActions(), chainActions(), sessionActions(), tokenActions()) {
		pages["POST "+a.path()] = a.perform
		if a.ask != nil {
			pages["GET "+a.path()] = a.confirm
		}
	}
	return pages
}

func toOverview(r *request) error { return r.redirect("/") }

func (c *console) serve(served *server.Request) error {
	// Terraform sends a password and no Accept header. If it comes here, its address has a mistake.
	_, _, hasPassword := served.BasicAuth()
	if hasPassword && served.Header.Get("Accept") == "" {
		return server.UnknownRoute(served)
	}
	for name, value := range securityHeaders {
		served.Writer.Header().Set(name, value)
	}
	if serveAsset(served.Writer, served.Request) {
		return nil
	}
	r := &request{Request: served.Request, console: c, w: served.Writer, query: served.Query}
	r.loadLogin()
	if err := r.servePage(); err != nil {
		r.showFailure(err)
	}
	return nil
}
