package controller

import (
	"context"
	"errors"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
)

// Delete destroys an instance's resources, unless they are to be kept, and then drops it.
// An active run ends first, and the destroy of a paused instance waits until that is resumed.
func (s *Service) Delete(ctx context.Context, caller auth.Caller, params api.DeleteChainParams) (api.Done, error) {
	id, keepResources := params.InstanceID, params.KeepResources
	if err := checkOverride(caller, id, params.Override); err != nil {
		return api.Done{}, err
	}
	verb := "delete"
	if params.Override != "" {
		verb = verbOverride
	}
	done, err := s.manage(ctx, caller, id, verb, func(rec *instanceRecord) (string, error) {
		if err := rec.requireNotFollowed("take the instance out of that file"); err != nil {
			return "", err
		}
		if err := rec.requireMayDelete(caller, params.Override); err != nil {
			return "", err
		}
		next := &deletion{}
		if rec.Deleting != nil {
			next = rec.Deleting.withFailure("")
		}
		next.Override = params.Override
		rec.Deleting = next
		rec.unqueue()
		if keepResources {
			next.OnlyDrop = true
			return "keeping its resources", nil
		}
		var detail string
		if params.Override != "" {
			detail = "the destroy: " + params.Override
		}
		return detail, s.prepareDestroy(ctx, caller, *rec, next)
	})
	if !errors.Is(err, store.ErrQuota) {
		return done, err
	}
	if !keepResources {
		return done, problem.New(problem.NoSpace, "the database %w, so a destroy could not save its states", store.ErrQuota).
			Hint("`tfstate chain delete %s --keep-resources` works now; destroy the resources when there is room", problem.Arg(id.String()))
	}
	return s.dropForSpace(ctx, caller, id)
}

// dropForSpace drops an instance from a full database. That takes no droppedRecord, so the runs and their logs go at once.
func (s *Service) dropForSpace(ctx context.Context, caller auth.Caller, id api.InstanceID) (api.Done, error) {
	return store.Update(s.Store, "chain "+id.String(), func() (api.Done, error) {
		old, err := s.loadExisting(ctx, caller, id)
		if err != nil {
			return api.Done{}, err
		}
		if old.Value.Active != nil {
			if err := s.requireRunLost(ctx, old.Value); err != nil {
				return api.Done{}, err
			}
		}
		change := s.remove(old)
		if err := s.removeRuns(ctx, change, id); err != nil {
			return api.Done{}, err
		}
		event := audit.Event{Action: "chain.delete", Target: string(id.Name()), Detail: "keeping its resources; its runs are removed for lack of space"}
		committed, err := s.Audit.CommitDeletes(ctx, change, caller.Actor, event)
		return api.Done{Changed: committed}, store.Committed(committed, err)
	})
}

// requireRunLost fails while the active run's worker sends heartbeats. A full database cannot record the end of a run.
func (s *Service) requireRunLost(ctx context.Context, rec instanceRecord) error {
	live, err := store.Get[string](ctx, s.Store, rec.liveKey())
	if err != nil {
		return err
	}
	if live.Exists() {
		return problem.New(problem.Conflict, "run %s of %s has not ended", rec.Active.Name, rec.id()).Hint("try again when it has")
	}
	return nil
}

// prepareDestroy fails unless the caller may have the instance destroyed. It notes in next what that takes.
func (s *Service) prepareDestroy(ctx context.Context, caller auth.Caller, rec instanceRecord, next *deletion) error {
	if err := caller.Require(acl.Submit, rec.Spec.Policy.Pool); err != nil {
		return err
	}
	instance, err := s.Instances.Describe(ctx, caller, rec.id())
	if err != nil {
		return err
	}
	states, err := s.States.List(ctx, caller, state.ListQuery{Prefix: string(rec.id().State("")), Limit: 1})
	if err != nil {
		return err
	}
	// With nothing to destroy, the deletion need not wait for a worker.
	next.OnlyDrop = len(instance.Modules) == 0 && len(states.Items) == 0 && rec.Active == nil
	next.States = namedStates(rec.Spec.Modules, instance.Modules)
	if err := requireWriteOn(caller, next.States); err != nil {
		return err
	}
	next.Readable = usedSecrets(rec, instance.Modules)
	return s.requireSecrets(ctx, caller, rec.id(), next.Readable)
}
