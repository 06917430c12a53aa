package auth

import (
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
)

// Caller is an authenticated identity.
type Caller struct {
	audit.Actor
	Grants []acl.Grant
	// owner is the person whom a token belongs to, if that is not the token's own name. See owner.go.
	owner string
	// fromAdminToken is set for a token that was made with a member's admin.token.
	fromAdminToken bool
	// Proof is set if the caller came with a JWT or a client certificate, or through auth.sso.
	Proof *Proof
	// Session has an ID if the caller came with the token of one.
	Session api.Session
	// Run is set if the caller came with the token of a run.
	Run *Run
	// Ended is set once the caller's run is over, or its JWT or session has expired and its lock has ended.
	// Grants is then empty, and formerGrants has what it held.
	Ended        bool
	formerGrants []acl.Grant
}

// ErrRunEnded is the answer to a run's token when the run is over.
var ErrRunEnded = problem.New(problem.Forbidden, "the run that this token was made for has ended")

// anonymous is the name of every caller when authentication is off.
const anonymous = "(anonymous)"

// Unrestricted is every caller when authentication is off.
func Unrestricted() Caller { return newCaller(anonymous, acl.Everything) }

func newCaller(name string, grants ...acl.Grant) Caller {
	return Caller{Actor: audit.Actor{Name: name}, Grants: grants}
}

// AsOf returns a caller as they were when their Owner and the grants of their Identity were noted.
func AsOf(actor audit.Actor, owner string, grants []string) (Caller, error) {
	parsed, err := parseGrants(grants)
	return Caller{Actor: actor, owner: owner, Grants: parsed}, err
}

// SlotOwner names the credential whose share of a member's slots the caller uses.
// When authentication is off, only their addresses tell callers apart.
func (c Caller) SlotOwner() string {
	if c.Name == anonymous && c.Address != "" {
		return c.Address
	}
	return audit.CredentialOf(c.Name)
}

// Can reports whether the caller has right over the named state.
func (c Caller) Can(right acl.Right, name string) bool { return anyAllows(c.Grants, right, name) }

func anyAllows(grants []acl.Grant, right acl.Right, name string) bool {
	return slices.ContainsFunc(grants, func(g acl.Grant) bool { return g.Allows(right, name) })
}

// Require fails unless the caller has right over the named state.
func (c Caller) Require(right acl.Right, name string) error {
	if c.Can(right, name) {
		return nil
	}
	return c.missingGrant(acl.Grant{Right: right, Pattern: name})
}

// RequireAll fails unless one grant gives the right over all that a pattern matches.
func (c Caller) RequireAll(right acl.Right, pattern string) error {
	if slices.ContainsFunc(c.Grants, func(g acl.Grant) bool { return g.AllowsAll(right, pattern) }) {
		return nil
	}
	return c.missingGrant(acl.Grant{Right: right, Pattern: pattern})
}

// IsAdmin reports whether the caller has admin:*.
func (c Caller) IsAdmin() bool { return slices.Contains(c.Grants, acl.Everything) }

// RequireAdmin fails unless the caller has admin:*.
func (c Caller) RequireAdmin() error {
	if c.IsAdmin() {
		return nil
	}
	return c.missingGrant(acl.Everything)
}

// missingGrant words a refusal. How to get the grant depends on the kind of credential.
func (c Caller) missingGrant(grant acl.Grant) error {
	if grant.Right == acl.View {
		grant.Right = acl.Read // the usual one of the two grants that would do
	}
	switch {
	case c.Ended:
		return ErrRunEnded
	case c.Run != nil:
		return problem.New(problem.Forbidden, "a run of a submitted chain does not have the grant %q", grant).
			Hint("it gets its own states, the secrets that its file names, and the /outputs/ of the states under `reads`")
	case c.Proof != nil:
		return problem.New(problem.Forbidden, "%s does not have the grant %q", c.Name, grant).
			Hint("`tfstate whoami` shows what the server's rules give it, and why not more")
	}
	return problem.New(problem.Forbidden, "token %q does not have the grant %q", c.Name, grant).
		Hint("an administrator can make one that does: tfstate token create NAME --grant %s", problem.Arg(grant.String()))
}

// WithoutGrants returns the caller as one whose time is up: its run has ended, or its JWT or session has expired.
// Such a caller can still upload a state. The write is refused but kept, so that what an apply has created is not lost.
func (c Caller) WithoutGrants() Caller {
	c.Ended = true
	c.formerGrants = c.Grants
	c.Grants = nil
	return c
}

// CouldWrite reports whether the caller's run has ended, and had the write right over the named state until then.
func (c Caller) CouldWrite(name string) bool { return anyAllows(c.formerGrants, acl.Write, name) }

// Identity describes the caller to themselves, as `tfstate whoami` shows it.
func (c Caller) Identity() api.Identity {
	identity := api.Identity{Name: c.Name, Grants: []string{}}
	for _, grant := range c.Grants {
		identity.Grants = append(identity.Grants, grant.String())
	}
	if c.Proof != nil {
		identity.Expires = c.Proof.Expires
		identity.Claims = c.Proof.Claims
		identity.Notes = c.Proof.Notes
	}
	if c.Session.ID != "" {
		identity.Session = c.Session.ID
		identity.Expires = c.Session.Expires
	}
	return identity
}
