package command

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"tfstate/internal/problem"
)

const (
	// maxTypedLine is the length at which Linux cuts a line that is typed, without a word.
	maxTypedLine = 4095
	// pasteGap is the longest pause within text that is pasted.
	pasteGap = 100 * time.Millisecond
)

// AskHidden reads a line from the terminal, and does not echo it. After Ctrl-C it puts the terminal back as it was.
func AskHidden(cmd *cobra.Command, prompt string) (string, error) {
	terminal := int(os.Stdin.Fd())
	before, err := term.GetState(terminal)
	if err != nil {
		return "", err
	}
	_, _ = fmt.Fprint(cmd.ErrOrStderr(), prompt)
	defer Say(cmd, "")
	var typed string
	done := make(chan error, 1)
	go func() {
		var err error
		typed, err = readHidden(terminal)
		done <- err
	}()
	select {
	case err := <-done:
		return typed, err
	case <-cmd.Context().Done():
		_ = term.Restore(terminal, before)
		return "", context.Cause(cmd.Context())
	}
}

// readHidden refuses what it could take only a part of, such as a key that is pasted.
func readHidden(terminal int) (string, error) {
	typed, err := term.ReadPassword(terminal)
	if err != nil {
		return "", err
	}
	hadMore, err := discardPasted(terminal)
	switch {
	case err != nil:
		return "", err
	case hadMore, len(typed) >= maxTypedLine:
		return "", problem.New(problem.Invalid, "a terminal takes only one line, of less than %d bytes, so nothing was done", maxTypedLine).
			Hint("put the text in a file, and add `< FILE` to the command")
	}
	return string(typed), nil
}

// discardPasted reads the input that is waiting, which the shell would otherwise show and run.
// It reports whether that was more than blanks.
func discardPasted(terminal int) (hadText bool, err error) {
	// Only in raw mode can a last line be read that has no line break.
	before, err := term.MakeRaw(terminal)
	if err != nil {
		return false, err
	}
	defer func() { _ = term.Restore(terminal, before) }()
	buffer := make([]byte, maxTypedLine)
	for {
		var readable unix.FdSet
		readable.Set(terminal)
		ready, err := unix.Select(terminal+1, &readable, nil, nil, new(unix.NsecToTimeval(pasteGap.Nanoseconds())))
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if ready <= 0 {
			return hadText, err
		}
		n, err := unix.Read(terminal, buffer)
		if n <= 0 {
			return hadText, err
		}
		hadText = hadText || len(bytes.TrimSpace(buffer[:n])) > 0
	}
}
