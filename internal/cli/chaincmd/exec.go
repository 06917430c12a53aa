package chaincmd

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/cli/command"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/child"
	"tfstate/internal/terraform/tfconfig"
)

func newExec() *cobra.Command {
	cmd := withFileFlags(&cobra.Command{
		Use:   "exec FILE MODULE -- COMMAND [ARGUMENT...]",
		Short: "Run tofu, terraform or a script in one module",
		Long: `Run a command in a module as a plan would find it: initialised, and with its state, variables,
secrets and environment. The instance is locked meanwhile. The exit status is the command's own.

The command runs in a copy of the module, so give it absolute paths for files that you want to keep.
What it prints is not masked, and no policy checks what it does.`,
		Example: `  tfstate chain exec chain.yaml db --instance prod -- tofu import postgresql_role.app app
  tfstate chain exec chain.yaml db --instance prod -- tofu state list`,
		RunE: runExec,
	})
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if cmd.ArgsLenAtDash() != 2 || len(args) < 3 {
			return command.UsageError(cmd, "usage: tfstate chain exec FILE MODULE -- COMMAND")
		}
		return nil
	}
	cmd.Flag("json").Hidden = true // the output is the command's
	addRunnerFlags(cmd)
	return cmd
}

func runExec(cmd *cobra.Command, args []string) error {
	module, argv := args[1], args[2:]
	file, err := readFile(cmd, args[0])
	if err != nil {
		return err
	}
	if err := file.keepChainOf(module); err != nil {
		return err
	}
	conn, err := command.ConnectToAnyStore(cmd)
	if err != nil {
		return err
	}
	defer conn.Close()
	run := &localRun{cmd: cmd, file: file, conn: conn, show: func(event api.Event) { showBeforeCommand(cmd, event) }}
	if err := run.setUpRunner(); err != nil {
		return err
	}
	all, err := run.prepare(cmd.Context())
	if err != nil {
		return err
	}

	ctx, interrupt := context.WithCancelCause(context.WithoutCancel(cmd.Context()))
	defer interrupt(nil)
	user := userCommand{cmd: cmd, interrupt: interrupt}
	user.stopFollowing = context.AfterFunc(cmd.Context(), func() { interrupt(context.Cause(cmd.Context())) })
	local := run.inStages(ctx, all[0].InstanceID, api.RunExec)
	local.Detail = "module " + module + ", " + describeCommand(argv)
	_, err = local.Perform(ctx, func(checked *runner.Runner) ([]api.ModuleResult, error) {
		return checked.Exec(ctx, all[0], runner.Command{Module: module, Args: argv, Run: user.run}, run.flags.Options)
	})
	// A command that has failed has said why.
	if user.status != 0 {
		return command.ExitStatus(user.status)
	}
	return err
}

// showBeforeCommand keeps standard output for the command.
func showBeforeCommand(cmd *cobra.Command, event api.Event) {
	switch event.Type {
	case api.EventWarning:
		command.Say(cmd, "warning: %s", event.Message)
	case api.EventLog:
		command.Say(cmd, "%s", event.Message)
	}
}

// userCommand runs the command on the user's terminal.
type userCommand struct {
	cmd       *cobra.Command
	interrupt func(error)
	// stopFollowing ends the time in which every Ctrl-C interrupts the run.
	stopFollowing func() bool
	status        int
}

func (u *userCommand) run(ctx context.Context, process *exec.Cmd) error {
	sharedTerminal := command.IsTerminal(os.Stdin)
	reach := child.Group
	if sharedTerminal {
		reach = child.Terminal
	}
	held := command.HoldSignals(u.cmd, command.SignalOptions{SharedTerminal: sharedTerminal, Tell: func(string) {}})
	u.stopFollowing()
	context.AfterFunc(held, func() { u.interrupt(context.Cause(held)) })

	process.Stdin, process.Stdout, process.Stderr = os.Stdin, os.Stdout, os.Stderr
	err := child.Run(ctx, process, reach)
	if process.ProcessState != nil {
		u.status = child.ExitCode(process.ProcessState)
	}
	if u.status != 0 {
		return problem.New(problem.Conflict, "the command ended with the status %d", u.status)
	}
	return err
}

var subcommand = lazyregexp.New(`^[a-z][a-z-]{0,19}$`)

// describeCommand is for the audit log. It leaves out the arguments, which may hold a secret.
func describeCommand(argv []string) string {
	words := []string{filepath.Base(argv[0])}
	if words[0] != tfconfig.Tofu && words[0] != tfconfig.Terraform {
		return words[0]
	}
	for _, arg := range argv[1:] {
		if !subcommand().MatchString(arg) {
			break
		}
		words = append(words, arg)
		if arg != "state" {
			break
		}
	}
	return strings.Join(words, " ")
}
