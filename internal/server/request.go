package server

import (
	"net"
	"net/http"
	"net/url"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/fair"
	"tfstate/internal/problem"
)

// Request is an HTTP request, with what is known about it.
type Request struct {
	*http.Request
	// Services is set on the routes that need a quorum, and after WaitForServices.
	*Services
	Writer *ResponseWriter
	Query  url.Values
	Caller auth.Caller
	// Login is how the caller has proved who they are, for a session to keep. It holds their secret.
	Login auth.Login
	// State is the state that the request is about, for the log. Its handler sets it.
	State api.StateName

	route  Route
	daemon Daemon
	// largeBodies has the slots for those. ReleaseSlot gives back the one that this request holds, if any.
	largeBodies *fair.Queue
	releaseSlot func()
}

func (s *Server) newRequest(w http.ResponseWriter, httpReq *http.Request) *Request {
	return &Request{
		Request: httpReq, Writer: &ResponseWriter{ResponseWriter: w}, daemon: s.cfg.Daemon,
		largeBodies: s.largeBodies, releaseSlot: func() {},
	}
}

// WaitForServices sets r.Services, unless that is set already. It fails if no quorum comes in time.
func (r *Request) WaitForServices() error {
	if r.Services != nil {
		return nil
	}
	services, err := r.daemon.Services(r.Context())
	if err != nil {
		return err
	}
	r.Services = services
	return nil
}

// LocalServices returns at once. What it returns is good for local reads only.
func (r *Request) LocalServices() (*Services, error) { return r.daemon.LocalServices() }

// NameInPath is the part of the path that the route's AnyName has matched.
func (r *Request) NameInPath() string { return r.PathValue(anyNameVariable) }

// RemoteHost is the client's address, without its port.
func (r *Request) RemoteHost() string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}

// parseQuery refuses what it could only guess at, since a guess could name another state.
func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, problem.New(problem.Invalid, "the address has a malformed query").Hint("write ; as %%3B and %% as %%25")
	}
	for key, values := range query {
		if len(values) > 1 {
			return nil, problem.New(problem.Invalid, "the parameter %.40q is given more than once", key)
		}
	}
	return query, nil
}

// NoteRead adds the reading of a whole state to the audit log. A run of a submitted chain has its own entry there.
func (r *Request) NoteRead(name api.StateName, version uint64, how string) {
	if r.Caller.Run == nil {
		r.Audit.NoteRead(r.Caller.Actor, audit.Event{Action: "state.read", Target: string(name), Version: version, Detail: how})
	}
}
