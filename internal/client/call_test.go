package client

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// clientOf returns a client with one server for each handler.
func clientOf(t *testing.T, handlers ...http.HandlerFunc) *Client {
	t.Helper()
	cfg := Config{Token: "secret"}
	for _, handler := range handlers {
		server := httptest.NewServer(handler)
		t.Cleanup(server.Close)
		cfg.Servers = append(cfg.Servers, server.URL)
	}
	return New(cfg)
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func TestCallSendsWhatTheOperationDeclares(t *testing.T) {
	t.Parallel()
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.Equal(t, "PUT /api/v1/state/content?force=true&name=prod%2Fapp", r.Method+" "+r.RequestURI)
		assert.Equal(t, "{}", string(body))
		assert.Equal(t, "mZFLkyvTelC5g8XnyQrpOw==", r.Header.Get("Content-MD5"))
		assert.Equal(t, "Bearer secret", r.Header.Get("Authorization"))
		answer(200, `{"name":"prod/app","changed":true}`)(w, r)
	})
	out, err := Call(t.Context(), c, api.PushState, api.PushParams{StateParams: api.OfState("prod/app"), Force: true, Body: []byte("{}")})
	require.NoError(t, err)
	require.Equal(t, api.Outcome{Name: "prod/app", Changed: true}, out)
}

func TestListFollowsPagesUpToItsLimit(t *testing.T) {
	t.Parallel()
	// It has five locks, and gives at most two at a time.
	c := clientOf(t, func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("after"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		to := min(5, from+min(2, limit))
		page := api.Page[api.Lock]{Items: make([]api.Lock, to-from)}
		if to < 5 {
			page.Next = strconv.Itoa(to)
		}
		assert.NoError(t, json.NewEncoder(w).Encode(page))
	})
	for limit, want := range map[int]int{0: 5, 3: 3, 4: 4, 9: 5} {
		locks, err := List(t.Context(), c, api.ListLocks, api.Paging{}, limit)
		require.NoError(t, err)
		assert.Len(t, locks, want)
	}
}

func TestOnlyTfstateCanSayThatAStateIsAbsent(t *testing.T) {
	t.Parallel()
	pull := func(handler http.HandlerFunc) error {
		_, err := Download(t.Context(), clientOf(t, handler), api.PullState, api.VersionParams{StateParams: api.OfState("a")})
		return err
	}
	absent := pull(answer(404, `{"code":"not_found","error":"no such state","hint":"list them"}`))
	assert.Equal(t, problem.NotFound, problem.KindOf(absent))
	assert.Equal(t, "list them", problem.HintOf(absent))

	loginPage := func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") }
	redirect := func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) }
	for _, proxy := range []http.HandlerFunc{http.NotFound, answer(404, `{}`), loginPage, redirect} {
		err := pull(proxy)
		assert.Equal(t, problem.Unavailable, problem.KindOf(err))
		assert.ErrorContains(t, err, "not as tfstate does")
	}
}

func TestASessionMovesOnFromAMemberOfTheFirstRelease(t *testing.T) {
	t.Parallel()
	session := api.SessionPrefix + strings.Repeat("a", 20) + "_" + strings.Repeat("a", 52)
	whoAmI := func(token, refusal string) error {
		c := clientOf(t, answer(401, fmt.Sprintf(`{"code":"unauthenticated","error":%q}`, refusal)), answer(200, `{}`))
		_, err := Call(t.Context(), c.WithToken(token), api.WhoAmI, api.NoParams{})
		return err
	}
	require.NoError(t, whoAmI(session, "the credentials are not a tfstate token"))
	require.Error(t, whoAmI("mistyped", "the credentials are not a tfstate token"))
	require.Error(t, whoAmI(session, "the session has ended, or has been revoked"))
}

func TestACallMovesOnFromAMemberInTrouble(t *testing.T) {
	t.Parallel()
	for _, kind := range []problem.Kind{problem.Unavailable, problem.Damaged, problem.NoSpace} {
		keys := make(chan string, 10)
		noting := func(next http.HandlerFunc) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					keys <- r.Header.Get(api.IdempotencyHeader)
				}
				next(w, r)
			}
		}
		c := clientOf(t, noting(answer(503, fmt.Sprintf(`{"code":%q,"error":"trouble"}`, kind))), noting(answer(200, `{}`)))

		_, err := Call(t.Context(), c, api.CreateToken, api.CreateTokenParams{})
		require.NoError(t, err)
		first, repeat := <-keys, <-keys
		assert.Equal(t, first, repeat, "a repeat must be recognisable")

		_, err = Call(t.Context(), c, api.CreateToken, api.CreateTokenParams{})
		require.NoError(t, err)
		assert.NotEqual(t, first, <-keys)
		assert.Empty(t, keys, "the next call goes straight to the member that answered")
	}
}

func TestARefusalIsNotTriedElsewhere(t *testing.T) {
	t.Parallel()
	c := clientOf(t, answer(403, `{"code":"forbidden","error":"no"}`), answer(200, `{}`))
	_, err := Call(t.Context(), c, api.WhoAmI, api.NoParams{})
	assert.Equal(t, problem.Forbidden, problem.KindOf(err))
}

func TestARefusedLockNamesItsHolder(t *testing.T) {
	t.Parallel()
	err := clientOf(t, answer(423, `{"ID":"other","Who":"ci"}`)).Lock(t.Context(), "a", api.LockInfo{ID: "mine"}, time.Minute)
	refusal, ok := errors.AsType[*LockRefusal](err)
	require.True(t, ok, err)
	assert.Equal(t, "ci", refusal.Holder.Who)
}

func TestParseServers(t *testing.T) {
	t.Parallel()
	servers, err := ParseServers(" a:1, http://b:2/ ,")
	require.NoError(t, err)
	assert.Equal(t, []string{"https://a:1", "http://b:2"}, servers)
	for list, cause := range map[string]string{
		"": "from 1 to 32", "https://me:pw@a": "may not hold credentials", "ftp://a": "not a server's URL", "a/?b": "not a server's URL",
	} {
		_, err := ParseServers(list)
		assert.ErrorContains(t, err, cause)
	}
}

func TestInProcessPassesOnTheSenderButNotTheirHeaders(t *testing.T) {
	t.Parallel()
	origin := &http.Request{RemoteAddr: "192.0.2.1:5", TLS: &tls.ConnectionState{}, Header: http.Header{"Cookie": {"a=b"}}}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, origin.RemoteAddr, r.RemoteAddr)
		assert.Same(t, origin.TLS, r.TLS)
		assert.Empty(t, r.Header.Get("Cookie"))
		assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
		answer(200, `{"name":"me"}`)(w, r)
	})
	me, err := Call(t.Context(), InProcess(handler, origin, "token"), api.WhoAmI, api.NoParams{})
	require.NoError(t, err)
	assert.Equal(t, "me", me.Name)
}

func TestInProcessBreaksOffWithItsHandler(t *testing.T) {
	t.Parallel()
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer(200, `{"half":`)(w, r)
		panic(http.ErrAbortHandler)
	})
	assert.PanicsWithValue(t, http.ErrAbortHandler, func() {
		_, _ = Download(t.Context(), InProcess(handler, &http.Request{}, ""), api.PullState, api.VersionParams{})
	})
}
