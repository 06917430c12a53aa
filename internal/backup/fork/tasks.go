package fork

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain/applied"
	"tfstate/internal/chain/controller"
	"tfstate/internal/mirror/modules"
	"tfstate/internal/secret"
	"tfstate/internal/state"
)

// tasks says what is done with each kind of key. What is small and cannot be made again comes first, since space may run out.
func (h *handover) tasks() []task {
	var small, versions, large []task
	var entries []string
	numbers := map[api.StateName][]uint64{}
	runs := map[api.InstanceID][]string{}
	for _, key := range h.keys {
		name, number, isVersion := state.VersionIn(key)
		switch {
		case isVersion:
			numbers[name] = append(numbers[name], number)
		case strings.HasPrefix(key, state.CurrentKeyPrefix):
			small = append(small, onKey(key, h.keepStateDeletion))
		case strings.HasPrefix(key, secret.KeyPrefix):
			small = append(small, onKey(key, h.keepSecret))
		case strings.HasPrefix(key, auth.TokenKeyPrefix):
			small = append(small, onKey(key, h.keepToken))
		case state.Owns(key), auth.OwnsKey(key), modules.IsPin(key):
			// These only repeat what the keys above say, or are sessions, which people can begin again.
		case audit.Owns(key):
			entries = append(entries, key)
		case strings.HasPrefix(key, itemPrefix):
			large = append(large, onKey(key, h.keepItem))
		case strings.HasPrefix(key, applied.KeyPrefix):
			large = append(large, onKey(key, h.keepModule))
		case strings.HasPrefix(key, controller.KeyPrefix):
			large = append(large, onKey(key, h.keepChain))
		case strings.HasPrefix(key, modules.KeyPrefix):
			large = append(large, onKey(key, h.keepPublished))
		case controller.AboutRuns(key):
			runs[instanceIn(key)] = append(runs[instanceIn(key)], key)
		default:
			large = append(large, onKey(key, h.keepUnknown))
		}
	}
	small = append(small, task{"deletions", h.keepDeletions})
	for _, name := range slices.Sorted(maps.Keys(numbers)) {
		versions = append(versions, task{"state " + string(name), func(ctx context.Context) error {
			return h.keepVersions(ctx, name, numbers[name])
		}})
	}
	for id, keys := range runs {
		large = append(large, task{"the runs of " + id.String(), func(ctx context.Context) error { return h.keepRuns(ctx, id, keys) }})
	}
	auditLog := task{"the audit log", func(ctx context.Context) error {
		return h.Audit.ImportFork(ctx, h.there.Store(), h.member, entries)
	}}
	return slices.Concat(small, versions, large, []task{auditLog})
}

func onKey(key string, keep func(ctx context.Context, key string) error) task {
	return task{fmt.Sprintf("record %q", key), func(ctx context.Context) error { return keep(ctx, key) }}
}

// nameIn returns what follows the first slash of a key.
func nameIn(key string) string {
	_, name, _ := strings.Cut(key, "/")
	return strings.TrimSuffix(name, "/")
}

// instanceIn is for a key whose name begins with CHAIN/INSTANCE.
func instanceIn(key string) api.InstanceID {
	chain, rest, _ := strings.Cut(nameIn(key), "/")
	instance, _, _ := strings.Cut(rest, "/")
	return api.InstanceID{Chain: chain, Instance: instance}
}
