package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

// member is one `tfstate serve` process, and the files that it leaves.
type member struct {
	tb               testing.TB
	name, host, home string
	port             int
	// command is the binary, perhaps behind something that enters a namespace.
	command []string
	args    []string
	env     []string
	scheme  string

	cmd    *exec.Cmd
	exited chan struct{}
}

func newMember(tb testing.TB, name string, env ...string) *member {
	tb.Helper()
	m := &member{tb: tb, name: name, host: "127.0.0.1", port: freePorts(tb), home: tb.TempDir(), command: []string{binary}, env: env, scheme: "https"}
	if slices.Contains(env, raced) {
		m.command = []string{racedBinary}
	}
	tb.Cleanup(func() {
		m.kill()
		log := m.log()
		if strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			tb.Errorf("member %s raced or panicked", m.name)
		}
		if _, benchmark := tb.(*testing.B); tb.Failed() && (!benchmark || strings.Contains(log, "level=ERROR")) {
			tb.Logf("end of the log of member %s:\n%s", m.name, log[max(0, len(log)-6000):])
		}
	})
	return m
}

// lone returns a running single appliance.
func lone(tb testing.TB, env ...string) *member {
	tb.Helper()
	m := newLone(tb, env...)
	m.start()
	m.waitReady()
	return m
}

func newLone(tb testing.TB, env ...string) *member {
	tb.Helper()
	m := newMember(tb, "a", env...)
	m.args = []string{"--listen", m.address()}
	return m
}

func (m *member) address() string         { return net.JoinHostPort(m.host, strconv.Itoa(m.port)) }
func (m *member) url() string             { return m.scheme + "://" + m.address() }
func (m *member) dir() string             { return filepath.Join(m.home, "data") }
func (m *member) file(name string) string { return filepath.Join(m.dir(), name) }

func (m *member) log() string {
	text, _ := os.ReadFile(filepath.Join(m.home, "log"))
	return string(text)
}

func (m *member) serveCommand(extra ...string) *exec.Cmd {
	args := slices.Concat(m.command[1:], []string{"serve", "--name", m.name, "--data-dir", m.dir()}, m.args, extra)
	cmd := exec.CommandContext(context.Background(), m.command[0], args...)
	cmd.Env = cleanEnv(m.home, m.env...)
	dieWithParent(cmd)
	return cmd
}

func (m *member) start() { m.tb.Helper(); m.launch(m.serveCommand()) }

func (m *member) launch(cmd *exec.Cmd) {
	m.tb.Helper()
	log, err := os.OpenFile(filepath.Join(m.home, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(m.tb, err)
	defer log.Close()
	exited := make(chan struct{})
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(m.tb, cmd.Start())
	m.cmd, m.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
}

// refusesToStart runs serve with extra flags, and requires that it fails with these words.
func (m *member) refusesToStart(words []string, extra ...string) {
	m.tb.Helper()
	failedWith(m.tb, start(m.tb, m.serveCommand(extra...))(), words...)
}

func (m *member) running() bool {
	select {
	case <-m.exited:
		return false
	default:
		return m.cmd != nil
	}
}

func (m *member) signal(sig syscall.Signal) {
	m.tb.Helper()
	require.NoError(m.tb, m.cmd.Process.Signal(sig), "member %s", m.name)
}

func (m *member) kill() {
	if m.running() {
		_ = m.cmd.Process.Kill()
		<-m.exited
	}
}

// stop requires a clean exit on SIGTERM.
func (m *member) stop() {
	m.tb.Helper()
	m.signal(syscall.SIGTERM)
	m.waitExit()
}

func (m *member) waitExit() {
	m.tb.Helper()
	select {
	case <-m.exited:
		require.Zero(m.tb, m.cmd.ProcessState.ExitCode())
	case <-time.After(patience):
		m.tb.Fatalf("member %s did not stop", m.name)
	}
}

func (m *member) restart() {
	m.tb.Helper()
	m.stop()
	m.start()
	m.waitReady()
}

func (m *member) wipe() {
	m.tb.Helper()
	m.kill()
	require.NoError(m.tb, os.RemoveAll(m.dir()))
}

// waitFor waits until a route that needs no token gives this status.
func (m *member) waitFor(path string, status int) {
	m.tb.Helper()
	eventually(m.tb, func() error {
		require.True(m.tb, m.running(), "member %s has exited", m.name)
		if _, err := os.Stat(m.file("endpoint.json")); err != nil {
			return err
		}
		s := m.session("")
		defer s.client.CloseIdleConnections()
		r, err := s.try(m.tb.Context(), "GET", path, nil)
		if err != nil {
			return err
		}
		return expect(r.status == status, "member %s: %s is %d: %s", m.name, path, r.status, r.body)
	})
}

func (m *member) waitAlive() { m.tb.Helper(); m.waitFor("/livez", 200) }
func (m *member) waitReady() { m.tb.Helper(); m.waitFor("/readyz", 200) }

func (m *member) waitLog(text string) {
	m.tb.Helper()
	eventually(m.tb, func() error {
		return expect(strings.Contains(m.log(), text), "member %s never logged %q", m.name, text)
	})
}

func (m *member) adminToken() string {
	return strings.TrimSpace(string(readFile(m.tb, m.file("admin.token"))))
}

// startCLI runs the command line as the operator at this member's machine.
func (m *member) startCLI(args ...string) func() result {
	m.tb.Helper()
	cmd := exec.CommandContext(m.tb.Context(), binary, args...)
	cmd.Env = cleanEnv(m.home, "TFSTATE_DATA_DIR="+m.dir())
	return start(m.tb, cmd)
}

func (m *member) cli(args ...string) result { m.tb.Helper(); return m.startCLI(args...)() }

func (m *member) ok(args ...string) string { m.tb.Helper(); return succeeded(m.tb, m.cli(args...)) }

func cliJSON[T any](m *member, args ...string) (out T) {
	m.tb.Helper()
	require.NoError(m.tb, json.Unmarshal([]byte(m.ok(append(args, "--json")...)), &out))
	return out
}

func (m *member) history(name string) []api.Version {
	m.tb.Helper()
	return cliJSON[[]api.Version](m, "state", "history", name)
}

func (m *member) locks() []api.Lock { m.tb.Helper(); return cliJSON[[]api.Lock](m, "state", "locks") }

func (m *member) token(name string, grants ...string) string {
	m.tb.Helper()
	args := []string{"token", "create", name}
	for _, grant := range grants {
		args = append(args, "--grant", grant)
	}
	return strings.TrimSpace(m.ok(args...))
}

// metric returns the value of one series, named as /metrics spells it.
func (m *member) metric(series string) (value float64) {
	m.tb.Helper()
	_, rest, found := strings.Cut(string(m.admin().want(200, "GET", "/metrics", nil).body), "\n"+series+" ")
	require.True(m.tb, found, "no series %s", series)
	_, err := fmt.Sscan(rest, &value)
	require.NoError(m.tb, err)
	return value
}
