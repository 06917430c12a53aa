package serve

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

// fakeSystemd stands in for systemd. It has a runtime directory, and takes notifications.
type fakeSystemd struct {
	t    *testing.T
	dir  string
	conn *net.UnixConn
}

func newFakeSystemd(t *testing.T) fakeSystemd {
	t.Helper()
	dir, err := os.MkdirTemp("", "run") //nolint:usetesting // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "notify")})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return fakeSystemd{t: t, dir: dir, conn: conn}
}

func (s fakeSystemd) env() []string {
	return []string{"NOTIFY_SOCKET=" + filepath.Join(s.dir, "notify"), "RUNTIME_DIRECTORY=" + s.dir}
}

// waitForNotification reads notifications up to one that has these words. A sender blocks once about ten are unread.
func (s fakeSystemd) waitForNotification(words string) {
	s.t.Helper()
	require.NoError(s.t, s.conn.SetReadDeadline(time.Now().Add(harness.Timeout)))
	message := make([]byte, 4096)
	for {
		n, err := s.conn.Read(message)
		require.NoError(s.t, err, "no notification has %q", words)
		if strings.Contains(string(message[:n]), words) {
			return
		}
	}
}

// reload does what `tfstate reload` does once it has read the installed files, and returns the error message, if any.
func (s fakeSystemd) reload() string {
	s.t.Helper()
	var conn net.Conn
	harness.Eventually(s.t, func() (err error) {
		conn, err = new(net.Dialer).DialContext(s.t.Context(), "unix", filepath.Join(s.dir, "reload.sock"))
		return err
	})
	defer conn.Close()
	_, err := fmt.Fprintln(conn, "null")
	require.NoError(s.t, err)
	var answer struct{ Error string }
	require.NoError(s.t, json.NewDecoder(conn).Decode(&answer))
	return answer.Error
}

// Under systemd the server reports mistakes and readiness, feeds the watchdog, and reloads only settings that are valid.
func TestTheServerReportsToSystemdAndReloads(t *testing.T) {
	t.Parallel()
	systemd := newFakeSystemd(t)
	member := harness.NewSingleMember(t, systemd.env()...)
	settings := func(text string) string {
		return harness.WriteFile(t, filepath.Join(member.Home, "tfstate.yaml"), []byte(text))
	}
	member.Args = append(member.Args, "--config", settings("lissen: here\n"))

	// Status 78 tells systemd not to restart. Soon after a boot the status may be 1, so that even a mistake gets another start.
	var uptime unix.Timespec
	require.NoError(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime))
	codes := []int{78}
	if time.Duration(uptime.Nano()) < 3*time.Minute {
		codes = append(codes, 1)
	}
	require.Contains(t, codes, harness.Run(t, member.ServeCommand()).ExitCode)
	systemd.waitForNotification("lissen")

	settings("gzip: auto\n")
	member.Start()
	systemd.waitForNotification("READY=1")
	systemd.waitForNotification("WATCHDOG=1\nSTATUS=serving as member a, leader")
	require.NoError(t, systemd.conn.Close())

	settings("log: {level: loud}\n")
	require.Contains(t, systemd.reload(), "loud")
	settings("log: {level: debug}\ngzip: never\n")
	require.Empty(t, systemd.reload())
	member.WaitLog("settings=gzip")
	member.OK("state", "list")
	member.WaitLog("route=/api/v1/states")
	settings("lissen: here\n")
	member.Signal(syscall.SIGHUP)
	member.WaitLog("nothing was reloaded")
	member.Stop()
}

// A worker that gets its credentials by a handover file stops with its member, after saving the running apply.
func TestAWorkerServiceFollowsItsMember(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "handover.json")
	member := harness.StartMember(t, "TFSTATE_WORKER_HANDOVER="+dir, "TFSTATE_WORKER_DRAIN=0s",
		"TFSTATE_WORKER_PASS_ENV=GATE")
	project := member.Project()
	startWorker := func(program, dir string, env ...string) func() harness.Result {
		cmd := exec.CommandContext(t.Context(), program, "chain", "worker", "--handover", dir)
		cmd.Env = slices.Concat(harness.NewProject(t).Env, []string{"GATE=" + project.Home}, env)
		harness.DieWithParent(cmd)
		return harness.Start(t, cmd)
	}
	worker := startWorker(harness.Binary(t), dir)
	project.Write("chain.yaml", harness.ChainFile("tofu", "name: m, path: m"), "m/main.tf", harness.HeldResource)
	project.OK("chain", "submit", ".")
	project.WaitAtGate()

	// A single member stays up until the interrupted apply has saved.
	stale := harness.ReadFile(t, file)
	member.Stop()
	harness.RequireSuccess(t, worker())
	require.NoFileExists(t, file)
	member.Start()
	member.WaitReady()
	chain := project.Instance(member.API(member.AdminToken()), "c")
	chain.WaitForPhase(api.PhaseFailed, "the worker was stopped")
	require.Contains(t, member.OK("state", "pull", "chains/c/default/m"), `"held"`)
	require.Empty(t, member.Locks())

	// A handover from before a restart is not a mistake in the settings, after which the worker would stay stopped.
	old := t.TempDir()
	harness.WriteFile(t, filepath.Join(old, "handover.json"), stale)
	harness.RequireFailure(t, startWorker(harness.Binary(t), old, newFakeSystemd(t).env()...)(), "the member has restarted")

	// A worker whose binary is replaced while it waits does no work with the old one.
	systemd := newFakeSystemd(t)
	waiting := t.TempDir()
	installed := filepath.Join(t.TempDir(), "tfstate")
	require.NoError(t, exec.CommandContext(t.Context(), "cp", harness.Binary(t), installed).Run())
	outdated := startWorker(installed, waiting, systemd.env()...)
	systemd.waitForNotification("READY=1")
	require.NoError(t, os.Rename(harness.WriteFile(t, installed+".new", nil), installed))
	require.NoError(t, os.Rename(filepath.Join(old, "handover.json"), filepath.Join(waiting, "handover.json")))
	ended := outdated()
	harness.RequireSuccess(t, ended)
	require.Contains(t, ended.Stderr, "was upgraded")

	worker = startWorker(harness.Binary(t), dir)
	project.OpenGate()
	project.OK("chain", "retry", "c", "--wait")
	member.Stop()
	harness.RequireSuccess(t, worker())
}
