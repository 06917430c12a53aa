// Package servecmd holds the commands that run a member and look after its machine: serve, reload and doctor.
// The work is done in packages daemon and doctor.
package servecmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/daemon"
)

// Serve returns `tfstate serve`.
func Serve() *cobra.Command {
	return command.AddServeFlags(&cobra.Command{
		Use:   "serve",
		Short: "Run a server, alone or as a member of a cluster",
		Long: `Run a server, alone or as a member of a cluster. With no settings it is a complete
backend on 127.0.0.1:14443, with TLS, tokens and encryption.

A setting comes from its flag, else from its variable (TFSTATE_LIMITS_STATE_SIZE
for limits.state_size), else from the --config file.`,
		Example: `  tfstate serve
  tfstate serve --listen :14443
  tfstate serve --name a --key-file cluster.key --members a=10.0.0.1:14443,b=10.0.0.2:14443,c=10.0.0.3:14443`,
		Args: command.ArgsFromUseLine,
		RunE: func(cmd *cobra.Command, _ []string) error {
			err := serve(cmd)
			return command.ServiceFailure(cmd, err)
		},
	})
}

func serve(cmd *cobra.Command) error {
	cfg, err := command.LoadServeConfig(cmd)
	if err != nil {
		return err
	}
	return daemon.Run(cmd.Context(), cfg, command.Version(cmd), cmd.ErrOrStderr())
}
