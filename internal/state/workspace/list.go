package workspace

import (
	"context"
	"maps"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/state"
	"tfstate/internal/store"
)

// Query selects workspaces.
type Query struct {
	// Organization is empty for all of them.
	Organization string
	// Contains, if set, is a part of the name within the organization, in any letter case.
	Contains string
	// Tags must all be on a workspace. An empty value stands for any.
	Tags  map[string]string
	After string
	// Limit is 0 for all.
	Limit int
}

func (q Query) prefix() string {
	if q.Organization == "" {
		return ""
	}
	return q.Organization + "/"
}

func (q Query) matches(w api.Workspace) bool {
	for key, wanted := range q.Tags {
		value, tagged := w.Tags[key]
		if !tagged || wanted != "" && value != wanted {
			return false
		}
	}
	_, name := w.Name.Workspace()
	return strings.Contains(strings.ToLower(name), strings.ToLower(q.Contains))
}

// List returns, by name, the workspaces that the caller may read.
func (s *Service) List(ctx context.Context, caller auth.Caller, query Query) (api.Page[api.Workspace], error) {
	page := api.Page[api.Workspace]{Items: []api.Workspace{}}
	if query.Organization != "" {
		if err := api.CheckOrganization(query.Organization); err != nil {
			return page, err
		}
	}
	after := query.After
	for {
		part, err := s.listPart(ctx, caller, query.prefix(), after)
		if err != nil {
			return page, err
		}
		for _, w := range part.Items {
			if !query.matches(w) {
				continue
			}
			page.Items = append(page.Items, w)
			if len(page.Items) == query.Limit {
				page.Next = string(w.Name)
				return page, nil
			}
		}
		if part.Next == "" {
			return page, nil
		}
		after = part.Next
	}
}

// listPart joins one page of states with the settings whose names lie in the same range.
func (s *Service) listPart(ctx context.Context, caller auth.Caller, prefix, after string) (api.Page[api.Workspace], error) {
	var part api.Page[api.Workspace]
	states, err := s.States.List(ctx, caller, state.ListQuery{Prefix: prefix, After: after, Limit: api.MaxPageSize})
	if err != nil {
		return part, err
	}
	part.Next = states.Next
	byName := map[api.StateName]found{}
	for _, listed := range states.Items {
		if name, err := api.ParseWorkspaceName(listed.Name); err == nil {
			byName[name] = found{state: &listed}
		}
	}
	keys := store.Range{Prefix: KeyPrefix + prefix, After: KeyPrefix + after}
	err = store.Each(ctx, s.Store, keys, func(key string, rec store.Record[record]) bool {
		name := api.StateName(key[len(KeyPrefix):])
		if part.Next != "" && string(name) > part.Next {
			return false
		}
		if caller.Can(acl.Read, string(name)) {
			byName[name] = found{record: rec, state: byName[name].state}
		}
		return true
	})
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		part.Items = append(part.Items, s.view(name, byName[name].record.Value, byName[name].state))
	}
	return part, err
}
