package console

import (
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"time"

	"tfstate/internal/auth"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

const (
	// maxForm has room for a JWT.
	maxForm = 32 << 10
	// waitForQuorum is long enough for an election.
	waitForQuorum = 2 * time.Second
	// refreshHeader marks the requests by which an open page keeps itself current.
	refreshHeader = "Tfstate-Refresh"
)

// pathsWithoutLogin are the pages that anyone may use.
var pathsWithoutLogin = []string{"/ui/login", ssoPath, ssoCallbackPath, "/ui/logout", "/ui/theme", "/ui", Prefix}

// request is one request of a browser.
type request struct {
	*http.Request
	console *console
	w       http.ResponseWriter
	query   url.Values
	login   login
	// caller has no name until someone has logged in.
	caller auth.Caller
	// badCertificate says why the browser's certificate, if it sent one, does not let it in.
	badCertificate error
}

func (r *request) isPost() bool    { return r.Method == http.MethodPost }
func (r *request) isRefresh() bool { return r.Header.Get(refreshHeader) != "" }

func (r *request) servePage() error {
	loginErr := r.identify()
	page := r.findPage()
	if page == nil {
		return problem.New(problem.NotFound, "there is no such page")
	}
	if r.isPost() {
		err := r.checkForm()
		needsLogin := !slices.Contains(pathsWithoutLogin, r.URL.Path)
		if server.IsRefusal(loginErr) && (problem.KindOf(err) == problem.Forbidden || err == nil && needsLogin) {
			return askForLoginAgain(r)
		}
		if err != nil {
			return err
		}
	}
	if slices.Contains(pathsWithoutLogin, r.URL.Path) {
		return page(r)
	}
	if loginErr == nil {
		return r.serveIfReady(page)
	}
	loginWouldHelp := server.IsRefusal(loginErr) && !r.isRefresh()
	if !loginWouldHelp {
		return loginErr
	}
	if r.URL.Path == "/" {
		return showLogin(r)
	}
	return r.redirect(link("/ui/login", "next", r.URL.RequestURI()))
}

// serveIfReady fails soon if there is no quorum. The API would hold each of the page's requests for far longer.
func (r *request) serveIfReady(serve page) error {
	if r.URL.Path == "/" {
		return serve(r) // the overview has much to say without a quorum
	}
	if err := r.awaitReady(); err != nil {
		return err
	}
	return serve(r)
}

func (r *request) awaitReady() error {
	deadline := time.Now().Add(waitForQuorum)
	for {
		err := r.client().Ready(r.Context())
		if err == nil || time.Now().After(deadline) || r.Context().Err() != nil {
			return err
		}
		time.Sleep(waitForQuorum / 10)
	}
}

func (r *request) findPage() page {
	method := r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	return r.console.pages[method+" "+r.URL.Path]
}

// identify sets the caller. It ends a login that is no longer good.
func (r *request) identify() error {
	caller, err := r.console.Server.Identify(r.Request, r.login.Token)
	if err == nil {
		r.caller = caller
		return nil
	}
	if !server.IsRefusal(err) {
		return err
	}
	if r.login.Token != "" {
		r.changeLogin("")
		r.setNote("Your session has ended, or is no longer good here, so you have been logged out.")
	} else if r.TLS != nil && len(r.TLS.PeerCertificates) > 0 {
		r.badCertificate = err
	}
	return err
}

// checkForm reads a form and checks its CSRF token. The server has checked the request's origin already,
// but not every browser sends one.
func (r *request) checkForm() error {
	r.Body = http.MaxBytesReader(r.w, r.Body, maxForm)
	err := r.ParseForm()
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return problem.New(problem.TooLarge, "a form may have at most %d KiB", maxForm>>10)
	}
	if err != nil {
		return problem.New(problem.Invalid, "the form cannot be read")
	}
	if subtle.ConstantTimeCompare([]byte(r.PostForm.Get("csrf")), []byte(r.login.CSRF)) != 1 {
		return problem.New(problem.Forbidden, "this form is out of date, or is not one of ours; nothing was changed").
			Hint("go back, reload the page, and try again; the console needs cookies")
	}
	return nil
}

func (r *request) redirect(to string) error {
	r.saveLogin()
	http.Redirect(r.w, r.Request, to, http.StatusSeeOther)
	return nil
}
