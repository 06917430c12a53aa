package workspacecmd

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

func newList() *cobra.Command {
	return command.AddJSONFlag(&cobra.Command{
		Use:     "list [ORG]",
		Aliases: []string{"ls"},
		Short:   "List the workspaces",
		Args:    command.ArgsFromUseLine,
		RunE: command.WithClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			params := api.ListWorkspacesParams{Organization: command.OptionalArg(args)}
			workspaces, err := client.List(cmd.Context(), c, api.ListWorkspaces, params, 0)
			if err != nil {
				return err
			}
			const whenEmpty = "No workspaces that you may read. `terraform init` with a cloud block creates one."
			return command.PrintList(cmd, workspaces, whenEmpty, "NAME EXECUTION RESOURCES WRITTEN LOCKED TAGS", workspaceRow)
		}),
	})
}

func workspaceRow(w api.Workspace) []string {
	var resources, written, lockedBy string
	if w.State != nil {
		written = command.LocalTime(w.State.Updated)
	}
	if w.State != nil && w.State.Resources != nil {
		resources = strconv.Itoa(*w.State.Resources)
	}
	if w.Locked() {
		lockedBy = w.State.Lock.Actor
	}
	return []string{string(w.Name), w.Execution, resources, written, lockedBy, tagsOf(w)}
}

func tagsOf(w api.Workspace) string {
	var tags []string
	for _, key := range slices.Sorted(maps.Keys(w.Tags)) {
		tags = append(tags, strings.TrimSuffix(key+"="+w.Tags[key], "="))
	}
	return strings.Join(tags, ",")
}
