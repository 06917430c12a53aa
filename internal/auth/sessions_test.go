package auth

import (
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/storetest"
)

const week = 7 * 24 * time.Hour

type sessionsTest struct {
	*Sessions
	t     *testing.T
	clock *fixture.Clock
}

func newSessions(t *testing.T) sessionsTest {
	tokens, clock := newTokens(t)
	return sessionsTest{Sessions: NewSessions(tokens, week, nil), t: t, clock: clock}
}

func (s sessionsTest) login() Login {
	return Login{Method: ByPassword, Secret: "ann:planted", Time: s.now()}
}

func (s sessionsTest) begin(name, client string) api.NewSession {
	s.t.Helper()
	session, err := s.Begin(s.t.Context(), newCaller(name), s.login(), client)
	require.NoError(s.t, err)
	return session
}

func (s sessionsTest) openError(token string) error {
	_, _, err := s.Open(s.t.Context(), token)
	return err
}

func (s sessionsTest) namesSeenBy(caller Caller) (names []string) {
	s.t.Helper()
	for paging := (api.Paging{Limit: 2}); ; {
		page, err := s.List(s.t.Context(), caller, "", paging)
		require.NoError(s.t, err)
		for _, session := range page.Items {
			names = append(names, session.Name)
		}
		if page.Next == "" {
			return names
		}
		paging.After = page.Next
	}
}

func TestOnlyItsTokenOpensASession(t *testing.T) {
	t.Parallel()
	s := newSessions(t)
	session := s.begin("user:ann", api.ConsoleClient)
	opened, login, err := s.Open(t.Context(), session.Token)
	require.NoError(t, err)
	require.Equal(t, session.Session, opened)
	require.Equal(t, "ann:planted", login.Secret)
	require.ErrorIs(t, s.openError(api.SessionPrefix+session.ID+"_"+newSecret()), ErrSessionEnded)

	stored, err := store.Get[sessionRecord](t.Context(), s.kv, SessionKeyPrefix+session.ID)
	require.NoError(t, err)
	require.NotContains(t, string(stored.Value.Login), "planted", "not even the cluster key reveals it")
	_, err = stored.Value.openLogin(stored.Value.Hash)
	require.Error(t, err)
	require.True(t, Transient(SessionKeyPrefix+session.ID), "a restore must not bring back one that has ended")
}

func TestSessionsExpireAndArePruned(t *testing.T) {
	t.Parallel()
	s := newSessions(t)
	inConsole, inCommand := s.begin("ann", api.ConsoleClient), s.begin("ann", api.CommandClient)
	_, firstLogin, err := s.Open(t.Context(), inConsole.Token)
	require.NoError(t, err)
	stored := func() int {
		require.NoError(t, s.Prune(t.Context()))
		return len(storetest.Keys(t, s.kv, SessionKeyPrefix))
	}
	require.Equal(t, 2, stored())

	s.clock.Skip(ConsoleLifetime)
	require.ErrorContains(t, s.openError(inConsole.Token), "the session of ann expired at")
	require.Len(t, s.namesSeenBy(Unrestricted()), 1)
	require.Equal(t, 1, stored())
	child, err := s.Begin(t.Context(), newCaller("ann"), firstLogin, api.CommandClient)
	require.NoError(t, err)
	require.Equal(t, firstLogin.Time.Add(week).Truncate(time.Second), child.Expires, "a session cannot prolong its login")

	s.clock.Skip(week - ConsoleLifetime)
	inOvertime, _, err := s.Open(t.Context(), inCommand.Token)
	require.NoError(t, err)
	require.True(t, inOvertime.Expired)
	_, err = s.Begin(t.Context(), newCaller("ann"), firstLogin, api.CommandClient)
	require.ErrorContains(t, err, "too old")

	s.clock.Skip(sessionOvertime)
	require.ErrorContains(t, s.openError(inCommand.Token), "expired at")
	require.Zero(t, stored())
}

func TestASessionEndsWithItsToken(t *testing.T) {
	t.Parallel()
	s, ctx := newSessions(t), t.Context()
	token, err := s.tokens.Create(ctx, Unrestricted(), api.TokenRequest{Name: "ann", Grants: []string{"read:*"}, TTL: 3600}, "")
	require.NoError(t, err)
	session, err := s.Begin(ctx, newCaller("ann"), Login{Method: ByToken, Secret: token.Value, Time: s.now()}, api.CommandClient)
	require.NoError(t, err)
	require.Equal(t, token.Expires.Truncate(time.Second), session.Expires)
	s.begin("anna", api.ConsoleClient)

	_, err = s.tokens.Revoke(ctx, Unrestricted(), api.TokenParams{Name: "ann"})
	require.NoError(t, err)
	require.Equal(t, []string{"anna"}, s.namesSeenBy(Unrestricted()))
}

