package controller

import (
	"context"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/chain"
)

// This file is about the states that modules take over with the key state. No grant on a chain covers those.

// namedStates lists those of the chain's modules, and those that the instance's applied modules still have.
func namedStates(modules []specModule, applied []api.AppliedModule) []string {
	var names []string
	for _, module := range modules {
		names = append(names, string(module.State))
	}
	for _, module := range applied {
		names = append(names, string(module.State))
	}
	return sortedSet(names)
}

func requireWriteOn(caller auth.Caller, states []string) error {
	for _, name := range states {
		if err := caller.Require(acl.Write, name); err != nil {
			return err
		}
	}
	return nil
}

// requireUnclaimed fails if another module has one of the chain's states, or is submitted to take it.
// Two submissions at once may both pass. The first module to be recorded then gets the state, before anything is applied.
func (s *Service) requireUnclaimed(ctx context.Context, parsed *chain.Chain) error {
	wanted := map[api.StateName]bool{}
	for _, module := range parsed.Modules {
		if module.State == "" {
			continue
		}
		wanted[module.State] = true
		stored, err := s.States.OwnerOf(ctx, module.State)
		if err != nil {
			return err
		}
		owner := stored.Value.View()
		isOwn := owner.InstanceID == parsed.InstanceID && (owner.Module == module.Name || owner.Module == module.RenamedFrom)
		if stored.Exists() && !isOwn {
			return owner.Refusal(module.State)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	records, err := s.records.Current(ctx)
	for _, stored := range records {
		other := stored.Value
		i := slices.IndexFunc(other.Spec.Modules, func(module specModule) bool { return wanted[module.State] })
		if i >= 0 && other.id() != parsed.InstanceID {
			module := other.Spec.Modules[i]
			return api.StateOwner{InstanceID: other.id(), Module: module.Name}.Refusal(module.State)
		}
	}
	return err
}

// requireNoOwner fails for a workspace whose state a module has taken over. A remote run would pass by that chain's safeguards.
func (s *Service) requireNoOwner(ctx context.Context, name api.StateName) error {
	owner, err := s.States.OwnerOf(ctx, name)
	if err != nil || !owner.Exists() {
		return err
	}
	return owner.Value.View().Refusal(name)
}

// mayReadOutputs reports whether the caller has the right over a module's state, wherever that is.
func (r instanceRecord) mayReadOutputs(caller auth.Caller, module string) bool {
	states := r.Spec.States // a module that has left the file may have any of these
	for _, inFile := range r.Spec.Modules {
		if inFile.Name == module {
			states = sortedSet([]string{string(inFile.State)})
		}
	}
	lacksRight := func(name string) bool { return !caller.Can(acl.Outputs, name) }
	return !lacksRight(string(r.id().State(module))) && !slices.ContainsFunc(states, lacksRight)
}
