package federated

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"tfstate/internal/auth"
	"tfstate/internal/config"
	"tfstate/internal/problem"
)

// clockAllowance is how far an issuer's clock may be ahead of ours.
const clockAllowance = 5 * time.Minute

// issuer is an entry of auth.oidc, ready for use.
type issuer struct {
	config.Issuer
	rules []rule
	keys  *keySet
}

// newIssuer passes moreOwnerClaims to refuseBroadRule.
func (t *Trust) newIssuer(settings config.Issuer, moreOwnerClaims []string) (*issuer, error) {
	var rules []rule
	for _, written := range settings.Rules {
		parsed, err := parseRule(written)
		if err != nil {
			return nil, err
		}
		if err := refuseBroadRule(settings.URL, written, moreOwnerClaims...); err != nil {
			return nil, err
		}
		rules = append(rules, parsed)
	}
	keys, err := newKeySet(settings, t.log, t.now)
	if err != nil {
		return nil, problem.New(problem.Invalid, "%s: issuer %s: %w", settings.Where, settings.Name, err)
	}
	// A reload while the issuer is down must not lose the keys that have been fetched.
	for _, old := range t.current.Load().issuers {
		if fetchSameKeys(old.Issuer, settings) {
			keys.copyKeysFrom(old.keys)
		}
	}
	return &issuer{Issuer: settings, rules: rules, keys: keys}, nil
}

func fetchSameKeys(a, b config.Issuer) bool {
	return a.JWKSFile == "" && b.JWKSFile == "" && a.URL == b.URL && a.JWKSURL == b.JWKSURL
}

// verify checks the signature, the issuer and the audience. The times are left to admit.
func (i *issuer) verify(ctx context.Context, jwt string, signed *jose.JSONWebSignature) error {
	check := &signatureCheck{keys: i.keys, signed: signed}
	settings := &oidc.Config{ClientID: i.Audience, SupportedSigningAlgs: algorithms, SkipExpiryCheck: true}
	_, err := oidc.NewVerifier(i.URL, check, settings).Verify(ctx, jwt)
	if check.err != nil {
		return check.err
	}
	if err != nil {
		return unauthenticated("the JWT's standard claims are malformed").Hint("iss and sub must be strings, and exp a number")
	}
	return nil
}

// signatureCheck is the oidc.KeySet for one JWT. It keeps its error, because the verifier would lose that error's kind.
type signatureCheck struct {
	keys   *keySet
	signed *jose.JSONWebSignature
	err    error
}

func (c *signatureCheck) VerifySignature(ctx context.Context, _ string) ([]byte, error) {
	payload, err := c.keys.verify(ctx, c.signed)
	c.err = err
	return payload, err
}

// admit checks the times of a verified JWT, and applies the rules to its claims.
func (i *issuer) admit(jwt string, claims Claims, now time.Time) (auth.Caller, error) {
	expires, hasExpiry := claims.time("exp")
	notBefore, _ := claims.time("nbf")
	subject := claims.one("sub")
	switch {
	case !hasExpiry:
		return auth.Caller{}, unauthenticated("the JWT has no expiry").Hint("its issuer must set the exp claim")
	case subject == "" || len(subject) > maxSubject:
		return auth.Caller{}, unauthenticated("the JWT names no subject of up to %d bytes", maxSubject).
			Hint("its issuer must set the sub claim")
	case notBefore.After(now.Add(clockAllowance)):
		return auth.Caller{}, unauthenticated("the JWT is not valid before %s", notBefore.Format(time.RFC3339)).
			Hint("check the clocks of this member and of the issuer")
	case !now.Before(expires.Add(i.Overtime)):
		return auth.Caller{}, expiredJWT(subject, expires)
	}
	credential := auth.Proof{ID: i.idOf(jwt), Expires: expires, Claims: claims}
	caller, err := admit(i.rules, "oidc:"+i.Name+":"+subject, credential)
	if now.Before(expires) {
		return caller, err
	}
	if err != nil {
		return auth.Caller{}, expiredJWT(subject, expires)
	}
	return auth.Caller{}, &ExpiredJWT{error: expiredJWT(subject, expires), Caller: caller}
}

// idOf leaves out the signature, since anyone can turn an ECDSA signature into a second one that is also valid.
func (i *issuer) idOf(jwt string) string {
	unsigned := jwt[:strings.LastIndexByte(jwt, '.')]
	sum := sha256.Sum256([]byte(i.Name + " " + unsigned))
	return hex.EncodeToString(sum[:])
}

func expiredJWT(subject string, expires time.Time) error {
	return unauthenticated("the JWT of %.200q expired at %s", subject, expires.Format(time.RFC3339)).
		Hint("get a new one just before each command; `tfstate exec` and `tfstate chain` keep theirs good for as long as they run")
}
