package chaincmd

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/progress"
)

// runFlags are the choices of plan, apply and destroy.
type runFlags struct {
	runner.Options
	destroy          bool
	autoApprove      bool
	detailedExitCode bool
	plain            bool
	override         string
}

// newCommand returns a command with the flags that all three have.
func (f *runFlags) newCommand(use, short string) *cobra.Command {
	cmd := withFileFlags(&cobra.Command{
		Use:   use,
		Short: short,
		RunE:  func(cmd *cobra.Command, args []string) error { return runLocally(cmd, *f, args[0]) },
	})
	flags := cmd.Flags()
	addOnlyFlag(cmd)
	flags.IntVar(&f.Parallelism, "parallelism", runner.DefaultParallelism, "how many `modules` may run at once")
	addReinitFlag(cmd)
	flags.BoolVar(&f.AllowEmptyState, "allow-empty-state", false, "run a module with an empty state, although it seems to have a state elsewhere")
	flags.BoolVar(&f.plain, "plain", false, "print every module's log, also on a terminal")
	if !f.PlanOnly {
		flags.BoolVar(&f.autoApprove, "auto-approve", false, "do not ask before applying a plan")
		addOverrideFlag(cmd, &f.override)
	}
	addRunnerFlags(cmd)
	return cmd
}

// addRunnerFlags adds the flags of every command that starts an engine.
func addRunnerFlags(cmd *cobra.Command) {
	cmd.Flags().String("lock-timeout", "", "wait this `duration` for another run, and for each state's lock ($TFSTATE_LOCK_TIMEOUT)")
	command.AddRetryFlag(cmd)
	addMirrorFlags(cmd)
}

// check refuses flags that contradict each other.
func (f *runFlags) check(cmd *cobra.Command) error {
	if f.Parallelism < 1 || f.Parallelism > chain.MaxModules {
		return command.UsageError(cmd, "--parallelism must be from 1 to %d", chain.MaxModules)
	}
	for _, name := range []string{"plan-json", "override"} {
		if cmd.Flag(name) == nil {
			continue
		}
		if err := command.RequireFilled(cmd, name); err != nil {
			return err
		}
	}
	given := cmd.Flags().Changed
	isPartial := given("target") || command.BoolFlag(cmd, "refresh-only")
	switch {
	case f.destroy && (isPartial || given("replace")):
		return command.UsageError(cmd, "a destroy takes whole modules, which --only chooses; `tfstate chain exec` can destroy one resource")
	case f.Prune && isPartial:
		return command.UsageError(cmd, "--prune cannot go with --target or --refresh-only")
	}
	return nil
}

// kind is that of the run.
func (f *runFlags) kind() string {
	switch {
	case f.PlanOnly:
		return api.RunPlan
	case f.destroy:
		return api.RunDestroy
	}
	return api.RunApply
}

// addApplyFlags adds the flags that plan and apply have, and destroy does not.
func (f *runFlags) addApplyFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVar(&f.Changed, "changed", false, "skip the modules whose source, inputs and state have not changed since their last success")
	flags.BoolVar(&f.Prune, "prune", false, "destroy the modules that are no longer in the file")
	addResourceFlags(cmd)
	addNewLayoutFlag(cmd)
}

// consoleOptions says how the run is shown.
func (f *runFlags) consoleOptions(cmd *cobra.Command) progress.Options {
	opts := progress.Options{
		Stdout:   cmd.OutOrStdout(),
		Stderr:   cmd.ErrOrStderr(),
		JSON:     command.WantsJSON(cmd),
		Asking:   !f.PlanOnly && !f.autoApprove && !command.BoolFlag(cmd, "yes"),
		PlanOnly: f.PlanOnly,
	}
	if !command.TakesEscapeCodes(os.Stdout) || !command.TakesEscapeCodes(os.Stderr) {
		return opts
	}
	opts.Color = command.WantsColor()
	if !f.plain {
		opts.Size = terminalSize
	}
	return opts
}

func terminalSize() (columns, rows int) {
	columns, rows, _ = term.GetSize(int(os.Stdout.Fd())) // a terminal may not know its size
	return cmp.Or(columns, 80), cmp.Or(rows, 24)
}