func TestPeopleManageOnlyTheirOwnSessions(t *testing.T) {
	t.Parallel()
	s, ctx := newSessions(t), t.Context()
	ann, bobs := newCaller("ann"), s.begin("bob", api.ConsoleClient)
	anns := []api.NewSession{s.begin("ann", api.ConsoleClient), s.begin("ann", api.CommandClient), s.begin("ann", api.TerraformClient)}
	require.Equal(t, []string{"ann", "ann", "ann"}, s.namesSeenBy(ann))
	require.ElementsMatch(t, []string{"ann", "ann", "ann", "bob"}, s.namesSeenBy(Unrestricted()))

	for _, after := range []string{bobs.ID, "2", "zzzz"} {
		page, err := s.List(ctx, ann, "", api.Paging{After: after})
		require.NoError(t, err)
		for _, session := range page.Items {
			require.Equal(t, "ann", session.Name, "after %s", after)
		}
	}

	annsRun := ann
	annsRun.Run = &Run{Holder: HeldByUser}
	_, listErr := s.List(ctx, ann, "bob", api.Paging{})
	_, oneErr := s.Revoke(ctx, ann, bobs.ID)
	_, allErr := s.RevokeAll(ctx, ann, "bob")
	_, runErr := s.RevokeAll(ctx, annsRun, "ann")
	_, beginErr := s.Begin(ctx, annsRun, s.login(), api.CommandClient)
	for i, err := range []error{listErr, oneErr, allErr, runErr, beginErr} {
		require.Equal(t, problem.Forbidden, problem.KindOf(err), i)
	}
	_, err := s.Revoke(ctx, ann, anns[0].Token)
	require.NotContains(t, err.Error(), anns[0].Token)

	for _, want := range []bool{true, false} {
		ended, err := s.Revoke(ctx, ann, anns[0].ID)
		require.NoError(t, err)
		require.Equal(t, want, ended)
	}
	require.ErrorIs(t, s.openError(anns[0].Token), ErrSessionEnded)
	require.NoError(t, s.openError(anns[1].Token))
	_, err = s.RevokeAll(ctx, Unrestricted(), "ann")
	require.NoError(t, err)
	require.Equal(t, []string{"bob"}, s.namesSeenBy(Unrestricted()))
}

func TestASessionThatIsRevokedDuringARequestBeginsNoOther(t *testing.T) {
	t.Parallel()
	s, ctx := newSessions(t), t.Context()
	ann := newCaller("ann")
	ann.Session = s.begin("ann", api.ConsoleClient).Session
	_, err := s.Begin(ctx, ann, s.login(), api.CommandClient)
	require.NoError(t, err)

	_, err = s.RevokeAll(ctx, Unrestricted(), "ann")
	require.NoError(t, err)
	_, err = s.Begin(ctx, ann, s.login(), api.CommandClient)
	require.ErrorIs(t, err, ErrSessionEnded)
	asked := api.Authorization{Client: api.CommandClient, RedirectURI: "http://localhost:10000/login", Challenge: oauth2.S256ChallengeFromVerifier("v")}
	_, err = s.Authorize(ctx, ann, s.login(), asked)
	require.ErrorIs(t, err, ErrSessionEnded)
	require.Empty(t, storetest.Keys(t, s.kv, SessionKeyPrefix))
}

func TestOnlyItsWholeTokenEndsASession(t *testing.T) {
	t.Parallel()
	s := newSessions(t)
	session := s.begin("ann", api.CommandClient)
	s.clock.Skip(week)
	ends := func(token string) bool {
		ended, err := s.End(t.Context(), token, "::1")
		require.NoError(t, err)
		return ended
	}
	require.False(t, ends(session.ID))
	require.False(t, ends(api.SessionPrefix+session.ID+"_"+newSecret()))
	require.True(t, ends(session.Token), "also in its overtime")
	require.False(t, ends(session.Token))
}

func TestOneSessionTooManyEndsTheOneThatWouldEndFirst(t *testing.T) {
	t.Parallel()
	s := newSessions(t)
	lasting, first := s.begin("ann", api.CommandClient), s.begin("ann", api.ConsoleClient)
	bobs := s.begin("bob", api.ConsoleClient)
	s.clock.Skip(time.Minute)
	for range maxSessions - 1 {
		s.begin("ann", api.ConsoleClient)
	}
	require.Len(t, s.namesSeenBy(newCaller("ann")), maxSessions)
	require.ErrorIs(t, s.openError(first.Token), ErrSessionEnded)
	require.NoError(t, s.openError(lasting.Token))
	require.NoError(t, s.openError(bobs.Token))
}

