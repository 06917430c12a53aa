package chaincmd

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newForget() *cobra.Command {
	return withFileFlags(&cobra.Command{
		Use:   "forget FILE MODULE",
		Short: "Stop managing a module, and destroy nothing",
		Long: `Drop the record of a module's last apply. Its resources and its state stay as they are, and the chain
no longer destroys them. Another module may then take that state over. Take the module out of the
file first, or its next apply records it again. In place of FILE, the chain's name will do.`,
		Example: "  tfstate chain forget platform/prod db",
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := readFileOrName(cmd, args[0])
			if err != nil {
				return err
			}
			if len(file.chains) > 1 {
				return command.UsageError(cmd, "%s holds several chains, so give the name of one in its place", file.Path)
			}
			conn, err := command.ConnectToAnyStore(cmd)
			if err != nil {
				return err
			}
			defer conn.Close()
			return forget(cmd, conn.Client, file.chains[0].InstanceID, args[1])
		},
	})
}

func forget(cmd *cobra.Command, c *client.Client, id api.InstanceID, module string) error {
	var record api.AppliedModule
	describe := func() (_ string, err error) {
		record, err = appliedModule(cmd, c, id, module)
		return record.Actor + " has applied it at " + command.LocalTime(record.Time), err
	}
	if _, err := describe(); err != nil {
		return err
	}
	if err := command.ConfirmUnchanged(cmd, describe, "Forget module %s of %s? The chain can then no longer destroy it.", module, id); err != nil {
		return err
	}
	if err := (&runner.Runner{Client: c}).Forget(cmd.Context(), id, module); err != nil {
		return err
	}
	return command.Report(cmd, api.Done{Changed: true}, "Forgot module %s. Its state stays, as %s.", module, cmp.Or(record.State, id.State(module)))
}

func appliedModule(cmd *cobra.Command, c *client.Client, id api.InstanceID, module string) (api.AppliedModule, error) {
	instance, err := client.Call(cmd.Context(), c, api.GetInstance, id)
	if err != nil {
		return api.AppliedModule{}, err
	}
	var names []string
	for _, record := range instance.Modules {
		names = append(names, record.Name)
	}
	if !slices.Contains(names, module) {
		return api.AppliedModule{}, problem.New(problem.NotFound, "%s has no applied module %.100q", id, module).
			Hint("%s", chain.Suggest(module, names, "its applied modules are"))
	}
	return instance.Modules[slices.Index(names, module)], nil
}
