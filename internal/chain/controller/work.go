package controller

import (
	"cmp"
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/chain/applied"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// This file serves a run that is under way. The caller's token says which run that is.

// liveRun is a run that has not ended. The instance need not exist if the run is local.
type liveRun struct {
	run      storedRun
	instance storedInstance
}

func (l liveRun) id() api.InstanceID { return l.run.Value.ID.toAPI() }

func (l liveRun) checkKey(module string) string {
	return checkPrefix(l.id(), l.run.Value.Number) + module
}

// startChange returns a change that requires the run to be alive, and its record to be unchanged.
func (l liveRun) startChange(kv *store.Store) *store.Change {
	change := kv.Change()
	change.IfExists(l.run.Value.liveKey())
	change.IfUnchanged(runKey(l.id(), l.run.Value.Number), l.run.Rev)
	return change
}

// loadLiveRun returns the run that the caller performs. It fails if that run has ended.
func (s *Service) loadLiveRun(ctx context.Context, caller auth.Caller) (liveRun, error) {
	if caller.Run == nil || caller.Run.Holder == auth.HeldByModules {
		return liveRun{}, problem.New(problem.Forbidden, "this route takes the token that a worker has for a run")
	}
	id := api.InstanceID{Chain: caller.Run.Chain, Instance: caller.Run.Instance}
	got, err := s.Store.Read(ctx,
		clientv3.OpGet(runKey(id, caller.Run.Number)),
		clientv3.OpGet(submittedPrefix+id.Key()),
		clientv3.OpGet(caller.Run.LiveKey, clientv3.WithCountOnly()))
	if err != nil {
		return liveRun{}, err
	}
	if got.Count(2) == 0 {
		return liveRun{}, auth.ErrRunEnded
	}
	run, runErr := store.Decode[runRecord](s.Store, got.First(0))
	instance, instanceErr := store.Decode[instanceRecord](s.Store, got.First(1))
	if err := cmp.Or(runErr, instanceErr); err != nil {
		return liveRun{}, err
	}
	isActive := instance.Value.Active != nil && instance.Value.liveKey() == caller.Run.LiveKey
	if !isActive && !run.Value.standsApart() {
		return liveRun{}, auth.ErrRunEnded
	}
	return liveRun{run: run, instance: instance}, nil
}

// loadWorkersRun is loadLiveRun for what a local run has no use for.
func (s *Service) loadWorkersRun(ctx context.Context, caller auth.Caller) (liveRun, error) {
	live, err := s.loadLiveRun(ctx, caller)
	if live.run.Value.Local {
		return liveRun{}, problem.New(problem.Forbidden, "this route is not for a run on the user's own machine")
	}
	return live, err
}

// Heartbeat keeps the caller's run alive, and says whether it is to stop.
func (s *Service) Heartbeat(ctx context.Context, caller auth.Caller) (api.HeartbeatReply, error) {
	live, err := s.loadLiveRun(ctx, caller)
	if err != nil {
		return api.HeartbeatReply{}, err
	}
	var reply api.HeartbeatReply
	lease := live.run.Value.Lease
	switch {
	case live.run.Value.Remote != nil:
		reply.Cancel = live.run.Value.Remote.CancelledBy != ""
	case live.run.Value.Speculation != nil:
		reply.Cancel = live.run.Value.Speculation.CancelledBy != "" || !live.instance.Exists()
	case !live.run.Value.Local:
		lease = live.instance.Value.Active.Lease
		reply.Cancel = live.instance.Value.Active.CancelledBy != ""
	}
	alive, err := s.Store.Renew(ctx, lease)
	if err != nil {
		return api.HeartbeatReply{}, err
	}
	if !alive {
		return api.HeartbeatReply{}, auth.ErrRunEnded
	}
	return reply, nil
}

// Part opens the submission, the uploaded sources or the approved plans of the caller's run.
func (s *Service) Part(ctx context.Context, caller auth.Caller, part string) (applied.Content, error) {
	live, err := s.loadWorkersRun(ctx, caller)
	if err != nil {
		return applied.Content{}, err
	}
	if live.run.Value.Remote != nil {
		return s.remotePart(ctx, live.run.Value, part)
	}
	rec := live.instance.Value
	isActive := live.run.Value.Speculation == nil
	if isActive && rec.Active.Generation != rec.Spec.Generation {
		return applied.Content{}, problem.New(problem.Conflict, "the spec has changed since this run was claimed")
	}
	parts := runParts{spec: rec.Spec.Document, source: rec.Spec.Sources}
	if isActive && rec.Active.Approved {
		parts.approved = rec.Plan
	}
	return s.openPart(ctx, rec.id(), live.instance.Rev, part, parts)
}

// runParts is what a run may download.
type runParts struct {
	spec, source blob.Ref
	approved     *storedPlan
}

// openPart takes the revision of the record that owns the parts.
func (s *Service) openPart(ctx context.Context, id api.InstanceID, rev int64, part string, parts runParts) (applied.Content, error) {
	refs := map[string]blob.Ref{api.PartSpec: parts.spec, api.PartSource: parts.source}
	if parts.approved != nil {
		refs[api.PartPlans] = parts.approved.Blob
	}
	if refs[part].ID == "" {
		return applied.Content{}, problem.New(problem.NotFound, "this run has no part %.40q", part)
	}
	return s.Instances.Open(ctx, id, refs[part], rev)
}
