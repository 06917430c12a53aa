package cli

import (
	"github.com/spf13/cobra"

	"tfstate/internal/problem"
)

func newState() *cobra.Command {
	return group("state", "Look at, repair and move states",
		newStateList(), newStateHistory(), newStateDiff(), newStateSearch(), newStatePull(), newStatePush(), newStateRollback(), newStateDismiss(),
		newStateLocks(), newStateUnlock(), newStateRm(), newStateRestore())
}

// versionFlag defines --version. Its check keeps a 0 from passing for "not given".
func versionFlag(cmd *cobra.Command, usage string) *uint64 {
	number := cmd.Flags().Uint64("version", 0, usage)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("version") && *number == 0 {
			return problem.New(problem.Invalid, "versions are numbered from 1").Hint("`tfstate state history NAME` shows them")
		}
		return nil
	}
	return number
}
