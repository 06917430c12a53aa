package state

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/storetest"
)

func (env harness) tryMoveTo(name api.StateName) error {
	_, err := env.Move(env.t.Context(), env.caller, MoveRequest{From: env.name, To: name})
	return err
}

func (env harness) moveTo(name api.StateName) harness {
	env.t.Helper()
	require.NoError(env.t, env.tryMoveTo(name))
	return env.on(env.t, name)
}

func (env harness) requireSound() {
	env.t.Helper()
	_, err := env.blobs.CollectAll(env.t.Context())
	require.NoError(env.t, err)
	found, err := env.Verify(env.t.Context())
	require.NoError(env.t, err)
	require.Empty(env.t, found.Damage)
}

func TestAMoveTakesTheHistoryAndLeavesANameThatRefuses(t *testing.T) {
	t.Parallel()
	old := newHarness(t)
	old.accepted("", doc(1, "first"))
	old.accepted("", doc(2, "second"))
	moved := old.moveTo("new")
	require.Equal(t, "2:current 1:past", moved.history())
	moved.holds(1, doc(1, "first"))
	moved.accepted("", doc(3, "third"))
	require.False(t, old.must(old.Move(t.Context(), old.caller, MoveRequest{From: "s", To: "new"})).Changed)
	require.Equal(t, []string{"write", "write", "move"}, old.actions())
	require.Equal(t, []string{"move", "write"}, moved.actions())

	require.Equal(t, problem.Moved, kindOf(old.read(0)))
	require.Equal(t, problem.Moved, kindOf(old.Describe(t.Context(), old.caller, "s")))
	require.Equal(t, problem.Moved, kindOf(old.Delete(t.Context(), old.caller, "s")))
	refusal, _ := errors.AsType[*LockRefusal](old.tryLock("a", 0))
	require.Contains(t, refusal.Holder.Info, "s has been moved to new")
	old.refused("", doc(3, "late"), "has been moved to new")
	require.Equal(t, problem.Moved, kindOf(old.Rollback(t.Context(), old.caller, "s", 3)))

	// The two names share nothing from now on.
	old.must(old.Purge(t.Context(), old.caller, "s"))
	old.absent(0)
	old.accepted("", doc(1, "another"))
	old.requireSound()
	moved.holds(1, doc(1, "first"))
	moved.must(moved.Purge(t.Context(), moved.caller, "new"))
	old.requireSound()
	old.must(old.Purge(t.Context(), old.caller, "s"))
	require.Empty(t, storetest.Keys(t, old.kv, "chunk/"))
}

func TestAStateCanMoveOnAndBack(t *testing.T) {
	t.Parallel()
	env := newHarness(t)
	for serial, name := range []api.StateName{"b", "c", "s", "b"} {
		env.accepted("", doc(uint64(serial+1), string(name)))
		env = env.moveTo(name)
	}
	require.Equal(t, "4:current 3:past 2:past 1:past", env.history())
	require.NoError(t, env.PruneOne(t.Context(), env.name, Retention{Versions: 2}))
	env.requireSound()
	require.Len(t, storetest.Keys(t, env.kv, "manifest/"), 2)
	env.holds(3, doc(3, "s"))
}

// A client that still has the old address must never get another state there.
func TestNoOtherStateMovesOntoANameThatAStateHasLeft(t *testing.T) {
	t.Parallel()
	left := newHarness(t)
	left.accepted("", doc(1, "first"))
	left.moveTo("new")
	other := left.on(t, "other")
	other.accepted("", doc(1, "other"))
	err := other.tryMoveTo(left.name)
	require.ErrorContains(t, err, "s is the former name of a state that was moved to new")
	require.Contains(t, problem.HintOf(err), "tfstate state rm s --purge")
	require.Equal(t, problem.Moved, kindOf(left.read(0)))

	left.must(left.Purge(t.Context(), left.caller, left.name))
	other.moveTo(left.name).holds(0, doc(1, "other"))
}

