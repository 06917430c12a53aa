package workspace

import (
	"cmp"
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
	size := min(cmp.Or(query.Limit, api.MaxPageSize), api.MaxPageSize)
	for {
		part, err := s.listPart(ctx, caller, state.ListQuery{Prefix: query.prefix(), After: after, Limit: size})
		if err != nil {
			return page, err
		}
		for _, w := range part.Items {
			if !query.matches(w) {
				continue
			}
			if !page.Add(w, string(w.Name), query.Limit) {
				return page, nil
			}
		}
		if part.Next == "" {
			return page, nil
		}
		after = part.Next
		size = min(2*size, api.MaxPageSize)
	}
}

// listPart joins one page of states with one page of settings, as far as both reach.
func (s *Service) listPart(ctx context.Context, caller auth.Caller, query state.ListQuery) (api.Page[api.Workspace], error) {
	var part api.Page[api.Workspace]
	states, err := s.States.List(ctx, caller, query)
	if err != nil {
		return part, err
	}
	byName, next, err := s.listSettings(ctx, caller, query, states.Next)
	if err != nil {
		return part, err
	}
	part.Next = next
	for _, listed := range states.Items {
		name, err := api.ParseWorkspaceName(listed.Name)
		if err == nil && (next == "" || listed.Name <= next) {
			byName[name] = found{record: byName[name].record, state: &listed}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		part.Items = append(part.Items, s.view(name, byName[name].record.Value, byName[name].state))
	}
	return part, nil
}

// listSettings returns a page of the settings that the caller may read, up to the name last unless that is "".
// Next is the name up to which none is missing, or "" if none is missing at all.
func (s *Service) listSettings(
	ctx context.Context, caller auth.Caller, query state.ListQuery, last string,
) (byName map[api.StateName]found, next string, err error) {
	byName = map[api.StateName]found{}
	for _, prefix := range state.GrantedPrefixes(caller, query.Prefix) {
		keys := store.Range{Prefix: KeyPrefix + prefix, After: KeyPrefix + query.After, FirstPage: int64(query.Limit)}
		err = store.Each(ctx, s.Store, keys, func(key string, rec store.Record[record]) bool {
			name := key[len(KeyPrefix):]
			if last != "" && name > last {
				next = last
				return false
			}
			if caller.Can(acl.Read, name) {
				byName[api.StateName(name)] = found{record: rec}
			}
			if len(byName) == query.Limit {
				next = name
			}
			return next == ""
		})
		if err != nil || next != "" {
			break
		}
	}
	return byName, cmp.Or(next, last), err
}
