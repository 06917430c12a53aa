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
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
	"tfstate/internal/terraform/source/git"
)

// A speculative run plans another commit than the one that is in force. Like a local run, it has a record and goes through
// the stages, but is never an instance's active run. Its pool and its grants are those of the spec in force, and only read.

// maxQueuedSpeculations limits those that wait for a worker, of one instance.
const maxQueuedSpeculations = 200

// speculationRequest is a speculative run that has passed its checks.
type speculationRequest struct {
	speculation
	id      api.InstanceID
	by      audit.Actor
	byAdmin bool
	reason  string
	// commits has the modules that are not at the commit of the last poll. The worker resolves one whose commit is empty.
	commits map[string]string
}

// requirePlanner fails unless the caller may have a worker plan the instance.
func (s *Service) requirePlanner(ctx context.Context, caller auth.Caller, id api.InstanceID) error {
	_, err := s.loadToPlan(ctx, caller, id)
	return err
}

func (s *Service) loadToPlan(ctx context.Context, caller auth.Caller, id api.InstanceID) (storedInstance, error) {
	if err := requireManager(caller, id, acl.Plan); err != nil {
		return storedInstance{}, err
	}
	stored, err := s.loadExisting(ctx, caller, id)
	if err != nil {
		return stored, err
	}
	// The code that it plans can read these, and no grant on the chain covers them.
	for _, name := range stored.Value.Spec.States {
		err = cmp.Or(err, caller.Require(acl.Plan, name))
	}
	return stored, cmp.Or(caller.Require(acl.Submit, stored.Value.Spec.Policy.Pool), err)
}

// PlanRef queues a speculative run of a ref of the chain's own repository.
func (s *Service) PlanRef(ctx context.Context, caller auth.Caller, params api.PlanRefParams) (api.Run, error) {
	stored, err := s.loadToPlan(ctx, caller, params.InstanceID)
	if err != nil {
		return api.Run{}, err
	}
	if len(params.Ref) > api.MaxStateName {
		return api.Run{}, problem.New(problem.Invalid, "a ref may have %d bytes", api.MaxStateName)
	}
	request := speculationRequest{id: params.InstanceID, by: caller.Actor, byAdmin: caller.RequireAdmin() == nil, reason: "speculative"}
	switch {
	case params.Ref == "":
	case stored.Value.isFollowed():
		err = s.atRefOfFile(ctx, &request, stored.Value, params.Ref)
	default:
		err = s.atRefOfModules(ctx, &request, stored.Value, params.Ref)
	}
	if err != nil {
		return api.Run{}, err
	}
	if params.Ref != "" {
		request.reason = fmt.Sprintf("speculative, of %s at %.12s", params.Ref, request.Commit)
	}
	run, err := s.queueSpeculation(ctx, request)
	return run.toAPI(), err
}

func (s *Service) atRefOfFile(ctx context.Context, request *speculationRequest, rec instanceRecord, ref string) error {
	followed, err := s.loadFollowed(ctx, rec.ID.Chain)
	if err != nil || !followed.Exists() {
		return cmp.Or[error](err, errFollowedChanged)
	}
	commit, err := s.resolveIn(ctx, followed.Value.git(), ref)
	if err != nil {
		return err
	}
	instances, err := s.checkAsSubmitter(ctx, followed.Value, commit)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(instances, func(instance checked) bool { return instance.parsed.InstanceID == rec.id() })
	if i < 0 {
		return problem.New(problem.Invalid, "at %s, the chain file does not list the instance %s", ref, rec.ID.Instance)
	}
	return s.atCommit(ctx, request, rec, instances[i], commit)
}

func (s *Service) checkAsSubmitter(ctx context.Context, followed followedRecord, commit string) ([]checked, error) {
	submitter, err := followed.submitter()
	if err != nil {
		return nil, err
	}
	return s.checkCommit(ctx, submitter, followed, commit)
}

