package command

import (
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// IsTerminal reports whether one of the standard streams is a terminal.
func IsTerminal(stream *os.File) bool { return term.IsTerminal(int(stream.Fd())) }

// TakesEscapeCodes reports whether a stream is a terminal that can move its cursor and show colours.
func TakesEscapeCodes(stream *os.File) bool { return IsTerminal(stream) && os.Getenv("TERM") != "dumb" }

// WantsColor reports whether results are to be coloured.
func WantsColor() bool { return TakesEscapeCodes(os.Stdout) && os.Getenv("NO_COLOR") == "" }

// AskHidden reads a line from the terminal, and does not echo it. After Ctrl-C it puts the terminal back as it was.
func AskHidden(cmd *cobra.Command, prompt string) (string, error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	_, _ = fmt.Fprint(cmd.ErrOrStderr(), prompt)
	defer Say(cmd, "")
	var typed []byte
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = term.ReadPassword(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		return string(typed), err
	case <-cmd.Context().Done():
		_ = term.Restore(terminal, before)
		return "", context.Cause(cmd.Context())
	}
}
