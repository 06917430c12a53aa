// Package modulecmd holds the commands under `tfstate module`, one to a file. Module lists them.
package modulecmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
)

// Module returns `tfstate module`.
func Module() *cobra.Command {
	cmd := command.Group("module", "Publish modules to the cluster's registry", newPublish(), newList(), newRm())
	cmd.Long = `Every member is a module registry. A configuration calls a published module by a member's address:

  module "network" {
    source  = "tfstate.example.com:14443/acme/network/vsphere"
    version = "~> 1.4"
  }

In a chain, the host localterraform.com stands for whichever cluster runs it.`
	return cmd
}
