package federated

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/auth"
	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
)

const ssoSettings = `auth:
  sso:
    issuer: %s
    client_id: tfstate
    client_secret_file: secret
    ca_file: provider.pem
    rules:
      - {when: {groups: "team-${team}"}, grants: ["write:${team}/*"]}
      - {when: {email: "*@example.com"}, grants: ["outputs:*"]}
      - {when: {unverified_email: "*@example.com"}, grants: [metrics]}
`

type ssoSetup struct {
	*configDir
	*Trust
	provider *federatedtest.Issuer
	text     string
}

func newSSO(t *testing.T) ssoSetup {
	provider := federatedtest.NewIssuer(t)
	dir := newConfigDir(t).write("provider.pem", provider.CA).write("secret", []byte(federatedtest.ClientSecret+"\n"))
	text := fmt.Sprintf(ssoSettings, provider.URL)
	return ssoSetup{configDir: dir, Trust: dir.trust(text), provider: provider, text: text}
}

func (s ssoSetup) logIn(person federatedtest.Person) (auth.Login, error) {
	address, attempt, err := s.BeginSSO(s.t.Context(), "https://state.invalid/back")
	if err != nil {
		return auth.Login{}, err
	}
	return s.FinishSSO(s.t.Context(), attempt, s.provider.LogIn(address, person).Query().Get("code"))
}

func (s ssoSetup) caller(claims federatedtest.Claims) auth.Caller {
	s.t.Helper()
	login, err := s.logIn(federatedtest.Person{InToken: claims, InUserInfo: federatedtest.Claims{"groups": []string{"team-net", "team-db"}}})
	require.NoError(s.t, err)
	caller, err := s.Person(login.Claims)
	require.NoError(s.t, err)
	return caller
}

func (s ssoSetup) reload(text string) {
	settings, err := s.settings(text)
	require.NoError(s.t, err)
	apply, err := s.Prepare(settings)
	require.NoError(s.t, err)
	apply()
}

func TestGroupsBecomeGrants(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	require.Equal(t, []string{"write:net/*", "write:db/*"}, grantsOf(s.caller(nil)), "from the userinfo")
	require.Equal(t, []string{"write:web/*"}, grantsOf(s.caller(federatedtest.Claims{"groups": "team-web"})), "the ID token comes first")

	login, err := s.logIn(federatedtest.Person{InToken: federatedtest.Claims{"preferred_username": "eve", "groups": "sales"}})
	require.NoError(t, err)
	_, err = s.Person(login.Claims)
	requireProblem(t, err, problem.Forbidden, `no rule gives sso:eve#7 a grant (rule 1: groups is "sales"`)
}

func TestAnEmailCountsOnlyIfTheProviderHasVerifiedIt(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	type claims = federatedtest.Claims
	const ann = "ann@example.com"
	for name, test := range map[string]struct {
		person   federatedtest.Person
		verified bool
	}{
		"verified":         {federatedtest.Person{InToken: claims{"email": ann, "email_verified": true}}, true},
		"as a string":      {federatedtest.Person{InToken: claims{"email": ann, "email_verified": "true"}}, true},
		"by the userinfo":  {federatedtest.Person{InToken: claims{"email": ann}, InUserInfo: claims{"email": ann, "email_verified": true}}, true},
		"not verified":     {federatedtest.Person{InToken: claims{"email": ann, "email_verified": false}}, false},
		"nothing is said":  {federatedtest.Person{InToken: claims{"email": ann}}, false},
		"only in userinfo": {federatedtest.Person{InToken: claims{"email_verified": true}, InUserInfo: claims{"email": ann}}, false},
		"another address is": {
			federatedtest.Person{InToken: claims{"email": ann}, InUserInfo: claims{"email": "eve@other.invalid", "email_verified": true}}, false,
		},
	} {
		login, err := s.logIn(test.person)
		require.NoError(t, err, name)
		caller, err := s.Person(login.Claims)
		require.NoError(t, err, name)
		require.Equal(t, test.verified, slices.Contains(grantsOf(caller), "outputs:*"), name)
		require.Contains(t, caller.Name, "@", name)
	}
}