// atCommit has the request plan the file of a commit. It fails if that needs anything which the spec in force has not been given.
func (s *Service) atCommit(ctx context.Context, request *speculationRequest, rec instanceRecord, proposed checked, commit string) error {
	if what := rec.Spec.lacks(proposed.spec); what != "" {
		return problem.New(problem.Forbidden, "it uses %s, which the chain file in force does not", what).
			Hint("a speculative run gets nothing more than the chain has; merge that part first")
	}
	request.Generated = slices.DeleteFunc(slices.Clone(proposed.spec.Generated), func(name string) bool { return slices.Contains(rec.Spec.Generated, name) })
	if err := s.requireSecrets(ctx, auth.Caller{Actor: audit.Actor{Name: "a speculative run"}}, rec.id(), request.Generated); err != nil {
		return err
	}
	request.Commit = commit
	request.commits = map[string]string{}
	for _, module := range proposed.spec.Modules {
		switch {
		case module.WithFile:
			request.commits[module.Name] = commit
		case !slices.Contains(rec.Spec.Modules, module):
			request.commits[module.Name] = ""
		}
	}
	return nil
}

// lacks names the first secret, state or private repository that another spec uses and s does not, or returns "".
func (s spec) lacks(other spec) string {
	for _, name := range other.Inputs {
		if !slices.Contains(s.Inputs, name) && !slices.Contains(s.Generated, name) {
			return "the secret " + name
		}
	}
	for _, module := range other.Modules {
		isOpen := module.Credentials == "" && !git.IsFileURL(module.Repo)
		hasSameWayIn := func(known specModule) bool {
			return known.Repo == module.Repo && known.Credentials == module.Credentials
		}
		switch {
		case module.State != "" && !slices.Contains(s.States, string(module.State)):
			return "the state " + string(module.State)
		case !isOpen && !slices.ContainsFunc(s.Modules, hasSameWayIn):
			return "the repository " + module.Repo
		}
	}
	return ""
}

// atRefOfModules has the request take the modules of each repository that has the ref from there.
func (s *Service) atRefOfModules(ctx context.Context, request *speculationRequest, rec instanceRecord, ref string) error {
	var missing error = problem.New(problem.Invalid, "no module of %s is in a repository, so it has no ref to plan", rec.id()).
		Hint("leave out --ref, or submit the chain with --repo")
	request.commits = map[string]string{}
	commits := map[gitFile]string{}
	for _, module := range rec.Spec.Modules {
		repo := gitFile{Repo: module.Repo, Credentials: module.Credentials, HostKey: module.HostKey}
		_, asked := commits[repo]
		if !asked && module.Repo != "" {
			commits[repo], missing = s.resolveIn(ctx, repo, ref)
			if missing != nil && !git.LacksRef(missing) {
				return missing
			}
		}
		if commits[repo] != "" {
			request.Commit = commits[repo]
			request.commits[module.Name] = commits[repo]
		}
	}
	if request.Commit == "" {
		return missing
	}
	return nil
}

// queueSpeculation gives a speculative run its number and its record.
func (s *Service) queueSpeculation(ctx context.Context, request speculationRequest) (runRecord, error) {
	id := request.id
	return store.Update(s.Store, "chain "+id.String(), func() (runRecord, error) {
		instance, err := s.load(ctx, id)
		if err != nil {
			return runRecord{}, err
		}
		if err := s.requireRoomToSpeculate(ctx, id, instance); err != nil {
			return runRecord{}, err
		}
		change, number, err := s.takeRunNumber(ctx, id, instance)
		if err != nil {
			return runRecord{}, err
		}
		if err := s.RaiseFormat(ctx, change); err != nil {
			return runRecord{}, err
		}
		run := request.newRun(instance.Value, number)
		run.Started = s.Now().UTC()
		change.IfUnchanged(runKey(id, number), 0)
		change.Put(runKey(id, number), run)
		change.Put(queueKey(id, number), queuedSpeculation{ID: run.ID, Number: number, ByAdmin: request.byAdmin})
		event := audit.Event{Action: "chain.plan", Target: string(id.Name()), Detail: run.Name + ", " + run.Reason}
		return run, store.Committed(s.Audit.Commit(space.NewWork(ctx), change, request.by, event))
	})
}

