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

// This file says whose turn it is in a workspace's queue, and gives that remote run to a worker.

// maxOpenRemote limits a workspace's queue. A claim has a condition for each entry.
const maxOpenRemote = 60

// queuesOf returns each workspace's queue, with the oldest run first.
func queuesOf(all map[string]storedRemote) map[storedID][]storedRemote {
	queues := map[storedID][]storedRemote{}
	byNumber := func(a, b storedRemote) int { return cmp.Compare(a.Value.Number, b.Value.Number) }
	for _, stored := range slices.SortedFunc(maps.Values(all), byNumber) {
		queues[stored.Value.ID] = append(queues[stored.Value.ID], stored)
	}
	return queues
}

// queueOf returns one workspace's queue, and reads no other.
func (s *Service) queueOf(ctx context.Context, id api.InstanceID) ([]storedRemote, error) {
	own, err := store.NewCache[queuedRemote](s.Store, remotePrefix+id.Key()).Current(ctx)
	return queuesOf(own)[storedID(id)], err
}

// isSetAside reports whether it is a plan for which no client is waiting: a saved one, or one that a policy has denied.
func (q queuedRemote) isSetAside() bool {
	return q.Phase == remotePlanned && (q.Saved || q.Plan.Denied)
}

// waitsFor returns the run in the queue that holds this one up, or nil. A speculative run neither waits nor holds up.
func (q queuedRemote) waitsFor(queue []storedRemote) *queuedRemote {
	if q.Speculative {
		return nil
	}
	for _, stored := range queue {
		other := stored.Value
		if other.Number == q.Number || other.Speculative || other.isSetAside() {
			continue
		}
		if other.Number < q.Number || other.Phase == remoteRunning {
			return &other
		}
	}
	return nil
}

func (q queuedRemote) canRunOn(worker workerInfo) bool {
	return worker.Pool == q.Pool && (q.ByAdmin || !worker.AdminOnly)
}

// claimRemote gives the worker the remote run that has waited longest, of those that are speculative or of the others.
func (s *Service) claimRemote(ctx context.Context, caller auth.Caller, worker workerInfo, speculative bool) (api.ClaimedRun, error) {
	all, err := s.remotes.Local(ctx)
	if err != nil || len(all) == 0 {
		return api.ClaimedRun{}, err
	}
	queues := queuesOf(all)
	due := slices.DeleteFunc(slices.Collect(maps.Values(all)), func(stored storedRemote) bool {
		q := stored.Value
		return q.Phase != remoteQueued || q.Speculative != speculative || !q.canRunOn(worker) || q.waitsFor(queues[q.ID]) != nil
	})
	slices.SortFunc(due, func(a, b storedRemote) int { return cmp.Compare(a.Rev, b.Rev) })
	for _, stored := range due {
		revoked, err := s.cancelIfRevoked(ctx, stored)
		if err != nil {
			return api.ClaimedRun{}, err
		}
		if revoked {
			continue
		}
		// In a workspace that has been deleted, the run would create everything again. The controller is about to end it.
		isRemote, err := s.IsRemote(ctx, stored.Value.id().Name())
		if err != nil {
			return api.ClaimedRun{}, err
		}
		if !isRemote || !speculative && s.lockOn(ctx, stored.Value.id()) != nil {
			continue
		}
		claimed, err := s.tryClaimRemote(ctx, caller, worker, stored, queues[stored.Value.ID])
		if err != nil || claimed.Run != "" {
			return claimed, err
		}
	}
	return api.ClaimedRun{}, nil
}

// cancelIfRevoked reports whether the token or the session behind a queued run is gone, and if so ends that run.
func (s *Service) cancelIfRevoked(ctx context.Context, stored storedRemote) (revoked bool, err error) {
	if stored.Value.CredentialKey == "" {
		return false, nil
	}
	got, err := s.Store.Read(ctx, clientv3.OpGet(stored.Value.CredentialKey, clientv3.WithCountOnly()))
	if err != nil || got.Count(0) > 0 {
		return false, err
	}
	step, err := s.beginStep(ctx, stored)
	if err != nil {
		return true, err
	}
	step.end(api.RunCancelled, "the token or the session with which "+stored.Value.By+" started it has been revoked, or has ended", s.Now().UTC())
	_, err = step.finish().Commit(ctx) // If the run has changed meanwhile, the next claim tries again.
	return true, err
}

// lockOn returns the lock on a workspace's state, or nil. A run that is not speculative waits for it in the queue, where it takes no worker.
//
// A state that cannot be read, such as one that has been moved, counts as unlocked. The run reports that itself once it begins.
// Until then it must still be possible to list it and to cancel it.
func (s *Service) lockOn(ctx context.Context, id api.InstanceID) *api.Lock {
	described, _ := s.States.Describe(ctx, auth.Unrestricted(), id.Name())
	return described.Lock
}

