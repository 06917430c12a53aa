package chaincmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/client"
)

func newPause() *cobra.Command {
	cmd := &cobra.Command{Use: "pause NAME", Short: "Start no more runs, not even a destroy; an active run goes on"}
	return withChange(cmd, change{
		done:      "Paused %s.",
		unchanged: "%s is paused already.",
		send: func(c *client.Client, id api.InstanceID) (api.Done, error) {
			return client.Call(cmd.Context(), c, api.PauseChain, id)
		},
	})
}
