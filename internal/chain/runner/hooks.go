package runner

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// This file runs a module's hooks.

// maxEnvFile limits what one command writes to $TFSTATE_ENV_FILE.
const maxEnvFile = 1 << 20

// runHook runs a hook's commands in turn, until one fails. Env has further entries for their environment.
func (j *job) runHook(ctx context.Context, hook chain.Hook, env ...string) error {
	for _, command := range j.inputs.Hooks[hook] {
		j.log(j.hide(fmt.Sprintf("Running the hook %s: %s", hook, command)))
		if err := j.runHookCommand(ctx, command, env); err != nil {
			return fmt.Errorf("the hook %s: %w", hook, err)
		}
	}
	return nil
}

// runHookWithPlan is runHook for a hook that is shown the plan file. What is applied must be what has been checked.
func (j *job) runHookWithPlan(ctx context.Context, hook chain.Hook) error {
	if len(j.inputs.Hooks[hook]) == 0 {
		return nil
	}
	before, err := os.ReadFile(j.planFile())
	if err != nil {
		return err
	}
	if err := j.runHook(ctx, hook, "TFSTATE_PLAN_FILE="+j.planFile()); err != nil {
		return err
	}
	if after, _ := os.ReadFile(j.planFile()); !bytes.Equal(before, after) {
		return problem.New(problem.Invalid, "the hook %s has changed $TFSTATE_PLAN_FILE", hook).Hint("have it write to another file")
	}
	return nil
}

// hooksToCome words the hooks that an apply of the job's plan may run, for whoever is to approve it.
func (j *job) hooksToCome() (lines []string) {
	for _, hook := range []chain.Hook{chain.BeforeApply, chain.AfterApply, chain.OnFailure} {
		commands := j.inputs.Hooks[hook]
		if len(commands) == 0 || hook == chain.AfterApply && j.destroying {
			continue
		}
		line := j.hide(fmt.Sprintf("%s: %s", hook, strings.Join(commands, "; ")))
		lines = append(lines, problem.Shorten(line, api.MaxHookLine))
	}
	return lines
}

func (j *job) runHookCommand(ctx context.Context, command string, env []string) error {
	envFile := j.scratchPath("hook.env")
	if err := os.WriteFile(envFile, nil, 0o600); err != nil {
		return err
	}
	path, err := j.engineOnPath()
	if err != nil {
		return err
	}
	// The shell replaces ${instance} itself, so no name can become a part of the command.
	env = append(env, path, "TFSTATE_ENV_FILE="+envFile, "TFSTATE_OPERATION="+j.operation(),
		"TFSTATE_CHAIN="+j.id.Chain, "TFSTATE_INSTANCE="+j.id.Instance, "TFSTATE_MODULE="+j.name, "instance="+j.id.Instance)
	output, runErr := j.engine.RunShell(ctx, command, env)
	// The output is logged only now, since it may show a value that the command has put in the file.
	if err := j.addHookEnv(envFile); err != nil {
		j.log("Its output is left out, since it may hold a secret.")
		return errors.Join(runErr, err)
	}
	for _, line := range output {
		j.log(j.hide(line))
	}
	return runErr
}

func (j *job) operation() string {
	switch {
	case j.onlyPlans():
		return api.RunPlan
	case j.destroying:
		return api.RunDestroy
	case j.executing:
		return api.RunExec
	}
	return api.RunApply
}

// addHookEnv adds what a command has written to the engine's environment, and masks it.
func (j *job) addHookEnv(file string) error {
	text, err := textfile.ReadUpTo("$TFSTATE_ENV_FILE", file, maxEnvFile)
	if err != nil {
		return err
	}
	entries, err := parseEnvFile(string(text))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := chain.CheckEnv(entry.Name, entry.Value); err != nil {
			return err
		}
		if !j.record.OwnBackend && (choosesState(entry.Name) || isHTTPCredential(entry.Name)) {
			return problem.New(problem.Invalid, "it sets %s, which is for tfstate to set", entry.Name)
		}
		j.masker.Add(entry.Value)
		j.engine.Env = append(j.engine.Env, entry.Name+"="+entry.Value)
	}
	return nil
}

// parseEnvFile reads lines of NAME=VALUE, and NAME<<END followed by the lines of a value and by END.
// A value is taken as it is, with any quotes. The errors quote nothing of the file.
func parseEnvFile(text string) (entries []chain.Env, err error) {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		line := strings.TrimPrefix(lines[i], "export ")
		name, value, isPair := strings.Cut(line, "=")
		longName, end, isLong := strings.Cut(line, "<<")
		switch {
		case strings.TrimSpace(line) == "" || strings.HasPrefix(line, "#"):
		case isPair && chain.IsEnvName(name):
			entries = append(entries, chain.Env{Name: name, Value: value})
		case isLong && chain.IsEnvName(longName) && slices.Contains(lines[i+1:], end):
			length := slices.Index(lines[i+1:], end)
			entries = append(entries, chain.Env{Name: longName, Value: strings.Join(lines[i+1:][:length], "\n")})
			i += length + 1
		default:
			return nil, problem.New(problem.Invalid, "line %d of $TFSTATE_ENV_FILE is not NAME=VALUE", i+1).
				Hint("for a value of several lines, write NAME<<END, the lines, and END")
		}
	}
	return entries, nil
}

// runAfterApply also runs the hook if there was nothing to apply, but the last apply did not succeed.
// Otherwise a failed smoke test would pass by being tried again.
func (j *job) runAfterApply(ctx context.Context) error {
	lastFailed := j.last.Name != "" && j.last.Progress != api.ProgressDone
	isDue := j.result.Status == api.ModuleApplied || lastFailed && !j.onlyPlans()
	if !isDue || len(j.inputs.Hooks[chain.AfterApply]) == 0 {
		return nil
	}
	j.step = api.StepApply
	return j.runHook(ctx, chain.AfterApply)
}

// runOnFailure must come before the engine is closed. The hook's own failure is only a warning.
func (j *job) runOnFailure(ctx context.Context, result api.ModuleResult) {
	// The failure of a module that follows an unapplied one only makes it wait.
	willWait := j.provisional && !j.PlanOnly
	if result.Status != api.ModuleFailed || j.engine.Dir == "" || willWait || ctx.Err() != nil {
		return
	}
	if err := j.runHook(ctx, chain.OnFailure, "TFSTATE_FAILED_STEP="+result.Step); err != nil {
		j.warn(j.name, "%s", j.hide(err.Error()))
	}
}