func (r speculationRequest) newRun(rec instanceRecord, number uint64) runRecord {
	run := runRecord{
		Name: newRunName(number), Number: number, Kind: api.RunPlan, Reason: clipMessage(r.reason), Result: api.RunQueued,
		Generation: rec.Spec.Generation, Modules: []moduleResult{}, ID: rec.ID, Speculation: &r.speculation, Commits: map[string]string{},
	}
	if r.by != audit.System {
		run.StartedBy = r.by.Name
	}
	maps.Copy(run.Commits, rec.Commits)
	for _, module := range rec.Spec.Modules {
		if module.WithFile {
			run.Commits[module.Name] = rec.Following.Commit
		}
	}
	maps.Copy(run.Commits, r.commits)
	maps.DeleteFunc(run.Commits, func(_, commit string) bool { return commit == "" })
	if rec.isFollowed() {
		run.FileCommit = cmp.Or(r.Commit, rec.Following.Commit)
	}
	return run
}

func (s *Service) requireRoomToSpeculate(ctx context.Context, id api.InstanceID, instance storedInstance) error {
	queued, err := s.Store.Read(ctx, clientv3.OpGet(queuePrefix+id.Key(), clientv3.WithPrefix(), clientv3.WithCountOnly()))
	switch {
	case err != nil:
		return err
	case !instance.Exists() || instance.Value.Deleting != nil:
		return problem.New(problem.Conflict, "%s is being deleted", id)
	case instance.Value.Paused:
		return problem.New(problem.Conflict, "%s is paused", id).Hint("run `tfstate chain resume %s`", problem.Arg(id.String()))
	case queued.Count(0) >= maxQueuedSpeculations:
		return problem.New(problem.Conflict, "%d speculative runs of %s are waiting already", maxQueuedSpeculations, id).
			Hint("`tfstate chain workers` shows whether any worker can take them")
	}
	return nil
}

// CancelSpeculative calls off a speculative run that waits, or has its worker interrupt it.
func (s *Service) CancelSpeculative(ctx context.Context, caller auth.Caller, params api.CancelSpeculativeParams) (api.Done, error) {
	if _, err := s.loadToPlan(ctx, caller, params.InstanceID); err != nil {
		return api.Done{}, err
	}
	run, err := s.findRun(ctx, caller, params.InstanceID, params.Run)
	if err != nil {
		return api.Done{}, err
	}
	if run.Speculation == nil {
		return api.Done{}, problem.New(problem.Invalid, "run %s is not speculative", run.Name).Hint("leave out --run")
	}
	return s.cancelSpeculation(ctx, run, caller.Name)
}

func (s *Service) cancelSpeculation(ctx context.Context, of runRecord, by string) (api.Done, error) {
	done, err := s.amendSpeculation(ctx, of, func(run *runRecord, change *store.Change) bool {
		if run.toAPI().HasEnded() || run.Speculation.CancelledBy != "" {
			return false
		}
		run.Speculation.CancelledBy = by
		if run.Result == api.RunQueued {
			*run = run.finished(runEnd{result: api.RunCancelled, message: "cancelled by " + by, now: s.Now().UTC()}, nil)
			change.Delete(queueKey(run.ID.toAPI(), run.Number))
		}
		return true
	})
	if !done.Changed {
		return done, err
	}
	// While the pool has no worker, no run ends that would do this.
	if instance, err := s.load(ctx, of.ID.toAPI()); err == nil {
		_ = s.pruneRuns(ctx, of.ID.toAPI(), instance.Value) // the next one to end tries again
	}
	return done, err
}

// amendSpeculation changes the record of a speculative run, if that is still kept and amend returns true.
func (s *Service) amendSpeculation(ctx context.Context, of runRecord, amend func(*runRecord, *store.Change) bool) (api.Done, error) {
	key := runKey(of.ID.toAPI(), of.Number)
	return store.Update(s.Store, "the run", func() (api.Done, error) {
		stored, err := store.Get[runRecord](ctx, s.Store, key)
		change := s.Store.Change()
		if err != nil || !stored.Exists() || !amend(&stored.Value, change) {
			return api.Done{}, err
		}
		change.IfUnchanged(key, stored.Rev)
		change.Put(key, stored.Value)
		committed, err := change.Commit(ctx)
		return api.Done{Changed: committed}, store.Committed(committed, err)
	})
}
