package cli

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
)

func contents(found api.Inventory) string {
	return fmt.Sprintf("%s with %s", english.Plural(found.States, "state", ""), english.Plural(found.Versions, "version", ""))
}

func sayDamage(cmd *cobra.Command, found api.Inventory) {
	for _, d := range found.Damage {
		say(cmd, "damaged: %s", describeDamage(d))
	}
}

func describeDamage(d api.Damage) string {
	if d.State == "" {
		return d.Error
	}
	return fmt.Sprintf("version %d of %s: %s", d.Version, d.State, d.Error)
}
