package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/client"
	"tfstate/internal/config"
)

func newToken() *cobra.Command {
	return group("token", "Give out and take back access", newTokenCreate(), newTokenList(), newTokenRevoke())
}

func newTokenCreate() *cobra.Command {
	var req api.TokenRequest
	var ttl string
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token and print it, this once",
		Long: `Make a token and print it. Only its hash is stored, so it cannot be shown again.

A grant is RIGHT:PATTERN, where * matches any characters. Each right includes those above it:
  outputs   read the outputs that are not sensitive
  read      read the state and its history
  plan      lock
  write     write, roll back, delete, and release others' locks
  admin     purge, and read the audit log; admin:* also manages tokens and the cluster
A pattern covers states and chains/NAME/…, and secrets only if it begins with secrets/.
The grant "metrics" allows /metrics, submit:POOL submitting chains, and work:POOL running a worker.`,
		Example: "  tfstate token create ci --grant 'write:prod/*' --grant 'outputs:shared/*' --ttl 90d",
		Args:    argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if cmd.Flags().Changed("ttl") {
				d, err := config.ParseDuration(ttl)
				if err != nil || d < time.Second {
					return usageError(cmd, "--ttl cannot be %.40q: write a duration from 1s to 36500d, such as 12h or 90d", ttl)
				}
				req.TTL = int64(d / time.Second)
			}
			req.Name = args[0]
			token, err := c.CreateToken(cmd.Context(), req)
			if err != nil {
				return err
			}
			return report(cmd, token, "%s", token.Value)
		}),
	}
	cmd.Flags().StringArrayVar(&req.Grants, "grant", nil, "a `RIGHT:PATTERN` to allow; may be repeated")
	cmd.Flags().StringVar(&ttl, "ttl", "", "expire after this `duration`, such as 12h or 90d (default: never)")
	return addJSONFlag(cmd)
}

func newTokenList() *cobra.Command {
	return addJSONFlag(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the tokens",
		Args:    argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			tokens, err := c.Tokens(cmd.Context())
			if err != nil {
				return err
			}
			return printList(cmd, tokens, "No tokens. `tfstate token create` makes one.", "NAME CREATED BY EXPIRES GRANTS", func(t api.Token) []string {
				expires := cmp.Or(when(t.Expires), "never")
				if t.Expired {
					expires = "expired"
				}
				return []string{t.Name, when(t.Created), t.CreatedBy, expires, strings.Join(t.Grants, " ")}
			})
		}),
	})
}

func newTokenRevoke() *cobra.Command {
	return &cobra.Command{
		Use:        "revoke NAME",
		SuggestFor: []string{"rm", "delete"},
		Short:      "End a token at once, on every member",
		Args:       argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if err := auth.CheckTokenName(args[0]); err != nil {
				return err
			}
			if err := confirm(cmd, "Revoke token %s? A run that is using it will not be able to save.", args[0]); err != nil {
				return err
			}
			if err := c.RevokeToken(cmd.Context(), args[0]); err != nil {
				return err
			}
			return report(cmd, args[0], "Revoked token %s.", args[0])
		}),
	}
}
