package clustercmd

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/daemon"
)

func newRecover() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Carry on with one member when most are gone for good",
		Long: `Make this member a cluster of one, when a majority is gone for good. Stop it first,
and give the flags or --config of its serve. It refuses while a majority answers,
and keeps a copy of the data as it was. Writes that never reached this member are lost.

Then start it as usual, and the others empty. One that comes back with its old data stands down.`,
		Args: command.ArgsFromUseLine,
	}
	force := cmd.Flags().Bool("force", false, "recover a member that has stood down, whose data is known to be old or damaged")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := command.LoadServeConfig(cmd)
		if err != nil {
			return err
		}
		confirm := func(lost []string) error {
			names := cmp.Or(strings.Join(lost, ", "), "none")
			return command.Confirm(cmd, "Give up the other members (%s) for good, and any writes that only they hold?", names)
		}
		recovered, err := daemon.Recover(cmd.Context(), cfg, *force, confirm, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return reportRecovery(cmd, recovered)
	}
	command.AddServeFlags(cmd)
	return command.AddJSONFlag(cmd)
}

func reportRecovery(cmd *cobra.Command, recovered daemon.Rebuilt) error {
	command.SayDamage(cmd, recovered.Inventory)
	lastChange := cmp.Or(command.LocalTime(recovered.LastChange), "its start")
	err := command.Report(cmd, recovered, "Recovered %s, with changes up to %s. The data as it was is kept in %s.",
		command.DescribeInventory(recovered.Inventory), lastChange, recovered.Kept)
	if err != nil {
		return err
	}
	command.SayTokensAreBack(cmd)
	command.Say(cmd, "Next, start this member as usual; it serves alone. Then start the others with empty data directories.")
	return nil
}
