package federatedtest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

// ClientSecret is what an Issuer asks of the client Audience, as a provider of single sign-on.
const ClientSecret = "planted-client-secret"

// Person is what an Issuer says about someone who logs in.
type Person struct {
	// InToken replaces claims of the ID token, and InUserInfo those of the userinfo.
	InToken, InUserInfo Claims
	// Forged has the ID token signed with a key that the issuer does not have.
	Forged bool
	// UserInfoRefusal, if set, is the status of the userinfo. SignedUserInfo has that sent as a JWT.
	UserInfoRefusal int
	SignedUserInfo  bool
}

type userInfo struct {
	claims Claims
	person Person
}

type login struct {
	asked  url.Values
	person Person
}

// LogIn stands for the provider's own pages, to which a browser has been sent with this address.
// It returns the address that the browser is sent back to.
func (i *Issuer) LogIn(address string, person Person) *url.URL {
	i.tb.Helper()
	query, found := strings.CutPrefix(address, i.URL+"/authorize?")
	require.True(i.tb, found, address)
	asked, err := url.ParseQuery(query)
	require.NoError(i.tb, err)
	back, err := url.Parse(asked.Get("redirect_uri"))
	require.NoError(i.tb, err)
	code := rand.Text()
	i.logins.Store(code, login{asked: asked, person: person})
	back.RawQuery = url.Values{"code": {code}, "state": {asked.Get("state")}}.Encode()
	return back
}

func (i *Issuer) serveToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, 1<<20)
	refuse := func(code string) {
		w.WriteHeader(http.StatusBadRequest)
		_, _ = fmt.Fprintf(w, `{"error":%q,"error_description":"expected %s"}`, code, ClientSecret)
	}
	client, secret, _ := r.BasicAuth()
	if client != Audience || secret != ClientSecret {
		refuse("invalid_client")
		return
	}
	stored, _ := i.logins.LoadAndDelete(r.PostFormValue("code"))
	found, _ := stored.(login)
	challenge := oauth2.S256ChallengeFromVerifier(r.PostFormValue("code_verifier"))
	if challenge != found.asked.Get("code_challenge") || r.PostFormValue("redirect_uri") != found.asked.Get("redirect_uri") {
		refuse("invalid_grant")
		return
	}
	claims := Claims{"sub": "7", "nonce": found.asked.Get("nonce")}
	maps.Copy(claims, found.person.InToken)
	sign := i.Sign
	if found.person.Forged {
		sign = i.SignWithAnotherKey
	}
	info := Claims{"sub": claims["sub"]}
	maps.Copy(info, found.person.InUserInfo)
	accessToken := rand.Text()
	i.logins.Store("Bearer "+accessToken, userInfo{claims: info, person: found.person})
	_, _ = fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer","id_token":%q}`, accessToken, sign(claims))
}

func (i *Issuer) serveUserInfo(w http.ResponseWriter, r *http.Request) {
	stored, _ := i.logins.Load(r.Header.Get("Authorization"))
	info, known := stored.(userInfo)
	switch {
	case !known:
		w.WriteHeader(http.StatusUnauthorized)
	case info.person.UserInfoRefusal != 0:
		w.WriteHeader(info.person.UserInfoRefusal)
	case info.person.SignedUserInfo:
		w.Header().Set("Content-Type", "application/jwt; charset=utf-8")
		_, _ = io.WriteString(w, i.Sign(info.claims))
	default:
		_ = json.NewEncoder(w).Encode(info.claims)
	}
}
