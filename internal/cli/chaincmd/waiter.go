package chaincmd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/progress"
	"tfstate/internal/client"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

const (
	// pollEvery is how often a chain's status or a run's log is read while it is followed.
	pollEvery = 250 * time.Millisecond
	// followRetryFor is how long an outage of the cluster may last before following fails.
	followRetryFor = time.Minute
)

func addWaitFlags(cmd *cobra.Command) {
	cmd.Flags().Bool("wait", false, "follow the run, until the chain has succeeded, has failed or awaits approval")
	cmd.Flags().String("timeout", "", "with --wait, fail after this `duration`; the run goes on ($TFSTATE_TIMEOUT)")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if command.BoolFlag(cmd, "wait") {
			_, err := command.DurationSetting(cmd, "timeout", 0)
			return err
		}
		if cmd.Flags().Changed("timeout") {
			return command.UsageError(cmd, "--timeout needs --wait")
		}
		return nil
	}
}

// hasWaitFlags reports whether the command is one that leads to a run.
func hasWaitFlags(cmd *cobra.Command) bool { return cmd.Flag("wait") != nil }

// waiter follows a submitted chain after a change to it.
type waiter struct {
	cmd    *cobra.Command
	client *client.Client
	id     api.InstanceID
	// earlierRuns are the runs that there were before the change.
	earlierRuns []api.Run
	// doneUpTo is the number of the last run that had ended before the change, or has been shown.
	doneUpTo uint64
	// lastShown is the newest run that has been shown.
	lastShown api.Run
	// approvalUsed is set once a run has been seen that an approval started.
	approvalUsed bool
	notice       pendingNotice
}

// newWaiter must be called before the change, so that it can tell the runs that follow from those before.
func newWaiter(cmd *cobra.Command, c *client.Client, id api.InstanceID) (*waiter, error) {
	runs, err := client.List(cmd.Context(), c, api.ListRuns, id, 0)
	kind := problem.KindOf(err)
	switch {
	case kind == problem.NotFound, kind == problem.Forbidden:
		// The change itself reports a missing chain or right.
	case err != nil:
		return nil, err // without the list, every old run would pass for new
	}
	w := &waiter{cmd: cmd, client: c, id: id, earlierRuns: runs}
	for _, run := range runs { // newest first
		if run.HasEnded() && !run.Local && !run.Speculative {
			w.doneUpTo = run.Number
			break
		}
	}
	return w, nil
}

// finish waits if that was asked for. Under --json it then prints the last status, also after a failure.
func (w *waiter) finish(status api.ChainStatus) error {
	var waitErr error
	if command.BoolFlag(w.cmd, "wait") {
		status, waitErr = w.waitWithTimeout(status)
	}
	if command.WantsJSON(w.cmd) {
		if err := command.PrintJSON(w.cmd, status); err != nil {
			return err
		}
	}
	return waitErr
}

func (w *waiter) waitWithTimeout(status api.ChainStatus) (api.ChainStatus, error) {
	ctx := w.cmd.Context()
	timeout, _ := command.DurationSetting(w.cmd, "timeout", 0) // addWaitFlags has checked it
	if timeout > 0 {
		timedOut := problem.New(problem.Unavailable, "it has not ended within %s", timeout).Hint("the cluster goes on with it")
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, timedOut)
		defer cancel()
	}
	w.client = w.client.WithRetryFor(followRetryFor)
	status, err := w.wait(ctx, status)
	if err != nil && ctx.Err() != nil {
		return status, fmt.Errorf("stopped waiting for %s: %w", w.id, context.Cause(ctx))
	}
	return status, err
}

// wait shows each run as it happens, until no more is due. It returns the last status that it could rely on.
func (w *waiter) wait(ctx context.Context, status api.ChainStatus) (api.ChainStatus, error) {
	deleting := status.Deleting
	for ctx.Err() == nil {
		next, err := client.Call(ctx, w.client, api.GetChain, w.id)
		dropped := problem.KindOf(err) == problem.NotFound
		if err != nil && !dropped {
			return status, err
		}
		shown, err := w.showNewRuns(ctx)
		switch {
		case err != nil:
			return status, err
		case dropped && !deleting:
			return status, problem.New(problem.Conflict, "%s has been deleted meanwhile", w.id)
		case dropped:
			return status, w.reportDeleted()
		case shown:
			// The status was read before that run ended, and so says nothing about it.
		default:
			status = next
			if settled, err := w.reportIfSettled(status.Chain); settled {
				return status, err
			}
			w.notice.update(w.cmd, status.Chain)
		}
		wait.For(ctx, pollEvery)
	}
	return status, context.Cause(ctx)
}

