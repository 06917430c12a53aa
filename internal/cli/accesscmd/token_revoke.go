package accesscmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

func newTokenRevoke() *cobra.Command {
	return command.AddJSONFlag(&cobra.Command{
		Use:        "revoke NAME",
		SuggestFor: []string{"rm", "delete"},
		Short:      "End a token at once, on every member",
		Args:       command.ArgsFromUseLine,
		RunE: command.WithClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			name := args[0]
			// The user may have given the token itself, which must be neither printed nor put in a URL.
			if err := auth.CheckTokenName(name); err != nil {
				return err
			}
			describe := func() (string, error) { return describeMaking(cmd, c, name) }
			if err := command.ConfirmUnchanged(cmd, describe, "Revoke token %s? A run that is using it will not be able to save.", name); err != nil {
				return err
			}
			if err := c.RevokeToken(cmd.Context(), name); err != nil {
				return err
			}
			return command.Report(cmd, api.Done{Changed: true}, "Revoked token %s.", name)
		}),
	})
}

// describeMaking tells a token from a later one of the same name.
func describeMaking(cmd *cobra.Command, c *client.Client, name string) (string, error) {
	tokens, err := client.List(cmd.Context(), c, api.ListTokens, api.Paging{}, 0)
	for _, token := range tokens {
		if token.Name == name {
			return token.CreatedBy + " has made it at " + command.LocalTime(token.Created), err
		}
	}
	return "it has been revoked", err
}
