package fork

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/backup"
	"tfstate/internal/problem"
)

func TestASavedCopyIsASealedBackup(t *testing.T) {
	t.Parallel()
	a := newSide(t)
	a.write("app", doc(1, "private text"))
	a.setSecret("db", "private text")
	saved := a.save(0)

	archive, err := backup.Open(t.Context(), saved.Backup(), a.etcd.Ring)
	require.NoError(t, err)
	defer archive.Close()
	found, err := archive.Verify(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, found.Versions)
	require.Zero(t, found.Damaged)
	content, err := os.ReadFile(saved.Backup())
	require.NoError(t, err)
	require.NotContains(t, string(content), "private text")
}

func TestNothingIsSavedUnlessSomethingChanged(t *testing.T) {
	t.Parallel()
	folder := newFolder(t)
	a := startSide(t)
	require.Empty(t, a.saveIn(folder, 0), "there is no store")
	require.EqualValues(t, firstRevision, a.revision())
	a.open()
	require.Empty(t, a.saveIn(folder, 0), "the store is empty")

	a.newToken("ci")
	since := a.revision() + 1
	require.Empty(t, a.saveIn(folder, since))
	require.Empty(t, a.saveIn(folder, since+10))
	a.put("worker/w", []byte("{}"))
	require.Empty(t, a.saveIn(folder, since))
	require.NoDirExists(t, string(folder))

	// On a full store, a revocation leaves no audit entry.
	a.room = func() error { return problem.New(problem.NoSpace, "full") }
	a.must(a.Tokens.Revoke(t.Context(), admin, api.TokenParams{Name: "ci"}))
	require.NotEmpty(t, a.saveIn(folder, since))
}

func TestSavingTheSameForkAgainMakesNoSecondCopy(t *testing.T) {
	t.Parallel()
	a, folder := newSide(t), newFolder(t)
	a.write("app", doc(1, ""))
	// An earlier try was killed halfway.
	require.NoError(t, os.MkdirAll(filepath.Join(string(folder), partialDir), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(string(folder), partialDir, backupFile), []byte("tfstate"), 0o600))

	first := a.saveIn(folder, 0)
	require.Equal(t, first, a.saveIn(folder, 0))
	entries, err := os.ReadDir(string(folder))
	require.NoError(t, err)
	require.Len(t, entries, 1)

	// The cluster may have lost again what it was handed.
	require.NoError(t, folder.MarkHandedOver(first))
	second := a.saveIn(folder, 0)
	pending, err := folder.Pending()
	require.NoError(t, err)
	require.Equal(t, []Copy{second}, pending)
}

func TestOnlyCopiesThatWereHandedOverAreRemoved(t *testing.T) {
	t.Parallel()
	a, folder := newSide(t), newFolder(t)
	var all []Copy
	clock := time.Now()
	for i := range 7 {
		a.setSecret(fmt.Sprint("s", i), "value")
		clock = clock.Add(-time.Hour)
		saved, err := folder.Save(t.Context(), a.etcd.Backend, 0, a.etcd.Ring, "a", clock)
		require.NoError(t, err)
		all = append(all, saved)
	}
	for _, saved := range all[2:] {
		require.NoError(t, folder.MarkHandedOver(saved))
	}
	left, err := folder.copies()
	pending, pendingErr := folder.Pending()
	require.NoError(t, errors.Join(err, pendingErr))
	require.Equal(t, []Copy{all[0], all[1], all[4], all[5], all[6]}, left)
	require.Equal(t, all[:2], pending)
}
