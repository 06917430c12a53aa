package wait

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnceKeepsEveryResultButThatOfACallerWhoGaveUp(t *testing.T) {
	t.Parallel()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, failure := range []error{nil, errors.New("it has failed")} {
		var once Once[int]
		calls := 0
		work := func(ctx context.Context) (int, error) {
			calls++
			return calls, errors.Join(ctx.Err(), failure)
		}
		_, err := once.Do(ended, work)
		require.ErrorIs(t, err, context.Canceled)
		for range 2 {
			result, err := once.Do(t.Context(), work)
			require.Equal(t, 2, result)
			require.Equal(t, errors.Join(failure), err)
		}
	}
}
