package federated

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/url"
	"slices"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"tfstate/internal/auth"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

// This file logs people in through the provider of auth.sso. BeginSSO and FinishSSO are the two halves of a login.
// Only they contact the provider. Person turns the claims into a caller, at each request of the session.

// maxShownName limits the part of a person's name that comes from the provider, in bytes.
const maxShownName = 128

// unverifiedEmail is the claim by which a rule takes an address that the provider does not vouch for.
const unverifiedEmail = "unverified_email"

// googleIssuer may leave out the scheme when it names itself in an ID token.
const googleIssuer = "https://accounts.google.com"

var errNoSSO = unauthenticated("this server has no auth.sso").Hint("log in with a token")

// Attempt is what a browser keeps between the two halves of a login.
type Attempt struct {
	State       string `json:"state"`
	Nonce       string `json:"nonce"`
	Verifier    string `json:"verifier"`
	RedirectURI string `json:"redirect_uri"`
}

// SSOHost names the provider, or is "" if there is none.
func (t *Trust) SSOHost() string {
	provider := t.current.Load().provider
	if provider == nil {
		return ""
	}
	address, _ := url.Parse(provider.URL) // package config has checked it
	return address.Host
}

// CheckSSO fails unless the provider answers, with addresses and keys that can be used.
func (t *Trust) CheckSSO(ctx context.Context) error {
	provider, _, err := t.reachProvider(ctx)
	if err != nil {
		return err
	}
	if err := provider.issuer.keys.fetch(ctx, waitIfLimited); err != nil {
		return provider.unavailable(err)
	}
	return nil
}

func (t *Trust) reachProvider(ctx context.Context) (*provider, endpoints, error) {
	provider := t.current.Load().provider
	if provider == nil {
		return nil, endpoints{}, errNoSSO
	}
	found, err := provider.discover(ctx)
	return provider, found, err
}

// BeginSSO returns the provider's page to send a browser to. The provider will send it back to redirectURI.
func (t *Trust) BeginSSO(ctx context.Context, redirectURI string) (address string, attempt Attempt, err error) {
	provider, found, err := t.reachProvider(ctx)
	if err != nil {
		return "", Attempt{}, err
	}
	attempt = Attempt{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), RedirectURI: redirectURI}
	client := provider.oauthClient(found, redirectURI)
	return client.AuthCodeURL(attempt.State, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)), attempt, nil
}

// FinishSSO exchanges the code that the browser has brought back. It returns what the provider says about the person.
func (t *Trust) FinishSSO(ctx context.Context, attempt Attempt, code string) (auth.Login, error) {
	provider, found, err := t.reachProvider(ctx)
	if err != nil {
		return auth.Login{}, err
	}
	token, err := provider.exchange(ctx, found, attempt, code)
	if err != nil {
		return auth.Login{}, err
	}
	idToken, _ := token.Extra("id_token").(string)
	claims, err := t.verifyIDToken(ctx, provider.issuer, idToken, attempt.Nonce)
	if err != nil {
		return auth.Login{}, err
	}
	claims.markUnverifiedEmail()
	if err := provider.addUserInfo(ctx, found, token, claims); err != nil {
		return auth.Login{}, err
	}
	return auth.Login{Method: auth.BySSO, Claims: claims, Time: t.now()}, nil
}

// markUnverifiedEmail renames the claim email, unless the same document says that the provider has verified it.
// Many providers let people type in any address, and not all of those send email_verified.
func (c Claims) markUnverifiedEmail() {
	if c["email"] != nil && c.one("email_verified") != "true" {
		c[unverifiedEmail] = c["email"]
		delete(c, "email")
	}
}

func (t *Trust) verifyIDToken(ctx context.Context, issuer *issuer, idToken, nonce string) (Claims, error) {
	if idToken == "" {
		return nil, unauthenticated("the provider has sent no ID token").Hint("it must speak OpenID Connect, and allow this client the scope openid")
	}
	signed, claims, err := parseUnverified(idToken)
	if err != nil {
		return nil, err
	}
	if issuer.URL == googleIssuer && "https://"+claims.one("iss") == googleIssuer {
		claims["iss"] = []string{googleIssuer}
	}
	expires, _ := claims.time("exp")
	party := cmp.Or(claims.one("azp"), issuer.Audience)
	subject := claims.one("sub")
	switch {
	case claims.one("iss") != issuer.URL:
		return nil, unauthenticated("the ID token is from %.200q, and not from the issuer of auth.sso", claims.one("iss"))
	case !slices.Contains(claims["aud"], issuer.Audience) || party != issuer.Audience:
		return nil, unauthenticated("the ID token is for another client")
	case claims.one("nonce") != nonce:
		return nil, unauthenticated("the ID token is for another login")
	case !t.now().Before(expires.Add(clockAllowance)):
		return nil, unauthenticated("the ID token has expired").Hint("check the clocks of this member and of the provider")
	case subject == "" || len(subject) > maxSubject:
		return nil, unauthenticated("the ID token names no subject of up to %d bytes", maxSubject)
	}
	for _, aboutTheToken := range []string{"nonce", "at_hash", "c_hash", "exp", "iat", "nbf", "jti"} {
		delete(claims, aboutTheToken)
	}
	return claims, issuer.verify(ctx, idToken, signed)
}

// Person returns the caller that the claims of a login stand for, by the rules as they are now.
func (t *Trust) Person(claims Claims) (auth.Caller, error) {
	provider := t.current.Load().provider
	if provider == nil || claims.one("iss") != provider.URL {
		return auth.Caller{}, unauthenticated("auth.sso no longer names %.200q", claims.one("iss"))
	}
	caller, err := admit(provider.issuer.rules, nameOf(claims, provider.NameClaim), auth.Proof{Claims: claims})
	// The subject outlasts a change of name, so nobody becomes a second person by renaming themselves.
	return caller.OwnedBy("sso:" + claims.one("sub")), err
}

var shortSubject = lazyregexp.New(`^[A-Za-z0-9]{1,10}$`)

// nameOf returns a name such as sso:ann#7. Only the subject is sure to tell people apart, and only the claim is easy to read.
func nameOf(claims Claims, nameClaim string) string {
	subject := claims.one("sub")
	shown := cmp.Or(claims.one(nameClaim), claims.one("email"), claims.one(unverifiedEmail))
	if !shortSubject().MatchString(subject) {
		subject = fmt.Sprintf("%.6x", sha256.Sum256([]byte(subject)))
	}
	return "sso:" + problem.Shorten(shown, maxShownName) + "#" + subject
}
