package controller

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/terraform/source/git"
)

func TestWhenAPollIsDue(t *testing.T) {
	t.Parallel()
	const commit = "abcdef0123456789"
	now := time.Now()
	hourAgo := now.Add(-time.Hour)
	for name, test := range map[string]struct {
		state pollState
		ref   string
		due   bool
	}{
		"polled lately":            {pollState{commit: commit, ended: hourAgo}, "main", false},
		"polled long ago":          {pollState{commit: commit}, "main", true},
		"pushed during the poll":   {pollState{commit: commit, began: hourAgo, pushed: now, ended: now}, "main", true},
		"failed":                   {pollState{err: errors.New("down"), failures: 50, ended: hourAgo}, "main", true},
		"a commit":                 {pollState{commit: commit, pushed: now}, "ABCDEF0", false},
		"too short to be a commit": {pollState{commit: commit}, "abc", true},
	} {
		require.Equal(t, test.due, test.state.isDue(test.ref, 24*time.Hour), name)
	}
}

func TestABranchIsPolledOnceAndItsSecretIsReadOnce(t *testing.T) {
	t.Parallel()
	reads := 0
	repository := &fakeRepository{commit: "c1"}
	p := newPoller(func(context.Context, string) (string, error) {
		reads++
		return "user:password", nil
	}, repository.resolve, func() {})
	target := branch{url: "https://git.example.com/infra.git", ref: "main", credentials: "login"}
	freshSince := func(since time.Time) bool {
		_, fresh, err := p.latest(t.Context(), "ann", target, time.Hour, since)
		require.NoError(t, err)
		p.wait()
		return fresh
	}
	require.False(t, freshSince(time.Time{}))
	require.True(t, freshSince(time.Time{}))
	require.Equal(t, []git.Repo{{URL: target.url, Ref: "main", Credentials: "user:password"}}, repository.polls)

	require.False(t, freshSince(time.Now()))
	require.Len(t, repository.polls, 2)
	require.Equal(t, 1, reads)

	p.forgetUnused()
	require.Len(t, p.polls, 1)
	p.forgetUnused()
	require.Empty(t, p.polls)
	require.Empty(t, p.credentials)
}

func TestNewCredentialsAreTriedAtOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile + "  credentials: {from: login}")
	for _, value := range []string{"user:old", "user:new"} {
		h.setSecret("login", value)
		h.settle()
		require.Equal(t, value, h.repository.polls[len(h.repository.polls)-1].Credentials)
	}
}
