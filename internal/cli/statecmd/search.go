package statecmd

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

func newSearch() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "search TEXT",
		Short: "Find which state and resource has this address, ID or other value",
		Long: `Look for TEXT, in any letter case, in the current version of every state that you may read: in each resource's
address, in every attribute at any depth, and in the outputs. Exact matches come first. Masked values are not searched.`,
		Example: "  tfstate state search 10.0.0.1\n  tfstate state search module.db.",
		Args:    command.ArgsFromUseLine,
	}
	limit := cmd.Flags().Uint32("limit", 1000, "show at most this many; 0 for all")
	cmd.RunE = command.WithClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		found, err := c.Search(cmd.Context(), args[0], int(*limit))
		if err != nil {
			return err
		}
		whenEmpty := fmt.Sprintf("No match in %s.", english.Plural(found.Searched, "state", ""))
		printErr := command.PrintList(cmd, found.Items, whenEmpty, "STATE RESOURCE MATCH", matchRow)
		for _, skipped := range found.Unsearched {
			command.Say(cmd, "%s was not searched: %s.", skipped.State, skipped.Reason)
		}
		if found.Next != "" {
			command.Say(cmd, "Stopped after %s; --limit 0 shows all.", english.Plural(len(found.Items), "match", "matches"))
		}
		return printErr
	})
	return command.AddJSONFlag(cmd)
}

func matchRow(match api.Match) []string {
	if match.Value == match.Address {
		return []string{match.State, match.Address, match.Field}
	}
	return []string{match.State, match.Address, match.Field + " = " + match.Value}
}
