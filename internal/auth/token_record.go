package auth

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/host/lazyregexp"
)

// A token's record is stored twice, in one transaction. Its value is never stored.
//
//	token/<name>                   tokenRecord, for listing and revoking
//	token-hash/<hash of the value> tokenRecord, for authenticating
const (
	byNamePrefix = "token/"
	byHashPrefix = "token-hash/"
)

type tokenRecord struct {
	Name      string    `json:"name"`
	Hash      string    `json:"hash"`
	Grants    []string  `json:"grants"`
	Created   time.Time `json:"created"`
	CreatedBy string    `json:"created_by"`
	Expires   time.Time `json:"expires,omitzero"`
	// Owner is the person whom the token belongs to, if the credential that made it belongs to someone else.
	Owner string `json:"owner,omitempty"`
	// Request is the hash of the idempotency key of the request that made the token.
	Request string `json:"request,omitempty"`
	// Run is set for the token of a run, which is stored under its hash only.
	Run *Run `json:"run,omitempty"`
}

func (r tokenRecord) expired(now time.Time) bool {
	return !r.Expires.IsZero() && !now.Before(r.Expires)
}

func (r tokenRecord) toAPI(now time.Time) api.Token {
	return api.Token{
		Name:      r.Name,
		Grants:    r.Grants,
		Created:   r.Created,
		CreatedBy: r.CreatedBy,
		Expires:   r.Expires,
		Expired:   r.expired(now),
	}
}

func (r tokenRecord) knownGrants() []acl.Grant { return acl.KnownGrants(r.Grants) }

func parseGrants(texts []string) ([]acl.Grant, error) {
	var grants []acl.Grant
	for _, text := range texts {
		grant, err := acl.ParseGrant(text)
		if err != nil {
			return nil, err
		}
		grants = append(grants, grant)
	}
	return grants, nil
}

func formatGrants(grants []acl.Grant) []string {
	var texts []string
	for _, grant := range grants {
		texts = append(texts, grant.String())
	}
	return texts
}

var tokenValuePattern = lazyregexp.New(`^tfs_[a-z2-7]{52}$`)

// IsToken reports whether value has the form of a token.
func IsToken(value string) bool { return tokenValuePattern().MatchString(value) }

func newTokenValue() string { return api.TokenPrefix + newSecret() }

func newSecret() string { return strings.ToLower(rand.Text()[:26] + rand.Text()[:26]) }

// hashOf is a fast hash. A token has 256 random bits, so a slow one would protect it no better.
func hashOf(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:])
}
