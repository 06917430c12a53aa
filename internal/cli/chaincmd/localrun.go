package chaincmd

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/worker"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/progress"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/gateway"
)

// localRun is one plan, apply, destroy or exec of a file's chains, on this machine.
type localRun struct {
	cmd   *cobra.Command
	flags runFlags
	file  *chainFile
	conn  *command.Connection
	// console is nil for exec, which shows events in a way of its own.
	console *progress.Console
	show    func(api.Event)
	runner  *runner.Runner
}

// job runs one of the file's chains.
type job func(context.Context) ([]api.ModuleResult, error)

func runLocally(cmd *cobra.Command, flags runFlags, arg string) error {
	if err := flags.check(cmd); err != nil {
		return err
	}
	read := readFile
	if flags.destroy {
		read = readFileOrName
	}
	file, err := read(cmd, arg)
	if err != nil {
		return err
	}
	flags.Options = flags.With(file.options, file.moduleNames())
	flags.Vars = file.given.Vars

	conn, err := command.ConnectToAnyStore(cmd)
	if err != nil {
		return err
	}
	defer conn.Close()
	display := flags.consoleOptions(cmd)
	display.Several = len(file.chains) > 1
	console := progress.New(display)
	defer console.Close()

	run := &localRun{cmd: cmd, flags: flags, file: file, conn: conn, console: console, show: console.Show}
	run.announceStore()
	if err := run.setUpRunner(); err != nil {
		return err
	}
	jobs, err := run.jobs(cmd.Context())
	if err != nil {
		return err
	}
	ctx := command.HoldSignals(cmd, command.SignalOptions{Tell: func(message string) { run.tell(api.EventWarning, message) }})
	return run.runAll(ctx, jobs)
}

// tell shows an event that is the command's own, and not a module's.
func (r *localRun) tell(eventType, message string) {
	r.show(api.Event{Time: time.Now().UTC(), Type: eventType, Message: message})
}

func (r *localRun) announceStore() {
	description := r.conn.Describe(r.cmd)
	r.tell(api.EventStore, description)
	if command.WantsJSON(r.cmd) { // the event has gone to stdout, where a person may not be looking
		command.Say(r.cmd, "%s", description)
	}
}

func (r *localRun) setUpRunner() error {
	var defaultLockTimeout time.Duration
	if r.conn.StartedMember {
		// Any lock in a store that was not running belongs to a dead run. Its lease has only now begun to run out.
		defaultLockTimeout = 2 * gateway.LockTTL
	}
	lockTimeout, err := command.DurationSetting(r.cmd, "lock-timeout", defaultLockTimeout)
	if err != nil {
		return err
	}
	r.flags.LockTimeout = lockTimeout
	retrying, err := r.conn.RetryingClient(r.cmd)
	if err != nil {
		return err
	}
	host := r.file.host
	host.Authority = r.conn.Authority
	r.runner = &runner.Runner{Host: host, Client: retrying, Emit: r.show, Approve: r.approve}
	return nil
}

// approve shows a module's plan and asks about it, unless the user has approved all plans beforehand.
func (r *localRun) approve(ctx context.Context, proposal runner.Proposal) error {
	if !r.console.Asking {
		return nil
	}
	question := "Apply this plan to module %s (%s)?"
	if proposal.Destroys {
		question = "Destroy module %s (%s)?"
	}
	return r.console.Ask(proposal.Module, func() error {
		declined := problem.New(problem.Invalid, "not confirmed").Hint("answer y, or give --auto-approve")
		if ctx.Err() != nil {
			return declined
		}
		if !command.Ask(ctx, r.cmd, question, proposal.Module, proposal.Counts()) {
			return declined
		}
		return nil
	})
}

// jobs returns a job for each of the file's chains. All are checked first, so that a mistake in the last stops the first.
func (r *localRun) jobs(ctx context.Context) ([]job, error) {
	r.file.chains = chainsWith(r.flags.Only, r.file.chains)
	if r.flags.destroy {
		return r.destroyJobs(ctx)
	}
	return r.applyJobs(ctx)
}

// inStages returns what has the server record and check the run of one chain.
func (r *localRun) inStages(ctx context.Context, id api.InstanceID, kind string) worker.Local {
	return worker.Local{
		Runner: *r.runner, ID: id, Kind: kind, Detail: r.file.options.String(),
		Confirmed: r.console != nil && !r.console.Asking, Override: r.flags.override,
		OnSubmitted: func() {
			status, _ := client.Call(ctx, r.conn.Client, api.GetChain, id) // a failure only costs the better hint
			r.tell(api.EventWarning, stillSubmitted(id, kind, status.Chain))
		},
	}
}

