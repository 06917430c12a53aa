package harness

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Member is one `tfstate serve` process, and the files that it leaves. A change to its fields counts from its next start.
type Member struct {
	*process
	TB           testing.TB
	Name         string
	Scheme, Host string
	Port         int
	// Home is a temporary folder that holds the data directory and the log.
	Home string
	// Program is the binary, perhaps behind a command that enters a namespace.
	Program []string
	// Args are the flags of serve, apart from --name and --data-dir.
	Args []string
	Env  []string
}

// StartMember returns a single server that is ready. Env is variables, as NAME=value.
func StartMember(tb testing.TB, env ...string) *Member {
	tb.Helper()
	member := NewSingleMember(tb, env...)
	member.Start()
	member.WaitReady()
	return member
}

// NewSingleMember returns a single server that is not yet started.
func NewSingleMember(tb testing.TB, env ...string) *Member {
	tb.Helper()
	member := NewMember(tb, "a", env...)
	member.Args = []string{"--listen", member.Address()}
	return member
}

// NewMember returns a member that has ports and a home, but no flags. The test fails if the member ever races or panics.
func NewMember(tb testing.TB, name string, env ...string) *Member {
	tb.Helper()
	home := tb.TempDir()
	member := &Member{
		process: &process{tb: tb, label: "member " + name, logFile: filepath.Join(home, "log")},
		TB:      tb,
		Name:    name,
		Scheme:  "https",
		Host:    "127.0.0.1",
		Port:    FreePorts(tb),
		Home:    home,
		Program: []string{Binary(tb)},
		Env:     env,
	}
	tb.Cleanup(member.cleanUp)
	return member
}

func (m *Member) cleanUp() {
	m.Kill()
	log := m.Log()
	for _, sign := range []string{"DATA RACE", "panic"} {
		if at := strings.Index(log, sign); at >= 0 {
			m.TB.Errorf("member %s raced or panicked:\n%.4000s", m.Name, log[max(0, at-200):])
		}
	}
	// A benchmark also fails by missing a target, which the log does not explain.
	_, benchmark := m.TB.(*testing.B)
	if benchmark && !strings.Contains(log, "level=ERROR") {
		return
	}
	if m.TB.Failed() && log != "" {
		m.TB.Logf("end of the log of member %s:\n%s", m.Name, log[max(0, len(log)-6000):])
	}
}

// Address is the host and port for clients.
func (m *Member) Address() string { return net.JoinHostPort(m.Host, strconv.Itoa(m.Port)) }

// URL is the address with its scheme.
func (m *Member) URL() string { return m.Scheme + "://" + m.Address() }

// DataDir is the data directory, which the first start creates.
func (m *Member) DataDir() string { return filepath.Join(m.Home, "data") }

// DataFile returns the path of a file in the data directory.
func (m *Member) DataFile(name string) string { return filepath.Join(m.DataDir(), name) }

// SetFlag replaces the value of one of the member's flags.
func (m *Member) SetFlag(name, value string) {
	m.TB.Helper()
	require.Contains(m.TB, m.Args, name)
	m.Args[slices.Index(m.Args, name)+1] = value
}

// ServeCommand returns the command that starts the member, with extra flags.
func (m *Member) ServeCommand(extra ...string) *exec.Cmd {
	args := slices.Concat(m.Program[1:], []string{"serve", "--name", m.Name, "--data-dir", m.DataDir()}, m.Args, extra)
	cmd := exec.CommandContext(context.Background(), m.Program[0], args...)
	cmd.Env = CleanEnv(m.TB, m.Home, m.Env...)
	DieWithParent(cmd)
	return cmd
}

// Start starts the process, and does not wait for it to answer.
func (m *Member) Start() {
	m.TB.Helper()
	m.Launch(m.ServeCommand())
}

// RequireRefusalToStart runs serve with extra flags, and requires that it fails with these texts.
func (m *Member) RequireRefusalToStart(texts []string, extra ...string) {
	m.TB.Helper()
	RequireFailure(m.TB, Run(m.TB, m.ServeCommand(extra...)), texts...)
}

// Restart stops the member cleanly, starts it and waits until it is ready.
func (m *Member) Restart() {
	m.TB.Helper()
	m.Stop()
	m.Start()
	m.WaitReady()
}

// Wipe kills the member and removes its data directory, as if its machine had been rebuilt.
func (m *Member) Wipe() {
	m.TB.Helper()
	m.Kill()
	require.NoError(m.TB, os.RemoveAll(m.DataDir()))
}

// WaitForStatus waits until a route that needs no token gives this status.
func (m *Member) WaitForStatus(path string, status int) {
	m.TB.Helper()
	Eventually(m.TB, func() error {
		m.RequireRunning()
		if _, err := os.Stat(m.DataFile("endpoint.json")); err != nil {
			return err
		}
		client := m.Client("")
		defer client.HTTP.CloseIdleConnections()
		reply, err := client.Try(m.TB.Context(), "GET", path, nil)
		if err != nil {
			return err
		}
		return Check(reply.Status == status, "member %s: %s is %d: %s", m.Name, path, reply.Status, reply.Body)
	})
}

// WaitAlive waits until the member answers, even if it has no quorum.
func (m *Member) WaitAlive() {
	m.TB.Helper()
	m.WaitForStatus("/livez", 200)
}

// WaitReady waits until the member serves states.
func (m *Member) WaitReady() {
	m.TB.Helper()
	m.WaitForStatus("/readyz", 200)
}
