package chaincmd

import (
	"slices"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/progress"
	"tfstate/internal/client"
	"tfstate/internal/host/wait"
)

func newLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs NAME",
		Short: "Print the log of a submitted chain's run",
		Long: `Print the log of a run: by default the active one, the one whose plan awaits approval, or the last
that was not a drift check. The logs of a deleted chain are kept for as long as deleted states are.`,
	}
	var view logView
	cmd.Flags().BoolVarP(&view.follow, "follow", "f", false, "go on until the run has ended; if one is due, wait for that")
	cmd.Flags().StringVar(&view.run, "run", "", "the run's `name` or number")
	cmd.Flags().StringVar(&view.module, "module", "", "show only this `module`")
	cmd.Flags().StringVar(&view.step, "step", "", "show only this `step`: fetch, init, plan, check or apply")
	return withSubmitted(cmd, func(c *client.Client, id api.InstanceID) error {
		if !slices.Contains([]string{"", api.StepFetch, api.StepInit, api.StepPlan, api.StepCheck, api.StepApply}, view.step) {
			return command.UsageError(cmd, "--step cannot be %.40q: write fetch, init, plan, check or apply", view.step)
		}
		if view.follow && view.run == "" {
			awaitDueRun(cmd, c, id)
		}
		return printLog(cmd, c, id, view)
	})
}

func printLog(cmd *cobra.Command, c *client.Client, id api.InstanceID, view logView) error {
	if view.follow {
		c = c.WithRetryFor(followRetryFor)
	}
	// Here the whole log is the result, so all of it goes to stdout.
	display := progress.Options{Stdout: cmd.OutOrStdout(), Stderr: cmd.OutOrStdout(), JSON: command.WantsJSON(cmd)}
	run, err := showLog(cmd.Context(), c, id, view, display)
	if err != nil {
		return err
	}
	if run.Local {
		command.Say(cmd, "It ran on %s, which alone has its log.", run.Worker)
	}
	command.Say(cmd, "Run %s: %s", run.Name, command.WithDetail(run.Result, run.Message))
	return nil
}

// awaitDueRun returns once no run is about to begin. It also returns on an error, since a deleted chain still has logs.
func awaitDueRun(cmd *cobra.Command, c *client.Client, id api.InstanceID) {
	var notice pendingNotice
	for cmd.Context().Err() == nil {
		status, err := client.Call(cmd.Context(), c, api.GetChain, id)
		if err != nil || status.Phase != api.PhasePending || status.Paused {
			return
		}
		notice.update(cmd, status.Chain)
		wait.For(cmd.Context(), pollEvery)
	}
}