func TestANameTellsPeopleApartAndAnOwnerOutlastsIt(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	ann := s.caller(federatedtest.Claims{"preferred_username": "ann"})
	require.Equal(t, "sso:ann#7", ann.Name)

	namesake := s.caller(federatedtest.Claims{"preferred_username": "ann", "sub": "f47ac10b-58cc-4372-a567-0e02b2c3d479"})
	require.Regexp(t, `^sso:ann#[0-9a-f]{12}$`, namesake.Name)
	require.False(t, namesake.MayBe(ann.Owner()))

	renamed := s.caller(federatedtest.Claims{"preferred_username": "bob#8\n"})
	require.Equal(t, `sso:bob#8\n#7`, renamed.Name)
	require.True(t, renamed.MayBe(ann.Owner()))
}

func TestAWrongAnswerOfTheProviderLogsNobodyIn(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	type claims = federatedtest.Claims
	for want, person := range map[string]federatedtest.Person{
		"not signed with a key":   {Forged: true},
		"not from the issuer":     {InToken: claims{"iss": "https://other.invalid"}},
		"is for another client":   {InToken: claims{"aud": "other"}},
		"for another client":      {InToken: claims{"aud": []string{"tfstate", "other"}, "azp": "other"}},
		"is for another login":    {InToken: claims{"nonce": "earlier"}},
		"for another login":       {InToken: claims{"nonce": nil}},
		"ID token has expired":    {InToken: claims{"exp": time.Now().Add(-time.Hour).Unix()}},
		"has expired":             {InToken: claims{"exp": nil}},
		"names no subject":        {InToken: claims{"sub": nil}},
		"is about someone else":   {InUserInfo: claims{"sub": "8"}},
		"JWT is larger than 16 K": {InToken: claims{"groups": strings.Repeat("g", MaxJWT)}},
	} {
		_, err := s.logIn(person)
		requireProblem(t, err, problem.Unauthenticated, want)
	}
	_, err := s.logIn(federatedtest.Person{InUserInfo: claims{"groups": strings.Repeat("g", MaxJWT)}})
	requireProblem(t, err, problem.Unavailable, "userinfo: it is larger than 16 KiB")
}

func TestWithoutUserInfoTheIDTokenAloneCounts(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	for _, person := range []federatedtest.Person{{UserInfoRefusal: 401}, {UserInfoRefusal: 403}, {SignedUserInfo: true}} {
		person.InToken = federatedtest.Claims{"groups": "team-web"}
		person.InUserInfo = federatedtest.Claims{"email": "ann@example.com", "email_verified": true}
		login, err := s.logIn(person)
		require.NoError(t, err)
		caller, err := s.Person(login.Claims)
		require.NoError(t, err)
		require.Equal(t, []string{"write:web/*"}, grantsOf(caller))
	}
	// A passing failure must not leave someone with a session that lacks their groups.
	_, err := s.logIn(federatedtest.Person{UserInfoRefusal: 503})
	requireProblem(t, err, problem.Unavailable, "userinfo: the answer has status 503")
}

func TestOnlyGoogleMayLeaveOutTheSchemeOfItsIssuer(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	verify := func(url, named string) (Claims, error) {
		renamed := *s.current.Load().provider.issuer // Its keys still come from the stand-in.
		renamed.URL = url
		return s.verifyIDToken(t.Context(), &renamed, s.provider.Sign(federatedtest.Claims{"iss": named, "sub": "7", "nonce": "n"}), "n")
	}
	claims, err := verify(googleIssuer, "accounts.google.com")
	require.NoError(t, err)
	require.Equal(t, googleIssuer, claims.one("iss"), "a session is checked by this")
	for _, named := range []string{"accounts.google.com", "other.invalid"} {
		_, err = verify("https://other.invalid", named)
		requireProblem(t, err, problem.Unauthenticated, "not from the issuer")
	}
}

