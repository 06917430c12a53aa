package server

import (
	"net/http"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// AnyName at the end of a route's path matches whatever follows.
const AnyName = "{" + anyNameVariable + "}"

const anyNameVariable = "name"

// AnyMethod is the method of a route that takes all of them. Such a route must be added after those that it would hide.
const AnyMethod = "any"

// Route is one method on one path.
type Route struct {
	Method string
	// Path matches exactly, unless it ends in AnyName. Any other segment in braces, such as {id}, matches one segment
	// that is not empty. Request.PathValue returns that.
	Path string
	// Public routes take no credential. Their requests have no Caller and no Services.
	Public bool
	// Quorum says how the caller is authenticated. Only api.QuorumAlways is sure to give a request its Services.
	Quorum api.Quorum
	// SharesQuorum lets one answer of a quorum serve several reads of a request. See store.ShareQuorum.
	SharesQuorum bool
	// Polled marks a route that clients call all the time, so that its 503s are not worth a warning each.
	Polled bool
	// LockUse is set on the routes that Terraform calls while it holds a lock. An expired JWT or session may still use those.
	LockUse func(*Request) (LockUse, bool)
	Handle  func(*Request) error
	// WriteError, if set, answers a failure in the form of the route's own protocol.
	WriteError func(*Request, error)
}

func (route Route) writeError(r *Request, err error) {
	if route.WriteError == nil {
		writeError(r, err)
		return
	}
	route.WriteError(r, err)
}

// ForMethods returns a copy of the route for each method.
func (route Route) ForMethods(methods ...string) []Route {
	var routes []Route
	for _, method := range methods {
		route.Method = method
		routes = append(routes, route)
	}
	return routes
}

// match reports whether path is the route's. It calls found with each variable that it passes on the way.
func (route Route) match(path string, found func(variable, value string)) bool {
	pattern := route.Path
	for {
		fixed, rest, hasVariable := strings.Cut(pattern, "{")
		if !hasVariable {
			return path == pattern
		}
		if !strings.HasPrefix(path, fixed) {
			return false
		}
		path = path[len(fixed):]
		if pattern[len(fixed):] == AnyName {
			found(anyNameVariable, path)
			return true
		}
		value, _, _ := strings.Cut(path, "/")
		if value == "" {
			return false
		}
		path = path[len(value):]
		var variable string
		variable, pattern, _ = strings.Cut(rest, "}")
		found(variable, value)
	}
}

func (route Route) matches(path string) bool { return route.match(path, func(string, string) {}) }

// findRoute is used in place of http.ServeMux, which redirects and answers 404.
// Terraform turns a redirected write into a read and reports success, and it takes a 404 for "no state".
//
// With an error it returns a placeholder, so that logs and metrics never hold a path or a method that a client chose.
func (s *Server) findRoute(r *Request) (Route, error) {
	placeholder := Route{Method: "other", Path: "other"}
	var allowed []string
	for _, route := range s.routes {
		if !route.matches(r.URL.Path) {
			continue
		}
		if route.Method == r.Method || route.Method == AnyMethod {
			route.match(r.URL.Path, r.SetPathValue)
			return route, nil
		}
		allowed = append(allowed, route.Method)
		placeholder.Path = route.Path
	}
	if allowed == nil {
		return placeholder, UnknownRoute(r)
	}
	methods := strings.Join(allowed, ", ")
	r.Writer.Header().Set("Allow", methods)
	return placeholder, problem.New(problem.BadMethod, "%s does not take %.20q", placeholder.Path, r.Method).Hint("it takes %s", methods)
}

// UnknownRoute is the error for a path that leads nowhere. It is a 400 and not a 404, for Terraform's sake.
func UnknownRoute(r *Request) error {
	return problem.New(problem.Invalid, "unknown route %.100q", r.URL.Path).Hint("a state's address is /states/NAME")
}

// MetricsOnly returns a handler that serves /metrics without a token, and nothing else.
func (s *Server) MetricsOnly() http.Handler {
	only := &Server{cfg: s.cfg, metrics: s.metrics, warnings: s.warnings}
	only.Add(Route{Method: http.MethodGet, Path: "/metrics", Public: true, Handle: s.metrics.serve})
	return only
}
