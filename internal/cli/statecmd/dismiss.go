package statecmd

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

func newDismiss() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dismiss NAME",
		Short: "Mark refused writes as not wanted",
		Long: `Mark a state's refused writes as not wanted, which lets writes without a lock
through again. They stay in the history for as long as other versions do.
When space is short they are pruned first, and in a full database at once.`,
	}
	number := addVersionFlag(cmd, "dismiss only the refused write with this `number`")
	return withState(cmd, func(c *client.Client, name api.StateName, _ []string) error {
		seen, err := confirmDismissal(cmd, c, name, *number)
		if err != nil {
			return err
		}
		params := api.DismissParams{SeenStateParams: seen, Version: *number}
		out, err := client.Call(cmd.Context(), c, api.DismissRefused, params)
		if err != nil {
			return err
		}
		if !out.Changed {
			return command.Report(cmd, out, "There is nothing to dismiss in %s.", name)
		}
		numbers := make([]string, len(out.Dismissed))
		for i, n := range out.Dismissed {
			numbers[i] = command.Decimal(n)
		}
		var removed string
		if len(out.Removed) > 0 {
			removed = fmt.Sprintf(" The database is full, so %d of them could not be kept in the history.", len(out.Removed))
		}
		return command.Report(cmd, out, "Dismissed refused version %s of %s.%s", strings.Join(numbers, ", "), name, removed)
	})
}

// confirmDismissal asks a person who has named no version, since a write may have been refused after they last looked.
// It returns the parameters that keep the change from acting on anything newer.
func confirmDismissal(cmd *cobra.Command, c *client.Client, name api.StateName, number uint64) (api.SeenStateParams, error) {
	seen := api.Unseen(name)
	if number != 0 || !command.AsksPerson(cmd) {
		return seen, nil
	}
	current, err := client.Call(cmd.Context(), c, api.GetState, seen.StateParams)
	if err != nil {
		return seen, err
	}
	seen.ETag = current.ETag
	if current.Refused == 0 {
		return seen, nil
	}
	writes := english.Plural(current.Refused, "refused write", "")
	return seen, command.Confirm(cmd, "Dismiss %s of %s? A refused write may be the only record of an apply.", writes, name)
}