func TestTheClientSecret(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	for how, saved := range fixture.Encodings([]byte(federatedtest.ClientSecret + "\r\n")) {
		s.write("secret", saved)
		s.reload(s.text)
		_, err := s.logIn(federatedtest.Person{})
		require.NoError(t, err, how)
	}
	s.write("secret", []byte("wrong"))
	s.reload(s.text)
	_, err := s.logIn(federatedtest.Person{})
	requireProblem(t, err, problem.Unauthenticated, `"invalid_client" | try again; if that fails too, check client_id`)
	require.NotContains(t, err.Error(), federatedtest.ClientSecret)

	_, err = s.write("secret", []byte("\n")).load(s.text)
	requireProblem(t, err, problem.Invalid, "does not hold a client secret")
}

func TestOnlyALoginNeedsTheProvider(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	require.Zero(t, s.provider.Requests.Load(), "a start must not depend on it")
	require.NoError(t, s.CheckSSO(t.Context()))
	login, err := s.logIn(federatedtest.Person{InToken: federatedtest.Claims{"groups": "team-net"}})
	require.NoError(t, err)

	s.provider.Down.Store(true)
	_, err = s.logIn(federatedtest.Person{})
	requireProblem(t, err, problem.Unavailable, "status 502 | tokens, and sessions that have begun, still work")
	require.Error(t, s.CheckSSO(t.Context()))

	// The rules of the moment apply to a login from before.
	s.reload(strings.Replace(s.text, "write:", "read:", 1))
	caller, err := s.Person(login.Claims)
	require.NoError(t, err)
	require.Equal(t, []string{"read:net/*"}, grantsOf(caller))
	for _, text := range []string{strings.Replace(s.text, s.provider.URL, "https://other.invalid", 1), ""} {
		s.reload(text)
		_, err = s.Person(login.Claims)
		requireProblem(t, err, problem.Unauthenticated, "auth.sso no longer names")
	}
}

func TestTheSecretGoesToAnotherHostOnlyIfTheSettingsSaySo(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	other := federatedtest.NewIssuer(t)
	s.provider.TokenURL = other.TokenURL
	_, err := s.logIn(federatedtest.Person{})
	requireProblem(t, err, problem.Unavailable, "give it as token_url")
	require.Zero(t, other.Requests.Load())

	s.reload(s.text + "    token_url: " + other.TokenURL)
	_, err = s.logIn(federatedtest.Person{})
	requireProblem(t, err, problem.Unauthenticated, "invalid_grant")
	require.EqualValues(t, 1, other.Requests.Load())
}

func TestScopes(t *testing.T) {
	t.Parallel()
	s := newSSO(t)
	for more, want := range map[string]string{"": "openid profile email", "    scopes: [roles, openid]": "openid roles"} {
		s.reload(s.text + more)
		address, _, err := s.BeginSSO(t.Context(), "https://state.invalid/back")
		require.NoError(t, err)
		parsed, err := url.Parse(address)
		require.NoError(t, err)
		require.Equal(t, want, parsed.Query().Get("scope"))
	}
}

func TestARuleForEveryoneAtTheProviderIsRefused(t *testing.T) {
	t.Parallel()
	const settings = "auth: {sso: {issuer: 'https://gitlab.com', client_id: c, rules: [{when: {%s}, grants: 'read:*'}]}}"
	dir := newConfigDir(t)
	dir.trust(fmt.Sprintf(settings, "groups: acme/ops"))
	for condition, want := range map[string]string{"sub: '*'": "would admit everyone", "nickname: ann": "anyone can have an account"} {
		_, err := dir.load(fmt.Sprintf(settings, condition))
		requireProblem(t, err, problem.Invalid, want)
	}
}
