package auth

import (
	"cmp"
	"strings"
)

// tfstate has no accounts, so this file says which credentials count as one person's:
//
//   - A user, a certificate, the subject of a JWT or of auth.sso, and a token that was made with an admin.token are each a person.
//   - Any other token belongs to the person who made it.
//   - The admin.tokens of all members are one person's.
//   - A session belongs to the person whose login it keeps.

const (
	// localAdminPrefix begins the name of an admin.token. The member's name follows it.
	localAdminPrefix = "admin@"
	// localAdmin is the owner of every admin.token. No token can have this name.
	localAdmin = "(admin.token)"
)

// Owner names the person whose credential the caller has.
func (c Caller) Owner() string { return cmp.Or(c.owner, OwnerOfName(c.Name)) }

// OwnedBy returns the caller as a person whose name may change.
func (c Caller) OwnedBy(owner string) Caller {
	c.owner = owner
	return c
}

// OwnerOfName is Owner for a credential of which only the name is known.
func OwnerOfName(name string) string {
	if strings.HasPrefix(name, localAdminPrefix) {
		return localAdmin
	}
	return name
}

// MayBe reports whether the caller may be this person. Whoever has an admin.token may hold any token that it has made.
func (c Caller) MayBe(owner string) bool {
	return owner == c.Owner() || owner == localAdmin && c.fromAdminToken
}

// withOwnerOf returns the caller with what a token's record says about its owner.
func (c Caller) withOwnerOf(token tokenRecord) Caller {
	c.fromAdminToken = OwnerOfName(token.CreatedBy) == localAdmin
	if !c.fromAdminToken {
		c.owner = cmp.Or(token.Owner, token.CreatedBy)
	}
	return c
}
