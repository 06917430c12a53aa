package command

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"
)

func TestNoPartOfWhatIsPastedIsTakenForTheWholeOrLeftForTheShell(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ pasted, want string }{
		"one line":                   {"hunter2\n", "hunter2"},
		"with a blank line":          {"hunter2\n\n", "hunter2"},
		"several lines":              {"-----BEGIN KEY-----\nabc\n-----END KEY-----\n", ""},
		"with no line break at last": {"first\nsecond", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keyboard, terminal, err := pty.Open()
			require.NoError(t, err)
			t.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
			_, err = io.WriteString(keyboard, test.pasted)
			require.NoError(t, err)

			typed, err := readHidden(int(terminal.Fd()))
			require.Equal(t, test.want, typed)
			if test.want == "" {
				require.ErrorContains(t, err, "takes only one line")
			} else {
				require.NoError(t, err)
			}

			_, err = io.WriteString(keyboard, "next\n")
			require.NoError(t, err)
			next, err := readHidden(int(terminal.Fd()))
			require.NoError(t, err)
			require.Equal(t, "next", next)
		})
	}
}

func TestALineThatTheTerminalMayHaveCutIsRefused(t *testing.T) {
	t.Parallel()
	keyboard, terminal, err := pty.Open()
	require.NoError(t, err)
	t.Cleanup(func() { _, _ = keyboard.Close(), terminal.Close() })
	go func() { _, _ = io.Copy(io.Discard, keyboard) }()
	go func() { _, _ = io.WriteString(keyboard, strings.Repeat("x", 2*maxTypedLine)+"\n") }()
	_, err = readHidden(int(terminal.Fd()))
	require.ErrorContains(t, err, "of less than 4095 bytes")
}
