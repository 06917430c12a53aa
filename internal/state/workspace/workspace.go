// Package workspace keeps the settings of workspaces.
//
// The workspace NAME of the organization ORG is the state ORG/NAME, and the rights over it are those over that state.
// It exists if it has settings or a state. So a state that was written through /states/ is a workspace too.
//
// Begin with record.go for what is stored, and set.go for who may change it.
package workspace

import (
	"context"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
)

// Config is what a Service depends on.
type Config struct {
	Store  *store.Store
	Audit  *audit.Log
	States state.Operations
	// DefaultPool is the pool of a workspace that names none.
	DefaultPool string
	// CheckForWorker fails unless a worker could use the pool and the environment that a change sets.
	// It is called once the caller's rights have been checked, so it may say which secrets exist.
	CheckForWorker func(context.Context, api.WorkspaceChange) error
	Now            func() time.Time
}

// Service has the operations on workspaces. Its methods take the caller, and check their rights first.
type Service struct{ Config }

// New returns the service for the workspaces in cfg.Store.
func New(cfg Config) *Service { return &Service{Config: cfg} }

// found is what there is of one workspace.
type found struct {
	record store.Record[record]
	// state is nil if there is no state, no lock and no refused write.
	state *api.State
}

func (f found) exists() bool { return f.record.Exists() || f.state != nil }

// find fails for the former name of a state that has been moved.
func (s *Service) find(ctx context.Context, caller auth.Caller, right acl.Right, name api.StateName) (found, error) {
	rec, err := s.load(ctx, caller, right, name)
	if err != nil {
		return found{}, err
	}
	described, err := s.States.Describe(ctx, caller, name)
	if problem.KindOf(err) == problem.NotFound {
		return found{record: rec}, nil
	}
	if err != nil {
		return found{}, err
	}
	return found{record: rec, state: withoutDeleted(described)}, nil
}

func (s *Service) load(ctx context.Context, caller auth.Caller, right acl.Right, name api.StateName) (store.Record[record], error) {
	if err := caller.Require(right, string(name)); err != nil {
		return store.Record[record]{}, err
	}
	if _, err := api.ParseWorkspaceName(string(name)); err != nil {
		return store.Record[record]{}, err
	}
	return store.Get[record](ctx, s.Store, keyOf(name))
}

// withoutDeleted leaves nothing of a deleted state but its lock, since a workspace that is made anew begins empty.
func withoutDeleted(described api.State) *api.State {
	switch {
	case described.Deleted.IsZero():
		return &described
	case described.Lock != nil:
		return &api.State{Name: described.Name, Lock: described.Lock, Refused: described.Refused}
	}
	return nil
}

// Get describes a workspace. It fails with NotFound only if a quorum says that there is neither a state nor settings.
func (s *Service) Get(ctx context.Context, caller auth.Caller, name api.StateName) (api.Workspace, error) {
	have, err := s.find(ctx, caller, acl.Read, name)
	if err != nil {
		return api.Workspace{}, err
	}
	if !have.exists() {
		return api.Workspace{}, problem.New(problem.NotFound, "there is no workspace named %s", name).
			Hint("`tfstate workspace list` shows the names")
	}
	return s.view(name, have.record.Value, have.state), nil
}

// GetOrDefault is Get, but gives a workspace that does not exist the default settings.
func (s *Service) GetOrDefault(ctx context.Context, caller auth.Caller, name api.StateName) (api.Workspace, error) {
	have, err := s.find(ctx, caller, acl.Read, name)
	if err != nil {
		return api.Workspace{}, err
	}
	return s.view(name, have.record.Value, have.state), nil
}

// Delete deletes a workspace's state, which can be restored, and then removes its settings.
// The state goes first, since it may be locked or protected.
func (s *Service) Delete(ctx context.Context, caller auth.Caller, name api.StateName) (api.Done, error) {
	rec, err := s.load(ctx, caller, acl.Write, name)
	if err != nil {
		return api.Done{}, err
	}
	if err := requireNoRun(caller); err != nil {
		return api.Done{}, err
	}
	deleted, err := s.States.Delete(ctx, caller, name)
	// A state that has been moved leaves its settings under the former name.
	if err != nil && problem.KindOf(err) != problem.Moved {
		return api.Done{}, err
	}
	if !rec.Exists() {
		return api.Done{Changed: deleted.Changed}, nil
	}
	change := s.Store.Change()
	change.IfExists(keyOf(name))
	change.Delete(keyOf(name))
	removed, err := s.Audit.CommitDeletes(ctx, change, caller.Actor, audit.Event{Action: "workspace.delete", Target: string(name)})
	return api.Done{Changed: deleted.Changed || removed}, err
}

// IsRemote reports whether a workspace exists, and has remote execution. It checks no right.
func (s *Service) IsRemote(ctx context.Context, name api.StateName) (bool, error) {
	stored, err := store.Get[record](ctx, s.Store, keyOf(name))
	return stored.Value.Runs.Remote, err
}
