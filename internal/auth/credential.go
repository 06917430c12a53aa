package auth

import "time"

// The kinds of credential. They label the metric of failed logins.
const (
	ByToken       = "token"
	ByPassword    = "password"
	ByJWT         = "jwt"
	ByCertificate = "certificate"
	BySSO         = "sso"
	BySession     = "session"
)

// Proof describes a credential that tfstate did not issue: a JWT, a client certificate, or a login through auth.sso.
type Proof struct {
	// ID tells one JWT from every other. It is empty for the other kinds.
	ID      string
	Expires time.Time
	Claims  map[string][]string
	// Notes say why rules gave no grant.
	Notes []string
}

// ExpiringID returns the ID of the caller's JWT or session, or "" if they came with something else.
// Those two may finish what they have begun after they have expired.
func (c Caller) ExpiringID() string {
	if c.Proof != nil && c.Proof.ID != "" {
		return c.Proof.ID
	}
	return c.Session.ID
}
