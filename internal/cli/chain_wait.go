package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/instance"
	"tfstate/internal/problem"
	"tfstate/internal/progress"
)

const followEvery = 250 * time.Millisecond

func addWaitFlags(cmd *cobra.Command) {
	cmd.Flags().Bool("wait", false, "follow the run, until the chain has succeeded, has failed or awaits approval")
	cmd.Flags().String("timeout", "", "with --wait, fail after this `duration`; the run goes on")
}

// afterChange waits if that was asked for, and prints the status under --json. SeenRun is the last from before the change.
func afterChange(cmd *cobra.Command, c *client.Client, status api.ChainStatus, seenRun string) (err error) {
	if wait, _ := cmd.Flags().GetBool("wait"); wait {
		ctx := cmd.Context()
		if cmd.Flags().Changed("timeout") {
			limit, err := durationSetting(cmd, "timeout", 0)
			if err != nil {
				return err
			}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeoutCause(ctx, limit, problem.New(problem.Unavailable, "it has not ended within %s", limit).Hint("the cluster goes on with it"))
			defer cancel()
		}
		status, err = await(ctx, cmd, c.WithPatience(time.Minute), status, seenRun)
	}
	if wantsJSON(cmd) {
		return cmp.Or(printJSON(cmd, status), err)
	}
	return err
}

// await shows each run of a chain as it happens, until no more is due.
func await(ctx context.Context, cmd *cobra.Command, c *client.Client, status api.ChainStatus, shown string) (api.ChainStatus, error) {
	id := instance.ID{Chain: status.Name, Instance: status.Instance}
	opts := progress.Options{Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr()}
	if wantsJSON(cmd) {
		opts.Stdout = opts.Stderr
	}
	said := ""
	if status.Phase == api.PhaseRunning {
		shown = ""
	}
	for {
		next, err := c.Chain(ctx, id)
		if problem.KindOf(err) == problem.NotFound && status.Deleting {
			return status, awaitedDeletion(ctx, cmd, c, id, shown, opts)
		} else if err != nil {
			return status, err
		}
		if status = next; status.LastRun != shown {
			shown = status.LastRun
			if _, err := showLog(ctx, c, id, logView{run: shown, follow: true}, opts); err != nil {
				return status, err
			}
			continue
		}
		if done, err := settled(cmd, id, status.Chain); done {
			return status, err
		}
		if status.Message != said && !status.Checking {
			said = status.Message
			say(cmd, "%s: %s", status.Phase, said)
		}
		select {
		case <-ctx.Done():
			return status, fmt.Errorf("stopped waiting for %s: %w", id, context.Cause(ctx))
		case <-time.After(followEvery):
		}
	}
}

// settled reports whether nothing more will happen without someone's doing.
func settled(cmd *cobra.Command, id instance.ID, c api.Chain) (bool, error) {
	name := problem.Arg(id.String())
	switch ready := c.Condition(api.Ready); {
	case c.Paused && c.Phase != api.PhaseRunning && !c.Deleting && (c.Checking || c.Phase == api.PhasePending):
		return true, problem.New(problem.Conflict, "%s is paused", id).Hint("run `tfstate chain resume %s`", name)
	case c.Checking && !c.Deleting, c.Phase == api.PhaseRunning:
		return false, nil
	case strings.HasPrefix(ready.Reason, "Source"):
		return true, problem.New(problem.Conflict, "%s: %s", id, ready.Message).Hint("the cluster keeps trying; `tfstate chain status %s` shows how it goes", name)
	case c.Phase == api.PhaseFailed:
		return true, problem.New(problem.Conflict, "%s has failed: %s", id, c.Message).Hint("once the cause is gone, submit a change or run `tfstate chain retry %s`", name)
	case c.Phase == api.PhaseAwaitingApproval:
		tellResult(cmd, "%s: %s. To apply it: tfstate chain approve %s --plan %s", id, c.Message, name, c.PendingPlan)
	case c.Phase == api.PhaseSucceeded:
		tellResult(cmd, "%s has succeeded: %s.", id, c.Message)
	}
	return c.Phase != api.PhasePending, nil
}

// awaitedDeletion is for a chain that has gone, which it also does after a destroy that failed under `release`.
func awaitedDeletion(ctx context.Context, cmd *cobra.Command, c *client.Client, id instance.ID, shown string, opts progress.Options) error {
	runs, err := c.Runs(ctx, id)
	if keep, _ := cmd.Flags().GetBool("keep-resources"); !keep && len(runs) > 0 && runs[0].Kind == api.RunDestroy {
		if runs[0].Name != shown {
			_, err = showLog(ctx, c, id, logView{run: runs[0].Name}, opts)
		}
		if runs[0].Result != api.RunSucceeded {
			return problem.New(problem.Conflict, "%s is gone, but its destroy failed: %s", id, runs[0].Message).
				Hint("its states are kept; `tfstate chain destroy %s --instance %s` tries again from here", problem.Arg(id.Chain), problem.Arg(id.Instance))
		}
	}
	if tellResult(cmd, "%s is gone.", id); problem.KindOf(err) == problem.NotFound {
		return nil
	}
	return err
}

// logView chooses what to show of a log.
type logView struct {
	run, module, step string
	follow            bool
}

func showLog(ctx context.Context, c *client.Client, id instance.ID, view logView, opts progress.Options) (api.Run, error) {
	console := progress.New(opts)
	defer console.Close()
	for from := uint64(0); ; {
		log, err := c.Log(ctx, id, view.run, from)
		if err != nil {
			return log.Run, err
		}
		view.run, from, console.PlanOnly = log.Run.Name, log.Next, log.Run.Kind == api.RunPlan || log.Run.Kind == api.RunDrift
		for _, e := range log.Events {
			if e.Type == api.EventStart || e.Type != api.EventSummary && (view.module == "" || e.Module == view.module) && (view.step == "" || e.Step == view.step) {
				console.Show(e)
			}
		}
		switch running := log.Run.Result == api.RunRunning; {
		case log.More:
			continue
		case !running && len(log.Run.Modules) > 0 && view.module+view.step == "":
			console.Show(api.Event{Time: log.Run.Finished, Type: api.EventSummary, Chain: id.Chain, Instance: id.Instance, Results: log.Run.Modules})
			return log.Run, nil
		case !running || !view.follow:
			return log.Run, nil
		}
		select {
		case <-ctx.Done():
			return log.Run, context.Cause(ctx)
		case <-time.After(followEvery):
		}
	}
}