func TestWhatStandsInTheWayOfAMove(t *testing.T) {
	t.Parallel()
	env := newHarness(t)
	require.ErrorContains(t, env.tryMoveTo("new"), "there is no state named s")
	env.accepted("", doc(1, ""))
	require.ErrorContains(t, env.tryMoveTo("s"), "are both s")
	require.ErrorContains(t, env.as("ann", acl.Write, "s").tryMoveTo("new"), `"write:new"`)
	require.ErrorContains(t, env.as("ann", acl.Write, "new").tryMoveTo("new"), `"write:s"`)
	purger := env.as("ann", acl.Admin, "new")
	purger.caller.Grants = append(purger.caller.Grants, acl.Grant{Right: acl.Write, Pattern: "s"})
	require.ErrorContains(t, purger.tryMoveTo("new"), `"admin:s"`)

	for _, locked := range []harness{env, env.on(t, "new")} {
		locked.lock("a")
		require.ErrorContains(t, env.tryMoveTo("new"), "is locked by")
		locked.unlock("a")
	}
	env.on(t, "used").accepted("", doc(1, ""))
	require.ErrorContains(t, env.tryMoveTo("used"), "there is a state named used already")
	env.must(env.Delete(t.Context(), env.caller, "used"))
	require.ErrorContains(t, env.tryMoveTo("used"), "still has the history of another state")
	env.refused("", doc(1, "other"), "serial")
	require.ErrorContains(t, env.tryMoveTo("new"), "refused write that awaits a decision")
	env.must(env.Dismiss(t.Context(), env.caller, "s", 0))

	change := env.kv.Change()
	guarded := api.InstanceID{Chain: "c", Instance: "i"}
	SetProtected(change, guarded, true)
	require.NoError(t, env.Claim(t.Context(), change, "s", OwnerIn(guarded, "m")))
	require.NoError(t, store.Committed(change.Commit(t.Context())))
	require.ErrorContains(t, env.as("ann", acl.Write, "*").tryMoveTo("new"), "chain c/i is protected")
	require.ErrorContains(t, env.Claim(t.Context(), env.kv.Change(), "s", OwnerIn(guarded, "other")), "the state of module m of chain c/i")
	env.moveTo("new")
	require.ErrorContains(t, env.on(t, "new").as("ann", acl.Write, "*").tryMoveTo(guarded.State("m")), "chain c/i is protected")
}

// Each transaction of a move is a point at which its member may die.
func TestAMoveThatIsCutOffLosesNothing(t *testing.T) {
	t.Parallel()
	const versions = 2*versionsPerBatch + 5
	env := newHarness(t)
	for serial := range uint64(versions) {
		env.must(env.write("", doc(serial+1, "")))
	}
	finishers := []func(to harness) error{
		func(to harness) error { return env.tryMoveTo(to.name) },
		func(harness) error { return env.PruneOne(t.Context(), env.name, Retention{Versions: 2 * versions}) },
		func(to harness) error { return env.PruneOne(t.Context(), to.name, Retention{Versions: 2 * versions}) },
	}
	for batches, finish := range finishers {
		to := env.on(t, api.StateName(fmt.Sprint("name", batches)))
		env.must(env.update(t.Context(), env.name, "", func(from snapshot) (api.Outcome, error) {
			return env.tryMove(t.Context(), env.caller, MoveRequest{From: env.name, To: to.name}, from)
		}))
		for range batches {
			env.must(env.update(t.Context(), to.name, "", func(snap snapshot) (api.Outcome, error) {
				return api.Outcome{}, env.moveBatch(t.Context(), snap)
			}))
		}
		to.holds(0, doc(versions, ""))
		require.Equal(t, problem.Moved, kindOf(env.read(0)))
		require.Len(t, storetest.Keys(t, env.kv, versionPrefix), versions)
		env.requireSound()

		require.NoError(t, finish(to))
		require.Len(t, strings.Fields(to.history()), versions)
		to.holds(1, doc(1, ""))
		env = to
	}
}

// readerThat calls a function before it gives its first byte.
type readerThat func()

func (call readerThat) Read([]byte) (int, error) {
	call()
	return 0, io.EOF
}

func TestAnUploadThatAMoveOvertakesIsSentAgain(t *testing.T) {
	t.Parallel()
	env := newHarness(t)
	env.accepted("", doc(1, ""))
	body := io.MultiReader(readerThat(func() { env.moveTo("new") }), strings.NewReader(string(doc(2, ""))))
	require.Equal(t, problem.Unavailable, kindOf(env.Write(t.Context(), env.caller, Upload{Name: "s", Body: body, Size: -1})))
}

func TestNothingMovesWhileTheFirstReleaseRuns(t *testing.T) {
	t.Parallel()
	env := newHarness(t)
	env.accepted("", doc(1, ""))
	env.RaiseFormat = func(context.Context, *store.Change) error { return errors.New("member b is old") }
	require.ErrorContains(t, env.tryMoveTo("new"), "member b is old")
	env.holds(0, doc(1, ""))
}
