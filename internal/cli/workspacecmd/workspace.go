// Package workspacecmd holds the commands under `tfstate workspace`, one to a file. Workspace lists them.
package workspacecmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

// Workspace returns `tfstate workspace`.
func Workspace() *cobra.Command {
	cmd := command.Group("workspace", "See and set the workspaces of the cloud block", newList(), newShow(), newSet(), newRm())
	cmd.Long = `The cloud block and backend "remote" keep their states in workspaces. The workspace NAME of the
organization ORG is the state ORG/NAME, so the commands under "tfstate state" work on it too.

  terraform {
    cloud {
      hostname     = "tfstate.example.com:14443"
      organization = "acme"
      workspaces { name = "network" }
    }
  }`
	return cmd
}

// withWorkspace completes a command whose one argument is ORG/NAME.
func withWorkspace(cmd *cobra.Command, run func(c *client.Client, name api.StateName) error) *cobra.Command {
	cmd.Args = command.ArgsFromUseLine
	cmd.ValidArgsFunction = command.CompleteStates
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := api.ParseWorkspaceName(args[0])
		if err != nil {
			return err
		}
		return command.UseClient(cmd, func(c *client.Client) error { return run(c, name) })
	}
	return command.AddJSONFlag(cmd)
}
