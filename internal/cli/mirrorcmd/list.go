package mirrorcmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newList() *cobra.Command {
	return command.AddJSONFlag(&cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the providers and the engines in the mirror",
		Args:    command.ArgsFromUseLine,
		RunE: command.WithClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			all, err := listAll(cmd.Context(), c)
			if err != nil {
				return err
			}
			api.SortArchives(all)
			const whenEmpty = "The mirror is empty. `tfstate mirror add --lock-file .terraform.lock.hcl` fills it."
			return command.PrintList(cmd, all, whenEmpty, "NAME VERSION PLATFORM SIZE CHECKED", archiveRow)
		}),
	})
}

func archiveRow(a api.Archive) []string {
	checked := a.Checked
	if a.Missing {
		checked += " (missing on this member)"
	}
	return []string{a.Name, a.Version, a.Platform, problem.Size(a.Size), checked}
}
