// Package oauth serves the route at which `tfstate login`, `terraform login` and `tofu login` exchange a code for a session.
// The console has the page that makes the code.
package oauth

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/server/discovery"
)

const maxForm = 4 << 10

// Discovery is what terraform and tofu need to know to log in.
func Discovery() *discovery.Login {
	return &discovery.Login{
		Client: api.TerraformClient, GrantTypes: []string{"authz_code"},
		Authorize: api.AuthorizePath, Token: api.OAuthTokenPath, Ports: [2]int{10000, 10100},
	}
}

// refused is a refusal as RFC 6749 has it, with the code by which package client knows an error.
type refused struct {
	Error       string       `json:"error"`
	Description string       `json:"error_description"`
	Code        problem.Kind `json:"code"`
	Hint        string       `json:"hint,omitempty"`
}

// Route returns the route. The code is its credential.
func Route(s *server.Server) server.Route {
	handle := func(r *server.Request) error {
		session, err := exchange(r)
		switch {
		case server.IsRefusal(err):
			return refuse(r, "invalid_grant", s.NoteRefusal(r, auth.BySession, err))
		case problem.KindOf(err) == problem.Invalid:
			return refuse(r, "invalid_request", err)
		case err != nil:
			return err
		}
		seconds := int64(time.Until(session.Expires).Seconds())
		return server.Reply(r, api.OAuthToken{AccessToken: session.Token, TokenType: "bearer", ExpiresIn: seconds})
	}
	return server.Route{Method: http.MethodPost, Path: api.OAuthTokenPath, Public: true, Handle: handle}
}

func exchange(r *server.Request) (api.NewSession, error) {
	body, err := r.SmallBody(maxForm)
	if err != nil {
		return api.NewSession{}, err
	}
	form, err := url.ParseQuery(string(body))
	if err != nil || form.Get("grant_type") != "authorization_code" {
		return api.NewSession{}, problem.New(problem.Invalid, "the body must be a form with grant_type=authorization_code")
	}
	if err := r.WaitForServices(); err != nil {
		return api.NewSession{}, err
	}
	// OAuth lets a client give its ID in either place.
	inHeader, _, _ := r.BasicAuth()
	return r.Sessions.Exchange(r.Context(), auth.CodeExchange{
		Code: form.Get("code"), Verifier: form.Get("code_verifier"), RedirectURI: form.Get("redirect_uri"),
		Client: cmp.Or(form.Get("client_id"), inHeader), Address: r.RemoteHost(),
	})
}

func refuse(r *server.Request, code string, err error) error {
	status := server.StatusOf(err, r.Writer.Header())
	if status != http.StatusTooManyRequests {
		status = http.StatusBadRequest
	}
	r.Writer.Header().Set("Content-Type", "application/json")
	r.Writer.WriteHeader(status)
	return json.NewEncoder(r.Writer).Encode(refused{Error: code, Description: err.Error(), Code: problem.KindOf(err), Hint: problem.HintOf(err)})
}
