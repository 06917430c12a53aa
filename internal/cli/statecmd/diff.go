package statecmd

import (
	"bufio"
	"strconv"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newDiff() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff NAME [A] [B]",
		Short: "Show what changed between two versions, with secrets masked",
		Long: `Compare version A with version B, attribute by attribute. Given one version, show what that one changed, or
would have changed if it is a refused write. Given none, show what the current version changed.`,
		Example: "  tfstate state diff prod/network\n  tfstate state diff prod/network 38 41 --resource module.dns",
	}
	filter := cmd.Flags().String("resource", "", "only the resources whose address has this `text`, and no outputs")
	detailedExitCode := cmd.Flags().Bool("detailed-exitcode", false, "exit with 2 if there are changes")
	return withState(cmd, func(c *client.Client, name api.StateName, args []string) error {
		from, to, err := parseVersions(name, args)
		if err != nil {
			return err
		}
		params := api.DiffParams{StateParams: api.OfState(name), From: from, To: to, Filter: *filter}
		diff, err := client.Call(cmd.Context(), c, api.DiffVersions, params)
		if err != nil {
			return err
		}
		printErr := printDiff(cmd, diff)
		if len(args) == 0 && diff.Refused > 0 {
			command.Say(cmd, "Not shown: %s; `tfstate state history %s` has the version to give.",
				english.Plural(diff.Refused, "refused write", ""), name.Arg())
		}
		if printErr != nil {
			return printErr
		}
		if *detailedExitCode && diff.Differs() {
			return command.ExitChanges
		}
		return nil
	})
}

// parseVersions reads the arguments A and B. The last one given is the version to show. A 0 leaves the choice to the server.
func parseVersions(name api.StateName, args []string) (from, to uint64, err error) {
	for _, arg := range args {
		number, err := strconv.ParseUint(arg, 10, 63)
		if err != nil || number == 0 {
			return 0, 0, problem.New(problem.Invalid, "%.40q is not a version: they are numbered from 1", arg).
				Hint("`tfstate state history %s` shows them", name.Arg())
		}
		from = to
		to = number
	}
	return from, to, nil
}

func printDiff(cmd *cobra.Command, diff api.Diff) error {
	if command.WantsJSON(cmd) {
		return command.PrintJSON(cmd, diff)
	}
	printer := diffPrinter{out: bufio.NewWriter(cmd.OutOrStdout()), color: command.WantsColor()}
	return printer.print(diff)
}
