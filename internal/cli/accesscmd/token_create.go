package accesscmd

import (
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/config"
)

func newTokenCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token and print it, this once",
		Long: `Make a token and print it. Only its hash is stored, so it cannot be shown again.
The command with which its holder logs in goes to standard error.

A grant is RIGHT:PATTERN, where * matches any characters. Each right includes those above it:
  outputs   read the outputs that are not sensitive
  read      read the state and its history
  plan      lock
  write     write, roll back, delete, and release others' locks
  admin     purge, and read the audit log; admin:* also manages tokens and the cluster
A pattern covers states and chains/CHAIN/…. It covers secrets only if it begins with secrets/.

These grants stand alone:
  approve:PATTERN   read and approve the plans of those chains or workspaces, and read no state
  submit:POOL       have that pool's workers run chains and remote runs
  work:POOL         run a worker of that pool
  modules:PATTERN   use those modules of the registry
  publish:PATTERN   also add versions of them
  backup            save backups
  metrics           read /metrics`,
		Example: "  tfstate token create ci --grant 'write:prod/*' --grant 'outputs:shared/*' --ttl 90d",
		Args:    command.ArgsFromUseLine,
	}
	grants := cmd.Flags().StringArray("grant", nil, "a `RIGHT:PATTERN` to allow; may be repeated")
	ttl := cmd.Flags().String("ttl", "", "expire after this `duration`, such as 12h or 90d (default: never)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request := api.TokenRequest{Name: args[0], Grants: *grants}
		if cmd.Flags().Changed("ttl") {
			lifetime, err := config.ParseDuration(*ttl)
			if err != nil || lifetime < time.Second {
				return command.UsageError(cmd, "--ttl cannot be %.40q: write a duration from 1s to 36500d, such as 12h or 90d", *ttl)
			}
			request.TTL = int64(lifetime / time.Second)
		}
		return createToken(cmd, request)
	}
	return command.AddJSONFlag(cmd)
}

// createdToken is what --json prints.
type createdToken struct {
	api.NewToken
	LoginCommand string `json:"login_command"`
}

// createToken prints nothing but the token on standard output, where scripts read it.
func createToken(cmd *cobra.Command, request api.TokenRequest) error {
	conn, err := command.Connect(cmd)
	if err != nil {
		return err
	}
	defer conn.Close()
	token, err := client.Call(cmd.Context(), conn.Client, api.CreateToken, api.CreateTokenParams{Body: request})
	if err != nil {
		return err
	}
	if command.WantsJSON(cmd) {
		return command.PrintJSON(cmd, createdToken{NewToken: token, LoginCommand: loginCommand(cmd.Context(), conn)})
	}
	if err := command.PrintLine(cmd, "%s", token.Value); err != nil {
		return err
	}
	command.Say(cmd, "To log in with it: %s", loginCommand(cmd.Context(), conn))
	return nil
}
