package secretcmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

func newSet() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set NAME",
		Short:   "Store a value from standard input, unless the secret has a different one",
		Example: "  tfstate secret set vsphere/password < password.txt",
	}
	addExactFlag(cmd)
	return withSecret(cmd, func(c *client.Client, name string) error {
		request, err := readValue(cmd)
		if err != nil {
			return err
		}
		params := api.SetSecretParams{SecretParams: api.OfSecret(name), Body: request}
		stored, err := client.Call(cmd.Context(), c, api.SetSecret, params)
		if err != nil {
			return err
		}
		if !stored.Changed {
			return command.Report(cmd, stored.Secret, "Secret %s already has this value.", name)
		}
		return command.Report(cmd, stored.Secret, "Stored secret %s.", name)
	})
}
