package auth

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"strings"
	"time"

	"tfstate/internal/api"
)

// SessionKeyPrefix begins the one key of a session. Its token is never stored.
// An ID begins with a hash of the caller's name, so the sessions of one name lie together.
//
//	login/<ID>   sessionRecord
const SessionKeyPrefix = "login/"

// The parts of an ID, in characters.
const (
	nameHashLength = 12
	randomIDLength = 8
)

// Login is how someone has proved who they are. A session keeps it, and it is checked again at each request.
// So a session ends with its token, its password, its certificate or the rule that let it in.
type Login struct {
	// Method is one of the kinds of credential.
	Method string `json:"method"`
	// Secret is a token, a JWT or USER:PASSWORD.
	Secret string `json:"secret,omitempty"`
	// Certificates are those that a client has shown, in DER.
	Certificates [][]byte `json:"certificates,omitempty"`
	// Claims are what the provider of auth.sso has said.
	Claims map[string][]string `json:"claims,omitempty"`
	// Time is when the proof was given. A session that another has begun keeps it, so none can prolong itself.
	Time time.Time `json:"time"`
}

type sessionRecord struct {
	Name    string    `json:"name"`
	Hash    string    `json:"hash"`
	Client  string    `json:"client"`
	Method  string    `json:"method"`
	Address string    `json:"address"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// Login is encrypted with the session's token. So not even the cluster key reveals a password in it.
	Login []byte `json:"login"`
	// Code is set if this is no session yet, but a code that can be exchanged for one.
	Code *codeRecord `json:"code,omitempty"`
}

type codeRecord struct {
	RedirectURI string `json:"redirect_uri"`
	Challenge   string `json:"challenge"`
	// SessionExpires is when the session will expire.
	SessionExpires time.Time `json:"session_expires"`
	// Session is the ID of the session that the code has been exchanged for.
	Session string `json:"session,omitempty"`
}

// end is when the record becomes useless. Only a command's session can have an apply to finish after it has expired.
func (r sessionRecord) end() time.Time {
	if r.Code != nil || r.Client == api.ConsoleClient {
		return r.Expires
	}
	return r.Expires.Add(sessionOvertime)
}

func (r sessionRecord) toAPI(id string, now time.Time) api.Session {
	return api.Session{
		ID: id, Name: r.Name, Client: r.Client, Method: r.Method, Address: r.Address,
		Created: r.Created, Expires: r.Expires, Expired: !now.Before(r.Expires),
	}
}

// idPrefixOf begins the ID of each of a name's sessions.
func idPrefixOf(name string) string {
	sum := sha256.Sum256([]byte(name))
	return strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:nameHashLength])
}

func sessionKeysOf(name string) string { return SessionKeyPrefix + idPrefixOf(name) }

// withNewToken returns the record with the login sealed in it, and the token that opens it.
func (r sessionRecord) withNewToken(login Login) (sealed sessionRecord, token string, err error) {
	id := idPrefixOf(r.Name) + strings.ToLower(rand.Text()[:randomIDLength])
	token = api.SessionPrefix + id + "_" + newSecret()
	plain, err := json.Marshal(login) //nolint:gosec // it is encrypted below
	if err != nil {
		return r, "", err
	}
	aead, err := cipherOf(token)
	if err != nil {
		return r, "", err
	}
	r.Hash = hashOf(token)
	r.Method = login.Method
	r.Login = aead.Seal(nil, nil, plain, nil)
	return r, token, nil
}

func (r sessionRecord) openLogin(token string) (login Login, err error) {
	aead, err := cipherOf(token)
	if err != nil {
		return login, err
	}
	plain, err := aead.Open(nil, nil, r.Login, nil)
	if err != nil {
		return login, err
	}
	err = json.Unmarshal(plain, &login)
	return login, err
}

// cipherOf derives a key that differs from the token's stored hash.
func cipherOf(token string) (cipher.AEAD, error) {
	key := sha256.Sum256([]byte("login of " + token))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
