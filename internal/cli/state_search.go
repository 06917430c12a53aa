package cli

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/client"
)

func newStateSearch() *cobra.Command {
	cmd := addJSONFlag(&cobra.Command{
		Use:   "search TEXT",
		Short: "Find which state and resource has this address, ID or name",
		Long: `Looks for TEXT, in any letter case, in the current version of every state that you may read: in each resource's
address, and in the attributes that identify it, such as id, name, arn and ip_address. Masked values never match.`,
		Example: "  tfstate state search i-0a1b2c3d\n  tfstate state search module.db.",
		Args:    argsAsInUse,
	})
	limit := cmd.Flags().Uint32("limit", 1000, "show at most this many; 0 for all")
	cmd.RunE = withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		found, err := c.Search(cmd.Context(), args[0], int(*limit))
		if err != nil {
			return err
		}
		whenEmpty := fmt.Sprintf("No match in %s.", english.Plural(found.Searched, "state", ""))
		err = printList(cmd, found.Items, whenEmpty, "STATE RESOURCE MATCH", func(m api.Match) []string {
			if m.Value == m.Address {
				return []string{m.State, m.Address, m.Field}
			}
			return []string{m.State, m.Address, m.Field + " = " + m.Value}
		})
		for _, u := range found.Unsearched {
			say(cmd, "%s was not searched: %s.", u.State, u.Reason)
		}
		if found.Next != "" {
			say(cmd, "Stopped after %s; --limit 0 shows all.", english.Plural(len(found.Items), "match", "matches"))
		}
		return err
	})
	return cmd
}
