package server

import (
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/federated"
	"tfstate/internal/problem"
	"tfstate/internal/store/space"
)

// catchUpWait is how long a route that needs no quorum still waits for one, to look for a session that is not here.
const catchUpWait = 5 * time.Second

// asSession sets r.Caller to whoever the session's login stands for now.
func (s *Server) asSession(r *Request, token string) error {
	session, login, err := openSession(r, token)
	if err != nil {
		return err
	}
	err = s.asLogin(r, login)
	if IsRefusal(err) {
		return problem.New(problem.KindOf(err), "the login of this session is no longer good: %w", err).Hint(auth.LogInAgain)
	}
	if err != nil {
		return err
	}
	r.Login = login
	r.Caller.Session = session
	if !session.Expired || r.Caller.Ended {
		return nil
	}
	expired := r.Caller
	r.Caller = auth.Caller{}
	return admitExpired(r, expired, auth.SessionExpired(session))
}

func openSession(r *Request, token string) (api.Session, auth.Login, error) {
	if r.route.Quorum != api.QuorumNever {
		if err := r.WaitForServices(); err != nil {
			return api.Session{}, auth.Login{}, err
		}
		return r.Sessions.Open(r.Context(), token)
	}
	local, err := r.LocalServices()
	if err != nil {
		return api.Session{}, auth.Login{}, err
	}
	session, login, err := local.Sessions.OpenLocally(r.Context(), token)
	if !errors.Is(err, auth.ErrSessionEnded) || r.daemon.Ready(r.Context()) != nil {
		return session, login, err
	}
	// Another member may have begun it a moment ago.
	ctx, cancel := context.WithTimeout(r.Context(), catchUpWait)
	defer cancel()
	return local.Sessions.Open(ctx, token)
}

func (s *Server) asLogin(r *Request, login auth.Login) (err error) {
	if login.Method == auth.BySSO {
		r.Caller, err = s.cfg.Trust.Person(login.Claims)
		return err
	}
	shown := credentials{token: login.Secret}
	for _, der := range login.Certificates {
		certificate, err := x509.ParseCertificate(der)
		if err != nil {
			return err
		}
		shown.certificates = append(shown.certificates, certificate)
	}
	_, err = s.identifyBy(r, shown)
	return err
}

// BeginSSO returns the provider's page to send a browser to. The provider will send it back to redirectURI.
func (s *Server) BeginSSO(httpReq *http.Request, redirectURI string) (address string, attempt federated.Attempt, err error) {
	r := s.newRequest(nil, httpReq)
	if err := s.ssoBegun.AdmitSSO(r.RemoteHost(), time.Now()); err != nil {
		return "", attempt, err
	}
	return s.cfg.Trust.BeginSSO(r.Context(), redirectURI)
}

// FinishSSO ends a login through the provider, and begins a session of the console for it.
func (s *Server) FinishSSO(httpReq *http.Request, attempt federated.Attempt, code string) (api.NewSession, error) {
	r := s.newRequest(nil, httpReq)
	session, err := s.finishSSO(r, attempt, code)
	if err != nil && s.warnings.Allow() {
		s.cfg.Log.Warn("a login through auth.sso has failed", "from", r.RemoteHost(), "error", err)
	}
	if IsRefusal(err) {
		return session, s.NoteRefusal(r, auth.BySSO, err)
	}
	return session, err
}

func (s *Server) finishSSO(r *Request, attempt federated.Attempt, code string) (api.NewSession, error) {
	// An attempt's cookie can be sent again and again until it expires.
	if err := s.ssoFinished.AdmitSSO(r.RemoteHost(), time.Now()); err != nil {
		return api.NewSession{}, err
	}
	if err := r.WaitForServices(); err != nil {
		return api.NewSession{}, err
	}
	login, err := s.cfg.Trust.FinishSSO(r.Context(), attempt, code)
	if err != nil {
		return api.NewSession{}, err
	}
	if err := s.asLogin(r, login); err != nil {
		return api.NewSession{}, err
	}
	r.Caller.Address = r.RemoteHost()
	ctx := space.ChargeTo(r.Context(), audit.CredentialOf(r.Caller.Name))
	return r.Sessions.Begin(ctx, r.Caller, login, api.ConsoleClient)
}
