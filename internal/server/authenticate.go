package server

import (
	"net"
	"strings"

	"tfstate/internal/auth"
	"tfstate/internal/problem"
)

func (s *Server) authenticate(r *request, a access) (err error) {
	if a == public {
		return nil
	}
	token, known := tokenOf(r), false
	for i := 0; i < len(s.cfg.Local) && !known; i++ {
		r.caller, known = s.cfg.Local[i].Authenticate(token)
	}
	if !known {
		r.caller, known = s.asUser(r, token)
	}
	switch {
	case known:
	case s.cfg.AuthDisabled:
		r.caller, known = auth.Anonymous(), true
	case s.cfg.Users != nil && token != "" && !auth.IsToken(token):
		return problem.New(problem.Unauthenticated, "the user or the password is wrong")
	case token == "":
		return problem.New(problem.Unauthenticated, "no token was given").
			Hint("Terraform takes it as TF_HTTP_PASSWORD, with any user name; tfstate takes --token or TFSTATE_TOKEN")
	}

	switch {
	case known && a != withQuorum:
	case a == withoutQuorum:
		var local *Services
		if local, err = s.cfg.Appliance.LocalServices(); err == nil {
			r.caller, err = local.Tokens.AuthenticateLocally(r.Context(), token)
		}
	default:
		if r.Services, err = s.cfg.Appliance.Services(r.Context()); err == nil && !known {
			r.caller, err = r.Tokens.Authenticate(r.Context(), token)
		} else if err == nil && s.cfg.AuthDisabled && token != "" {
			// A run is known by its token, even where none is needed.
			if run, unknown := r.Tokens.Authenticate(r.Context(), token); run.Run != nil || problem.KindOf(unknown) == problem.Unavailable {
				r.caller, err = run, unknown
			}
		}
	}
	r.caller.Address = remoteHost(r)
	return err
}

// asUser looks in the basic-auth file. Where there is room only for a token, that may be USER:PASSWORD.
func (s *Server) asUser(r *request, token string) (auth.Caller, bool) {
	if name, password, ok := r.BasicAuth(); ok {
		if caller, known := s.cfg.Users.Authenticate(name, password); known {
			return caller, true
		}
	}
	name, password, _ := strings.Cut(token, ":")
	return s.cfg.Users.Authenticate(name, password)
}

// tokenOf takes a Bearer token, or the Basic password, which is all that Terraform can send.
func tokenOf(r *request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return strings.TrimSpace(password)
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}

func remoteHost(r *request) string {
	host, _, _ := net.SplitHostPort(r.RemoteAddr)
	return host
}
