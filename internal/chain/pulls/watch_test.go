package pulls

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/forge"
	"tfstate/internal/problem"
	"tfstate/internal/store/storetest"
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

func TestANewRepositoryWaitsForTheLastRoundOfTheFormer(t *testing.T) {
	t.Parallel()
	s := New(Config{Store: storetest.New(t)})
	former := login{repo: forge.Repo{URL: "https://git.example.com", Path: "ann/infra"}}
	chain := controller.WithForge{Name: "shop", Repo: forge.Repo{URL: "https://git.example.com", Path: "ann/other"}}
	chain.Instances = []api.Chain{{Following: &api.Following{}}}
	known := chainsAt{rev: 1, byLogin: map[login][]controller.WithForge{loginOf(chain): {chain}}}
	// With a context that has ended, a round calls no forge.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	startRounds := func() {
		var rounds sync.WaitGroup
		s.startRounds(ended, &rounds, known)
		rounds.Wait()
	}

	s.watches[former] = &watch{busy: true}
	startRounds()
	require.NotContains(t, s.watches, loginOf(chain))

	s.watches[former].busy = false
	startRounds()
	require.Contains(t, s.watches, loginOf(chain))
	require.NotContains(t, s.watches, former)
}
