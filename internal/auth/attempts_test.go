package auth

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/problem"
)

func waitOf(err error) time.Duration {
	if throttled, ok := errors.AsType[*Throttled](err); ok {
		return throttled.Wait
	}
	return 0
}

func TestFailuresAreLimitedByNetwork(t *testing.T) {
	t.Parallel()
	var failures Attempts
	now := time.Now()
	for i := range attemptBurst {
		require.Same(t, ErrWrongPassword, failures.NoteFailure(fmt.Sprintf("2001:db8::%x", i), ErrWrongPassword, now))
	}
	err := failures.NoteFailure("2001:db8::ffff", ErrWrongPassword, now)
	require.Equal(t, attemptEvery, waitOf(err))
	require.ErrorIs(t, err, ErrWrongPassword)
	require.Equal(t, problem.Unauthenticated, problem.KindOf(err))
	require.Zero(t, waitOf(failures.NoteFailure("2001:db8:0:1::1", ErrWrongPassword, now)))
	require.Zero(t, waitOf(failures.NoteFailure("2001:db8::1", ErrWrongPassword, now.Add(waitOf(err)))))

	for i := range 3 * maxAddresses {
		_ = failures.NoteFailure(fmt.Sprintf("10.0.%d.%d", i/256, i%256), ErrWrongPassword, now)
	}
	require.LessOrEqual(t, len(failures.byNetwork), maxAddresses)
}
