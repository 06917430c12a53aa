package controller

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/store"
)

// ListQuery selects instances.
type ListQuery struct {
	Prefix, After string
	// Attention keeps only those that wait for a person.
	Attention bool
	Limit     int
}

// List returns the instances that the caller may see, in the order of their names.
func (s *Service) List(ctx context.Context, caller auth.Caller, query ListQuery) (api.Page[api.Chain], error) {
	page := api.Page[api.Chain]{Items: []api.Chain{}}
	records, err := s.records.Current(ctx)
	if err != nil {
		return page, err
	}
	workers, err := s.presentWorkers(ctx)
	if err != nil {
		return page, err
	}
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if key <= query.After || !strings.HasPrefix(key, query.Prefix) {
			continue
		}
		rec := records[key].Value
		if query.Attention && !rec.needsAttention(workers) {
			continue
		}
		if !caller.Can(acl.View, string(rec.id().Name())) {
			continue
		}
		if !page.Add(rec.view(workers), key, query.Limit) {
			break
		}
	}
	return page, nil
}

// Status describes one instance in full.
func (s *Service) Status(ctx context.Context, caller auth.Caller, id api.InstanceID) (api.ChainStatus, error) {
	stored, err := s.loadReadable(ctx, caller, id)
	if err != nil {
		return api.ChainStatus{}, err
	}
	workers, err := s.presentWorkers(ctx)
	if err != nil {
		return api.ChainStatus{}, err
	}
	outputs, err := s.readableOutputs(ctx, caller, stored.Value)
	if err != nil {
		return api.ChainStatus{}, err
	}
	modules, err := s.shownModules(ctx, stored.Value)
	if err != nil {
		return api.ChainStatus{}, err
	}
	for i, module := range modules {
		if !caller.Can(acl.View, string(id.State(module.Name))) {
			modules[i] = module.WithoutResources() // Their addresses are a part of the state.
		}
	}
	checks, err := s.checksOf(ctx, id, stored.Value.shownRun())
	if err != nil {
		return api.ChainStatus{}, err
	}
	checks = slices.DeleteFunc(checks, func(check checkRecord) bool { return !caller.Can(acl.View, string(id.State(check.Module))) })
	return api.ChainStatus{
		Chain: stored.Value.view(workers), Modules: modules, Outputs: outputs, Policies: policiesOf(checks), Sources: stored.Value.Spec.Sources.ID,
	}, nil
}

func (s *Service) readableOutputs(ctx context.Context, caller auth.Caller, rec instanceRecord) (api.Outputs, error) {
	stored, err := store.Get[outputsRecord](ctx, s.Store, outputsPrefix+rec.id().Key())
	if err != nil {
		return nil, err
	}
	outputs := api.Outputs{}
	for module, values := range stored.Value {
		if rec.mayReadOutputs(caller, module) {
			outputs[module] = values
		}
	}
	return outputs, nil
}

// shownModules returns the modules as the record's shownRun has them. Without such a run, all are queued.
func (s *Service) shownModules(ctx context.Context, rec instanceRecord) ([]api.ModuleResult, error) {
	run, err := s.loadRun(ctx, rec.id(), rec.shownRun())
	if err != nil {
		return nil, err
	}
	modules := []api.ModuleResult{}
	if run.Exists() {
		return append(modules, run.Value.view(rec).Modules...), nil
	}
	for _, module := range rec.Spec.Modules {
		modules = append(modules, api.ModuleResult{Name: module.Name, Status: api.ModuleQueued})
	}
	return modules, nil
}
