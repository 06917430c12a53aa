package e2e

import (
	gobuild "go/build"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// layers has the packages in internal/, from the top. Each may import only those in later rows.
var layers = []string{
	"cli",
	"appliance doctor",

	// The side that calls the API.
	"worker importer progress",
	"runner",
	"gateway engine",
	"client",

	// The side that serves it.
	"server upkeep backup",
	"console reconcile legacy inspect cluster outside identity",
	"chain notify",
	"instance",
	"state secret",
	"auth blob",
	"audit",
	"store",

	// What either may use.
	"config tfconfig statefile",
	"api datadir keyring source install providers systemd child mask",
	"disk",
	"textfile",
	"problem",
}

// apiOnly packages reach data through the HTTP API alone, so they import nothing that opens or serves a store.
var (
	apiOnly = strings.Fields("worker importer progress runner gateway engine client console")
	storage = strings.Fields("server upkeep backup reconcile cluster outside store")
)

func layerOf(name string) int {
	return slices.IndexFunc(layers, func(row string) bool { return slices.Contains(strings.Fields(row), name) })
}

func TestImportsPointOneWay(t *testing.T) {
	entries, err := os.ReadDir("..")
	require.NoError(t, err)
	for _, entry := range entries {
		name := entry.Name()
		if !entry.IsDir() || name == "e2e" || name == "fixture" {
			continue
		}
		require.NotEqual(t, -1, layerOf(name), "give %s a layer here, and a row in docs/architecture.md", name)
		pkg, err := gobuild.ImportDir(filepath.Join("..", name), 0)
		require.NoError(t, err)
		for _, path := range pkg.Imports {
			imported, ours := strings.CutPrefix(path, "tfstate/internal/")
			switch {
			case !ours:
			case layerOf(imported) <= layerOf(name):
				t.Errorf("%s imports %s, which is not in a layer below it", name, imported)
			case slices.Contains(apiOnly, name) && slices.Contains(storage, imported):
				t.Errorf("%s imports %s, but must reach data through the API", name, imported)
			}
		}
	}
}
