package backendcmd

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/child"
	"tfstate/internal/terraform/gateway"
)

// Exec returns `tfstate exec`.
func Exec() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec NAME -- COMMAND [ARGUMENT...]",
		Short: "Run terraform, tofu or a script against a state",
		Long: `Run a command whose Terraform uses the named state. The configuration needs only

  terraform {
    backend "http" {}
  }

The command talks to a gateway on this machine, which fails over between the members, says
why a request was refused, and keeps the lock alive, so that a killed run's lock frees itself.
The exit status is the command's own.`,
		Example:           "  tfstate exec prod/network -- tofu init\n  tfstate exec prod/network -- tofu apply",
		ValidArgsFunction: command.CompleteStates,
		Args:              checkExecArgs,
		RunE:              runExec,
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return problem.New(problem.Invalid, "%w", err).Hint("put -- before the command: tfstate exec NAME -- tofu apply -auto-approve")
	})
	command.AddRetryFlag(cmd)
	return cmd
}

// checkExecArgs wants a name and a command. The -- may be left out, but can only stand between those two.
func checkExecArgs(cmd *cobra.Command, args []string) error {
	misplacedDash := cmd.ArgsLenAtDash() != -1 && cmd.ArgsLenAtDash() != 1
	if len(args) < 2 || misplacedDash {
		return command.UsageError(cmd, "usage: tfstate exec NAME -- COMMAND")
	}
	return nil
}

func runExec(cmd *cobra.Command, args []string) error {
	name, err := api.ParseStateName(args[0])
	if err != nil {
		return err
	}
	conn, err := command.Connect(cmd)
	if err != nil {
		return err
	}
	defer conn.Close()

	argv := args[1:]
	// A context would kill the process outright. child.Run interrupts it, so that it can save its state.
	process := exec.CommandContext(context.Background(), argv[0], argv[1:]...) //nolint:gosec // running it is the job
	if process.Err != nil {
		return problem.New(problem.Invalid, "cannot run %q: %w", argv[0], errors.Unwrap(process.Err)).Hint("install it, or give its path")
	}
	bypassesGateway, err := checkBeforeRun(cmd, conn, name, argv)
	if err != nil {
		return err
	}
	return runWithGateway(cmd, conn, name, process, bypassesGateway)
}

// checkBeforeRun finds a wrong backend, address, token or grant before the command does something that it cannot save.
func checkBeforeRun(cmd *cobra.Command, conn *command.Connection, name api.StateName, argv []string) (bypassesGateway bool, err error) {
	servers := conn.Servers
	if conn.Local != nil {
		servers = []string{conn.Local.URL, conn.Local.PublicURL}
	}
	bypassesGateway, err = checkBackend(argv, name, servers)
	if err != nil {
		return false, err
	}
	if bypassesGateway {
		command.Say(cmd, "tfstate: the backend block names a member, so this run has no failover and no heartbeat; an empty block has both")
	}
	_, err = client.Call(cmd.Context(), conn.Client, api.GetState, api.OfState(name))
	if problem.KindOf(err) == problem.NotFound {
		return bypassesGateway, nil
	}
	return bypassesGateway, err
}

// runWithGateway runs the process, and returns its exit status as a command.ExitStatus.
func runWithGateway(cmd *cobra.Command, conn *command.Connection, name api.StateName, process *exec.Cmd, bypassesGateway bool) error {
	retrying, err := conn.RetryingClient(cmd)
	if err != nil {
		return err
	}
	sharedTerminal := command.IsTerminal(os.Stdin)
	reach := child.Group
	if sharedTerminal {
		reach = child.Terminal
	}
	ctx := command.HoldSignals(cmd, command.SignalOptions{SharedTerminal: sharedTerminal, Tell: func(string) {}})
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)

	scratch, err := os.MkdirTemp("", "tfstate-exec-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	trust, err := gateway.Trust(conn.Authority, os.Getenv, scratch)
	if err != nil {
		return err
	}
	stateGateway, err := gateway.Open(cmd.Context(), gateway.Config{
		Client: retrying,
		Name:   name,
		Report: func(err error) { command.PrintError(cmd, err) },
		Lost: func(err error) {
			command.PrintError(cmd, fmt.Errorf("%w; interrupting %s", err, process.Args[0]))
			interrupt(err)
		},
	})
	if err != nil {
		return err
	}
	process.Env = environment(os.Environ(), slices.Concat(trust, stateGateway.Env()), bypassesGateway)
	process.Stdin, process.Stdout, process.Stderr = os.Stdin, os.Stdout, os.Stderr
	runErr := child.Run(ctx, process, reach)
	stateGateway.Close()

	writes := stateGateway.Writes()
	if writes.Failed && !writes.Kept {
		command.PrintError(cmd, lostWrite(name))
	}
	if process.ProcessState == nil { // it never started
		return runErr
	}
	return command.ExitStatus(child.ExitCode(process.ProcessState))
}

// environment replaces the inherited settings of the http backend with the gateway's.
// A run that bypasses the gateway has to wait out an outage by itself, so its retries are left alone.
func environment(inherited, ofGateway []string, bypassesGateway bool) []string {
	isLeftAlone := func(entry string) bool {
		return bypassesGateway && strings.HasPrefix(entry, gateway.EnvPrefix+"RETRY_")
	}
	isReplaced := func(entry string) bool { return strings.HasPrefix(entry, gateway.EnvPrefix) && !isLeftAlone(entry) }
	return slices.Concat(slices.DeleteFunc(slices.Clone(inherited), isReplaced), slices.DeleteFunc(slices.Clone(ofGateway), isLeftAlone))
}

func lostWrite(name api.StateName) error {
	const hint = "Terraform leaves it as errored.tfstate; before any other run, store that with `tfstate state push %s errored.tfstate`"
	return problem.New(problem.Conflict, "the last write to %s was not stored", name).Hint(hint, name.Arg())
}
