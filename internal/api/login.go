package api

import (
	"strings"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

var (
	// A code goes only to the person's own machine, so a link that someone else has made cannot send it to them.
	redirectPattern = lazyregexp.New(`^http://(localhost|127\.0\.0\.1):[1-9][0-9]{3,4}/login$`)
	// A challenge is a SHA-256 hash in base64.
	challengePattern = lazyregexp.New(`^[A-Za-z0-9_-]{43}$`)
)

// Check fails for a request that none of the login commands would make.
func (a Authorization) Check() error {
	const hint = "begin with `tfstate login`, `terraform login` or `tofu login`, and open all of the address that it prints"
	switch {
	case a.Client != TerraformClient && a.Client != CommandClient:
		return problem.New(problem.Invalid, "the client_id must be %s or %s", TerraformClient, CommandClient).Hint(hint)
	case !redirectPattern().MatchString(a.RedirectURI):
		return problem.New(problem.Invalid, "the redirect_uri must be http://localhost:PORT/login").Hint(hint)
	case !challengePattern().MatchString(a.Challenge):
		return problem.New(problem.Invalid, "the code_challenge must be a SHA-256 hash in base64url").Hint(hint)
	}
	return nil
}

// LoginCommand returns the line to hand over with a token. The fingerprint may be empty.
func LoginCommand(servers []string, fingerprint string) string {
	line := "tfstate login " + problem.Arg(strings.Join(servers, ","))
	if fingerprint != "" {
		line += " --ca-fingerprint " + fingerprint
	}
	return line + " --token-stdin"
}

// OAuthToken is the answer at OAuthTokenPath, as RFC 6749 has it.
type OAuthToken struct {
	AccessToken string `json:"access_token"`
	TokenType   string `json:"token_type"`
	ExpiresIn   int64  `json:"expires_in"`
}
