package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/state"
)

func newStateHistory() *cobra.Command {
	cmd := addJSONFlag(&cobra.Command{Use: "history NAME", Short: "List a state's versions and refused writes, newest first"})
	limit := cmd.Flags().Uint32("limit", 0, "show at most this many (default: all)")
	return withState(cmd, func(c *client.Client, name state.Name, _ []string) error {
		versions, err := c.History(cmd.Context(), string(name), int(*limit))
		if err != nil {
			return err
		}
		return printList(cmd, versions, "No versions.", "VERSION STATUS SERIAL RESOURCES SIZE TIME BY NOTE", versionRow)
	})
}

func versionRow(v api.Version) []string {
	var notes []string
	if v.RollbackOf != 0 {
		notes = append(notes, fmt.Sprintf("rollback to %d", v.RollbackOf))
	}
	for _, flag := range v.Flags {
		notes = append(notes, strings.ReplaceAll(string(flag), "_", " "))
	}
	if !v.Deleted.IsZero() {
		notes = append(notes, "deleted "+when(v.Deleted))
	}
	if v.Resolution != "" {
		notes = append(notes, v.Resolution)
	} else if v.Reason != "" {
		notes = append(notes, v.Reason)
	}
	by := v.Actor
	if v.Who != "" {
		by += " (" + v.Who + ")"
	}
	return []string{decimal(v.Version), v.Status, decimal(v.Serial), resources(v.Resources, v.Encrypted), size(v.Size), when(v.Time), by, strings.Join(notes, "; ")}
}
