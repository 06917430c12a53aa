package server

import (
	"cmp"
	"crypto/x509"
	"errors"
	"net/http"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/federated"
	"tfstate/internal/problem"
)

// authenticate sets r.Caller, and r.Services if the route needs a quorum.
func (s *Server) authenticate(r *Request) error {
	kind, err := s.identifyCaller(r)
	if kind != "" && IsRefusal(err) {
		return s.NoteRefusal(r, kind, err)
	}
	if err != nil {
		return err
	}
	r.Caller.Address = r.RemoteHost()
	if r.route.Quorum != api.QuorumAlways {
		return nil
	}
	return r.WaitForServices()
}

// NoteRefusal counts a credential of this kind that has been refused. It returns the error to answer with.
func (s *Server) NoteRefusal(r *Request, kind string, err error) error {
	s.metrics.loginFailures.WithLabelValues(kind).Inc()
	return s.failedLogins.NoteFailure(r.RemoteHost(), err, time.Now())
}

// IsRefusal reports whether err is one that another credential could avoid.
// A valid JWT or certificate that no rule matches is Forbidden, and counts too.
func IsRefusal(err error) bool {
	kind := problem.KindOf(err)
	return kind == problem.Unauthenticated || kind == problem.Forbidden
}

// Identify says who the sender of httpReq would be to the API, if they showed this token. It needs no quorum.
// None of the request's own headers count. The console logs people in with it.
func (s *Server) Identify(httpReq *http.Request, token string) (auth.Caller, error) {
	httpReq = httpReq.Clone(httpReq.Context())
	httpReq.Header = http.Header{"Authorization": {"Bearer " + token}}
	r := s.newRequest(nil, httpReq)
	r.route = Route{Quorum: api.QuorumNever}
	err := s.authenticate(r)
	if IsRefusal(err) && token != "" && s.warnings.Allow() {
		s.cfg.Log.Warn("the console has refused a token", "from", r.RemoteHost(), "error", err)
	}
	return r.Caller, err
}

// credentials are what a request shows, or what a session has kept.
type credentials struct {
	token string
	// user and password are those of Basic authentication.
	user, password string
	certificates   []*x509.Certificate
}

// identifyCaller sets r.Caller and r.Login. It returns the kind of credential that was given, or "" for none.
func (s *Server) identifyCaller(r *Request) (kind string, err error) {
	shown := credentials{token: tokenOf(r)}
	if !s.cfg.AuthDisabled && api.SessionID(shown.token) != "" {
		return auth.BySession, s.asSession(r, shown.token)
	}
	shown.user, shown.password, _ = r.BasicAuth()
	if r.TLS != nil {
		shown.certificates = r.TLS.PeerCertificates
	}
	r.Login = auth.Login{Secret: shown.token, Time: time.Now()}
	kind, err = s.identifyBy(r, shown)
	r.Login.Method = cmp.Or(kind, "none")
	if kind == auth.ByCertificate {
		for _, certificate := range shown.certificates {
			r.Login.Certificates = append(r.Login.Certificates, certificate.Raw)
		}
	}
	return kind, err
}

// identifyBy sets r.Caller. A token or a password decides. A client certificate counts only when there is neither.
func (s *Server) identifyBy(r *Request, shown credentials) (kind string, err error) {
	token := shown.token
	for _, local := range s.cfg.Local {
		if caller, known := local.Authenticate(token); known {
			r.Caller = caller
			return auth.ByToken, nil
		}
	}
	switch {
	case s.cfg.AuthDisabled:
		return "", s.asAnyone(r, token)
	case token == "" && len(shown.certificates) > 0:
		r.Caller, err = s.cfg.Trust.Certificate(shown.certificates)
		return auth.ByCertificate, err
	case token == "":
		return "", problem.New(problem.Unauthenticated, "no token was given").
			Hint("Terraform takes it as TF_HTTP_PASSWORD, with any user name; tfstate takes --token or TFSTATE_TOKEN, or uses `tfstate login`; " +
				"a client certificate must be from the authority under auth.client_certificates")
	case s.takesForJWT(token):
		return auth.ByJWT, s.asJWT(r, token)
	case s.cfg.Users != nil:
		// A password may look like one of our tokens, so it is tried as a password first.
		r.Caller, err = s.asUser(r, shown)
		if err == nil || !auth.IsToken(token) {
			return auth.ByPassword, err
		}
	}
	return auth.ByToken, s.asToken(r, token)
}

// takesForJWT lets a password look like a JWT, as long as no issuer of JWTs is configured.
func (s *Server) takesForJWT(token string) bool {
	return federated.IsJWT(token) && (s.cfg.Users == nil || s.cfg.Trust.HasIssuers())
}

func (s *Server) asJWT(r *Request, token string) (err error) {
	r.Caller, err = s.cfg.Trust.JWT(r.Context(), token)
	if expired, ok := errors.AsType[*federated.ExpiredJWT](err); ok {
		return admitExpired(r, expired.Caller, expired)
	}
	return err
}

// asAnyone is for a server whose authentication is off. A run's token is still recognised,
// because the routes of a run know by it which run is calling.
func (s *Server) asAnyone(r *Request, token string) error {
	if r.route.Quorum == api.QuorumAlways && token != "" {
		if err := r.WaitForServices(); err != nil {
			return err
		}
		err := s.asToken(r, token)
		if r.Caller.Run != nil || problem.KindOf(err) == problem.Unavailable {
			return err
		}
	}
	r.Caller = auth.Unrestricted()
	return nil
}

func (s *Server) asToken(r *Request, token string) (err error) {
	if r.route.Quorum == api.QuorumNever {
		local, err := s.cfg.Daemon.LocalServices()
		if err != nil {
			return err
		}
		r.Caller, err = local.Tokens.AuthenticateLocally(r.Context(), token)
		return err
	}
	if err := r.WaitForServices(); err != nil {
		return err
	}
	r.Caller, err = r.Tokens.Authenticate(r.Context(), token)
	return err
}

// asUser looks in the basic-auth file. A client that can only send a token may send USER:PASSWORD as one.
func (s *Server) asUser(r *Request, shown credentials) (auth.Caller, error) {
	if shown.user != "" {
		caller, err := s.cfg.Users.Login(r.Context(), shown.user, shown.password, r.RemoteHost())
		if !errors.Is(err, auth.ErrWrongPassword) {
			r.Login.Secret = shown.user + ":" + shown.password
			return caller, err
		}
	}
	name, password, _ := strings.Cut(shown.token, ":")
	return s.cfg.Users.Login(r.Context(), name, password, r.RemoteHost())
}

// tokenOf takes a Bearer token, or the Basic password, which is all that Terraform can send.
func tokenOf(r *Request) string {
	_, password, isBasic := r.BasicAuth()
	if isBasic && !api.IsGatewayPassword(password) {
		return strings.TrimSpace(password)
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	return ""
}
