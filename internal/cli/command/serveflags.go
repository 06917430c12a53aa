package command

import (
	"slices"

	"github.com/spf13/cobra"

	"tfstate/internal/config"
)

// clientOnlyFlags are inherited by every command, but mean nothing to one that takes the settings of serve.
var clientOnlyFlags = []string{"server", "token", "ca-file"}

// ignoredFlags are like those, but the first release took them in silence, so they get only a warning.
var ignoredFlags = []string{"client-certificate", "client-key"}

// AddServeFlags gives a command the flags of serve.
func AddServeFlags(cmd *cobra.Command) *cobra.Command {
	config.AddFlags(cmd.Flags())
	// Flags of its own with these names keep the inherited ones out of the help.
	for _, flag := range slices.Concat(clientOnlyFlags, ignoredFlags) {
		cmd.Flags().String(flag, "", "")
		cmd.Flag(flag).Hidden = true
	}
	return cmd
}

// LoadServeConfig returns the settings of a command that has AddServeFlags.
func LoadServeConfig(cmd *cobra.Command) (*config.Config, error) {
	for _, flag := range clientOnlyFlags {
		if cmd.Flags().Changed(flag) {
			return nil, UsageError(cmd, "--%s is for commands that talk to a server", flag)
		}
	}
	for _, flag := range ignoredFlags {
		if cmd.Flags().Changed(flag) {
			Say(cmd, "warning: --%s has no effect here; auth.client_certificates has a server take certificates", flag)
		}
	}
	return config.Load(cmd.Flags())
}
