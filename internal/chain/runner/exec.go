package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/tfconfig"
)

// varLinkPrefix begins the names of the links through which any command finds the module's values.
// They sort after the module's own tfvars files, and so win over those.
const varLinkPrefix = "~tfstate-"

// Command is what Exec runs.
type Command struct {
	Module string
	Args   []string
	// Run runs the process, whose folder and environment are set. It must interrupt it when ctx ends, and wait for it.
	Run func(ctx context.Context, process *exec.Cmd) error
}

// Exec runs a command in a module's folder, once that is initialised, with the module's values and environment.
// The one result has the status applied if the command has written the state.
func (r *Runner) Exec(ctx context.Context, p *Prepared, command Command, opts Options) ([]api.ModuleResult, error) {
	program := command.Args[0]
	if (program == tfconfig.Terraform || program == tfconfig.Tofu) && program != p.ChosenEngine {
		return nil, problem.New(problem.Invalid, "%s runs with %s, and not with %s", p.InstanceID, p.ChosenEngine, program).
			Hint("write %s after the --, or set `engine` in the file", p.ChosenEngine)
	}
	run := r.newRun(p.InstanceID, opts)
	run.file = p.Chain
	return run.withLocks(ctx, "exec", func(ctx context.Context) ([]api.ModuleResult, error) {
		if err := run.preflight(ctx, p, []string{command.Module}); err != nil {
			return nil, err
		}
		run.assignCopies(p)
		j := run.newJob(command.Module)
		j.executing = true
		result := j.finish(ctx, j.exec(ctx, p, command))
		result.Name = command.Module
		return []api.ModuleResult{result}, nil
	})
}

func (j *job) exec(ctx context.Context, p *Prepared, command Command) error {
	m := p.Module(j.name)
	j.setSource(p, m)
	if _, err := j.gatherInputs(ctx, p, m); err != nil {
		return err
	}
	if err := j.initForCommand(ctx); err != nil {
		return err
	}
	process, err := j.processOf(command.Args)
	if err != nil {
		return err
	}
	j.beginStep(api.StepExec)
	j.setApplying(true)
	lockedCtx, stop := j.whileStateLocked(ctx)
	defer stop()
	runErr := command.Run(lockedCtx, process)
	j.result.Status = api.ModuleUnchanged
	if j.gateway == nil || j.gateway.Writes().Version != nil {
		j.result.Status = api.ModuleApplied
	}
	if err := j.checkStateSaved(context.WithoutCancel(ctx)); err != nil {
		j.warnOf(j.name, err) // The command's own failure may be all else that the user sees.
		return &unsavedStateError{err}
	}
	return runErr
}

// initForCommand does all that would come before a plan.
func (j *job) initForCommand(ctx context.Context) error {
	if err := j.resolveInputs(); err != nil {
		return err
	}
	if err := j.setFingerprint(); err != nil {
		return err
	}
	if err := j.pinProviders(ctx); err != nil {
		return err
	}
	if err := j.openForInit(ctx); err != nil {
		return err
	}
	// The init is forced, because no plan will run that could notice that one is due.
	err := j.withFittingEngine(ctx, func() error {
		_, err := j.updateWorkingCopy(ctx, true)
		return err
	})
	if err != nil {
		return err
	}
	if err := j.runHook(ctx, chain.BeforePlan); err != nil {
		return err
	}
	return j.linkVarFiles()
}

// linkVarFiles has the engine load by itself what a plan is given as -var-file. The values stay in the scratch folder.
func (j *job) linkVarFiles() (err error) {
	for i, arg := range j.varFileArgs() {
		file := strings.TrimPrefix(arg, varFileFlag)
		name := fmt.Sprintf("%s%03d.auto.tfvars", varLinkPrefix, i)
		if strings.HasSuffix(file, ".json") {
			name += ".json"
		}
		err = errors.Join(err, os.Symlink(file, filepath.Join(j.engine.Dir, name)))
	}
	return err
}

// processOf returns the command, to be run by a person who can answer its questions.
func (j *job) processOf(args []string) (*exec.Cmd, error) {
	path, err := j.engineOnPath()
	if err != nil {
		return nil, err
	}
	env := slices.DeleteFunc(slices.Concat(j.engine.Env, []string{path}), func(entry string) bool { return slices.Contains(unattendedEnv, entry) })
	// The shell finds the program on the module's PATH, where os/exec would look on ours.
	process := exec.CommandContext(context.Background(), "/bin/sh", append([]string{"-c", `exec "$@"`, "tfstate"}, args...)...) //nolint:gosec // running it is the job
	process.Dir = j.engine.Dir
	process.Env = env
	return process, nil
}
