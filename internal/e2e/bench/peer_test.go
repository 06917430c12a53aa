package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tfstate/internal/e2e/fixture"
)

func BenchmarkPeer(b *testing.B) {
	_, both := startTargets(b)
	compareRequests(b, both, goalAgainstPeer)
}

// compareRequests has both backends do the same work, turn by turn.
func compareRequests(b *testing.B, both [2]target, goal goalFunc) {
	afterSmall := pause(10 * time.Millisecond)
	for _, size := range []struct {
		name          string
		bytes, rounds int
		settle        func()
		// These are how many times as fast it must be.
		write, read float64
	}{
		{name: "100KB", bytes: 100_000, rounds: 200, settle: afterSmall, write: 1, read: 1},
		{name: "1MB", bytes: 1_000_000, rounds: 100, settle: pause(50 * time.Millisecond), write: 3, read: 3},
		{name: "10MB", bytes: 10_000_000, rounds: 40, settle: untilIdle, write: 7, read: 5},
	} {
		b.Run(size.name, func(b *testing.B) {
			var writes, reads comparison
			estate := fixture.NewEstate(1, size.bytes)
			for _, backend := range both {
				require.NoError(b, backend.lock(size.name, "id"))
				require.NoError(b, backend.write(size.name, "id", versionOf(estate)))
			}
			for range size.rounds {
				estate.Edit()
				next := versionOf(estate)
				writes.takeTurns(size.settle, func(i int) time.Duration {
					return both[i].timed(func() error { return both[i].write(size.name, "id", next) })
				})
				reads.takeTurns(size.settle, func(i int) time.Duration {
					return both[i].timed(func() error { return both[i].read(size.name, next.doc) })
				})
			}
			writes.requireSpeedup(b, "write", goal(size.write))
			reads.requireSpeedup(b, "read", goal(size.read))
		})
	}
	b.Run("Lock", func(b *testing.B) {
		var locks comparison
		for round := range 200 {
			id := fmt.Sprint(round)
			locks.takeTurns(afterSmall, func(i int) time.Duration {
				return both[i].timed(func() error { return both[i].lockAndUnlock("lock", id) })
			})
		}
		locks.requireSpeedup(b, "lock+unlock", goal(1))
	})
	b.Run("First10MB", func(b *testing.B) {
		var writes comparison
		for round := range 20 {
			name := fmt.Sprint("first-", round)
			next := versionOf(fixture.NewEstate(uint64(100+round), 10_000_000))
			writes.takeTurns(untilIdle, func(i int) time.Duration {
				return both[i].timed(func() error { return both[i].write(name, "", next) })
			})
			for _, backend := range both {
				require.NoError(b, backend.read(name, next.doc))
			}
		}
		writes.requireSpeedup(b, "write", goal(1))
	})
}

func BenchmarkCrowd(b *testing.B) {
	cluster, both := startTargets(b)
	time.Sleep(untilSettled)
	reportAtMost(b, largestMemory(cluster, "VmRSS"), 90, "MiB-idle")
	compareCrowds(b, both, goalAgainstPeer)
	reportAtMost(b, largestMemory(cluster, "VmHWM"), 300, "MiB-peak")
}

// untilSettled is how long a new cluster is left alone before it counts as idle.
const untilSettled = 5 * time.Second

// compareCrowds has 64 clients each lock, read, write and unlock a 1 MB state of its own.
func compareCrowds(b *testing.B, both [2]target, goal goalFunc) {
	const (
		clients = 64
		cycles  = 4
		rounds  = 8
	)
	var estates [clients]*fixture.Estate
	// For each client, the version that is current when a round begins, and then one for each cycle.
	var versions [clients][1 + cycles]version
	for i := range clients {
		estates[i] = fixture.NewEstate(uint64(i), 1_000_000)
		versions[i][cycles] = versionOf(estates[i])
		for _, backend := range both {
			require.NoError(b, backend.write(fmt.Sprint(i), "", versions[i][cycles]))
		}
	}
	var crowds comparison
	for round := range rounds {
		for i, estate := range estates {
			versions[i][0] = versions[i][cycles]
			for n := 1; n <= cycles; n++ {
				estate.Edit()
				versions[i][n] = versionOf(estate)
			}
		}
		crowds.takeTurns(untilIdle, func(who int) time.Duration {
			backend := both[who]
			return backend.timed(func() error {
				var all errgroup.Group
				for i := range clients {
					all.Go(func() error {
						for cycle := range cycles {
							id := fmt.Sprint(round, "-", cycle)
							if err := backend.update(fmt.Sprint(i), id, versions[i][cycle], versions[i][cycle+1]); err != nil {
								return err
							}
						}
						return nil
					})
				}
				return all.Wait()
			})
		})
	}
	for i := range clients {
		for _, backend := range both {
			require.NoError(b, backend.read(fmt.Sprint(i), versions[i][cycles].doc))
		}
	}
	crowds.requireSpeedup(b, "256-cycles", goal(3))
	report(b, 1000*clients*cycles/median(crowds[ours]), "cycles/s")
	report(b, 1000*clients*cycles/median(crowds[other]), "cycles/s-other")
}
