package chaincmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
)

func newReject() *cobra.Command {
	cmd := &cobra.Command{Use: "reject NAME", Short: "Throw away the plan that awaits approval"}
	digest := cmd.Flags().String("plan", "", "reject it only if its `digest` begins like this")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error { return command.RequireFilled(cmd, "plan") }
	return withChange(cmd, change{
		done:      "Rejected the plan of %s.",
		unchanged: "%s has no plan.",
		send: func(c *client.Client, id api.InstanceID) (api.Done, error) {
			return client.Call(cmd.Context(), c, api.RejectChain, api.RejectParams{InstanceID: id, Plan: *digest})
		},
	})
}
