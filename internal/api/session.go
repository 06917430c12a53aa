package api

import (
	"time"

	"tfstate/internal/host/lazyregexp"
)

// The operations on sessions.
var (
	GetAuthority = declare[NoParams, Authority](Spec{
		Method: "GET", Path: "/authority", Needs: nothing, Quorum: QuorumNever, MayBeUnknown: true,
		Summary: "Get the built-in certificate authority, and its fingerprint",
	})
	ListSessions = declare[ListSessionsParams, Page[Session]](Spec{
		Method: "GET", Path: "/sessions", Needs: credential, MayBeUnknown: true,
		Summary: "List the caller's sessions, or everyone's with `admin:*`",
	})
	BeginSession = declare[BeginSessionParams, NewSession](Spec{
		Method: "POST", Path: "/sessions", Needs: credential, MayBeUnknown: true,
		Summary: "Begin a session, whose token stands for the caller's credential",
	})
	AuthorizeClient = declare[AuthorizeParams, LoginCode](Spec{
		Method: "POST", Path: "/sessions/authorize", Needs: credential, MayBeUnknown: true,
		Summary: "Make a code that a command can exchange for a session, once, at `/oauth/token`",
	})
	EndSession = declare[EndSessionParams, Done](Spec{
		Method: "POST", Path: "/sessions/end", Needs: nothing, MayBeUnknown: true,
		Summary: "Log out: end the session whose token is in the body, even if its login is refused just now",
	})
	RevokeSession = declare[SessionParams, Done](Spec{
		Method: "POST", Path: "/sessions/revoke", Needs: credential, MayBeUnknown: true,
		Summary: "End one of the caller's sessions, or anyone's with `admin:*`",
	})
	RevokeAllSessions = declare[SessionsOfParams, Done](Spec{
		Method: "POST", Path: "/sessions/revoke-all", Needs: byHandler("that name, or `admin:*`"), MayBeUnknown: true,
		Summary: "End all the sessions of one name",
	})
)

// The clients that can have a session.
const (
	ConsoleClient = "console"
	// TerraformClient is `terraform login` and `tofu login`.
	TerraformClient = "terraform-cli"
	// CommandClient is `tfstate login`.
	CommandClient = "tfstate-cli"
)

// The two ends of OAuth's authorization code grant.
const (
	AuthorizePath  = "/ui/authorize"
	OAuthTokenPath = "/oauth/token" //nolint:gosec // a path, and no secret
)

// SessionPrefix begins a session's token. The session's ID follows, and then _ and the secret.
const SessionPrefix = TokenPrefix + "session_"

var sessionTokenPattern = lazyregexp.New(`^` + SessionPrefix + `([a-z2-7]{20})_[a-z2-7]{52}$`)

// SessionID returns the ID within a session's token, which is no secret. It returns "" for any other value.
func SessionID(token string) string {
	found := sessionTokenPattern().FindStringSubmatch(token)
	if found == nil {
		return ""
	}
	return found[1]
}

// Session describes a session without giving its token away.
type Session struct {
	ID string `json:"id"`
	// Name is the caller's, as in locks and the audit log.
	Name string `json:"name"`
	// Client is "console", "terraform-cli" or "tfstate-cli".
	Client string `json:"client"`
	// Method is how the person logged in: "sso", "token", "password", "jwt" or "certificate".
	// It is "none" while authentication is off.
	Method string `json:"method"`
	// Address is where the session was begun from.
	Address string    `json:"address"`
	Created time.Time `json:"created"`
	Expires time.Time `json:"expires"`
	// Expired is set while the session may only finish what it has begun.
	Expired bool `json:"expired"`
	// Current is set for the session that has asked.
	Current bool `json:"current"`
}

// NewSession is the only document that holds a session's token.
type NewSession struct {
	Session
	Token string `json:"token"`
}

// SessionRequest asks for a session.
type SessionRequest struct {
	// Client is "console", "terraform-cli" or "tfstate-cli".
	Client string `json:"client"`
}

// SessionToken proves that its sender may end a session.
type SessionToken struct {
	Token string `json:"token"`
}

// Authorization is what a command asks of the person in the browser.
type Authorization struct {
	// Client is "terraform-cli" or "tfstate-cli".
	Client string `json:"client_id"`
	// RedirectURI is where the command listens, such as http://localhost:10000/login.
	RedirectURI string `json:"redirect_uri"`
	// Challenge is PKCE's, by the method S256.
	Challenge string `json:"code_challenge"`
}

// LoginCode is OAuth's authorization code.
type LoginCode struct {
	Code string `json:"code"`
}

// Authority is the certificate authority that is part of the cluster key.
type Authority struct {
	// Certificates is what a member's ca.pem holds. That is two of them during a rotation.
	Certificates string `json:"certificates"`
	// Fingerprint is the SHA-256 of the one that has signed this server's certificate, in hexadecimal.
	// It is absent if the server has a certificate from elsewhere, or TLS is off.
	Fingerprint string `json:"fingerprint,omitempty"`
}

// ListSessionsParams is for ListSessions.
type ListSessionsParams struct {
	// Name keeps only the sessions of this caller.
	Name string `query:"name"`
	Paging
}

// BeginSessionParams is for BeginSession.
type BeginSessionParams struct{ Body SessionRequest }

// EndSessionParams is for EndSession.
type EndSessionParams struct{ Body SessionToken }

// AuthorizeParams is for AuthorizeClient.
type AuthorizeParams struct{ Body Authorization }

// SessionParams names a session.
type SessionParams struct {
	ID string `query:"id,required"`
}

// SessionsOfParams names whose sessions are meant.
type SessionsOfParams struct {
	Name string `query:"name,required"`
}
