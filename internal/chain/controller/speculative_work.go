package controller

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/store"
)

// This file gives a speculative run to a worker, and ends it.

// mayTake reports whether a worker may have a speculative run of this instance.
func (q queuedSpeculation) mayTake(worker workerInfo, rec instanceRecord) bool {
	return rec.canRunOn(worker) && !rec.Paused && rec.Deleting == nil && (q.ByAdmin || !worker.AdminOnly)
}

// claimSpeculation gives the worker the speculative run that has waited longest. The answer is empty if there is none for it.
func (s *Service) claimSpeculation(ctx context.Context, caller auth.Caller, worker workerInfo) (api.ClaimedRun, error) {
	queued, err := s.speculations.Local(ctx)
	if err != nil || len(queued) == 0 {
		return api.ClaimedRun{}, err
	}
	records, err := s.records.Local(ctx)
	if err != nil {
		return api.ClaimedRun{}, err
	}
	queue := slices.DeleteFunc(slices.Collect(maps.Values(queued)), func(one store.Record[queuedSpeculation]) bool {
		return !one.Value.mayTake(worker, records[one.Value.ID.toAPI().Key()].Value)
	})
	slices.SortFunc(queue, func(a, b store.Record[queuedSpeculation]) int { return cmp.Compare(a.Rev, b.Rev) })
	for _, one := range queue[:min(len(queue), claimTries)] {
		claimed, err := s.tryClaimSpeculation(ctx, caller, worker, one, records[one.Value.ID.toAPI().Key()])
		if err != nil || claimed.Run != "" {
			return claimed, err
		}
	}
	return api.ClaimedRun{}, nil
}

func (s *Service) tryClaimSpeculation(
	ctx context.Context, caller auth.Caller, worker workerInfo, queued store.Record[queuedSpeculation], instance storedInstance,
) (api.ClaimedRun, error) {
	id := instance.Value.id()
	stored, err := s.loadRun(ctx, id, queued.Value.Number)
	if err != nil || stored.Value.Result != api.RunQueued {
		return api.ClaimedRun{}, err
	}
	change, run, err := s.startApart(ctx, stored, worker)
	if err != nil {
		return api.ClaimedRun{}, err
	}
	change.IfUnchanged(submittedPrefix+id.Key(), instance.Rev)
	change.Delete(queueKey(id, run.Number))
	scope := auth.Run{
		Chain: id.Chain, Instance: id.Instance, Number: run.Number, LiveKey: run.liveKey(), Pool: worker.Pool,
		InMember: worker.AdminOnly, Staged: true, Speculative: true,
	}
	spec := instance.Value.Spec
	grants := instance.Value.grantsOn(acl.Read, spec.States, slices.Concat(spec.Readable, spec.Generated, run.Speculation.Generated))
	claimed := api.ClaimedRun{
		Run: run.Name, Chain: id.Chain, Instance: id.Instance, Kind: run.Kind, Commits: run.Commits, Speculative: true, FileCommit: run.FileCommit,
	}
	claimed.Token, run.TokenHash = auth.IssueForRun(change, scope, grants, run.Started)
	scope.Holder = auth.HeldByModules
	claimed.ModuleToken, run.ModuleTokenHash = auth.IssueForRun(change, scope, instance.Value.grantsOn(acl.Read, spec.States, nil), run.Started)
	change.Put(runKey(id, run.Number), run)
	event := audit.Event{Action: "chain.run", Target: string(id.Name()), Detail: fmt.Sprintf("speculative plan %s on %s", run.Name, worker.Name)}
	committed, err := s.Audit.Commit(ctx, change, caller.Actor, event)
	if !committed {
		return api.ClaimedRun{}, err
	}
	return claimed, nil
}

// withWait returns a queued run with what holds it up, or as cancelled if it has left the queue without a worker.
func (s *Service) withWait(ctx context.Context, run runRecord) (runRecord, error) {
	id := run.ID.toAPI()
	got, err := s.Store.Read(ctx, clientv3.OpGet(queueKey(id, run.Number)), clientv3.OpGet(runKey(id, run.Number)), clientv3.OpGet(submittedPrefix+id.Key()))
	if err != nil {
		return run, err
	}
	queued, queuedErr := store.Decode[queuedSpeculation](s.Store, got.First(0))
	current, runErr := store.Decode[runRecord](s.Store, got.First(1))
	instance, instanceErr := store.Decode[instanceRecord](s.Store, got.First(2))
	workers, workersErr := s.presentWorkers(ctx)
	rec := instance.Value
	switch {
	case current.Exists() && current.Value.Result != api.RunQueued:
		run = current.Value
	case !queued.Exists():
		run = run.finished(runEnd{result: api.RunCancelled, message: "the chain was deleted or restored before a worker took it"}, nil)
	case rec.Paused:
		run.Message = "the chain is paused"
	case !slices.ContainsFunc(workers, func(worker workerInfo) bool { return queued.Value.mayTake(worker, rec) }):
		run.Message = explainLackOfWorker(rec.Spec.Policy.Pool, workers, "code that an administrator has chosen")
	}
	return run, cmp.Or(queuedErr, runErr, instanceErr, workersErr)
}
