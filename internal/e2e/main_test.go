package e2e

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	repository = "../.."
	// patience bounds every wait. It is there to end a hung test, not to measure anything.
	patience = 2 * time.Minute
	noRace   = "-race=false"
	// raced, among a member's variables, runs it under the race detector, if the tests have that. It takes several times the processor.
	raced = "E2E_RACED=1"
	// binaryVariable hands the binary to a copy of the tests that runs in a network namespace.
	binaryVariable = "E2E_BINARY"
)

var (
	binary = os.Getenv(binaryVariable)
	// racedBinary is binary, unless the tests have the race detector.
	racedBinary = binary
	raceAll     = flag.Bool("race.all", false, "with -race, run every member and command under the detector too")
)

func TestMain(m *testing.M) {
	if flag.Parse(); binary != "" {
		os.Exit(m.Run())
	}
	dir, err := os.MkdirTemp("", "tfstate-e2e")
	if err == nil {
		binary = filepath.Join(dir, "tfstate")
		racedBinary, err = binary, build(binary)
	}
	if err == nil && raceFlag != noRace && !*raceAll {
		racedBinary += "-raced"
		err = build(racedBinary, raceFlag)
	}
	code := 1
	if err == nil {
		code = m.Run()
	} else {
		fmt.Fprintln(os.Stderr, err)
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

func build(path string, flags ...string) error {
	race := noRace
	if *raceAll {
		race = raceFlag
	}
	cmd := exec.CommandContext(context.Background(), "go", append(append([]string{"build", race, "-o", path}, flags...), ".")...)
	cmd.Dir = repository
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("go build: %w\n%s", err, out)
	}
	return nil
}

// cleanEnv is an environment with nothing of the developer's in it but PATH.
func cleanEnv(home string, extra ...string) []string {
	tools, _ := filepath.Abs(filepath.Join(repository, ".tools", "bin"))
	path := strings.Join([]string{filepath.Dir(binary), os.Getenv("PATH"), tools}, string(os.PathListSeparator))
	return append([]string{"PATH=" + path, "HOME=" + home, "CHECKPOINT_DISABLE=1", "GORACE=atexit_sleep_ms=0"}, extra...)
}

// tool finds a program on PATH, or where `make test` installs it.
func tool(tb testing.TB, name string) string {
	tb.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		installed, _ := filepath.Abs(filepath.Join(repository, ".tools", "bin", name))
		path, err = exec.LookPath(installed)
	}
	require.NoError(tb, err, "%s is needed; `make test` installs it", name)
	return path
}

// result is a finished command.
type result struct {
	stdout, stderr string
	code           int
}

func (r result) output() string { return r.stdout + r.stderr }

// start runs a command, and returns a function that waits for it.
func start(tb testing.TB, cmd *exec.Cmd) func() result {
	tb.Helper()
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	require.NoError(tb, cmd.Start())
	hung := time.AfterFunc(patience, func() { _ = cmd.Process.Kill() })
	return func() result {
		tb.Helper()
		err := cmd.Wait()
		require.True(tb, hung.Stop(), "%v hung:\n%s%s", cmd.Args, &stdout, &stderr)
		if _, exited := errors.AsType[*exec.ExitError](err); !exited && !errors.Is(err, exec.ErrWaitDelay) {
			require.NoError(tb, err)
		}
		return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
	}
}

func succeeded(tb testing.TB, r result) string {
	tb.Helper()
	require.Zero(tb, r.code, r.output())
	return r.stdout
}

func failedWith(tb testing.TB, r result, texts ...string) {
	tb.Helper()
	require.Equal(tb, 1, r.code, r.output())
	for _, text := range texts {
		require.Contains(tb, r.output(), text)
	}
}

// eventually waits until check passes, and otherwise fails with its last complaint.
func eventually(tb testing.TB, check func() error) {
	tb.Helper()
	err := check()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); err = check() {
		time.Sleep(50 * time.Millisecond)
	}
	require.NoError(tb, err)
}

func expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

var portsTaken atomic.Int64

// freePorts returns the first of two free ports. They lie below those that the
// kernel gives to connections, so they are still free when a member restarts.
func freePorts(tb testing.TB) int {
	tb.Helper()
	free := func(port int) error {
		l, err := new(net.ListenConfig).Listen(tb.Context(), "tcp", fmt.Sprint("127.0.0.1:", port))
		if err != nil {
			return err
		}
		return l.Close()
	}
	for range 1000 {
		port := 20000 + 2*((os.Getpid()*397+int(portsTaken.Add(1)))%6000)
		if cmp.Or(free(port), free(port+1)) == nil {
			return port
		}
	}
	tb.Fatal("no free ports")
	return 0
}

func writeFile(tb testing.TB, path string, content []byte) string {
	tb.Helper()
	require.NoError(tb, os.WriteFile(path, content, 0o600))
	return path
}

func readFile(tb testing.TB, path string) []byte {
	tb.Helper()
	content, err := os.ReadFile(path)
	require.NoError(tb, err)
	return content
}

func requireSameBytes(tb testing.TB, want, got []byte) {
	tb.Helper()
	require.True(tb, bytes.Equal(want, got), "want %d bytes: %.100s\n got %d bytes: %.100s", len(want), want, len(got), got)
}