func (s sessionsTest) authorize() CodeExchange {
	s.t.Helper()
	shown := CodeExchange{Verifier: oauth2.GenerateVerifier(), Client: api.TerraformClient, RedirectURI: "http://localhost:10000/login"}
	asked := api.Authorization{Client: shown.Client, RedirectURI: shown.RedirectURI, Challenge: oauth2.S256ChallengeFromVerifier(shown.Verifier)}
	made, err := s.Authorize(s.t.Context(), newCaller("ann"), s.login(), asked)
	require.NoError(s.t, err)
	shown.Code = made.Code
	return shown
}

func TestACodeGivesOneSessionToTheCommandThatAsked(t *testing.T) {
	t.Parallel()
	s, ctx := newSessions(t), t.Context()
	good := s.authorize()
	require.ErrorIs(t, s.openError(good.Code), ErrSessionEnded, "a code is no token")
	require.Empty(t, s.namesSeenBy(Unrestricted()))
	for name, spoil := range map[string]func(*CodeExchange){
		"another verifier": func(e *CodeExchange) { e.Verifier = oauth2.GenerateVerifier() },
		"no verifier":      func(e *CodeExchange) { e.Verifier = "" },
		"another client":   func(e *CodeExchange) { e.Client = api.CommandClient },
		"another port":     func(e *CodeExchange) { e.RedirectURI = "http://localhost:10001/login" },
		"no code":          func(e *CodeExchange) { e.Code = "" },
		"a session":        func(e *CodeExchange) { e.Code = s.begin("bob", api.TerraformClient).Token },
	} {
		bad := good
		spoil(&bad)
		_, err := s.Exchange(ctx, bad)
		require.Equal(t, problem.Unauthenticated, problem.KindOf(err), name)
	}

	var exchanges sync.WaitGroup
	var granted atomic.Int64
	for range 8 {
		exchanges.Go(func() {
			session, err := s.Exchange(ctx, good)
			if err == nil && session.Expires.After(s.now().Add(week-time.Hour)) {
				granted.Add(1)
			}
		})
	}
	exchanges.Wait()
	require.EqualValues(t, 1, granted.Load())

	late := s.authorize()
	s.clock.Skip(codeLifetime)
	_, err := s.Exchange(ctx, late)
	require.ErrorIs(t, err, errBadCode)
}

func TestASecondUseOfACodeRevokesItsSession(t *testing.T) {
	t.Parallel()
	s, ctx := newSessions(t), t.Context()
	other := s.begin("ann", api.TerraformClient)
	shown := s.authorize()
	session, err := s.Exchange(ctx, shown)
	require.NoError(t, err)
	require.ErrorIs(t, s.openError(shown.Code), ErrSessionEnded, "a used code is no token either")

	codeAlone := shown
	codeAlone.Verifier = oauth2.GenerateVerifier()
	_, err = s.Exchange(ctx, codeAlone)
	require.ErrorContains(t, err, "made for another login command")
	require.NoError(t, s.openError(session.Token))

	for range 2 {
		_, err = s.Exchange(ctx, shown)
		require.ErrorIs(t, err, errCodeReused)
		require.ErrorIs(t, s.openError(session.Token), ErrSessionEnded)
	}
	require.NoError(t, s.openError(other.Token))
}

func TestStoredSession(t *testing.T) {
	t.Parallel()
	at := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	want := func(text string) string { return strings.ReplaceAll(text, "AT", `"2026-01-02T03:04:05Z"`) }
	requireStoredAs(t, want(`{"name":"ann","hash":"ab","client":"console","method":"sso","address":"::1","created":AT,"expires":AT,`+
		`"login":"AQ==","code":{"redirect_uri":"r","challenge":"c","session_expires":AT,"session":"s"}}`), sessionRecord{
		Name: "ann", Hash: "ab", Client: "console", Method: "sso", Address: "::1", Created: at, Expires: at,
		Login: []byte{1}, Code: &codeRecord{RedirectURI: "r", Challenge: "c", SessionExpires: at, Session: "s"},
	})
	requireStoredAs(t, want(`{"method":"token","secret":"s","certificates":["AQ=="],"claims":{"sub":["7"]},"time":AT}`),
		Login{Method: "token", Secret: "s", Certificates: [][]byte{{1}}, Claims: map[string][]string{"sub": {"7"}}, Time: at})
	require.Equal(t, "login/xj4bnp4pahh6", sessionKeysOf("abc"))
}