// showNewRuns follows each new run to its end, oldest first. Local and speculative runs, drift checks and deferred runs are not the change's doing.
func (w *waiter) showNewRuns(ctx context.Context) (shown bool, err error) {
	runs, err := client.List(ctx, w.client, api.ListRuns, w.id, 0)
	if problem.KindOf(err) == problem.NotFound {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	display := progress.Options{Stdout: w.cmd.OutOrStdout(), Stderr: w.cmd.ErrOrStderr()}
	if command.WantsJSON(w.cmd) {
		display.Stdout = display.Stderr // stdout is kept for the status
	}
	for _, run := range slices.Backward(runs) {
		if run.Number <= w.doneUpTo || run.Local || run.Speculative || run.Kind == api.RunDrift || run.Result == api.RunDeferred {
			continue
		}
		w.lastShown, err = showLog(ctx, w.client, w.id, logView{run: run.Name, follow: true}, display)
		if err != nil {
			return false, err
		}
		w.doneUpTo = run.Number
		w.approvalUsed = w.approvalUsed || run.Approved
		shown = true
	}
	return shown, nil
}

// reportIfSettled reports whether nothing more will happen until someone acts.
// If so, it prints how the wait has ended, or returns that as an error.
func (w *waiter) reportIfSettled(submitted api.Chain) (settled bool, err error) {
	name := nameArg(w.id)
	ready := submitted.Condition(api.Ready)
	wantsToRun := submitted.Checking || submitted.Phase == api.PhasePending
	switch {
	case submitted.Phase == api.PhaseRunning:
		return false, nil
	case wantsToRun && blockedByPause(submitted):
		return true, problem.New(problem.Conflict, "%s is paused", w.id).Hint("run `tfstate chain resume %s`", name)
	case submitted.Checking && !submitted.Deleting:
		return false, nil
	case ready.Reason == api.SourceUnreachable || ready.Reason == api.SourceFailed:
		return true, problem.New(problem.Conflict, "%s: %s", w.id, ready.Message).
			Hint("the cluster keeps trying; `tfstate chain status %s` shows how it goes", name)
	case submitted.Phase == api.PhaseFailed:
		return true, w.failure(submitted)
	case submitted.Phase == api.PhasePending:
		return false, nil
	case ready.Reason == api.CommitAwaitsApproval && w.cmd.Flags().Changed("commit"):
		return false, nil
	case w.cmd.Name() == "approve" && w.cmd.Flags().Changed("plan") && !w.approvalUsed:
		return true, problem.New(problem.Conflict, "the plan became void before it was applied").
			Hint("`tfstate chain status %s` shows what has taken its place", name)
	case submitted.Phase == api.PhaseAwaitingApproval:
		tellResult(w.cmd, "%s: %s. To apply it: tfstate chain approve %s --plan %s", w.id, submitted.Message, name, submitted.PendingPlan)
	case submitted.Phase == api.PhaseSucceeded:
		w.reportSuccess(submitted)
	}
	return true, nil
}

func (w *waiter) failure(submitted api.Chain) error {
	hint := "once the cause is gone, submit a change or run `tfstate chain retry %s`"
	if submitted.Deleting {
		hint = "once the cause is gone, `tfstate chain retry %s` destroys the rest; " +
			"`tfstate chain delete %[1]s --keep-resources` drops the chain without that"
	}
	if submitted.Condition(api.Ready).Reason == api.PolicyDenied {
		hint = "submit a change; after a change of the policy, run `tfstate chain retry %s`; `tfstate chain status %[1]s` says how to override it"
	}
	if submitted.Condition(api.Ready).Reason == api.PolicyDenied && submitted.Deleting {
		hint = "an administrator can run `tfstate chain delete %s --override REASON`; with --keep-resources, it is dropped without a destroy"
	}
	err := problem.New(problem.Conflict, "%s has failed: %s", w.id, submitted.Message)
	if earlier := w.earlierRun(submitted); earlier.Result == api.RunFailed {
		err = problem.New(problem.Conflict, "no run was started, and %s has failed before, in run %s at %s: %s",
			w.id, earlier.Name, command.LocalTime(earlier.Finished), submitted.Message)
	}
	return err.Hint(hint, nameArg(w.id))
}

func (w *waiter) reportSuccess(submitted api.Chain) {
	earlier := w.earlierRun(submitted)
	if earlier.Name == "" {
		tellResult(w.cmd, "%s has succeeded: %s.", w.id, submitted.Message)
		return
	}
	tellResult(w.cmd, "No run of %s was needed. The last was %s, which ended at %s: %s.",
		w.id, earlier.Name, command.LocalTime(earlier.Finished), submitted.Message)
}

// earlierRun returns the run that the status tells of, if that is from before the change. Otherwise it returns the zero Run.
func (w *waiter) earlierRun(submitted api.Chain) api.Run {
	if w.lastShown.Name != "" {
		return api.Run{}
	}
	for _, run := range w.earlierRuns {
		if run.Name == submitted.LastRun {
			return run
		}
	}
	return api.Run{}
}

// reportDeleted ends the wait for a deletion. Under `onDestroyFailure: release`, a chain is dropped after a failed destroy too.
func (w *waiter) reportDeleted() error {
	if w.lastShown.Kind == api.RunDestroy && w.lastShown.Result != api.RunSucceeded {
		const hint = "its states are kept; `tfstate chain destroy %s --instance %s` tries again from here"
		return problem.New(problem.Conflict, "%s is gone, but its destroy failed: %s", w.id, w.lastShown.Message).
			Hint(hint, problem.Arg(w.id.Chain), problem.Arg(w.id.Instance))
	}
	tellResult(w.cmd, "%s is gone.", w.id)
	return nil
}
