package auth

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func requireStoredAs[T any](t *testing.T, want string, record T) {
	t.Helper()
	text, err := json.Marshal(record)
	require.NoError(t, err)
	require.Equal(t, want, string(text))
}

func TestStoredToken(t *testing.T) {
	t.Parallel()
	created := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	token := tokenRecord{Name: "ci", Hash: "ab", Grants: []string{"read:*"}, Created: created, CreatedBy: "admin@a"}
	const always = `{"name":"ci","hash":"ab","grants":["read:*"],"created":"2026-01-02T03:04:05Z","created_by":"admin@a"`
	requireStoredAs(t, always+`}`, token)

	token.Expires = created.Add(time.Hour)
	token.Request = "cd"
	token.Run = &Run{Chain: "app", Instance: "prod", Number: 7, LiveKey: "live", Pool: "default", ByAdmin: true, InMember: true}
	requireStoredAs(t, always+`,"expires":"2026-01-02T04:04:05Z","request":"cd","run":`+
		`{"chain":"app","instance":"prod","number":7,"live_key":"live","pool":"default","by_admin":true,"in_member":true}}`, token)

	require.Equal(t, "token/", byNamePrefix)
	require.Equal(t, "token-hash/ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", byHashPrefix+hashOf("abc"))
}

func TestStoredKeepAlive(t *testing.T) {
	t.Parallel()
	requireStoredAs(t, `{"lease":42}`, keepAliveRecord{Lease: 42})
	key, err := keepAliveKey(Caller{Proof: &Proof{ID: "jwt"}}, "id")
	require.NoError(t, err)
	require.Equal(t, "session/jwt/id", key)
}
