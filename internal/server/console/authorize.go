package console

import (
	"net/url"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// This file is the page that `tfstate login`, `terraform login` and `tofu login` open. A refusal is shown here and
// never sent to the command, since terraform and tofu would ignore it.

const maxOAuthState = 256

var clientNames = map[string]string{
	api.ConsoleClient: "the console", api.TerraformClient: "terraform or tofu", api.CommandClient: "tfstate",
}

func authorizationOf(r *request) (api.Authorization, error) {
	asked := api.Authorization{Client: r.query.Get("client_id"), RedirectURI: r.query.Get("redirect_uri"), Challenge: r.query.Get("code_challenge")}
	if err := asked.Check(); err != nil {
		return asked, err
	}
	if r.query.Get("response_type") != "code" || r.query.Get("code_challenge_method") != "S256" {
		return asked, problem.New(problem.Invalid, "the response_type must be code, and the code_challenge_method S256")
	}
	if len(r.query.Get("state")) > maxOAuthState {
		return asked, problem.New(problem.TooLarge, "the state may have at most %d bytes", maxOAuthState)
	}
	return asked, nil
}

func askToAuthorize(r *request) error {
	asked, err := authorizationOf(r)
	if err != nil {
		return err
	}
	q := question{
		Title:       "Let " + clientNames[asked.Client] + " act as you?",
		Explanation: "A command on this machine asks for a session with all your grants. Go on only if you have just run its login.",
		Button:      "Allow", Target: r.URL.RequestURI(), Back: "/",
	}
	q.addFact("You are", r.caller.Name)
	q.addFact("Grants", strings.Join(r.caller.Identity().Grants, " "))
	// Browsers apply form-action to the redirect that follows the form, too.
	policy := strings.Replace(contentSecurityPolicy, "form-action 'self'", "form-action 'self' "+asked.RedirectURI, 1)
	r.w.Header().Set("Content-Security-Policy", policy)
	return render(r, "confirm", pageInfo{Title: q.Title}, q)
}

func authorize(r *request) error {
	asked, err := authorizationOf(r)
	if err != nil {
		return err
	}
	made, err := call(r, api.AuthorizeClient, api.AuthorizeParams{Body: asked})
	if err != nil {
		return err
	}
	return r.redirect(asked.RedirectURI + "?" + url.Values{"code": {made.Code}, "state": {r.query.Get("state")}}.Encode())
}
