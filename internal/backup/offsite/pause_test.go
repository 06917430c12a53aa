package offsite

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

var errDown = errors.New("the target is down")

// triesDuring returns how often a target is tried during an outage, and the pause at its end.
func triesDuring(outage time.Duration) (tries int, pause time.Duration) {
	for passed := time.Duration(0); passed < outage; passed += pause {
		tries++
		pause = DefaultTuning.pauseAfter(pause, errDown)
	}
	return tries, pause
}

func TestThePauseGrowsWithTheOutageAndEndsWithIt(t *testing.T) {
	t.Parallel()
	_, pause := triesDuring(3 * time.Minute)
	require.Less(t, pause, 8*time.Second)
	tries, pause := triesDuring(day)
	require.Equal(t, 30*time.Second, pause)
	require.Less(t, tries, 3000)
	require.Equal(t, 2*time.Second, DefaultTuning.pauseAfter(pause, nil))
}

// Only a lower bound of the time is required, which no slow machine can break.
func TestATargetThatStaysDownIsTriedLessOftenAndThenCatchesUp(t *testing.T) {
	const tries = 100
	for name, begin := range map[string]func(*site){
		"from the start": func(s *site) {
			s.target.down.Store(true)
			s.start()
		},
		"while it is sent to": func(s *site) {
			s.start()
			s.awaitProof()
			s.target.down.Store(true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newFolderSite(t)
			s.tuning.SendEvery = time.Millisecond
			began := time.Now()
			begin(s)
			before := s.target.requests.Load()
			s.write(1000)
			harness.Eventually(t, func() error { return harness.Check(s.target.requests.Load() > before+tries, "too few tries") })
			require.Greater(t, time.Since(began), 5*tries*s.tuning.SendEvery)

			s.target.down.Store(false)
			s.awaitSent()
			s.requireRestores(Newest, s.snapshot())
		})
	}
}
