package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newStateList() *cobra.Command {
	var deleted bool
	cmd := &cobra.Command{
		Use:     "list [PREFIX]",
		Aliases: []string{"ls"},
		Short:   "List the states that you may read",
		Args:    argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			states, err := c.States(cmd.Context(), strings.Join(args, ""), deleted)
			if err != nil {
				return err
			}
			whenEmpty := "No states. `tfstate backend NAME` prints the block that points Terraform here."
			if deleted || len(args) > 0 {
				whenEmpty = "No such states."
			}
			return printList(cmd, states, whenEmpty, "NAME VERSION SERIAL RESOURCES SIZE UPDATED BY NOTE", stateRow)
		}),
	}
	cmd.Flags().BoolVar(&deleted, "deleted", false, "list the deleted states that can still be restored")
	return addJSONFlag(cmd)
}

func stateRow(s api.State) []string {
	var notes []string
	if !s.Deleted.IsZero() {
		notes = append(notes, "deleted "+when(s.Deleted))
	}
	if s.Lock != nil {
		notes = append(notes, "locked by "+holder(*s.Lock))
	}
	if s.Refused > 0 {
		notes = append(notes, fmt.Sprintf("refused writes: %d", s.Refused))
	}
	note := strings.Join(notes, "; ")
	if s.Version == 0 {
		return []string{s.Name, "", "", "", "", "", "", note}
	}
	return []string{s.Name, decimal(s.Version), decimal(s.Serial), resources(s.Resources, s.Encrypted), problem.Size(s.Size), when(s.Updated), s.UpdatedBy, note}
}
