package console

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	"tfstate/internal/auth"
)

// cookiePurpose chooses the key that cookies are sealed with.
const cookiePurpose = "cookie"

const (
	// unrecordedLifetime is that of a login for which no session could be stored, and which nobody can therefore revoke.
	unrecordedLifetime = time.Hour
	// maxToken and maxNote keep the login cookie within the 4,096 bytes that browsers store.
	maxToken = 2400
	maxNote  = 200

	themeCookie   = "tfstate-theme"
	themeLifetime = 365 * 24 * time.Hour
)

// login is all that is known of a visitor. The browser keeps it in a sealed cookie, so it is good on every member.
// The token is checked at each request, so revoking it ends the login.
type login struct {
	// Token is that of a session, unless none could be stored. It is empty for someone who has not logged in, or who shows a client certificate.
	Token   string    `json:"token,omitempty"`
	CSRF    string    `json:"csrf"`
	Expires time.Time `json:"expires"`
	// Note is shown once, on the next page.
	Note string `json:"note,omitempty"`

	changed bool
}

func newLogin(token string) login {
	return login{Token: token, CSRF: rand.Text(), Expires: time.Now().Add(auth.ConsoleLifetime).Truncate(time.Second), changed: true}
}

// changeLogin keeps the CSRF token, so that the forms in the browser's other tabs stay good.
func (r *request) changeLogin(token string) {
	csrf := r.login.CSRF
	r.login = newLogin(token)
	r.login.CSRF = csrf
}

func (r *request) isHTTPS() bool {
	return r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https"
}

func (r *request) loginCookie() string {
	if r.isHTTPS() {
		// Browsers let no other host, and no page without TLS, set a cookie with this prefix.
		return "__Host-tfstate"
	}
	return "tfstate"
}

func (r *request) setCookie(name, value string, maxAge time.Duration) {
	http.SetCookie(r.w, &http.Cookie{ //nolint:gosec // it is Secure unless TLS has been turned off
		Name: name, Value: value, Path: "/", MaxAge: int(maxAge.Seconds()),
		Secure: r.isHTTPS(), HttpOnly: true,
		// Lax lets a link in a chat open the page. That is safe because no GET changes anything,
		// apart from the answer of the provider of single sign-on, which has a check of its own.
		SameSite: http.SameSiteLaxMode,
	})
}

// loadLogin reads the login cookie. A visitor without a good one gets a new login that has no token.
func (r *request) loadLogin() {
	stored, ok := r.storedLogin()
	if !ok {
		stored = newLogin("")
	}
	r.login = stored
}

func (r *request) storedLogin() (stored login, ok bool) {
	cookie, err := r.Cookie(r.loginCookie())
	if err != nil {
		return stored, false
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil {
		return stored, false
	}
	plain, ok := r.console.Ring().Open(cookiePurpose, sealed)
	if !ok {
		return stored, false
	}
	if err := json.Unmarshal(plain, &stored); err != nil {
		return stored, false
	}
	return stored, time.Now().Before(stored.Expires)
}

// saveLogin leaves the cookie alone unless it must change. Otherwise a slow page could undo a login or a logout.
func (r *request) saveLogin() {
	if !r.login.changed || r.isRefresh() {
		return
	}
	plain, _ := json.Marshal(r.login) // strings cannot fail
	sealed := r.console.Ring().Seal(cookiePurpose, plain)
	r.setCookie(r.loginCookie(), base64.RawURLEncoding.EncodeToString(sealed), time.Until(r.login.Expires))
}

// setNote leaves a message for the next page.
func (r *request) setNote(note string) {
	r.login.Note = fmt.Sprintf("%.*s", maxNote, note)
	r.login.changed = true
}

// themes begins with the default.
var themes = []string{"auto", "light", "dark"}

func (r *request) theme() string {
	cookie, err := r.Cookie(themeCookie)
	if err != nil || !slices.Contains(themes, cookie.Value) {
		return themes[0]
	}
	return cookie.Value
}

func chooseTheme(r *request) error {
	if theme := r.PostForm.Get("theme"); slices.Contains(themes, theme) {
		r.setCookie(themeCookie, theme, themeLifetime)
	}
	return r.redirect(nextPage(r.PostForm.Get("next")))
}