// stillSubmitted is the warning for a run by hand of a chain that the cluster also runs.
func stillSubmitted(id api.InstanceID, kind string, submitted api.Chain) string {
	warning := "%s is submitted, so the cluster will apply it again at its next change; `tfstate chain delete %s` destroys it and drops it"
	switch {
	case kind == api.RunApply, kind == api.RunExec:
		warning = "%s is submitted, so the cluster will check it for drift from its spec, and apply that again at its next change; `tfstate chain runs %s` lists this run too"
	case submitted.Deleting:
		warning = "%s is submitted, and stays so after this destroy; `tfstate chain delete %s --keep-resources` then drops it"
	}
	return fmt.Sprintf(warning, id, nameArg(id))
}

func (r *localRun) destroyJobs(ctx context.Context) ([]job, error) {
	if r.file.varFiles != nil {
		r.tell(api.EventWarning, "--var-file is not used, since a destroy has the values of the last apply; --var replaces one of those")
	}
	var jobs []job
	for _, parsed := range slices.Backward(r.file.chains) {
		stored, err := client.Call(ctx, r.conn.Client, api.GetInstance, parsed.InstanceID)
		if err != nil {
			return nil, err
		}
		if len(stored.Modules) == 0 {
			if err := r.file.checkNotMistyped(ctx, r.conn.Client, parsed); err != nil {
				return nil, err
			}
		}
		jobs = append(jobs, func(ctx context.Context) ([]api.ModuleResult, error) {
			return r.inStages(ctx, parsed.InstanceID, r.flags.kind()).Perform(ctx, func(checked *runner.Runner) ([]api.ModuleResult, error) {
				return checked.Destroy(ctx, parsed, r.optionsFor(parsed))
			})
		})
	}
	return jobs, nil
}

// prepare fetches and checks the file's chains.
func (r *localRun) prepare(ctx context.Context) ([]*runner.Prepared, error) {
	instances := map[api.InstanceID]api.Instance{}
	for _, parsed := range r.file.chains {
		stored, err := client.Call(ctx, r.conn.Client, api.GetInstance, parsed.InstanceID)
		if err != nil {
			return nil, err
		}
		instances[parsed.InstanceID] = stored
	}
	fetcher := r.file.fetcher()
	fetcher.Secret = runner.SecretsOf(r.conn.Client)
	fetcher.Begin = func(module *chain.Module) {
		r.tell(api.EventLog, "Fetching "+module.Repo+" at "+cmp.Or(module.Ref, "its default branch"))
	}
	r.file.host = r.file.host.WithMirrorOf(ctx, r.runner.Client)
	return r.file.prepare(ctx, fetcher, instances)
}

func (r *localRun) applyJobs(ctx context.Context) ([]job, error) {
	all, err := r.prepare(ctx)
	if err != nil {
		return nil, err
	}
	var jobs []job
	for _, prepared := range all {
		jobs = append(jobs, func(ctx context.Context) ([]api.ModuleResult, error) {
			return r.inStages(ctx, prepared.InstanceID, r.flags.kind()).Perform(ctx, func(checked *runner.Runner) ([]api.ModuleResult, error) {
				return checked.Apply(ctx, prepared, r.optionsFor(prepared.Chain))
			})
		})
	}
	return jobs, nil
}

// chainsWith returns the chains that have a module which --only names.
// If none has, it returns the first, whose run then reports the unknown name.
func chainsWith(only []string, chains []*chain.Chain) []*chain.Chain {
	if only == nil || len(chains) < 2 {
		return chains
	}
	var chosen []*chain.Chain
	for _, parsed := range chains {
		if len(modulesIn(parsed, only)) > 0 {
			chosen = append(chosen, parsed)
		}
	}
	if len(chosen) == 0 {
		return chains[:1]
	}
	return chosen
}

// modulesIn returns those of the names that are modules of the chain.
func modulesIn(parsed *chain.Chain, names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return parsed.Module(name) == nil })
}

// optionsFor narrows --only to one of several chains, so that the modules of the others are not reported as unknown.
// It also gives each of them a folder of its own for --plan-json.
func (r *localRun) optionsFor(parsed *chain.Chain) runner.Options {
	opts := r.flags.Options
	if len(r.file.chains) > 1 && opts.Only != nil {
		opts.Only = modulesIn(parsed, opts.Only)
	}
	if len(r.file.chains) > 1 && opts.PlanJSONDir != "" {
		opts.PlanJSONDir = filepath.Join(opts.PlanJSONDir, parsed.Chain, parsed.Instance)
	}
	return opts
}

// runAll goes on after a job has failed, unless it was interrupted.
func (r *localRun) runAll(ctx context.Context, jobs []job) error {
	var failures chain.Mistakes
	hasChanges := false
	for _, runJob := range jobs {
		results, err := runJob(ctx)
		failures = append(failures, command.SplitErrors(err)...)
		if err != nil && ctx.Err() != nil {
			break
		}
		if slices.ContainsFunc(results, wouldChange) {
			hasChanges = true
		}
	}
	switch {
	case len(failures) > 0:
		return failures
	case hasChanges && r.flags.detailedExitCode:
		return command.ExitChanges
	}
	return nil
}

func wouldChange(result api.ModuleResult) bool {
	return result.Status == api.ModulePlanned || result.Status == api.ModuleWaiting
}
