package chaincmd

import (
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

func newRuns() *cobra.Command {
	cmd := &cobra.Command{Use: "runs NAME", Short: "List a chain's runs, newest first"}
	return withSubmitted(cmd, func(c *client.Client, id api.InstanceID) error { return printRuns(cmd, c, id) })
}

func printRuns(cmd *cobra.Command, c *client.Client, id api.InstanceID) error {
	runs, err := client.List(cmd.Context(), c, api.ListRuns, id, 0)
	if err != nil {
		return err
	}
	return command.PrintList(cmd, runs, "No runs yet.", "RUN KIND RESULT STARTED TOOK WORKER REASON MESSAGE", runRow)
}

func runRow(run api.Run) []string {
	var took string
	if !run.Finished.IsZero() {
		took = run.Finished.Sub(run.Started).Round(time.Second).String()
	}
	message := ansi.Truncate(run.Message, 80, "…")
	return []string{run.Name, run.Kind, run.Result, command.LocalTime(run.Started), took, run.Worker, run.Reason, message}
}
