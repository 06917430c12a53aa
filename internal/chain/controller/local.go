package controller

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// A local run is one that a command performs on the user's own machine, with the user's own credential.
// It has a record and goes through the same stages as any other. But it is never an instance's active run, since
// the instance need not be submitted. The instance's lock keeps it apart from other runs.

// BeginLocal records that the caller begins a run.
func (s *Service) BeginLocal(ctx context.Context, caller auth.Caller, id api.InstanceID, req api.LocalRun) (api.BegunRun, error) {
	if err := s.checkLocalRun(ctx, caller, id, req); err != nil {
		return api.BegunRun{}, err
	}
	lease, err := s.Store.Grant(ctx, leaseTTL)
	if err != nil {
		return api.BegunRun{}, err
	}
	return store.Update(s.Store, "chain "+id.String(), func() (api.BegunRun, error) {
		instance, err := s.load(ctx, id)
		if err != nil {
			return api.BegunRun{}, err
		}
		change, number, err := s.takeRunNumber(ctx, id, instance)
		if err != nil {
			return api.BegunRun{}, err
		}
		run := runRecord{
			Name: newRunName(number), Number: number, Kind: req.Kind, Reason: "by hand", Result: api.RunRunning,
			Worker: truncate(req.Who, api.MaxChainName), Started: s.Now().UTC(), Modules: []moduleResult{}, ID: storedID(id),
			Stage: api.StagePlan, StartedBy: caller.Name, Local: true, Lease: lease, Override: req.Override,
		}
		if req.Detail != "" {
			run.Reason += ": " + clipMessage(req.Detail)
		}
		scope := auth.Run{Chain: id.Chain, Instance: id.Instance, Number: number, LiveKey: run.liveKey()}
		begun := api.BegunRun{Run: run.Name, Submitted: instance.Exists()}
		begun.Token, run.TokenHash = auth.IssueForLocalRun(change, caller, scope, run.Started)
		change.IfUnchanged(runKey(id, number), 0)
		change.Put(runKey(id, number), run)
		change.Put(run.liveKey(), run.Name, clientv3.WithLease(lease))
		event := audit.Event{Action: "chain.run", Target: string(id.Name()), Detail: fmt.Sprintf("%s %s on %s", run.Kind, run.Name, run.Worker)}
		if req.Detail != "" {
			event.Detail += " (" + req.Detail + ")"
		}
		if req.Kind == api.RunExec {
			event.Action = "chain.exec"
		}
		if req.Override != "" {
			event.Action = "chain.override"
			event.Detail += ": " + req.Override
		}
		return begun, store.Committed(s.Audit.Commit(ctx, change, caller.Actor, event))
	})
}

func (s *Service) checkLocalRun(ctx context.Context, caller auth.Caller, id api.InstanceID, req api.LocalRun) error {
	switch {
	case caller.Run != nil:
		return problem.New(problem.Forbidden, "a run's token cannot begin another run")
	case req.Kind != api.RunApply && req.Kind != api.RunDestroy && req.Kind != api.RunExec:
		return problem.New(problem.Invalid, "the kind of a run on your own machine is apply, destroy or exec")
	}
	if err := caller.Require(acl.Write, string(id.Name())); err != nil {
		return err
	}
	if err := checkOverride(caller, id, req.Override); err != nil {
		return err
	}
	return s.States.RequireUnprotected(ctx, caller, id)
}

// takeRunNumber starts a change that gives a local run the instance's next number.
func (s *Service) takeRunNumber(ctx context.Context, id api.InstanceID, instance storedInstance) (*store.Change, uint64, error) {
	if instance.Exists() {
		rec := instance.Value
		rec.Runs++
		return s.replace(instance, rec), rec.Runs, nil
	}
	newest, err := s.newestRunNumber(ctx, id)
	change := s.startChange(instance, id, nil)
	// The runs of an instance that is not submitted expire like those of one that was dropped.
	change.Put(droppedPrefix+id.Key(), droppedRecord{ID: storedID(id), Time: s.Now()})
	return change, newest + 1, err
}

// noteApplyByHand makes change tell a submitted instance that what exists may no longer be what its spec says.
func (s *Service) noteApplyByHand(change *store.Change, live liveRun) {
	if !live.instance.Exists() {
		return
	}
	rec := live.instance.Value
	rec.ByHand = &applyByHand{Run: live.run.Value.Name, By: live.run.Value.StartedBy}
	rec.Drift.Checked = time.Time{} // so that a check is due at once
	rec.Deferred = deferral{}
	change.Join(s.replace(live.instance, rec))
}
