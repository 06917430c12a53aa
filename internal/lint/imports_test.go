package lint

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// layers lists the folders of internal/ from the bottom up. A package may import its own folder, and those before it.
var layers = []string{
	"problem",
	"host",
	"auth/acl", // the grants alone, since api names the right that an operation needs
	"api",
	"client",
	"config",
	"store",
	"auth",
	"state",
	"secret",
	"terraform",
	"mirror",
	"chain",
	"backup",
	"server",
	"daemon",
	"cli",
	"manual",
	"lint",
	"e2e",
}

// layerOf returns -1 for a package that is in no layer.
func layerOf(pkg string) int {
	return slices.IndexFunc(layers, func(dir string) bool { return isWithin(pkg, dir) })
}

func TestImportsPointOneWay(t *testing.T) {
	for _, file := range sourceFiles(t) {
		require.GreaterOrEqual(t, layerOf(file.pkg), 0, "add the folder of %s to the layers", file.path)
		if file.isTest() || servesTests(file.pkg) {
			continue
		}
		for _, path := range file.imports() {
			imported, ours := strings.CutPrefix(path, internalPrefix)
			if !ours {
				continue
			}
			assert.LessOrEqual(t, layerOf(imported), layerOf(file.pkg), "%s imports %s, which is above it", file.path, imported)
			assert.False(t, servesTests(imported), "%s imports %s, which is for tests", file.path, imported)
		}
	}
}

// With the test above, this keeps etcd out of the client's whole import graph.
func TestTheClientAndAllBelowItKnowNoEtcd(t *testing.T) {
	for _, file := range sourceFiles(t) {
		if layerOf(file.pkg) > layerOf("client") || file.isTest() {
			continue
		}
		for _, path := range file.imports() {
			assert.NotContains(t, path, "go.etcd.io", file.path)
		}
	}
}

// Grants and the audit log hold for these packages only because they have no other way to the data.
func TestCallersOfTheAPIDoNotOpenTheStore(t *testing.T) {
	callers := []string{"chain/runner", "chain/worker", "cli/importer", "cli/progress", "mirror/relay", "server/console", "terraform"}
	storage := []string{"store", "store/cluster", "store/external", "state", "chain/applied", "chain/controller", "backup"}
	for _, file := range sourceFiles(t) {
		isCaller := slices.ContainsFunc(callers, func(dir string) bool { return isWithin(file.pkg, dir) })
		if !isCaller || file.isTest() || servesTests(file.pkg) {
			continue
		}
		for _, path := range file.imports() {
			assert.NotContains(t, storage, strings.TrimPrefix(path, internalPrefix), "%s must reach data through the API", file.path)
		}
	}
}

func TestInternalCanBeReadAtAGlance(t *testing.T) {
	entries, err := os.ReadDir(internalDir)
	require.NoError(t, err)
	require.LessOrEqual(t, len(entries), 20, "put the new package inside the folder of its subject")
}

func TestLargePackagesHaveTestsOfTheirOwn(t *testing.T) {
	const large = 400
	lines := map[string]int{}
	tested := map[string]bool{}
	for _, file := range sourceFiles(t) {
		if file.isTest() {
			tested[file.pkg] = true
		} else {
			lines[file.pkg] += positions.File(file.syntax.Pos()).LineCount()
		}
	}
	for pkg, count := range lines {
		if count >= large && !servesTests(pkg) {
			assert.True(t, tested[pkg], "%s has %d lines and no test", pkg, count)
		}
	}
}
