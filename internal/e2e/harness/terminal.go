package harness

import (
	"io"
	"os/exec"
	"regexp"
	"sync"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
)

// Terminal is a command in a real terminal.
type Terminal struct {
	tb       testing.TB
	keyboard io.Writer
	screen   screen
}

// screen is all that a command has printed. One goroutine writes it while the test reads it.
type screen struct {
	mu      sync.Mutex
	printed []byte
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.printed = append(s.printed, p...)
	return len(p), nil
}

// text leaves out the escape sequences.
func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return ansi.Strip(string(s.printed))
}

// InTerminal starts a command.
func InTerminal(tb testing.TB, cmd *exec.Cmd) *Terminal {
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 100})
	require.NoError(tb, err)
	tb.Cleanup(func() { _ = file.Close() })
	term := &Terminal{tb: tb, keyboard: file}
	go func() { _, _ = io.Copy(&term.screen, file) }()
	return term
}

// Text returns all that the command has printed.
func (t *Terminal) Text() string { return t.screen.text() }

// WaitFor waits until that matches a pattern.
func (t *Terminal) WaitFor(pattern string) {
	t.tb.Helper()
	wanted := regexp.MustCompile(pattern)
	Eventually(t.tb, func() error {
		text := t.screen.text()
		return Check(wanted.MatchString(text), "no %s in:\n%s", pattern, text)
	})
}

// Press types keys.
func (t *Terminal) Press(keys string) {
	t.tb.Helper()
	_, err := io.WriteString(t.keyboard, keys)
	require.NoError(t.tb, err)
}
