// Package federatedtest gives tests an OIDC issuer on loopback, and an authority for client certificates.
package federatedtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/require"
)

// Audience is what an Issuer's JWTs are for, unless their claims say otherwise.
const Audience = "tfstate"

// Claims are a JWT's claims. Tests give them any JSON type, wrong ones too. A claim that is nil is left out.
type Claims map[string]any

// Issuer serves discovery and its key over HTTPS.
type Issuer struct {
	tb  testing.TB
	URL string
	// CA is the PEM that its certificate is trusted by.
	CA []byte
	// Down makes it answer 502. Fetches counts the requests for its keys, and Requests all.
	Down              atomic.Bool
	Fetches, Requests atomic.Int64
	// KeysURL is what discovery names. It may be changed before the first request.
	KeysURL string
	// TokenURL is the same, for single sign-on.
	TokenURL string
	key      atomic.Pointer[jose.JSONWebKey]
	// logins has a login by its code, and later by its access token.
	logins sync.Map
}

// NewIssuer starts an issuer that lives as long as the test.
func NewIssuer(tb testing.TB) *Issuer {
	tb.Helper()
	issuer := &Issuer{tb: tb}
	issuer.Rotate()
	server := httptest.NewTLSServer(http.HandlerFunc(issuer.serve))
	tb.Cleanup(server.Close)
	issuer.URL = server.URL
	issuer.KeysURL = server.URL + "/keys"
	issuer.TokenURL = server.URL + "/token"
	issuer.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	return issuer
}

const discovery = `{"issuer":"%s","jwks_uri":"%s","token_endpoint":"%s",` +
	`"authorization_endpoint":"%[1]s/authorize","userinfo_endpoint":"%[1]s/userinfo"}`

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	i.Requests.Add(1)
	w.Header().Set("Content-Type", "application/json")
	switch {
	case i.Down.Load():
		http.Error(w, "down", http.StatusBadGateway)
	case r.URL.Path == "/.well-known/openid-configuration":
		_, _ = fmt.Fprintf(w, discovery, i.URL, i.KeysURL, i.TokenURL)
	case r.URL.Path == "/token":
		i.serveToken(w, r)
	case r.URL.Path == "/userinfo":
		i.serveUserInfo(w, r)
	case r.URL.Path == "/keys":
		i.Fetches.Add(1)
		_, _ = w.Write(i.Keys())
	default:
		http.Redirect(w, r, "/keys", http.StatusFound)
	}
}

func newKey(tb testing.TB) *ecdsa.PrivateKey {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(tb, err)
	return key
}

// Rotate replaces the key.
func (i *Issuer) Rotate() { i.key.Store(&jose.JSONWebKey{Key: newKey(i.tb), KeyID: rand.Text()}) }

// Keys is the JWK set that it serves.
func (i *Issuer) Keys() []byte {
	text, _ := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{i.key.Load().Public()}})
	return text
}

// Sign returns a JWT that is good for an hour, unless the claims say otherwise.
func (i *Issuer) Sign(claims Claims) string {
	i.tb.Helper()
	return i.SignWith(jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, claims)
}

// SignWithAnotherKey is Sign with a key that the issuer does not have, under the ID of the one that it has.
func (i *Issuer) SignWithAnotherKey(claims Claims) string {
	i.tb.Helper()
	other := jose.JSONWebKey{Key: newKey(i.tb), KeyID: i.key.Load().KeyID}
	return i.SignWith(jose.SigningKey{Algorithm: jose.ES256, Key: other}, claims)
}

// SignWith is Sign with the given key.
func (i *Issuer) SignWith(key jose.SigningKey, claims Claims) string {
	i.tb.Helper()
	all := Claims{"iss": i.URL, "aud": Audience, "sub": "job", "jti": rand.Text(), "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	payload, err := json.Marshal(all)
	require.NoError(i.tb, err)
	signer, err := jose.NewSigner(key, nil)
	require.NoError(i.tb, err)
	signed, err := signer.Sign(payload)
	require.NoError(i.tb, err)
	jwt, err := signed.CompactSerialize()
	require.NoError(i.tb, err)
	return jwt
}
