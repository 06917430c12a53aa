package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain"
	"tfstate/internal/host/wait"
	"tfstate/internal/store"
)

// leaseTTL is how long a run outlives its last heartbeat, and a worker its last announcement.
const leaseTTL = 20 * time.Second

// claimTries bounds the work of one request when other workers keep being first.
const claimTries = 8

// Claim gives a worker the run that has waited longest in its pool. Drift checks come after the other runs, and speculative ones last.
// The answer is empty if there is no run for it.
func (s *Service) Claim(ctx context.Context, caller auth.Caller, params api.ClaimParams) (api.ClaimedRun, error) {
	request := params.Body
	if err := checkClaimRequest(caller, request); err != nil {
		return api.ClaimedRun{}, err
	}
	if !params.Staged {
		if err := s.admitFirstRelease(ctx); err != nil {
			return api.ClaimedRun{}, err
		}
	}
	worker := workerInfo{
		Name: request.Name, Pool: request.Pool, Actor: caller.Name, Since: s.Now().UTC(), AdminOnly: request.AdminOnly, Staged: params.Staged,
	}
	if request.Announce || request.Leave {
		if err := s.announce(ctx, worker, request); err != nil {
			return api.ClaimedRun{}, err
		}
	}
	deadline := time.Now().Add(api.ClaimWait)
	for {
		changed := s.workChanged.Next()
		claimed, err := s.claimAny(ctx, caller, worker, params)
		if err != nil || claimed.Run != "" {
			return claimed, err
		}
		if !params.Wait || time.Now().After(deadline) || !wait.AtMost(ctx, changed, time.Until(deadline)) {
			return api.ClaimedRun{}, nil
		}
	}
}

// claimAny goes through the queues that the worker has room for. A remote run comes first, since a person is waiting for it.
func (s *Service) claimAny(ctx context.Context, caller auth.Caller, worker workerInfo, params api.ClaimParams) (api.ClaimedRun, error) {
	free := params.Body.Free
	queues := []struct {
		hasRoom bool
		claim   func() (api.ClaimedRun, error)
	}{
		{free && params.Remote, func() (api.ClaimedRun, error) { return s.claimRemote(ctx, caller, worker, false) }},
		{free, func() (api.ClaimedRun, error) { return s.claimQueued(ctx, caller, worker) }},
		{params.Speculative && params.Remote, func() (api.ClaimedRun, error) { return s.claimRemote(ctx, caller, worker, true) }},
		{params.Speculative, func() (api.ClaimedRun, error) { return s.claimSpeculation(ctx, caller, worker) }},
	}
	for _, queue := range queues {
		if !queue.hasRoom {
			continue
		}
		claimed, err := queue.claim()
		if err != nil || claimed.Run != "" {
			return claimed, err
		}
	}
	return api.ClaimedRun{}, nil
}

func (s *Service) claimQueued(ctx context.Context, caller auth.Caller, worker workerInfo) (api.ClaimedRun, error) {
	queue, err := s.queueFor(ctx, worker)
	if err != nil {
		return api.ClaimedRun{}, err
	}
	for _, stored := range queue[:min(len(queue), claimTries)] {
		claimed, err := s.tryClaim(ctx, caller, worker, stored)
		if err != nil {
			return api.ClaimedRun{}, err
		}
		if claimed.Run != "" {
			return claimed, nil
		}
	}
	return api.ClaimedRun{}, nil
}

func checkClaimRequest(caller auth.Caller, request api.ClaimRequest) error {
	if err := chain.CheckPool(request.Pool); err != nil {
		return err
	}
	if err := caller.Require(acl.Work, request.Pool); err != nil {
		return err
	}
	return api.CheckName("a worker", request.Name)
}

// queueFor returns the instances with a queued run that the worker may take, in the order in which it should.
func (s *Service) queueFor(ctx context.Context, worker workerInfo) ([]storedInstance, error) {
	records, err := s.records.Local(ctx)
	if err != nil {
		return nil, err
	}
	var queue []storedInstance
	for _, stored := range records {
		if stored.Value.Queued == nil || !stored.Value.canRunOn(worker) {
			continue
		}
		knows, err := s.knowsLayout(ctx, worker, stored.Value.id())
		if err != nil {
			return nil, err
		}
		if knows {
			queue = append(queue, stored)
		}
	}
	slices.SortFunc(queue, func(a, b storedInstance) int {
		return cmp.Or(
			cmp.Compare(a.Value.Queued.rank(), b.Value.Queued.rank()),
			a.Value.Queued.Since.Compare(b.Value.Queued.Since),
			cmp.Compare(a.Rev, b.Rev),
		)
	})
	return queue, nil
}

func (q *queuedRun) rank() int {
	if q.Kind == api.RunDrift {
		return 1
	}
	return 0
}

// tryClaim makes the queued run the instance's active run, and issues its token.
// The answer is empty if the record has changed since it was read, as it has when another worker was first.
func (s *Service) tryClaim(ctx context.Context, caller auth.Caller, worker workerInfo, old storedInstance) (api.ClaimedRun, error) {
	now := s.Now().UTC()
	rev, err := s.Store.LocalRevision(ctx)
	if err != nil {
		return api.ClaimedRun{}, err
	}
	lease, err := s.Store.Grant(ctx, leaseTTL)
	if err != nil {
		return api.ClaimedRun{}, err
	}
	rec := old.Value.claimed(worker.Name, lease, rev)
	id, run := rec.id(), rec.Active

	change := s.replace(old, rec)
	change.Put(rec.liveKey(), run.Name, clientv3.WithLease(lease))
	scope := auth.Run{
		Chain: id.Chain, Instance: id.Instance, Number: run.Number, LiveKey: rec.liveKey(),
		Pool: worker.Pool, ByAdmin: rec.Spec.ByAdmin, InMember: worker.AdminOnly, Staged: worker.Staged,
	}
	claimed := api.ClaimedRun{Run: run.Name, Chain: id.Chain, Instance: id.Instance, Kind: run.Kind, Commits: run.Commits, Approved: run.Approved}
	claimed.Options = run.Once.toAPI()
	record := runRecord{
		Name: run.Name, Number: run.Number, Kind: run.Kind, Reason: run.Reason, Approved: run.Approved,
		Result: api.RunRunning, Generation: run.Generation, SpecHash: run.Hash, Commits: run.Commits,
		Worker: worker.Name, Started: now, Modules: []moduleResult{}, ID: storedID(id), StartedBy: rec.starter(),
	}
	if rec.Following != nil {
		record.FileCommit = rec.Following.Commit
	}
	if run.Once != nil {
		record.Reason += ", with " + clipMessage(claimed.Options.String())
	}
	if failures := rec.Deferred.Failures; failures > 0 {
		record.Reason += fmt.Sprintf(", try %d", failures+1)
	}
	if run.Approved {
		record.Applies = rec.Plan.Number
	}
	claimed.Token, record.TokenHash = auth.IssueForRun(change, scope, rec.runGrants(rec.Active.right()), now)
	if worker.Staged {
		record.Stage = api.StagePlan
		scope.Holder = auth.HeldByModules
		claimed.ModuleToken, record.ModuleTokenHash = auth.IssueForRun(change, scope, rec.runGrants(acl.Read), now)
	}
	change.Put(runKey(id, run.Number), record)
	committed, err := s.Audit.Commit(ctx, change, caller.Actor, audit.Event{
		Action: "chain.run", Target: string(id.Name()), Version: run.Generation,
		Detail: fmt.Sprintf("%s %s on %s", run.Kind, run.Name, worker.Name),
	})
	if err != nil {
		return api.ClaimedRun{}, err
	}
	if !committed {
		return api.ClaimedRun{}, nil
	}
	return claimed, nil
}

// starter names the person who has caused the active run, or returns "".
func (r instanceRecord) starter() string {
	switch {
	case r.Active.Approved:
		return r.Plan.ApprovedBy
	case r.Active.Retried:
		return r.RetriedBy.Name
	case r.Following != nil:
		return "" // a commit has
	case r.Active.Reason == reasonSubmitted || r.Active.Reason == reasonSpecChanged:
		return r.Spec.By
	}
	return ""
}

// newRunName has a random ending, so that no name is used twice.
func newRunName(number uint64) string {
	return fmt.Sprintf("%d-%s", number, strings.ToLower(rand.Text()[:6]))
}

// claimed returns the record with its queued run as the active run.
func (r instanceRecord) claimed(worker string, lease store.Lease, rev int64) instanceRecord {
	r.Runs++
	r.Active = &activeRun{
		queuedRun:  *r.Queued,
		Number:     r.Runs,
		Name:       newRunName(r.Runs),
		Worker:     worker,
		Generation: r.Spec.Generation,
		SpecDigest: r.Spec.Digest,
		Commits:    r.Commits,
		Lease:      lease,
		Rev:        rev,
		Retried:    r.Retry,
	}
	switch {
	case r.Active.Approved:
		r.Active.Once = r.Plan.Once
	case r.Active.Kind != api.RunDestroy:
		r.Active.Once = r.Once
	}
	if !r.Active.Retried && r.Last != nil && r.Last.Hash != r.Hash {
		r.RetriedBy = person{} // a commit or a secret has started this run
	}
	r.Queued = nil
	r.Retry = false
	r.Once = nil
	return r
}

// startApart begins the change that gives a worker a queued run which stands apart. The caller adds the run to that, with its tokens.
func (s *Service) startApart(ctx context.Context, queued storedRun, worker workerInfo) (change *store.Change, run runRecord, err error) {
	run = queued.Value
	run.Result = api.RunRunning
	run.Stage = api.StagePlan
	run.Worker = worker.Name
	run.Started = s.Now().UTC()
	run.Lease, err = s.Store.Grant(ctx, leaseTTL)
	change = s.Store.Change()
	change.IfUnchanged(runKey(run.ID.toAPI(), run.Number), queued.Rev)
	change.Put(run.liveKey(), run.Name, clientv3.WithLease(run.Lease))
	return change, run, err
}
