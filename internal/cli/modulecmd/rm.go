package modulecmd

import (
	"slices"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

func newRm() *cobra.Command {
	return command.AddJSONFlag(&cobra.Command{
		Use:        "rm NAMESPACE/NAME/SYSTEM VERSION",
		SuggestFor: []string{"delete", "remove"},
		Short:      "Remove a version of a module",
		Long:       `Remove a version. Its number can afterwards be published only with the same files. It needs the grant "admin:*".`,
		Args:       command.ArgsFromUseLine,
		RunE: func(cmd *cobra.Command, args []string) error {
			id, err := api.ParsePublished(args[0], args[1])
			if err != nil {
				return err
			}
			return command.UseClient(cmd, func(c *client.Client) error { return remove(cmd, c, id) })
		},
	})
}

func remove(cmd *cobra.Command, c *client.Client, id api.PublishedParams) error {
	all, err := client.List(cmd.Context(), c, api.ListPublished, api.ListPublishedParams{Name: id.Name}, 0)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(m api.PublishedModule) bool { return m.Version == id.Version })
	if i < 0 {
		return id.NotPublished()
	}
	if err := command.Confirm(cmd, "Remove %s %s? Configurations that need this version can no longer be initialised.", id.Name, id.Version); err != nil {
		return err
	}
	if _, err := client.Call(cmd.Context(), c, api.DeletePublished, id); err != nil {
		return err
	}
	return command.Report(cmd, all[i], "Removed %s %s.", id.Name, id.Version)
}
