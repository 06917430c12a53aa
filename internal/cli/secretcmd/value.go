package secretcmd

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/host/textfile"
	"tfstate/internal/secret"
)

// printValue prints a secret's value, and then a line break. Nothing is escaped, since the value is for a program.
func printValue(cmd *cobra.Command, value api.SecretValue) error {
	if command.WantsJSON(cmd) {
		return command.PrintJSON(cmd, value)
	}
	text := value.Content()
	if !command.BoolFlag(cmd, "exact") {
		text += "\n"
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text)
	return err
}

// addExactFlag defines the flag that readValue reads.
func addExactFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("exact", false, "store the very bytes of the input, with any line break at the end")
}

// readValue takes a secret's value from standard input.
func readValue(cmd *cobra.Command) (api.SecretRequest, error) {
	read := readPiped
	if command.IsTerminal(os.Stdin) {
		read = readTyped
	}
	value, err := read(cmd)
	if err != nil {
		return api.SecretRequest{}, err
	}
	request := api.SecretRequest{Value: value}
	if command.BoolFlag(cmd, "exact") {
		request.Value, request.Bytes = secret.SplitContent(value)
	}
	return request, secret.CheckRequest(request)
}

// readTyped asks for the value, and does not echo it.
func readTyped(cmd *cobra.Command) (string, error) { return command.AskHidden(cmd, "Value: ") }

// readPiped returns the input as it is, if --exact was given.
// Otherwise it is read as a text file: a byte order mark and the last line break are dropped, and UTF-16 is converted.
func readPiped(cmd *cobra.Command) (string, error) {
	// There is room for a line break, and for one more byte by which a value shows that it is too long.
	const limit = api.MaxSecretValue + int64(len("\r\n")) + 1
	if command.BoolFlag(cmd, "exact") {
		content, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), limit))
		return string(content), err
	}
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(cmd.InOrStdin()), limit))
	if err != nil {
		return "", err
	}
	value, hadLineBreak := strings.CutSuffix(string(text), "\n")
	if hadLineBreak {
		value = strings.TrimSuffix(value, "\r")
	}
	return value, nil
}
