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
	token, known := tokenOf(r), s.cfg.AuthDisabled
	switch {
	case known:
		r.caller = auth.Anonymous()
	case token == "":
		return problem.New(problem.Unauthenticated, "no token was given").
			Hint("Terraform takes it as TF_HTTP_PASSWORD, with any user name; tfstate takes --token or TFSTATE_TOKEN")
	default:
		r.caller, known = s.cfg.LocalAdmin.Authenticate(token)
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
		}
	}
	r.caller.Address = remoteHost(r)
	return err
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
