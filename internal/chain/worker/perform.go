package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain/runner"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

const (
	heartbeatEvery = time.Second
	// retryOutageFor is how long each of a run's requests keeps trying while the cluster cannot answer.
	retryOutageFor = time.Minute
)

var errCancelled = errors.New("the run was cancelled")

// task is a worker's part of one claimed run.
type task struct {
	api.ClaimedRun
	cfg Config
	id  api.InstanceID
	// client has the run's token.
	client *client.Client
	runner *runner.Runner
	log    *runLog

	// applying is set once anything may have been changed.
	applying atomic.Bool
	// approvalVoid is set if an approved plan no longer held, and a new one was made.
	approvalVoid atomic.Bool

	mu sync.Mutex
	// plans await approval. The keys are the names of modules.
	plans map[string]runner.SavedPlan
	// rest is stored with the plans. It is set when the run ends.
	rest runner.Plans
	// paths is as in api.RunOutcome.
	paths []string
	// planJSON and planForShow are nil unless it is a remote run that saves its plan.
	planJSON, planForShow []byte
}

func newTask(cfg Config, connection Connection, claimed api.ClaimedRun) *task {
	t := &task{
		ClaimedRun: claimed,
		cfg:        cfg,
		id:         api.InstanceID{Chain: claimed.Chain, Instance: claimed.Instance},
		client:     connection.Runs.WithToken(claimed.Token).WithRetryFor(retryOutageFor),
		plans:      map[string]runner.SavedPlan{},
	}
	t.log = newRunLog(t.client)
	t.runner = &runner.Runner{Host: cfg.Host, Client: t.client, Emit: t.onEvent, ModuleToken: claimed.ModuleToken}
	if t.isStaged() {
		t.runner.Check = t.check
		t.runner.CheckUnread = func(ctx context.Context, proposal runner.Proposal) (bool, error) {
			return checkUnread(ctx, t.client, proposal, false)
		}
	}
	t.runner.Host.Authority = connection.Authority
	return t
}

// perform executes the run, and keeps the cluster informed from its first line to its outcome.
func (t *task) perform(ctx context.Context) {
	workerLog := t.cfg.Log.With("chain", t.Chain, "instance", t.Instance, "run", t.Run, "kind", t.Kind)
	workerLog.Info("a run begins")

	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	timeout := time.AfterFunc(t.cfg.Timeout, func() {
		interrupt(fmt.Errorf("the run took longer than the worker's limit of %s", t.cfg.Timeout))
	})
	defer timeout.Stop()
	// The heartbeats, the log and the outcome must all outlast an interrupt.
	reportCtx, stopReporting := context.WithCancel(context.WithoutCancel(ctx))
	defer stopReporting()
	go sendHeartbeats(reportCtx, t.client, interrupt)

	// Once this line is stored, the controller no longer takes the run for one that never reached a worker.
	t.tell(api.Event{Type: api.EventLog, Message: fmt.Sprintf("Run %s (%s) of %s, on worker %s.", t.Run, t.Kind, t.id, t.cfg.Name)})
	if err := t.log.flush(reportCtx); err != nil {
		workerLog.Warn("the run could not begin", "error", err)
		return
	}
	stopFlushing := t.log.keepFlushing(reportCtx)
	results, runErr := t.execute(ctx)
	outcome := t.outcome(reportCtx, results, runErr, context.Cause(ctx))
	if outcome.Result == api.RunFailed && !t.id.IsWorkspace() {
		t.tell(api.Event{Type: api.EventWarning, Message: describeFailure(outcome, runErr)})
	}
	stopFlushing()

	_, err := client.Call(reportCtx, t.client, api.FinishRun, api.FinishParams{Body: outcome})
	if client.RefusesNewFields(err) {
		_, err = client.Call(reportCtx, t.client, api.FinishRun, api.FinishParams{Body: outcomeForFirstRelease(outcome)})
	}
	// This is only a warning, because a repeat whose first try had landed is also refused.
	if err != nil {
		workerLog.Warn("the cluster did not take the end of the run", "result", outcome.Result, "error", err, "message", outcome.Message)
		return
	}
	workerLog.Info("the run has ended", "result", outcome.Result, "denied", anyHasStatus(results, api.ModuleDenied))
}

// describeFailure is the last line of a failed run's log.
func describeFailure(outcome api.RunOutcome, runErr error) string {
	if runErr == nil {
		return outcome.Message
	}
	if hint := problem.HintOf(runErr); hint != "" {
		return fmt.Sprintf("%s\nhint: %s", runErr, hint)
	}
	return runErr.Error()
}

// sendHeartbeats keeps the run alive until ctx ends. It interrupts the run if that is cancelled, or its token has ended.
// It ignores an outage, since the heartbeats of the run's locks interrupt it in time.
func sendHeartbeats(ctx context.Context, runClient *client.Client, interrupt func(error)) {
	withoutRetries := runClient.WithRetryFor(0)
	tick := time.Tick(heartbeatEvery)
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		reply, err := client.Call(ctx, withoutRetries, api.Heartbeat, api.NoParams{})
		if isRefusedToken(err) {
			interrupt(err)
			return
		}
		if reply.Cancel {
			interrupt(errCancelled)
		}
	}
}

// onEvent takes the events of the runner.
func (t *task) onEvent(event api.Event) {
	if event.Type == api.EventStep && event.Step == api.StepApply {
		t.applying.Store(true)
	}
	t.log.add(event)
}

// tell adds an event of the worker's own to the run's log.
func (t *task) tell(event api.Event) {
	event.Time = time.Now().UTC()
	event.Chain = t.Chain
	event.Instance = t.Instance
	t.log.add(event)
}
