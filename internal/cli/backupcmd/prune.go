package backupcmd

import (
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/config"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

func newPrune() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune URL",
		Short: "Remove from an off-site copy what its retention no longer needs",
		Long: `Remove from an off-site copy what no restore within --keep-for needs. The newest
moment of each copy always stays. The leader does this daily, unless the target has
"prune: false". Run it elsewhere if the members' credentials may not remove objects.`,
		Example: "  tfstate backup prune s3://bucket/tfstate --key-file cluster.key --keep-for 30d",
	}
	keepFor := cmd.Flags().String("keep-for", config.FormatDuration(config.DefaultOffsiteKeepFor), "every moment within this `duration` stays")
	dryRun := cmd.Flags().Bool("dry-run", false, "only say how much would be removed")
	return withKey(addTargetFlags(cmd), func(ring *keyring.Ring, args []string) error {
		retention, err := config.ParseOffsiteKeepFor(*keepFor)
		if err != nil {
			return command.UsageError(cmd, "--keep-for cannot be %.80q: %w", *keepFor, err)
		}
		source, err := openTarget(cmd, args[0], ring)
		if err != nil {
			return err
		}
		defer source.Target.Close()
		cutoff := time.Now().Add(-retention)
		if !*dryRun && command.AsksPerson(cmd) {
			if err := command.Confirm(cmd, "Remove for good what is needed only to restore a moment before %s?", command.LocalTime(cutoff)); err != nil {
				return err
			}
		}
		pruned, err := source.Prune(cmd.Context(), cutoff, *dryRun)
		if err != nil {
			return err
		}
		verb := "Removed"
		if *dryRun {
			verb = "Would remove"
		}
		return command.Report(cmd, pruned, "%s %s (%s), which no moment since %s needs.",
			verb, english.Plural(pruned.Objects, "object", ""), problem.Size(pruned.Size), command.LocalTime(cutoff))
	})
}
