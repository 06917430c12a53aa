package auth

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/store"
	"tfstate/internal/store/storetest"
)

func TestKeepAlives(t *testing.T) {
	t.Parallel()
	tokens, _ := newTokens(t)
	ctx := t.Context()
	job := Caller{Proof: &Proof{ID: "a"}}
	other := Caller{Proof: &Proof{ID: "ab"}}
	changed := func(changed bool, err error) bool {
		require.NoError(t, err)
		return changed
	}
	count := func(c Caller) int64 {
		n, err := tokens.KeepAlives(ctx, c)
		require.NoError(t, err)
		return n
	}
	require.True(t, changed(tokens.KeepAlive(ctx, job, "1")))
	require.False(t, changed(tokens.KeepAlive(ctx, job, "1")))
	require.False(t, changed(tokens.EndKeepAlive(ctx, other, "1")))
	require.Equal(t, [2]int64{1, 0}, [2]int64{count(job), count(other)})

	// It ends with its lease, and is left out of a restored store.
	key := storetest.Keys(t, tokens.kv, keepAlivePrefix)[0]
	require.True(t, Transient(key))
	rec, err := store.Get[keepAliveRecord](ctx, tokens.kv, key)
	require.NoError(t, err)
	tokens.kv.Revoke(ctx, rec.Value.Lease)
	require.Zero(t, count(job))

	for i := range maxKeepAlives {
		require.True(t, changed(tokens.KeepAlive(ctx, job, fmt.Sprint(i))))
	}
	_, err = tokens.KeepAlive(ctx, job, "more")
	require.ErrorContains(t, err, "at most 64 keep-alives")
	require.True(t, changed(tokens.EndKeepAlive(ctx, job, "1")))
	require.EqualValues(t, maxKeepAlives-1, count(job))
	_, err = tokens.KeepAlive(ctx, job, "../ab/1")
	require.ErrorContains(t, err, "a keep-alive's id")
}
