package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing/iotest"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tfstate/internal/problem"
)

// confirm asks a question on stderr, unless --yes was given.
func confirm(cmd *cobra.Command, format string, args ...any) error {
	if yes, _ := cmd.Flags().GetBool("yes"); yes {
		return nil
	}
	if ask(cmd.Context(), cmd, format, args...) {
		return context.Cause(cmd.Context())
	}
	return problem.New(problem.Invalid, "not confirmed, so nothing was changed").Hint("answer y, or give --yes")
}

// ask reports whether the answer is yes. It reads no further than the line's end, since another question may follow.
func ask(ctx context.Context, cmd *cobra.Command, format string, args ...any) bool {
	_, _ = fmt.Fprint(cmd.ErrOrStderr(), problem.Printable(fmt.Sprintf(format, args...)), " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(iotest.OneByteReader(io.LimitReader(cmd.InOrStdin(), 1024))).ReadString('\n')
		answers <- line
	}()
	var answer string
	select {
	case answer = <-answers:
	case <-ctx.Done():
	}
	if !strings.HasSuffix(answer, "\n") || !term.IsTerminal(int(os.Stdin.Fd())) {
		say(cmd, "")
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}
