package harness

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/gofrs/flock"
	"github.com/stretchr/testify/require"
)

const (
	binaryVariable = "E2E_BINARY"
	raceVariable   = "E2E_RACE"
)

var (
	plainBuild = sync.OnceValues(func() (sharedBuild, error) { return buildShared("plain", "-race=false") })
	raceBuild  = sync.OnceValues(func() (sharedBuild, error) { return buildShared("race", "-race=true") })
)

// Binary returns the path of the tfstate under test. The first call builds it, unless another package's tests have.
func Binary(tb testing.TB) string {
	tb.Helper()
	if os.Getenv(raceVariable) != "" {
		return binaryFrom(tb, raceBuild)
	}
	return binaryFrom(tb, plainBuild)
}

func binaryFrom(tb testing.TB, shared func() (sharedBuild, error)) string {
	tb.Helper()
	if prebuilt := os.Getenv(binaryVariable); prebuilt != "" {
		// Scripts find it by this name on PATH, and run in folders of their own.
		require.Equal(tb, "tfstate", filepath.Base(prebuilt), "the name of the file in $%s", binaryVariable)
		require.True(tb, filepath.IsAbs(prebuilt), "$%s must be an absolute path", binaryVariable)
		return prebuilt
	}
	built, err := shared()
	require.NoError(tb, err)
	return built.path
}

// sharedBuild is a binary that the test processes of all packages use.
type sharedBuild struct {
	path string
	// inUse is held until this process ends, so that a run with newer sources does not remove the binary.
	inUse *flock.Flock
}

// buildShared brings the binary up to date, and returns a copy that later builds leave alone.
// It always asks go build, which does nothing if its output is current. So the binary is never stale, and is linked once.
func buildShared(variant string, flags ...string) (sharedBuild, error) {
	if err := dependOnSources(); err != nil {
		return sharedBuild{}, err
	}
	// Several checkouts may share one .tools folder.
	dir := RepoPath(".tools", "e2e", shortDigest(RepoPath())+"-"+variant)
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return sharedBuild{}, err
	}
	building := flock.New(filepath.Join(dir, "lock"))
	if err := building.Lock(); err != nil {
		return sharedBuild{}, err
	}
	defer func() { _ = building.Close() }()

	latest := filepath.Join(dir, "latest")
	if err := build(latest, flags...); err != nil {
		return sharedBuild{}, err
	}
	buildID, err := goCommand("tool", "buildid", latest)
	if err != nil {
		return sharedBuild{}, err
	}
	built, err := keepBuild(latest, filepath.Join(dir, "build-"+shortDigest(buildID)))
	if err != nil {
		return sharedBuild{}, err
	}
	removeUnusedBuilds(dir)
	return built, nil
}

// keepBuild links a binary into a folder of its own. The link keeps its content, because go build replaces its output file.
func keepBuild(binary, dir string) (sharedBuild, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return sharedBuild{}, err
	}
	built := sharedBuild{path: filepath.Join(dir, "tfstate"), inUse: flock.New(filepath.Join(dir, "in-use"))}
	err := os.Link(binary, built.path)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return sharedBuild{}, err
	}
	return built, built.inUse.RLock()
}

// removeUnusedBuilds only saves space, so it ignores failures.
func removeUnusedBuilds(dir string) {
	builds, _ := filepath.Glob(filepath.Join(dir, "build-*"))
	for _, build := range builds {
		inUse := flock.New(filepath.Join(build, "in-use"))
		if unused, _ := inUse.TryLock(); unused {
			_ = os.RemoveAll(build)
		}
		_ = inUse.Close()
	}
}

// dependOnSources looks at the product's sources, which the tests do not import.
// go test notes the files and folders that a test opens, and reuses a cached result only while they are unchanged.
func dependOnSources() error {
	for _, name := range []string{"main.go", "go.mod", "go.sum", "internal"} {
		err := filepath.WalkDir(RepoPath(name), func(_ string, _ fs.DirEntry, err error) error { return err })
		if err != nil {
			return err
		}
	}
	return nil
}

func build(path string, flags ...string) error {
	_, err := goCommand(slices.Concat([]string{"build", "-o", path}, flags, []string{"."})...)
	return err
}

func goCommand(args ...string) (string, error) {
	cmd := exec.CommandContext(context.Background(), "go", args...)
	cmd.Dir = RepoPath()
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, out)
	}
	return string(out), nil
}

func shortDigest(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }
