package state

import (
	"context"
	"iter"
	"slices"
	"strings"

	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/store"
)

// readable yields, in order and without values, the keys of one kind that the caller may read.
// Their names begin with prefix, and do not sort before from. An error ends it.
//
// It scans only under the prefixes of the caller's grants, so that other teams' states cost nothing.
func (s *Service) readable(ctx context.Context, caller auth.Caller, kind, prefix, from string) iter.Seq2[*store.KeyValue, error] {
	return func(yield func(*store.KeyValue, error) bool) {
		for _, granted := range GrantedPrefixes(caller, prefix) {
			if from > granted && !strings.HasPrefix(from, granted) {
				continue // all of this prefix comes before from
			}
			// Most callers want a page of about 50 states, but a search goes through all of them.
			keys := store.Range{Prefix: kind + granted, From: kind + from, KeysOnly: true, FirstPage: 64, PageSize: 4096}
			for kv, err := range s.kv.Scan(ctx, keys) {
				if err != nil {
					yield(nil, err)
					return
				}
				if !caller.Can(acl.Read, string(nameIn(kv.Key, kind))) {
					continue
				}
				if !yield(kv, nil) {
					return
				}
			}
		}
	}
}

// GrantedPrefixes narrows a prefix to those under which the caller may read something. They are in order, and do not overlap.
func GrantedPrefixes(caller auth.Caller, prefix string) []string {
	var prefixes []string
	for _, grant := range caller.Grants {
		fixed, _, _ := strings.Cut(grant.Pattern, "*")
		if strings.HasPrefix(fixed, "chains/") {
			// A grant on the states under a chain's instance also covers the name of the instance itself.
			fixed = strings.TrimSuffix(fixed, "/")
		}
		if strings.HasPrefix(fixed, prefix) || strings.HasPrefix(prefix, fixed) {
			prefixes = append(prefixes, max(fixed, prefix)) // the longer of the two
		}
	}
	slices.Sort(prefixes)
	var outermost []string
	for _, next := range prefixes {
		if len(outermost) == 0 || !strings.HasPrefix(next, outermost[len(outermost)-1]) {
			outermost = append(outermost, next)
		}
	}
	return outermost
}
