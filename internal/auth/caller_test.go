package auth

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/auth/acl"
)

func callerWith(t *testing.T, texts ...string) Caller {
	t.Helper()
	grants, err := parseGrants(texts)
	require.NoError(t, err)
	return Caller{Grants: grants}
}

func TestEachRightIncludesThoseBeforeIt(t *testing.T) {
	t.Parallel()
	order := []acl.Right{acl.Outputs, acl.Read, acl.Plan, acl.Write, acl.Admin}
	for i, held := range order {
		caller := callerWith(t, string(held)+":prod/*")
		for j, wanted := range order {
			require.Equal(t, j <= i, caller.Can(wanted, "prod/a/b"), "%s wants %s", held, wanted)
			require.False(t, caller.Can(wanted, "production"))
		}
		require.Error(t, caller.RequireAdmin())
		require.False(t, caller.Can(acl.Metrics, ""))
	}
	require.NoError(t, callerWith(t, "admin:*").RequireAdmin())
	require.True(t, callerWith(t, "admin:*").Can(acl.Metrics, ""))
	require.False(t, callerWith(t, "write:*").Can(acl.Metrics, ""))
	require.True(t, callerWith(t, "metrics").Can(acl.Metrics, ""))
	require.False(t, callerWith(t, "metrics:*").Can(acl.Outputs, "a"))
	require.True(t, callerWith(t, "READ:/prod/app/").Can(acl.Read, "prod/app"))
}

func TestWhoSharesSlots(t *testing.T) {
	for name, want := range map[string]string{
		"team/ci":                                "team/ci",
		"user:ann":                               "user:ann",
		"oidc:forge:repo:infra/net":              "oidc:forge:repo:infra/net",
		RunNames("shop", "a") + "1":              "run:shop/a",
		RunNames("shop", "a") + "2":              "run:shop/a",
		RunNames("shop", "b") + "2":              "run:shop/b",
		RunNames("workspaces", "acme/net") + "2": "run:workspaces/acme/net",
		Unrestricted().Name:                      "192.0.2.1",
	} {
		caller := newCaller(name)
		caller.Address = "192.0.2.1"
		require.Equal(t, want, caller.SlotOwner())
	}
}
