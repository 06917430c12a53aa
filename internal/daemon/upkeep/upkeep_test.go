package upkeep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/space"
	"tfstate/internal/store/storetest"
)

func newUpkeep(t *testing.T, chores ...Chore) (*Upkeep, *bytes.Buffer) {
	t.Helper()
	etcd := storetest.Start(t, 1<<30)
	return upkeepOn(t, etcd, etcd.Open(t), chores...)
}

func upkeepOn(t *testing.T, etcd storetest.Etcd, kv *store.Store, chores ...Chore) (*Upkeep, *bytes.Buffer) {
	t.Helper()
	blobs, err := blob.New(kv)
	require.NoError(t, err)
	var logged bytes.Buffer
	log := slog.New(slog.NewTextHandler(&logged, nil))
	auditLog := audit.New(kv, "test", time.Now, log)
	states := state.New(kv, blobs, auditLog, state.Limits{Size: 8 << 20, Uploads: 4, UploadTime: time.Minute}, time.Now)
	return New(Config{
		Member: etcd.Member, Store: kv, Blobs: blobs, States: states, Audit: auditLog, Chores: chores,
		Retention: state.Retention{For: time.Hour, Versions: 100, DeletedFor: time.Hour}, Quota: 1 << 30,
		Metrics: prometheus.NewRegistry(), Log: log,
	}), &logged
}

func TestRareChoresRunInFullRoundsOnly(t *testing.T) {
	t.Parallel()
	var usual, rare int
	u, _ := newUpkeep(t,
		Chore{Run: func(context.Context) error { usual++; return nil }},
		Chore{Run: func(context.Context) error { rare++; return nil }, Rarely: true},
	)
	for range roundsPerFullRound + 1 {
		require.NoError(t, u.expireRound(t.Context()))
	}
	require.Equal(t, roundsPerFullRound+1, usual)
	require.Equal(t, 2, rare)
}

func TestIdleRoundsReadNoState(t *testing.T) {
	t.Parallel()
	const states = 30
	ctx, caller := t.Context(), auth.Unrestricted()
	etcd := storetest.Start(t, 1<<30)
	kv, meter := etcd.OpenMetered(t)
	u, _ := upkeepOn(t, etcd, kv)
	u.Retention.Versions = 1 // so that each state has a version which is yet to expire
	u.Chores = []Chore{
		{Run: u.States.ForgetLocks, Rarely: true},
		{Run: func(ctx context.Context) error { return u.Audit.Prune(ctx, time.Hour) }},
	}
	write := func(name api.StateName, serial uint64) {
		_, err := u.States.Lock(ctx, caller, name, api.LockInfo{ID: fmt.Sprint(serial)}, 0)
		require.NoError(t, err)
		upload := state.Upload{Name: name, LockID: fmt.Sprint(serial), Body: bytes.NewReader(fixture.Small("L", serial, "")), Size: -1}
		_, err = u.States.Write(ctx, caller, upload)
		require.NoError(t, err)
		_, err = u.States.Unlock(ctx, caller, name, state.Release{ID: fmt.Sprint(serial)})
		require.NoError(t, err)
	}
	round := func() storetest.Cost {
		meter.Take()
		require.NoError(t, u.expireRound(ctx))
		return meter.Take()
	}
	for i := range states {
		write(api.StateName(fmt.Sprint(i)), 1)
		write(api.StateName(fmt.Sprint(i)), 2)
	}
	require.Greater(t, round().Requests, states)

	for range roundsPerFullRound { // The last of these is a full one.
		idle := round()
		require.Zero(t, idle.KeysRead)
		require.LessOrEqual(t, idle.KeysCounted, 3)
		require.LessOrEqual(t, idle.Requests, 5)
	}

	write("0", 3)
	afterOneWrite := round()
	require.LessOrEqual(t, afterOneWrite.Requests, 7)
	require.LessOrEqual(t, afterOneWrite.KeysRead, states+5, "the names of all, and the records of one")
}

func TestAFailingChoreStopsNoOtherAndIsLoggedOnce(t *testing.T) {
	t.Parallel()
	var ran int
	u, logged := newUpkeep(t,
		Chore{Run: func(context.Context) error { return errors.New("out of order") }},
		Chore{Run: func(context.Context) error { ran++; return nil }},
	)
	for range 3 {
		u.step(t.Context(), "retention", u.expireRound)
	}
	require.Equal(t, 3, ran)
	require.Equal(t, 1, strings.Count(logged.String(), "out of order"))
}

func TestHistoryIsPrunedEarlyOnlyNearTheQuota(t *testing.T) {
	t.Parallel()
	u, _ := newUpkeep(t)
	for serial := range uint64(15) {
		content := fixture.Noise("L", serial+1, serial, 128<<10)
		upload := state.Upload{Name: "app", Mode: state.ModePush, Body: bytes.NewReader(content), Size: int64(len(content))}
		_, err := u.States.Write(t.Context(), auth.Unrestricted(), upload)
		require.NoError(t, err)
	}
	versions := func() int {
		history, err := u.States.History(t.Context(), auth.Unrestricted(), "app", 0, 100)
		require.NoError(t, err)
		return len(history)
	}
	require.NoError(t, u.freeSpace(t.Context()))
	require.Equal(t, 15, versions())

	// With a quota that not even one version fits in, all goes but the newest ten.
	u.Quota = 100 << 10
	u.Shares = space.New(space.Config{
		Quota: u.Quota, InUse: u.Member.Database.InUse, Measures: []space.Measure{u.States.Measure, u.Blobs.NewMeter().Measure},
	})
	var err error
	require.Eventually(t, func() bool {
		err = u.freeSpace(t.Context())
		return err != nil && !errors.Is(err, errPutOff)
	}, time.Minute, 10*time.Millisecond)
	require.Equal(t, problem.NoSpace, problem.KindOf(err), err)
	require.Equal(t, 10, versions())
}
