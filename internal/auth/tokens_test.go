package auth

import (
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/storetest"
)

func newTokens(t *testing.T) (*Tokens, *fixture.Clock) {
	t.Helper()
	kv := storetest.New(t)
	clock := &fixture.Clock{}
	return NewTokens(kv, audit.New(kv, "m", clock.Now, slog.New(slog.DiscardHandler)), clock.Now), clock
}

func TestTokenLifecycle(t *testing.T) {
	t.Parallel()
	tokens, clock := newTokens(t)
	ctx := t.Context()
	admin := Unrestricted()
	req := api.TokenRequest{Name: "ci", Grants: []string{"write:prod/*"}, TTL: 3600}
	made, err := tokens.Create(ctx, admin, req, "")
	require.NoError(t, err)

	caller, err := tokens.Authenticate(ctx, made.Value)
	require.NoError(t, err)
	grants := []acl.Grant{{Right: acl.Write, Pattern: "prod/*"}}
	require.Equal(t, Caller{Actor: audit.Actor{Name: "ci"}, Grants: grants, owner: anonymous}, caller)
	_, err = tokens.Create(ctx, caller, api.TokenRequest{Name: "more", Grants: []string{"admin:*"}}, "")
	require.Equal(t, problem.Forbidden, problem.KindOf(err))
	_, err = tokens.Create(ctx, admin, req, "")
	require.ErrorContains(t, err, "already exists")

	for kv, err := range tokens.kv.Scan(ctx, store.Range{Prefix: "token"}) {
		require.NoError(t, err)
		plain, err := tokens.kv.Keys().Open(nil, string(kv.Key), kv.Value)
		require.NoError(t, err)
		require.NotContains(t, string(kv.Key)+string(plain), made.Value[4:], "even the key holder sees only a hash")
	}

	clock.Skip(time.Hour)
	_, err = tokens.Authenticate(ctx, made.Value)
	require.ErrorContains(t, err, `token "ci" expired`)
	successor, err := tokens.Create(ctx, admin, req, "")
	require.NoError(t, err)

	_, err = tokens.Revoke(ctx, admin, api.TokenParams{Name: successor.Value})
	require.ErrorContains(t, err, "not its name")
	require.NotContains(t, err.Error(), successor.Value)
	_, err = tokens.Revoke(ctx, admin, api.TokenParams{Name: "ci"})
	require.NoError(t, err)
	_, err = tokens.Authenticate(ctx, successor.Value)
	require.Equal(t, problem.Unauthenticated, problem.KindOf(err))
	require.Empty(t, storetest.Keys(t, tokens.kv, "token"))
}

func TestRepeatedCreateReplacesTheTokenWhoseAnswerWasLost(t *testing.T) {
	t.Parallel()
	tokens, _ := newTokens(t)
	req := api.TokenRequest{Name: "ci", Grants: []string{"read:*"}}
	lost, err := tokens.Create(t.Context(), Unrestricted(), req, "key")
	require.NoError(t, err)
	kept, err := tokens.Create(t.Context(), Unrestricted(), req, "key")
	require.NoError(t, err)
	_, err = tokens.Authenticate(t.Context(), lost.Value)
	require.Error(t, err)
	_, err = tokens.Authenticate(t.Context(), kept.Value)
	require.NoError(t, err)
	_, err = tokens.Create(t.Context(), Unrestricted(), req, "another key")
	require.Equal(t, problem.Conflict, problem.KindOf(err))
}

func TestAuditShowsOnlyWhatTheCallerAdministers(t *testing.T) {
	t.Parallel()
	tokens, _ := newTokens(t)
	for _, event := range []audit.Event{
		{Action: "state.write", Target: "prod/a"},
		{Action: "state.write", Target: "dev/a"},
		{Action: "token.create", Target: "prod/ci"},
	} {
		require.NoError(t, tokens.audit.Record(t.Context(), audit.System, event))
	}
	for grant, want := range map[string]int{"admin:*": 3, "admin:prod/*": 1} {
		page, err := ListAudit(t.Context(), tokens.audit, callerWith(t, grant), audit.Query{Limit: 10})
		require.NoError(t, err)
		require.Len(t, page.Items, want)
	}
	_, err := ListAudit(t.Context(), tokens.audit, callerWith(t, "write:*"), audit.Query{Limit: 10})
	require.Equal(t, problem.Forbidden, problem.KindOf(err))
}

func TestLocalAdminLastsUntilItsFileIsDeleted(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "admin.token")
	accepts := func(value string) bool {
		admin, err := LoadLocalAdmin(path, "a")
		require.NoError(t, err)
		_, ok := admin.Authenticate(value)
		return ok
	}
	require.False(t, accepts(""))
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	value := string(text[:len(text)-1])
	require.True(t, accepts(value))
	require.NoError(t, os.Remove(path))
	require.False(t, accepts(value))

	require.NoError(t, os.WriteFile(path, nil, 0o600))
	_, err = LoadLocalAdmin(path, "a")
	require.ErrorContains(t, err, "does not hold a token")
}

func TestOneOfManyConcurrentCreatesGetsTheName(t *testing.T) {
	t.Parallel()
	tokens, _ := newTokens(t)
	kinds := make([]problem.Kind, 4)
	var group sync.WaitGroup
	for i := range kinds {
		group.Go(func() {
			_, err := tokens.Create(t.Context(), Unrestricted(), api.TokenRequest{Name: "ci", Grants: []string{"read:*"}}, "")
			kinds[i] = problem.KindOf(err)
		})
	}
	group.Wait()
	require.ElementsMatch(t, []problem.Kind{"", problem.Conflict, problem.Conflict, problem.Conflict}, kinds)
	require.Len(t, storetest.Keys(t, tokens.kv, byHashPrefix), 1)
}
