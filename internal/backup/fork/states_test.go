package fork

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store/storetest"
)

func TestVersionsBecomeRefusedWrites(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	a.write("app", doc(1, "shared"))
	cluster, since := a.split()
	a.write("app", doc(2, "on both sides"))
	a.write("app", doc(3, "a"))
	ann := auth.Caller{Actor: audit.Actor{Name: "ann"}, Grants: admin.Grants}
	a.must(a.States.Lock(ctx, ann, "app", api.LockInfo{ID: "run", Who: "ann@laptop"}, 0))
	a.must(a.States.Write(ctx, ann, state.Upload{Name: "app", Body: bytes.NewReader(doc(4, "a")), LockID: "run"}))
	a.write("new", doc(1, "a"))
	cluster.write("app", doc(2, "on both sides"))
	cluster.write("app", doc(3, "cluster"))

	cluster.take(a.save(since))
	require.Equal(t, "4:refused 3:refused 3:current 2:past 1:past", cluster.history("app"))
	require.Equal(t, doc(3, "cluster"), cluster.read("app", 0))
	require.Equal(t, doc(3, "a"), cluster.read("app", 4))
	require.Equal(t, doc(4, "a"), cluster.read("app", 5))
	require.Equal(t, doc(1, "a"), cluster.read("new", 1))
	newest := cluster.versions("app")[0]
	require.Equal(t, a.versions("app")[0].Time, newest.Time)
	require.Equal(t, "ann ann@laptop", newest.Actor+" "+newest.Who)
	require.Equal(t, "after a fork, only member a had it, as its current version", newest.Reason)
	require.Equal(t, []string{"state app differs", "state new added"}, cluster.listed())

	kept := cluster.kept()
	require.Equal(t, []uint64{5, 4}, kept[0].Versions)
	cluster.must(cluster.Adopt(ctx, admin, kept[0].ID))
	require.Equal(t, doc(4, "a"), cluster.read("app", 0))
	require.Equal(t, "4:current 4:refused:adopted 3:refused:dismissed 3:past 2:past 1:past", cluster.history("app"))
	// The usual command resolves them too.
	cluster.must(cluster.States.Dismiss(ctx, admin, "new", 0))
	require.Empty(t, cluster.listed())
}

func TestOnlyTheVersionThatWasCurrentIsAdopted(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	a.write("app", doc(5, "shared"))
	cluster, since := a.split()
	refuse := func(s *side, note string) {
		_, err := s.States.Write(ctx, admin, state.Upload{Name: "app", Body: bytes.NewReader(doc(1, note))})
		require.Equal(t, problem.Conflict, problem.KindOf(err))
	}
	refuse(a, "a")
	refuse(cluster, "cluster")

	cluster.take(a.save(since))
	require.Contains(t, cluster.versions("app")[0].Reason, "as a refused write: the write has no lock")
	id := cluster.kept()[0].ID
	require.Equal(t, problem.Conflict, kindOf(cluster.Adopt(ctx, admin, id)))
	cluster.must(cluster.Dismiss(ctx, admin, id))
	require.Equal(t, "1:refused:dismissed 1:refused 5:current", cluster.history("app"), "the cluster's own refused write is left alone")
}

// The member may be unable to tell where the fork begins.
func TestSharedHistoryThatWasRemovedStaysRemoved(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	a.write("purged", doc(1, ""))
	a.setSecret("removed", "value")
	a.newToken("revoked")
	cluster, since := a.split()
	a.write("app", doc(1, ""))
	cluster.must(cluster.States.Purge(ctx, admin, "purged"))
	cluster.must(cluster.Secrets.Remove(ctx, admin, "removed"))
	cluster.must(cluster.Tokens.Revoke(ctx, admin, api.TokenParams{Name: "revoked"}))

	for _, since := range []int64{0, since - 2, since} {
		cluster.take(a.save(since))
		require.Equal(t, []string{"state app added"}, cluster.listed(), "since %d", since)
	}
}

func TestAMemberThatIsOnlyBehindLeavesNothing(t *testing.T) {
	t.Parallel()
	a := newSide(t)
	a.write("app", doc(1, ""))
	a.setSecret("db", "first")
	cluster, _ := a.split()
	cluster.write("app", doc(2, ""))
	cluster.setSecret("db", "second")
	cluster.newToken("ci")

	before := cluster.revision()
	cluster.take(a.save(0))
	require.Equal(t, before, cluster.revision())
}

func TestAStateThatWasRestoredOnlyThereOutlivesItsDeletion(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	a.write("app", doc(1, ""))
	a.must(a.States.Delete(ctx, admin, "app"))
	cluster, since := a.split()
	a.must(a.States.Restore(ctx, admin, "app"))

	cluster.take(a.save(since))
	cluster.must(cluster.States.Prune(ctx, state.Retention{Versions: 1, For: time.Hour}))
	cluster.must(cluster.Adopt(ctx, admin, cluster.kept()[0].ID))
	require.Equal(t, doc(2, ""), cluster.read("app", 0))
}

func TestKeptVersionsShareTheirChunks(t *testing.T) {
	t.Parallel()
	a := newSide(t)
	cluster, since := a.split()
	estate := fixture.NewEstate(1, 1<<20)
	for range 4 {
		estate.Edit()
		a.write("app", estate.Bytes())
	}
	cluster.take(a.save(since))
	require.Equal(t, estate.Bytes(), cluster.read("app", 4))
	require.Equal(t, storetest.Keys(t, a.Store, "chunk/"), storetest.Keys(t, cluster.Store, "chunk/"))
}
