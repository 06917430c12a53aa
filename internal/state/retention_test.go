package state

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/store/storetest"
)

var policy = Retention{For: 10 * day, Versions: 2, DeletedFor: 30 * day}

func (env harness) pruneAfter(days int) {
	env.t.Helper()
	for range days {
		env.clock.Skip(day)
	}
	_, err := env.Prune(env.t.Context(), policy)
	require.NoError(env.t, err)
}

func TestRetentionKeepsTheRecentAndTheNewest(t *testing.T) {
	t.Parallel()
	env := newHarness(t)
	content := func(serial uint64) []byte { return fixture.Noise("L", serial, serial, 40<<10) }
	env.accepted("", content(1))
	env.accepted("", content(2))
	env.pruneAfter(365)
	for serial := range uint64(3) {
		env.accepted("", content(serial+3))
	}
	env.pruneAfter(9)
	require.Equal(t, "5:current 4:past 3:past 2:past", env.history(), "version 2 is old, but was current until lately")

	chunks := len(storetest.Keys(t, env.kv, "chunk/"))
	env.pruneAfter(2)
	require.Equal(t, "5:current 4:past", env.history())
	require.Less(t, len(storetest.Keys(t, env.kv, "chunk/")), chunks)
	env.holds(4, content(4))
	env.holds(0, content(5))
	env.absent(3)
}

func TestRefusedWritesCountApartAndStayUntilResolved(t *testing.T) {
	t.Parallel()
	env := newHarness(t)
	env.accepted("", doc(1, ""))
	env.accepted("", doc(2, ""))
	for _, note := range []string{"a", "b", "c"} {
		env.refused("", doc(1, note), "not above")
	}
	env.pruneAfter(365)
	require.Equal(t, "5:refused 4:refused 3:refused 2:current 1:past", env.history())
	env.must(env.Dismiss(t.Context(), env.caller, env.name, 0))
	env.pruneAfter(0)
	require.Equal(t, "5:refused:dismissed 4:refused:dismissed 2:current 1:past", env.history())
}

func TestMoreExpiredVersionsThanFitInATransaction(t *testing.T) {
	t.Parallel()
	env := newHarness(t)
	for serial := range uint64(140) {
		env.must(env.write("", doc(serial, "")))
	}
	env.pruneAfter(11)
	require.Equal(t, "140:current 139:past", env.history())
}

func TestDeletedStatesStayForTheirTime(t *testing.T) {
	t.Parallel()
	gone := newHarness(t)
	reused, disputed := gone.on(t, "reused"), gone.on(t, "disputed")
	for _, env := range []harness{gone, reused, disputed} {
		env.accepted("", doc(1, "before"))
		env.must(env.Delete(t.Context(), env.caller, env.name))
	}
	for serial := range uint64(3) {
		reused.accepted("", doc(serial, "after"))
	}
	disputed.refused("unknown", doc(2, "only copy"), "never had")

	gone.pruneAfter(29)
	require.Equal(t, "1:past", gone.history())
	require.Equal(t, "4:current 3:past 1:past", reused.history())

	gone.pruneAfter(2)
	require.Empty(t, gone.history())
	require.Equal(t, problem.NotFound, kindOf(gone.Restore(t.Context(), gone.caller, gone.name)))
	require.Equal(t, []string{"write", "delete", "purge"}, gone.actions())
	require.Equal(t, "4:current 3:past", reused.history())
	disputed.holds(2, doc(2, "only copy"))
}

func TestADeletedStateIsPurgedOnceItIsUnlocked(t *testing.T) {
	t.Parallel()
	env := newHarness(t)
	env.accepted("", doc(1, ""))
	env.must(env.Delete(t.Context(), env.caller, env.name))
	env.lock("a")
	env.pruneAfter(31)
	require.Equal(t, "1:past", env.history())
	env.unlock("a")
	env.pruneAfter(0)
	require.Empty(t, env.history())
}

func TestPruningByItsScheduleMissesNothing(t *testing.T) {
	t.Parallel()
	env := newHarness(t)
	ctx := t.Context()
	random := rand.New(rand.NewPCG(1, 2))
	var pruned int
	for step := range uint64(200) {
		one := env.on(t, api.StateName(fmt.Sprint(random.IntN(3))))
		// Any of these may be refused, depending on what came before.
		switch random.IntN(12) {
		case 0, 1, 2, 3:
			_, _ = one.write("", doc(step, ""))
		case 4:
			_, _ = one.write("unknown", doc(step, "refused"))
		case 5, 6:
			_, _ = one.Dismiss(ctx, one.caller, one.name, 0)
		case 7:
			_, _ = one.Delete(ctx, one.caller, one.name)
		case 8:
			_, _ = one.Restore(ctx, one.caller, one.name)
		default:
			env.clock.Skip(time.Duration(random.IntN(20)) * day)
		}
		removed, err := env.Prune(ctx, policy)
		require.NoError(t, err)
		pruned += removed

		unscheduled := *env.Service
		unscheduled.pruning = &pruneSchedule{}
		missed, err := unscheduled.Prune(ctx, policy)
		require.NoError(t, err)
		require.Zero(t, missed, "step %d", step)
	}
	require.Greater(t, pruned, 30)
}

func TestAFullDatabaseStillOpensReadsUnlocksPrunesAndPurges(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, 2<<20)
	env := harnessOn(t, etcd.Open(t))
	for serial := range uint64(4) {
		env.accepted("", doc(serial, ""))
	}
	env.lock("a")
	filler := env.on(t, "filler")
	var err error
	for serial := uint64(1); err == nil && serial < 1000; serial++ {
		_, err = filler.write("", fixture.Noise("L", serial, serial, 200<<10))
	}
	require.Equal(t, problem.NoSpace, problem.KindOf(err))
	require.Error(t, etcd.Member.Readiness.Ready(t.Context()))

	env = harnessOn(t, etcd.Open(t))
	require.Equal(t, problem.NoSpace, kindOf(env.write("a", doc(9, ""))))
	env.holds(0, doc(3, ""))
	env.unlock("a")
	require.Empty(t, env.holder())
	env.pruneAfter(11)
	require.Equal(t, "4:current 3:past", env.history())
	env.must(env.Purge(t.Context(), env.caller, "filler"))
	require.Len(t, storetest.Keys(t, env.kv, "chunk/"), 2)
}
