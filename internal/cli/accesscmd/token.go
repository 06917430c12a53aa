// Package accesscmd holds the commands about who may do what, and who has done it: token, session, whoami and audit.
// Token lists the commands under `tfstate token`.
package accesscmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
)

// Token returns `tfstate token`.
func Token() *cobra.Command {
	return command.Group("token", "Create, list and revoke tokens",
		newTokenCreate(),
		newTokenList(),
		newTokenRevoke(),
		newTokenPrint(),
	)
}
