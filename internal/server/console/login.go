package console

import (
	"encoding/json"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

type loginPage struct {
	Next     string
	Error    *failure
	HasUsers bool
	// SSOHost is empty if there is no single sign-on.
	SSOHost string
}

func (r *request) loginPage(next string, err error) loginPage {
	return loginPage{Next: next, Error: failureOf(err), HasUsers: r.console.HasUsers, SSOHost: r.console.Trust.SSOHost()}
}

// nextPage returns the address that a form asks to go on to, if that is a page of the console. Otherwise it returns "/".
func nextPage(asked string) string {
	if !strings.HasPrefix(asked, Prefix) || strings.HasPrefix(asked, "/ui/login") {
		return "/"
	}
	// With "..", also as %2e, or with a backslash, which browsers read as a slash, a path could lead anywhere.
	path, _, _ := strings.Cut(asked, "?")
	if strings.ContainsAny(path, ".%") || strings.Contains(asked, `\`) || problem.Printable(asked) != asked {
		return "/"
	}
	return asked
}

func showLogin(r *request) error {
	p := r.loginPage(nextPage(r.query.Get("next")), r.badCertificate)
	return render(r, "login", pageInfo{Title: "Log in"}, p)
}

func logIn(r *request) error {
	// A token that was copied out of a file may bring its byte order mark along.
	token := strings.TrimSpace(strings.TrimPrefix(r.PostForm.Get("token"), "\ufeff"))
	next := nextPage(r.PostForm.Get("next"))
	if err := checkToken(r, token); err != nil {
		return askForLogin(r, next, err)
	}
	session, err := beginSession(r, token)
	switch problem.KindOf(err) {
	case "":
		r.replaceLogin(session.Token)
	case problem.Unavailable, problem.NoSpace, problem.Damaged:
		// The console is needed most when the cluster is in trouble.
		r.changeLogin(token)
		r.login.Expires = time.Now().Add(unrecordedLifetime)
		r.setNote("The cluster cannot store a session just now, so this login lasts an hour.")
	default:
		return askForLogin(r, next, err)
	}
	return r.redirect(next)
}

func beginSession(r *request, token string) (api.NewSession, error) {
	if err := r.awaitReady(); err != nil {
		return api.NewSession{}, err
	}
	asVisitor := client.InProcess(r.console.Server, r.Request, token)
	return client.Call(r.Context(), asVisitor, api.BeginSession, api.BeginSessionParams{Body: api.SessionRequest{Client: api.ConsoleClient}})
}

// replaceLogin also ends the session that the browser has had so far, which it could no longer log out of.
func (r *request) replaceLogin(token string) {
	_ = endSession(r) // it expires anyway
	r.changeLogin(token)
}

// endSession ends the visitor's session, if they have one.
func endSession(r *request) error {
	if api.SessionID(r.login.Token) == "" {
		return nil
	}
	if err := r.awaitReady(); err != nil {
		return err
	}
	_, err := call(r, api.EndSession, api.EndSessionParams{Body: api.SessionToken{Token: r.login.Token}})
	return err
}

// askForLogin answers a form that has changed nothing, for the reason in err.
func askForLogin(r *request, next string, err error) error {
	info := pageInfo{Title: "Log in", status: server.StatusOf(err, r.w.Header())}
	return render(r, "login", info, r.loginPage(next, err))
}

// askForLoginAgain answers a form that was shown before its login ended. It leads back to the form's question, if there is one.
func askForLoginAgain(r *request) error {
	next := nextPage(r.PostForm.Get("next"))
	if r.console.pages["GET "+r.URL.Path] != nil && r.URL.Path != "/ui/login" {
		next = nextPage(r.URL.RequestURI())
	}
	ended := problem.New(problem.Forbidden, "your login has ended since that page was shown, so nothing was changed").
		Hint("log in to go on; the console needs cookies")
	return askForLogin(r, next, ended)
}

func checkToken(r *request, token string) error {
	if token == "" {
		return problem.New(problem.Invalid, "no token was given")
	}
	inCookie, _ := json.Marshal(token)
	if len(inCookie) > maxToken {
		return problem.New(problem.TooLarge, "a token for the console may have at most %d bytes", maxToken)
	}
	_, err := r.console.Server.Identify(r.Request, token)
	return err
}

func logOut(r *request) error {
	err := endSession(r)
	r.changeLogin("")
	r.setNote("You have logged out.")
	if err != nil {
		r.setNote("This browser is logged out, but the cluster could not end the session. Revoke it later, or let it expire.")
	}
	return r.redirect("/ui/login")
}
