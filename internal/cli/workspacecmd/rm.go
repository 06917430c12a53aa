package workspacecmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newRm() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "rm ORG/NAME",
		SuggestFor: []string{"delete", "remove"},
		Short:      "Remove a workspace's settings, and delete its state",
		Long: `Remove a workspace's settings, and delete its state. Its infrastructure stays.
"tfstate state restore" brings back the state, but not the settings.`,
	}
	return withWorkspace(cmd, func(c *client.Client, name api.StateName) error {
		describe := func() (string, error) {
			w, err := client.Call(cmd.Context(), c, api.GetWorkspace, api.OfState(name))
			if problem.KindOf(err) == problem.Moved {
				return "its state has been moved", nil // The settings are still under this name.
			}
			return "its state is " + describeState(w.State), err
		}
		if err := command.ConfirmUnchanged(cmd, describe, "Remove workspace %s? Terraform will no longer know its resources.", name); err != nil {
			return err
		}
		done, err := client.Call(cmd.Context(), c, api.DeleteWorkspace, api.OfState(name))
		if err != nil {
			return err
		}
		if !done.Changed {
			return command.Report(cmd, done, "There is no workspace named %s.", name)
		}
		return command.Report(cmd, done, "Removed workspace %s.", name)
	})
}
