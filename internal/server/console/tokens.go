package console

import (
	"slices"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/config"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

const tokensPath = "/ui/tokens"

type tokensPage struct {
	listing[api.Token]
	Form  tokenForm
	Error *failure
}

// tokenForm is what the visitor has typed. Grants has one to a line.
type tokenForm struct{ Name, Grants, TTL string }

type newTokenPage struct {
	api.NewToken
	LoginCommand string
}

func showTokens(r *request) error { return renderTokens(r, tokenForm{}, nil) }

// renderTokens shows the form again with what was typed, if that has been refused.
func renderTokens(r *request, form tokenForm, refusal error) error {
	tokens, err := list(r, api.ListTokens, r.paging())
	if err != nil {
		return err
	}
	info := pageInfo{Title: "Tokens", Section: "access"}
	if refusal != nil {
		info.status = server.StatusOf(refusal, r.w.Header())
	}
	return render(r, "tokens", info, tokensPage{listing: tokens, Form: form, Error: failureOf(refusal)})
}

// createToken answers with the token itself. A redirect would have to carry it in an address or a cookie.
func createToken(r *request) error {
	form := tokenForm{Name: r.PostForm.Get("name"), Grants: r.PostForm.Get("grants"), TTL: r.PostForm.Get("ttl")}
	asked, err := form.request()
	if err != nil {
		return renderTokens(r, form, err)
	}
	authority, err := call(r, api.GetAuthority, api.NoParams{})
	if err != nil {
		return err
	}
	token, err := call(r, api.CreateToken, api.CreateTokenParams{Body: asked})
	if err != nil {
		return renderTokens(r, form, err)
	}
	if r.Header.Get("X-Forwarded-Proto") != "" {
		authority.Fingerprint = "" // clients see the certificate of that proxy
	}
	p := newTokenPage{NewToken: token, LoginCommand: api.LoginCommand([]string{r.origin()}, authority.Fingerprint)}
	return render(r, "new_token", pageInfo{Title: "Token " + token.Name, Section: "access"}, p)
}

func (f tokenForm) request() (api.TokenRequest, error) {
	asked := api.TokenRequest{Name: strings.TrimSpace(f.Name)}
	for line := range strings.Lines(f.Grants) {
		if grant := strings.TrimSpace(line); grant != "" {
			asked.Grants = append(asked.Grants, grant)
		}
	}
	ttl := strings.TrimSpace(f.TTL)
	if ttl == "" {
		return asked, nil
	}
	lifetime, err := config.ParseDuration(ttl)
	if err != nil || lifetime < time.Second {
		return asked, problem.New(problem.Invalid, "%.40q is not a lifetime", ttl).Hint("write one from 1s to 36500d, such as 12h or 90d")
	}
	asked.TTL = int64(lifetime / time.Second)
	return asked, nil
}

func tokenActions() []action {
	revoke := operationOf(api.RevokeToken, func(api.Token) bool { return true })
	revokeOnce := revoke.call
	// A token that is gone already has been revoked by the first half of a double click.
	revoke.call = func(r *request, names []string) (bool, error) {
		changed, err := revokeOnce(r, names)
		if problem.KindOf(err) == problem.NotFound {
			return false, nil
		}
		return changed, err
	}
	return []action{{operation: revoke, ask: askRevokeToken, back: func(*request) string { return tokensPath }, done: "The token is revoked."}}
}

func askRevokeToken(r *request) (question, error) {
	tokens, err := client.List(r.Context(), r.client(), api.ListTokens, api.Paging{}, 0)
	if err != nil {
		return question{}, err
	}
	i := slices.IndexFunc(tokens, func(t api.Token) bool { return t.Name == r.query.Get("name") })
	if i < 0 {
		return question{}, problem.New(problem.NotFound, "there is no token of that name")
	}
	token := tokens[i]
	r.query.Set("created", token.Created.Format(time.RFC3339Nano))
	q := question{Title: "Revoke this token?", Explanation: aboutRevoking + " Its sessions end too.", Button: "Revoke", Tone: "bad", Section: "access"}
	q.addFact("Name", token.Name)
	q.addFact("Grants", strings.Join(token.Grants, " "))
	q.addFact("Made", ago(token.Created)+", by "+token.CreatedBy)
	return q, nil
}
