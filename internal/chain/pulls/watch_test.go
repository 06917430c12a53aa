package pulls

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/chain/forge"
	"tfstate/internal/problem"
)

func TestAFailedReportHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(Config{})
		w := &watch{client: &forge.Client{}}
		refused := subject{number: 1, commit: "a"}
		other := subject{number: 2, commit: "b"}
		var failure error = problem.New(problem.Unavailable, "refused")
		var failed []failedReport
		round := func(subjects ...subject) (tried []subject) {
			failed = s.attemptEach(t.Context(), login{}, w, subjects, failed, func(one subject) error {
				tried = append(tried, one)
				if one == refused {
					return failure
				}
				return nil
			})
			return tried
		}
		for range 20 {
			time.Sleep(maxBackoff)
			require.Equal(t, []subject{refused, other}, round(refused, other))
		}
		time.Sleep(maxBackoff - time.Second)
		require.Equal(t, []subject{other}, round(refused, other))
		require.Len(t, failed, 1)
		require.Equal(t, failure, failed[0].problem())

		pushed := subject{number: 1, commit: "c"}
		require.Equal(t, []subject{pushed, other}, round(pushed, other))
		require.Empty(t, failed)

		failure = forge.RateLimited{Wait: time.Minute}
		require.Equal(t, []subject{refused}, round(refused, other), "a limit on the rate holds for all")
		time.Sleep(time.Minute)
		require.Equal(t, []subject{other}, round(other))
	})
}
