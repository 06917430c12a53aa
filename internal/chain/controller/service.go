package controller

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain"
	"tfstate/internal/chain/applied"
	"tfstate/internal/chain/policy"
	"tfstate/internal/host/allowlist"
	"tfstate/internal/problem"
	"tfstate/internal/secret"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// Config is what a Service depends on.
type Config struct {
	Store     *store.Store
	States    *state.Service
	Instances *applied.Service
	Secrets   *secret.Service
	Policies  *policy.Service
	Audit     *audit.Log
	// RequireFormat fails if a member may be running that could not read this format of the store.
	RequireFormat func(ctx context.Context, format int) error
	// IsRemote reports whether a workspace exists, and has remote execution.
	IsRemote func(ctx context.Context, workspace api.StateName) (bool, error)
	// NotifyHosts are the hosts that notifications may go to.
	NotifyHosts allowlist.Hosts
	// GitHosts are those that repositories and forges may be at. If it is empty, any may.
	GitHosts allowlist.Hosts
	// OnPush, if set, is told of each push that the controller learns of. Concerns reports whether that may be to a repository.
	OnPush  func(concerns func(repository string) bool)
	Metrics prometheus.Registerer
	Log     *slog.Logger
	Now     func() time.Time
	// Readable reports whether this member's copy of the store may be read.
	Readable func() bool
}

// Service has the operations on submitted chains. The IDs given to its methods must have passed api.InstanceID.Check.
type Service struct {
	Config
	records      *store.Cache[instanceRecord]
	workers      *store.Cache[workerRecord]
	followed     *store.Cache[followedRecord]
	speculations *store.Cache[queuedSpeculation]
	remotes      *store.Cache[queuedRemote]
	git          *gitReader
	metrics      *metrics
	// workChanged tells of what may make a run due, and runsChanged of a run's progress. Control feeds both.
	workChanged, runsChanged store.Notifier
}

// New returns the service for the submitted chains in cfg.Store.
func New(cfg Config) *Service {
	s := &Service{
		Config:       cfg,
		records:      store.NewCache[instanceRecord](cfg.Store, submittedPrefix),
		workers:      store.NewCache[workerRecord](cfg.Store, workerPrefix),
		followed:     store.NewCache[followedRecord](cfg.Store, followedPrefix),
		speculations: store.NewCache[queuedSpeculation](cfg.Store, queuePrefix),
		remotes:      store.NewCache[queuedRemote](cfg.Store, remotePrefix),
		git:          newGitReader(),
	}
	s.metrics = newMetrics(s)
	return s
}

// These are records with the revision that they were read at.
type (
	storedInstance = store.Record[instanceRecord]
	storedRun      = store.Record[runRecord]
)

func (s *Service) load(ctx context.Context, id api.InstanceID) (storedInstance, error) {
	return store.Get[instanceRecord](ctx, s.Store, submittedPrefix+id.Key())
}

func (s *Service) loadRun(ctx context.Context, id api.InstanceID, number uint64) (storedRun, error) {
	return store.Get[runRecord](ctx, s.Store, runKey(id, number))
}

// loadExisting is load, but fails for an instance that has not been submitted.
func (s *Service) loadExisting(ctx context.Context, caller auth.Caller, id api.InstanceID) (storedInstance, error) {
	stored, err := s.load(ctx, id)
	if err != nil {
		return storedInstance{}, err
	}
	if !stored.Exists() {
		return storedInstance{}, s.notSubmitted(ctx, caller, id)
	}
	return stored, nil
}

// loadReadable is loadExisting for a caller who must be allowed to see the instance.
func (s *Service) loadReadable(ctx context.Context, caller auth.Caller, id api.InstanceID) (storedInstance, error) {
	if err := caller.Require(acl.View, string(id.Name())); err != nil {
		return storedInstance{}, err
	}
	return s.loadExisting(ctx, caller, id)
}

// notSubmitted is the error for an unknown instance. Its hint names the chain's other instances, if the caller can see any.
func (s *Service) notSubmitted(ctx context.Context, caller auth.Caller, id api.InstanceID) error {
	others, _ := s.List(ctx, caller, ListQuery{Prefix: id.Chain + "/", Limit: 20}) // a failure only costs the better hint
	if len(others.Items) == 0 {
		return problem.New(problem.NotFound, "no chain named %s has been submitted", id).
			Hint("`tfstate chain list` shows the names")
	}
	var names []string
	for _, other := range others.Items {
		names = append(names, other.Instance)
	}
	return problem.New(problem.NotFound, "chain %s has no submitted instance %s", id.Chain, id.Instance).
		Hint("%s", chain.Suggest(id.Instance, names, "give --instance one of these"))
}

// replace starts the change that puts next in place of old. It also removes the uploads that only old refers to.
func (s *Service) replace(old storedInstance, next instanceRecord) *store.Change {
	change := s.startChange(old, next.id(), next.blobs())
	next.Conditions = next.conditions(s.Now().UTC())
	change.Put(submittedPrefix+next.id().Key(), next)
	return change
}

// drop starts the change that removes an instance. Its states, its runs and their logs stay.
func (s *Service) drop(old storedInstance) *store.Change {
	change := s.remove(old)
	change.Put(droppedPrefix+old.Value.id().Key(), droppedRecord{ID: old.Value.ID, Time: s.Now()})
	return change
}

// remove is the part of drop that only deletes.
func (s *Service) remove(old storedInstance) *store.Change {
	id := old.Value.id()
	change := s.startChange(old, id, nil)
	change.Delete(submittedPrefix + id.Key())
	change.Delete(outputsPrefix + id.Key())
	change.Delete(queuePrefix+id.Key(), clientv3.WithPrefix())
	state.SetProtected(change, id, false)
	return change
}

// startChange returns a change that requires old to be unchanged, and that removes its uploads except for those in kept.
func (s *Service) startChange(old storedInstance, id api.InstanceID, kept []blob.Ref) *store.Change {
	change := s.Store.Change()
	change.IfUnchanged(submittedPrefix+id.Key(), old.Rev)
	for _, ref := range old.Value.blobs() {
		if !slices.Contains(kept, ref) {
			applied.Drop(change, id, ref)
		}
	}
	return change
}

// catchUp waits until this member's copy of the store has all that a quorum knows, so that local reads see it.
func (s *Service) catchUp(ctx context.Context) error {
	_, err := s.Store.Revision(ctx)
	return err
}

// RunsChanged returns a channel that is closed when any run has next made progress. It may miss some; see store.Notifier.
func (s *Service) RunsChanged() <-chan struct{} { return s.runsChanged.Next() }
