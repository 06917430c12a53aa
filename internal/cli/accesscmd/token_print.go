package accesscmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/cli/profile"
	"tfstate/internal/problem"
)

func newTokenPrint() *cobra.Command {
	return &cobra.Command{
		Use:     "print",
		Short:   "Print the token that `tfstate login` has saved",
		Long:    "Print the token that `tfstate login` has saved. Terraform's http backend reads no credentials file, so it needs this.",
		Example: "  export TF_HTTP_PASSWORD=$(tfstate token print)",
		Args:    command.ArgsFromUseLine,
		RunE: func(cmd *cobra.Command, _ []string) error {
			saved, err := profile.Load()
			if err != nil {
				return err
			}
			if !saved.Exists() {
				return problem.New(problem.Invalid, "you are not logged in").Hint("run `tfstate login URL`")
			}
			return command.PrintLine(cmd, "%s", saved.Token)
		},
	}
}
