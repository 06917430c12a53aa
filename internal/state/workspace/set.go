package workspace

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// Set changes a workspace's settings, and creates it if there is none. Repeating it changes nothing.
func (s *Service) Set(ctx context.Context, caller auth.Caller, name api.StateName, change api.WorkspaceChange) (api.Workspace, error) {
	return s.update(ctx, caller, name, change, true)
}

// Create is Set, but fails if it would change a workspace that exists.
// It succeeds if that has these settings already, since clients repeat a request whose answer was lost.
func (s *Service) Create(ctx context.Context, caller auth.Caller, name api.StateName, change api.WorkspaceChange) (api.Workspace, error) {
	return s.update(ctx, caller, name, change, false)
}

func (s *Service) update(
	ctx context.Context, caller auth.Caller, name api.StateName, change api.WorkspaceChange, mayExist bool,
) (api.Workspace, error) {
	return store.Update(s.Store, "workspace "+string(name), func() (api.Workspace, error) {
		have, err := s.find(ctx, caller, acl.Write, name)
		if err != nil {
			return api.Workspace{}, err
		}
		old := have.record.Value
		next, err := old.with(change)
		if err != nil {
			return api.Workspace{}, err
		}
		changed := differences(old, next)
		if have.exists() && len(changed) == 0 {
			return s.view(name, old, have.state), nil
		}
		if have.exists() && !mayExist {
			return api.Workspace{}, problem.New(problem.Conflict, "there is a workspace named %s already, with other settings", name)
		}
		if err := s.requireMayChange(caller, name, old, next); err != nil {
			return api.Workspace{}, err
		}
		if err := s.CheckForWorker(ctx, change); err != nil {
			return api.Workspace{}, err
		}
		next.Updated = s.Now().UTC()
		next.UpdatedBy = caller.Name

		commit := s.Store.Change()
		commit.IfUnchanged(keyOf(name), have.record.Rev)
		commit.Put(keyOf(name), next)
		event := audit.Event{Action: "workspace.set", Target: string(name), Detail: strings.Join(changed, ", ")}
		if !have.exists() {
			event.Action = "workspace.create"
		}
		result := s.view(name, next, have.state)
		result.Changed = true
		return result, store.Committed(s.Audit.Commit(space.NewWork(ctx), commit, caller.Actor, event))
	})
}

// requireMayChange has the rights beyond write that a change needs.
//
// Every run setting can lead a secret astray: another pool, an address in a variable, another folder or engine.
// So whoever changes any of them needs the rights to all that the workspace then names, and not only to what they add.
func (s *Service) requireMayChange(caller auth.Caller, name api.StateName, old, next record) error {
	if err := requireNoRun(caller); err != nil {
		return err
	}
	// A client notes its version in each workspace that it creates. Any other setting is for a worker, now or later.
	onlyVersion := runSettings{TerraformVersion: next.Runs.TerraformVersion}
	if sameRuns(next.Runs, onlyVersion) || sameRuns(next.Runs, old.Runs) {
		return nil
	}
	if err := RequirePoolAndSecrets(caller, s.view(name, next, nil)); err != nil {
		return fmt.Errorf("to change the remote runs of %s takes the rights to their pool and to all their secrets: %w", name, err)
	}
	return nil
}

func requireNoRun(caller auth.Caller) error {
	if caller.Run != nil {
		return problem.New(problem.Forbidden, "a run's token cannot manage workspaces")
	}
	return nil
}

// RequirePoolAndSecrets fails unless the caller could submit a chain with the workspace's pool and secrets.
func RequirePoolAndSecrets(caller auth.Caller, w api.Workspace) error {
	if err := caller.Require(acl.Submit, w.Pool); err != nil {
		return err
	}
	for _, secret := range slices.Sorted(maps.Values(w.Env)) {
		if err := caller.Require(acl.Read, acl.SecretPrefix+secret); err != nil {
			return err
		}
	}
	return nil
}

// differences words what has changed, for the audit log. It leaves out the values of variables.
func differences(old, next record) []string {
	return append(runDifferences(old.Runs, next.Runs), entryDifferences("tag", old.Tags, next.Tags)...)
}

func sameRuns(a, b runSettings) bool { return len(runDifferences(a, b)) == 0 }

func runDifferences(old, next runSettings) []string {
	var changed []string
	if old.Remote != next.Remote {
		changed = append(changed, "execution "+next.execution())
	}
	add := func(what, before, after string) {
		if before != after {
			changed = append(changed, fmt.Sprintf("%s %q", what, after))
		}
	}
	add("pool", old.Pool, next.Pool)
	add("working directory", old.WorkingDirectory, next.WorkingDirectory)
	add("terraform version", old.TerraformVersion, next.TerraformVersion)
	return slices.Concat(changed, entryDifferences("var", old.Vars, next.Vars), entryDifferences("env", old.Env, next.Env))
}

func entryDifferences(what string, old, next map[string]string) []string {
	var changed []string
	for key, value := range next {
		before, existed := old[key]
		if !existed || before != value {
			changed = append(changed, what+" "+key)
		}
	}
	for key := range old {
		if _, stays := next[key]; !stays {
			changed = append(changed, what+" "+key+" removed")
		}
	}
	slices.Sort(changed)
	return changed
}
