package chaincmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

// RemoteRunCommands returns the commands of `tfstate workspace` that are about remote runs. They show those as the runs of a chain are shown.
func RemoteRunCommands() []*cobra.Command {
	return []*cobra.Command{newWorkspaceRuns(), newWorkspaceLogs(), newWorkspaceCancel()}
}

// withRemoteRuns completes a command whose arguments are ORG/NAME, and perhaps a run. Run is "" if that is not given.
func withRemoteRuns(cmd *cobra.Command, do func(c *client.Client, id api.InstanceID, run string) error) *cobra.Command {
	cmd.Args = command.ArgsFromUseLine
	cmd.ValidArgsFunction = command.CompleteStates
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := api.ParseWorkspaceName(args[0])
		if err != nil {
			return err
		}
		var run string
		if len(args) > 1 {
			run = args[1]
		}
		return command.UseClient(cmd, func(c *client.Client) error { return do(c, api.InstanceOfWorkspace(name), run) })
	}
	return command.AddJSONFlag(cmd)
}

func newWorkspaceRuns() *cobra.Command {
	cmd := &cobra.Command{Use: "runs ORG/NAME", Short: "List a workspace's remote runs, newest first"}
	return withRemoteRuns(cmd, func(c *client.Client, id api.InstanceID, _ string) error { return printRuns(cmd, c, id) })
}

func newWorkspaceLogs() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "logs ORG/NAME [RUN]",
		Short: "Print the log of a remote run",
		Long:  "Print the log of a remote run, by default the newest. RUN is its name or its number.",
	}
	var view logView
	cmd.Flags().BoolVarP(&view.follow, "follow", "f", false, "go on until the run has ended")
	return withRemoteRuns(cmd, func(c *client.Client, id api.InstanceID, run string) error {
		view.run = run
		return printLog(cmd, c, id, view)
	})
}

func newWorkspaceCancel() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cancel ORG/NAME RUN",
		Short: "Stop a remote run, or discard its plan",
		Long: `Stop a remote run. One that is queued is called off, and a plan that waits for its answer is discarded.
An apply that has begun is interrupted once, and saves its state. RUN is its name or its number.`,
	}
	return withRemoteRuns(cmd, func(c *client.Client, id api.InstanceID, run string) error {
		done, err := client.Call(cmd.Context(), c, api.CancelRemoteRun, api.CancelRemoteParams{InstanceID: id, Run: run})
		if err != nil {
			return err
		}
		if !done.Changed {
			return command.Report(cmd, done, "That run of %s has ended, or is being cancelled already.", id)
		}
		return command.Report(cmd, done, "Cancelled the run of %s.", id)
	})
}
