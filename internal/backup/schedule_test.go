package backup

import (
	"context"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

func newSchedule(t *testing.T) *Schedule {
	t.Helper()
	kv, ring, _ := smallBackup(t)
	return &Schedule{
		Store: kv, Ring: func() *keyring.Ring { return ring }, Member: "m", Dir: t.TempDir(), Interval: time.Hour, Keep: 10,
		Needed:   func() int64 { return 0 },
		Reserve:  func() int64 { return 0 },
		Verified: func(api.Inventory) {},
		Log:      slog.New(slog.DiscardHandler),
	}
}

// plant leaves a file that is named as a backup of the given age.
func plant(t *testing.T, s *Schedule, age time.Duration, suffix string) string {
	t.Helper()
	path := filepath.Join(s.Dir, namePrefix+time.Now().Add(-age).UTC().Format(timeLayout)+suffix)
	require.NoError(t, os.WriteFile(path, nil, 0o600))
	return path
}

func TestRotationRemovesOnlyThisMembersOldestBackups(t *testing.T) {
	t.Parallel()
	s := newSchedule(t)
	s.Keep = 2
	another := plant(t, s, 9*time.Hour, "-other-abcdefgh-1"+soundEnding)
	oldest := plant(t, s, 3*time.Hour, s.nameSuffix()+soundEnding)
	newer := plant(t, s, 2*time.Hour, s.nameSuffix()+soundEnding)
	interrupted := plant(t, s, time.Hour, s.nameSuffix()+partialEnding)

	require.NoError(t, s.backUp(t.Context()))
	require.FileExists(t, another)
	require.FileExists(t, newer)
	require.NoFileExists(t, oldest)
	require.NoFileExists(t, interrupted)
}

func TestABackupOfDamagedDataPushesOutNoSoundOne(t *testing.T) {
	t.Parallel()
	s := newSchedule(t)
	s.Keep = 1
	sound := plant(t, s, time.Hour, s.nameSuffix()+soundEnding)
	change := s.Store.Change()
	change.PutSealed("a", []byte("not sealed"))
	_, err := change.Commit(t.Context())
	require.NoError(t, err)

	require.Equal(t, problem.Damaged, problem.KindOf(s.backUp(t.Context())))
	require.Equal(t, []string{sound}, s.ownFiles(soundEnding))
	require.Len(t, s.ownFiles(damagedEnding), 1)
}

func TestABackupFromTheFutureNeitherPutsOffNorPushesOutTheNext(t *testing.T) {
	t.Parallel()
	s := newSchedule(t)
	s.Keep = 1
	future := plant(t, s, -24*time.Hour, s.nameSuffix()+soundEnding)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	s.Verified = func(api.Inventory) { stop() }

	s.Run(ctx, func() bool { return true })
	require.NoFileExists(t, future)
	require.Len(t, s.ownFiles(soundEnding), 1)
	s.updateStatus(nil)
	require.False(t, s.newestIsTooOld())
}

func TestNoBackupIsMadeOfDataThatIsInDoubt(t *testing.T) {
	t.Parallel()
	s := newSchedule(t)
	s.Interval = time.Millisecond
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	asked := 0
	s.Run(ctx, func() bool {
		asked++
		if asked == 3 {
			stop()
		}
		return false
	})
	require.Empty(t, s.ownFiles(soundEnding))
}

func TestAShortDiskCostsOnlyTheOldestBackupsAndOnlyIfThatHelps(t *testing.T) {
	t.Parallel()
	s := newSchedule(t)
	for range 4 {
		require.NoError(t, s.backUp(t.Context()))
		time.Sleep(time.Millisecond) // the unit of a backup's name
	}
	made := s.ownFiles(soundEnding)
	require.Len(t, made, 4)

	s.Needed = func() int64 { return math.MaxInt64 }
	require.Equal(t, problem.NoSpace, problem.KindOf(s.backUp(t.Context())))
	require.Equal(t, made, s.ownFiles(soundEnding))

	// The oldest now looks larger than what the database lacks.
	require.NoError(t, os.Truncate(made[0], 1<<40))
	free, err := disk.Free(s.Dir)
	require.NoError(t, err)
	s.Needed = func() int64 { return 0 }
	s.Reserve = func() int64 { return free + 1<<39 }
	require.NoError(t, s.backUp(t.Context()))
	require.Equal(t, made[1:], s.ownFiles(soundEnding)[:3])
	require.Len(t, s.ownFiles(soundEnding), 4)
}
