package command

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing/iotest"

	"github.com/spf13/cobra"

	"tfstate/internal/problem"
)

// maxAnswer is how many bytes of an answer are read at most.
const maxAnswer = 1024

// Confirm asks a question on stderr, unless --yes was given. It fails unless the answer is yes.
func Confirm(cmd *cobra.Command, format string, args ...any) error {
	if BoolFlag(cmd, "yes") {
		return nil
	}
	if !Ask(cmd.Context(), cmd, format, args...) {
		return problem.New(problem.Invalid, "not confirmed, so nothing was changed").Hint("answer y, or give --yes")
	}
	return context.Cause(cmd.Context())
}

// AsksPerson reports whether a question would reach a person. It is for commands that scripts may call without --yes.
func AsksPerson(cmd *cobra.Command) bool {
	return !BoolFlag(cmd, "yes") && IsTerminal(os.Stdin) && IsTerminal(os.Stderr)
}

// ConfirmUnchanged is Confirm for something that others may change while the question is open.
// Describe says how it stands and who has made it so. If that differs afterwards, nothing is to be done.
func ConfirmUnchanged(cmd *cobra.Command, describe func() (string, error), format string, args ...any) error {
	if BoolFlag(cmd, "yes") {
		return nil
	}
	before, err := describe()
	if err != nil {
		return err
	}
	if err := Confirm(cmd, format, args...); err != nil {
		return err
	}
	now, err := describe()
	if err != nil || now == before {
		return err
	}
	return problem.New(problem.Conflict, "nothing was done, since it has changed after the question: %s", now).Hint("run the command again")
}

// Ask asks a question on stderr, and reports whether the answer is yes.
func Ask(ctx context.Context, cmd *cobra.Command, format string, args ...any) bool {
	_, _ = fmt.Fprint(cmd.ErrOrStderr(), problem.Printable(fmt.Sprintf(format, args...)), " [y/N] ")
	answer := readLine(ctx, cmd.InOrStdin())
	lineBreakEchoed := strings.HasSuffix(answer, "\n") && IsTerminal(os.Stdin)
	if !lineBreakEchoed {
		Say(cmd, "")
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

// readLine returns "" if ctx ends first. It reads a byte at a time, since the next line may answer another question.
func readLine(ctx context.Context, in io.Reader) string {
	lines := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(iotest.OneByteReader(io.LimitReader(in, maxAnswer))).ReadString('\n')
		lines <- line
	}()
	select {
	case line := <-lines:
		return line
	case <-ctx.Done():
		return ""
	}
}
