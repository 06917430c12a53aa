package federated

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"tfstate/internal/config"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// provider is auth.sso, ready for use. Like an issuer, it cannot send the server's requests to another host.
type provider struct {
	config.SSO
	issuer *issuer
	secret string
	// client takes only the status 200. tokenClient takes any, for the requests whose refusal has a meaning.
	client, tokenClient *http.Client
}

// newProvider checks the rules and reads the files. It does not contact the provider, which may be down.
func (t *Trust) newProvider(settings config.SSO) (*provider, error) {
	issuer, err := t.newIssuer(settings.Issuer, personOwnerClaims)
	if err != nil {
		return nil, err
	}
	transport, err := newTransport(settings.CAFile)
	if err != nil {
		return nil, err
	}
	p := &provider{
		SSO: settings, issuer: issuer,
		client: &http.Client{Transport: strictTransport{transport}, Timeout: fetchTimeout},
		tokenClient: &http.Client{
			Transport: transport, Timeout: fetchTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if settings.SecretFile == "" {
		return p, nil
	}
	text, err := textfile.Read("client_secret_file", settings.SecretFile)
	if err != nil {
		return nil, err
	}
	p.secret = strings.TrimSpace(string(text))
	if p.secret == "" || strings.ContainsAny(p.secret, "\r\n") {
		return nil, problem.New(problem.Invalid, "%s does not hold a client secret", settings.SecretFile).
			Hint("write the secret in it, and nothing else")
	}
	return p, nil
}

// endpoints is what is needed of the provider's discovery document.
type endpoints struct {
	Authorization string   `json:"authorization_endpoint"`
	Token         string   `json:"token_endpoint"`
	UserInfo      string   `json:"userinfo_endpoint"`
	Scopes        []string `json:"scopes_supported"`
	AuthMethods   []string `json:"token_endpoint_auth_methods_supported"`
}

// discover asks at each login. So a person whose provider is down is told so, and not sent to a page that does not load.
func (p *provider) discover(ctx context.Context) (found endpoints, err error) {
	discovered, err := oidc.NewProvider(oidc.ClientContext(ctx, p.client), p.URL)
	if err != nil {
		return found, p.unavailable(err)
	}
	if err := discovered.Claims(&found); err != nil {
		return found, p.unavailable(err)
	}
	if p.TokenURL == "" && !sameOrigin(found.Token, p.URL) {
		const text = "discovery names %.200q, which is not on the issuer's host; if that is right, give it as token_url"
		return found, p.unavailable(fmt.Errorf(text, found.Token))
	}
	if !strings.HasPrefix(found.Authorization, "https://") && !sameOrigin(found.Authorization, p.URL) {
		return found, p.unavailable(fmt.Errorf("discovery names the login page %.200q, which is not HTTPS", found.Authorization))
	}
	found.Token = cmp.Or(p.TokenURL, found.Token)
	return found, nil
}

func (p *provider) unavailable(cause error) error {
	return problem.New(problem.Unavailable, "cannot use the provider %s: %.400s", p.URL, cause.Error()).
		Hint("tokens, and sessions that have begun, still work; the server must reach the provider, and trust its certificate")
}

func (p *provider) oauthClient(found endpoints, redirectURI string) *oauth2.Config {
	style := oauth2.AuthStyleInHeader
	refusesHeader := len(found.AuthMethods) > 0 && !slices.Contains(found.AuthMethods, "client_secret_basic")
	if p.secret == "" || refusesHeader {
		style = oauth2.AuthStyleInParams
	}
	return &oauth2.Config{
		ClientID: p.Audience, ClientSecret: p.secret, RedirectURL: redirectURI, Scopes: p.scopes(found),
		Endpoint: oauth2.Endpoint{AuthURL: found.Authorization, TokenURL: found.Token, AuthStyle: style},
	}
}

// scopes has groups only if the provider knows that scope, since some refuse a login that asks for an unknown one.
func (p *provider) scopes(found endpoints) []string {
	scopes := []string{oidc.ScopeOpenID}
	for _, scope := range p.Scopes {
		if scope.Value != oidc.ScopeOpenID {
			scopes = append(scopes, scope.Value)
		}
	}
	if len(p.Scopes) > 0 {
		return scopes
	}
	scopes = append(scopes, "profile", "email")
	if slices.Contains(found.Scopes, "groups") {
		scopes = append(scopes, "groups")
	}
	return scopes
}

// exchange passes on no more of a refusal than its code, because the rest might repeat the client's secret.
func (p *provider) exchange(ctx context.Context, found endpoints, attempt Attempt, code string) (*oauth2.Token, error) {
	client := p.oauthClient(found, attempt.RedirectURI)
	token, err := client.Exchange(oidc.ClientContext(ctx, p.tokenClient), code, oauth2.VerifierOption(attempt.Verifier))
	refusal, wasRefused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case err == nil:
		return token, nil
	case !wasRefused:
		return nil, p.unavailable(err)
	case refusal.ErrorCode == "":
		return nil, p.unavailable(fmt.Errorf("the answer has status %d", refusal.Response.StatusCode))
	}
	return nil, unauthenticated("the provider has refused to finish the login: %.60q", refusal.ErrorCode).
		Hint("try again; if that fails too, check client_id and client_secret_file under auth.sso")
}

// errNoUserInfo is for a provider that keeps its userinfo from this client, as AD FS does, or sends it as a JWT.
var errNoUserInfo = errors.New("there is no userinfo to read")

// addUserInfo adds the claims that the ID token lacks. Some providers name a person's groups only there.
func (p *provider) addUserInfo(ctx context.Context, found endpoints, token *oauth2.Token, claims Claims) error {
	if !sameOrigin(found.UserInfo, p.URL) {
		return nil
	}
	more, err := p.fetchUserInfo(ctx, found.UserInfo, token)
	if errors.Is(err, errNoUserInfo) {
		return nil // No rule gives a grant for the lack of a claim, so the ID token alone gives nobody more.
	}
	if err != nil {
		return p.unavailable(fmt.Errorf("userinfo: %w", err))
	}
	if more.one("sub") != claims.one("sub") {
		return unauthenticated("the provider's userinfo is about someone else than its ID token")
	}
	more.markUnverifiedEmail()
	for name, values := range more {
		if claims[name] == nil {
			claims[name] = values
		}
	}
	return nil
}

func (p *provider) fetchUserInfo(ctx context.Context, address string, token *oauth2.Token) (Claims, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	token.SetAuthHeader(req)
	resp, err := p.tokenClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	format, _, _ := mime.ParseMediaType(resp.Header.Get("Content-Type"))
	switch {
	case resp.StatusCode == http.StatusUnauthorized, resp.StatusCode == http.StatusForbidden:
		return nil, errNoUserInfo
	case resp.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("the answer has status %d", resp.StatusCode)
	case format == "application/jwt":
		return nil, errNoUserInfo
	}
	text, err := io.ReadAll(io.LimitReader(resp.Body, MaxJWT+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxJWT {
		return nil, fmt.Errorf("it is larger than %d KiB", MaxJWT>>10)
	}
	return parseClaims(text)
}
