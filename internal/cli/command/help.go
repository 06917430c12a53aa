package command

import (
	"strings"

	"github.com/spf13/cobra"
)

// boolSyntax is what pflag prints after every flag that takes no value, as in --json[=true|false].
const boolSyntax = "[=true|false]"

func init() {
	// Spaces take its place, so that the descriptions stay in one column.
	blank := strings.NewReplacer(boolSyntax, strings.Repeat(" ", len(boolSyntax)))
	cobra.AddTemplateFunc("withoutBoolSyntax", blank.Replace)
}

// hideBoolSyntax makes the help of all commands show such a flag as people type it.
func hideBoolSyntax(root *cobra.Command) {
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages", ".FlagUsages | withoutBoolSyntax"))
}
