package wait

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestBackoffDoublesUpToItsLimit(t *testing.T) {
	for failures, seconds := range map[int]time.Duration{0: 2, 1: 4, 4: 32, 5: 60, math.MaxInt: 60} {
		require.Equal(t, seconds*time.Second, Backoff(2*time.Second, time.Minute, failures), failures)
	}
	require.Equal(t, time.Second, Backoff(time.Minute, time.Second, 0))
}
