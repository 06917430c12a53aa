package runner

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/terraform/source"
)

func TestModulesShareNoFilesByLyingInOneFolder(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	const readsNotes = `locals { notes = file("../notes.txt") }`
	for name, text := range map[string]string{"a/main.tf": "", "b/main.tf": readsNotes, "c/main.tf": readsNotes, "notes.txt": ""} {
		file := filepath.Join(dir, "stacks", name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
	}
	checkout := source.NewCheckout(filepath.Join(dir, "chain.yaml"))
	placeOf := func(module string) *source.Place {
		snapshot, err := checkout.Module("stacks/"+module, nil)
		require.NoError(t, err)
		return snapshot.Place
	}
	require.False(t, shareFiles(placeOf("a"), placeOf("b")))
	require.True(t, shareFiles(placeOf("b"), placeOf("c")))
}
