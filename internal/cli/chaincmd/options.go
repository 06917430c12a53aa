package chaincmd

import (
	"cmp"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
)

// This file has the flags that hold for one run. Plan, apply and retry share them.

func addOnlyFlag(cmd *cobra.Command) {
	cmd.Flags().StringSlice("only", nil, "run only this `module`; may be repeated")
}

func addReinitFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("reinit", false, "run init in any case, which fetches newer providers and remote modules")
}

func addResourceFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArray("target", nil, "plan only this `MODULE:ADDRESS` and what it depends on, and run no other module; may be repeated")
	flags.StringArray("replace", nil, "replace the resource at this `MODULE:ADDRESS`; may be repeated")
	flags.Bool("refresh-only", false, "only update the states to match what exists, and change no resource")
}

// readRunOptions reads those of the flags that the command has.
func readRunOptions(cmd *cobra.Command) (opts api.RunOptions, err error) {
	opts.RefreshOnly = command.BoolFlag(cmd, "refresh-only")
	opts.Reinit = command.BoolFlag(cmd, "reinit")
	flags := cmd.Flags()
	// A list that is given and empty must not pass for no limit at all.
	read := func(name string, get func(string) ([]string, error)) []string {
		if !flags.Changed(name) {
			return nil
		}
		err = cmp.Or(err, command.RequireFilled(cmd, name))
		values, _ := get(name)
		return values
	}
	opts.Only = read("only", flags.GetStringSlice)
	opts.Targets = read("target", flags.GetStringArray)
	opts.Replace = read("replace", flags.GetStringArray)
	return opts, err
}
