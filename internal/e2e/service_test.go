package e2e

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
)

// supervisor plays systemd's part: it has a runtime directory, and takes notifications.
type supervisor struct {
	t    *testing.T
	dir  string
	conn *net.UnixConn
}

func newSupervisor(t *testing.T) supervisor {
	t.Helper()
	dir, err := os.MkdirTemp("", "run") //nolint:usetesting // a socket's path must be short
	require.NoError(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	conn, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(dir, "notify")})
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return supervisor{t, dir, conn}
}

func (s supervisor) env() []string {
	return []string{"NOTIFY_SOCKET=" + filepath.Join(s.dir, "notify"), "RUNTIME_DIRECTORY=" + s.dir}
}

// hears reads notifications up to one that has these words. A sender blocks once about ten are unread.
func (s supervisor) hears(words string) {
	s.t.Helper()
	require.NoError(s.t, s.conn.SetReadDeadline(time.Now().Add(patience)))
	for message := make([]byte, 4096); ; {
		n, err := s.conn.Read(message)
		require.NoError(s.t, err, "no notification has %q", words)
		if strings.Contains(string(message[:n]), words) {
			return
		}
	}
}

// reload does what `tfstate reload` does once it has read the installed files, and returns the complaint.
func (s supervisor) reload() string {
	s.t.Helper()
	var conn net.Conn
	eventually(s.t, func() (err error) {
		conn, err = new(net.Dialer).DialContext(s.t.Context(), "unix", filepath.Join(s.dir, "reload.sock"))
		return err
	})
	defer conn.Close()
	_, err := fmt.Fprintln(conn, "null")
	require.NoError(s.t, err)
	var answer map[string]string
	require.NoError(s.t, json.NewDecoder(conn).Decode(&answer))
	return answer["error"]
}

func TestAsAService(t *testing.T) {
	t.Parallel()
	s := newSupervisor(t)
	m := newLone(t, s.env()...)
	settings := func(text string) string { return writeFile(t, filepath.Join(m.home, "tfstate.yaml"), []byte(text)) }
	m.args = append(m.args, "--config", settings("lissen: here\n"))

	// Soon after a boot, even a mistake gets another start.
	var up unix.Timespec
	require.NoError(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &up))
	codes := []int{78}
	if time.Duration(up.Nano()) < 3*time.Minute {
		codes = append(codes, 1)
	}
	require.Contains(t, codes, start(t, m.serveCommand())().code)
	s.hears("lissen")

	settings("gzip: auto\n")
	m.start()
	s.hears("READY=1")
	s.hears("WATCHDOG=1\nSTATUS=serving as member a, leader")
	require.NoError(t, s.conn.Close())

	settings("log: {level: loud}\n")
	require.Contains(t, s.reload(), "loud")
	settings("log: {level: debug}\ngzip: never\n")
	require.Empty(t, s.reload())
	m.waitLog("settings=gzip")
	m.ok("state", "list")
	m.waitLog("route=/api/v1/states")
	settings("lissen: here\n")
	m.signal(syscall.SIGHUP)
	m.waitLog("nothing was reloaded")
	m.stop()
}

func TestHandover(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := filepath.Join(dir, "handover.json")
	m := lone(t, raced, "TFSTATE_WORKER_HANDOVER="+dir, "TFSTATE_WORKER_DRAIN=0s", "TFSTATE_WORKER_PASS_ENV=GATE")
	p := m.project()
	startWorker := func(program, dir string, env ...string) func() result {
		cmd := exec.CommandContext(t.Context(), program, "chain", "worker", "--handover", dir)
		cmd.Env = slices.Concat(newProject(t).env, []string{"GATE=" + p.home}, env)
		dieWithParent(cmd)
		return start(t, cmd)
	}
	worker := startWorker(binary, dir)
	p.write("chain.yaml", chainOf("tofu", "name: m, path: m"), "m/main.tf", heldResource).ok("chain", "submit", ".")
	p.waitAtGate()

	// A lone member stays up until the interrupted apply has saved.
	stale := readFile(t, file)
	m.stop()
	succeeded(t, worker())
	require.NoFileExists(t, file)
	m.start()
	m.waitReady()
	chain := p.watch(m.api(m.adminToken()), "c")
	chain.reaches(api.PhaseFailed, "the worker was stopped")
	require.Contains(t, m.ok("state", "pull", "chains/c/default/m"), `"held"`)
	require.Empty(t, m.locks())

	// A handover from before a restart is not a mistake in the settings, after which the worker would stay stopped.
	old := t.TempDir()
	writeFile(t, filepath.Join(old, "handover.json"), stale)
	failedWith(t, startWorker(binary, old, newSupervisor(t).env()...)(), "the member has restarted")

	// A worker whose binary is replaced while it waits does no work with the old one.
	s, waiting, installed := newSupervisor(t), t.TempDir(), filepath.Join(t.TempDir(), "tfstate")
	require.NoError(t, exec.CommandContext(t.Context(), "cp", binary, installed).Run())
	outdated := startWorker(installed, waiting, s.env()...)
	s.hears("READY=1")
	require.NoError(t, os.Rename(writeFile(t, installed+".new", nil), installed))
	require.NoError(t, os.Rename(filepath.Join(old, "handover.json"), filepath.Join(waiting, "handover.json")))
	ended := outdated()
	succeeded(t, ended)
	require.Contains(t, ended.stderr, "was upgraded")

	worker = startWorker(binary, dir)
	p.proceed()
	p.ok("chain", "retry", "c", "--wait")
	m.stop()
	succeeded(t, worker())
}
