package logincmd

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/federated"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// logInWithToken keeps a token as it is. A password or a JWT is exchanged for a session, so that it is never saved.
func logInWithToken(cmd *cobra.Command, c *client.Client) (string, error) {
	token, err := readToken(cmd)
	if err != nil {
		return "", err
	}
	token = strings.TrimSpace(token)
	if token == "" {
		return "", problem.New(problem.Invalid, "standard input has no token").Hint("paste it, or give its file with < FILE")
	}
	if strings.ContainsAny(token, "\r\n") {
		return "", problem.New(problem.Invalid, "standard input has more than one line").Hint("give only the token, which begins with tfs_")
	}
	if err := command.CheckToken(token); err != nil {
		return "", err
	}
	if auth.IsToken(token) {
		return token, nil
	}
	params := api.BeginSessionParams{Body: api.SessionRequest{Client: api.CommandClient}}
	session, err := client.Call(cmd.Context(), c.WithToken(token), api.BeginSession, params)
	return session.Token, err
}

func readsFromTerminal(cmd *cobra.Command) bool {
	return cmd.InOrStdin() == os.Stdin && command.IsTerminal(os.Stdin)
}

func readToken(cmd *cobra.Command) (string, error) {
	if !command.BoolFlag(cmd, "token-stdin") {
		return command.Setting(cmd, "token"), nil
	}
	if readsFromTerminal(cmd) {
		return command.AskHidden(cmd, "Paste the token, and press Enter: ")
	}
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(cmd.InOrStdin()), federated.MaxJWT+1))
	if len(text) > federated.MaxJWT {
		return "", problem.New(problem.TooLarge, "standard input has more than %d KiB, which no token has", federated.MaxJWT>>10)
	}
	return string(text), err
}
