package modulecmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newList() *cobra.Command {
	return command.AddJSONFlag(&cobra.Command{
		Use:     "list [NAMESPACE/NAME/SYSTEM]",
		Aliases: []string{"ls"},
		Short:   "List the published versions of modules",
		Args:    command.ArgsFromUseLine,
		RunE: command.WithClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			all, err := client.List(cmd.Context(), c, api.ListPublished, api.ListPublishedParams{Name: command.OptionalArg(args)}, 0)
			if err != nil {
				return err
			}
			api.SortPublished(all)
			const whenEmpty = "No modules that this token may use. `tfstate module publish DIR NAMESPACE/NAME/SYSTEM VERSION` publishes one."
			return command.PrintList(cmd, all, whenEmpty, "MODULE VERSION SIZE PUBLISHED BY", versionRow)
		}),
	})
}

func versionRow(m api.PublishedModule) []string {
	return []string{m.Name, m.Version, problem.Size(m.Size), command.LocalTime(m.Published), m.PublishedBy}
}
