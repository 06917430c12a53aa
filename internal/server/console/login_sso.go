package console

import (
	"crypto/subtle"
	"time"

	"tfstate/internal/auth/federated"
	"tfstate/internal/auth/ticket"
	"tfstate/internal/problem"
)

const (
	ssoPath = "/ui/login/sso"
	// ssoCallbackPath is what the provider must know as the redirect URI.
	ssoCallbackPath = "/ui/login/callback"
	// maxNext keeps the attempt's cookie within what browsers store.
	maxNext = 1500
)

// ssoAttempt is kept in a cookie while the browser is at the provider. So it may come back to any member.
type ssoAttempt struct {
	federated.Attempt
	Next string `json:"next"`
}

var ssoAttempts = ticket.Kind[ssoAttempt]{Name: "single sign-on", Lifetime: 15 * time.Minute}

func (r *request) ssoCookie() string { return r.loginCookie() + "-sso" }

// origin is the address by which the browser has come.
func (r *request) origin() string {
	if r.isHTTPS() {
		return "https://" + r.Host
	}
	return "http://" + r.Host
}

// beginSSO is reached by a link. After a form, the content security policy would forbid a redirect to another site.
func beginSSO(r *request) error {
	next := nextPage(r.query.Get("next"))
	if len(next) > maxNext {
		next = "/"
	}
	address, attempt, err := r.console.Server.BeginSSO(r.Request, r.origin()+ssoCallbackPath)
	if err != nil {
		return askForLogin(r, next, err)
	}
	sealed, err := ssoAttempts.Issue(r.console.Ring(), ssoAttempt{Attempt: attempt, Next: next}, time.Now())
	if err != nil {
		return err
	}
	r.setCookie(r.ssoCookie(), sealed, ssoAttempts.Lifetime)
	return r.redirect(address)
}

func finishSSO(r *request) error {
	attempt, found := r.storedAttempt()
	if !found {
		stale := problem.New(problem.Forbidden, "this login was not begun in this browser, or has taken too long").
			Hint("try again; the console needs cookies")
		return askForLogin(r, "/", stale)
	}
	r.setCookie(r.ssoCookie(), "", -time.Second)
	if reason := r.query.Get("error"); reason != "" {
		return askForLogin(r, attempt.Next, refusalOfProvider(reason))
	}
	session, err := r.console.Server.FinishSSO(r.Request, attempt.Attempt, r.query.Get("code"))
	if err != nil {
		return askForLogin(r, attempt.Next, err)
	}
	r.replaceLogin(session.Token)
	return r.redirect(attempt.Next)
}

// refusalOfProvider words the error code that a provider has sent back.
func refusalOfProvider(code string) error {
	refusal := problem.New(problem.Forbidden, "the provider has not logged you in: %.60q", code)
	if code == "invalid_scope" { // Keycloak lists the scopes of all its clients, and refuses those that this one lacks.
		return refusal.Hint("set auth.sso.scopes to those that the provider allows this client, such as [profile, email]")
	}
	return refusal
}

// storedAttempt returns the attempt that the provider's answer belongs to.
// Without that check, a link could log its reader in as the person who has made it.
func (r *request) storedAttempt() (attempt ssoAttempt, found bool) {
	cookie, err := r.Cookie(r.ssoCookie())
	if err != nil {
		return attempt, false
	}
	attempt, err = ssoAttempts.Open(r.console.Ring(), cookie.Value, time.Now())
	if err != nil {
		return attempt, false
	}
	return attempt, subtle.ConstantTimeCompare([]byte(attempt.State), []byte(r.query.Get("state"))) == 1
}