// tryClaimRemote returns no run if the queue has changed since it was read.
func (s *Service) tryClaimRemote(
	ctx context.Context, caller auth.Caller, worker workerInfo, stored storedRemote, queue []storedRemote,
) (api.ClaimedRun, error) {
	q, id := stored.Value, stored.Value.id()
	queuedRun, err := s.loadRun(ctx, id, q.Current)
	if err != nil || queuedRun.Value.Result != api.RunQueued {
		return api.ClaimedRun{}, err
	}
	change, run, err := s.startApart(ctx, queuedRun, worker)
	if err != nil {
		return api.ClaimedRun{}, err
	}
	if q.Speculative {
		queue = []storedRemote{stored}
	}
	for _, other := range queue {
		change.IfUnchanged(other.Value.key(), other.Rev)
	}
	if q.CredentialKey != "" {
		change.IfExists(q.CredentialKey)
	}
	q.Phase = remoteRunning
	q.Since = run.Started
	change.Put(q.key(), q)

	scope := auth.Run{
		Chain: id.Chain, Instance: id.Instance, Number: run.Number, LiveKey: run.liveKey(), Pool: worker.Pool,
		ByAdmin: q.ByAdmin, InMember: worker.AdminOnly, Staged: true, Speculative: q.Speculative,
	}
	claimed := api.ClaimedRun{Run: run.Name, Chain: id.Chain, Instance: id.Instance, Kind: run.Kind, Approved: run.Approved, Speculative: q.Speculative}
	claimed.Token, run.TokenHash = auth.IssueForRun(change, scope, q.workerGrants(), run.Started)
	scope.Holder = auth.HeldByModules
	claimed.ModuleToken, run.ModuleTokenHash = auth.IssueForRun(change, scope, q.moduleGrants(), run.Started)
	change.Put(runKey(id, run.Number), run)
	event := audit.Event{Action: "workspace.run", Target: id.Instance, Detail: fmt.Sprintf("%s %s on %s", run.Kind, run.Name, worker.Name)}
	committed, err := s.Audit.Commit(ctx, change, caller.Actor, event)
	if !committed {
		return api.ClaimedRun{}, err
	}
	return claimed, nil
}

// workerGrants lists what the worker's token allows. Even with write, it can write only once a plan has passed.
func (q queuedRemote) workerGrants() []acl.Grant {
	grants := []acl.Grant{{Right: acl.Write, Pattern: q.ID.Instance}}
	if q.Speculative {
		grants[0].Right = acl.Read
	}
	for _, name := range q.Secrets {
		grants = append(grants, acl.Grant{Right: acl.Read, Pattern: acl.SecretPrefix + name})
	}
	return grants
}

// moduleGrants lists what the token in the engine's environment allows.
func (q queuedRemote) moduleGrants() []acl.Grant { return acl.KnownGrants(q.Reads) }

// loadRemoteOf returns the entry in the queue for the run that plans a remote run, or for the one that applies it.
func (s *Service) loadRemoteOf(ctx context.Context, run runRecord) (storedRemote, error) {
	return store.Get[queuedRemote](ctx, s.Store, remoteKey(run.ID.toAPI(), cmp.Or(run.Applies, run.Number)))
}

// queueView is all that the runs in one workspace's queue may be waiting for.
type queueView struct {
	queue   []storedRemote
	lock    *api.Lock
	workers []workerInfo
}

func (s *Service) viewQueue(ctx context.Context, id api.InstanceID) (queueView, error) {
	queue, err := s.queueOf(ctx, id)
	if err != nil {
		return queueView{}, err
	}
	workers, err := s.presentWorkers(ctx)
	return queueView{queue: queue, lock: s.lockOn(ctx, id), workers: workers}, err
}

// withPlaceInQueue returns a queued run with what holds it up, if anything does.
func (s *Service) withPlaceInQueue(ctx context.Context, run runRecord) (runRecord, error) {
	view, err := s.viewQueue(ctx, run.ID.toAPI())
	return view.explain(run), err
}

// withPlacesInQueue is withPlaceInQueue for all the queued ones among a workspace's runs.
func (s *Service) withPlacesInQueue(ctx context.Context, id api.InstanceID, runs []runRecord) ([]runRecord, error) {
	if !slices.ContainsFunc(runs, func(run runRecord) bool { return run.Result == api.RunQueued }) {
		return runs, nil
	}
	view, err := s.viewQueue(ctx, id)
	return convertAll(runs, view.explain), err
}

func (v queueView) explain(run runRecord) runRecord {
	i := slices.IndexFunc(v.queue, func(stored storedRemote) bool { return stored.Value.Current == run.Number })
	if run.Result != api.RunQueued || i < 0 || v.queue[i].Value.Phase != remoteQueued {
		return run // It may have moved on since it was read.
	}
	q := v.queue[i].Value
	other := q.waitsFor(v.queue)
	switch {
	case other != nil && other.Phase == remotePlanned:
		run.Message = fmt.Sprintf("it waits for run %d, whose plan %s has not answered yet; `tfstate workspace cancel %s %[1]d` discards that",
			other.Number, other.By, q.id().Name().Arg())
	case other != nil:
		run.Message = fmt.Sprintf("it waits for run %d of %s", other.Current, other.By)
	case v.lock != nil && !q.Speculative:
		run.Message = "it waits for the lock that " + cmp.Or(v.lock.Who, v.lock.Actor) + " holds"
	case !slices.ContainsFunc(v.workers, q.canRunOn):
		run.Message = explainLackOfWorker(q.Pool, v.workers, "what an administrator has started")
	}
	return run
}
