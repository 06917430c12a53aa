package controller

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/state"
)

// stateRevisions finds out whether states have changed under a plan, by this member's copy of the store.
// It reads only under the prefixes that it is asked about, and each of them once.
type stateRevisions struct {
	read func(prefixes []string) (map[string][]state.Revision, error)
	// byPrefix has the newest first.
	byPrefix map[string][]state.Revision
}

func (s *Service) newStateRevisions(ctx context.Context) stateRevisions {
	return stateRevisions{
		read:     func(prefixes []string) (map[string][]state.Revision, error) { return s.States.Revisions(ctx, prefixes) },
		byPrefix: map[string][]state.Revision{},
	}
}

// load reads the prefixes that have not been read yet.
func (r stateRevisions) load(prefixes ...string) error {
	missing := slices.DeleteFunc(slices.Sorted(slices.Values(prefixes)), func(prefix string) bool {
		_, loaded := r.byPrefix[prefix]
		return loaded
	})
	found, err := r.read(slices.Compact(missing))
	for prefix, revisions := range found {
		slices.SortFunc(revisions, func(a, b state.Revision) int { return cmp.Compare(b.Rev, a.Rev) })
		r.byPrefix[prefix] = revisions
	}
	return err
}

// loadForPlans reads what all the waiting plans depend on. That takes far fewer requests than asking for each would.
func (r stateRevisions) loadForPlans(records map[string]storedInstance, remotes map[string]storedRemote) error {
	var prefixes []string
	for _, stored := range records {
		if stored.Value.hasWaitingPlan() {
			prefixes = append(prefixes, stored.Value.statePrefixes()...)
		}
	}
	for _, stored := range remotes {
		if stored.Value.awaitsDecision() {
			prefixes = append(prefixes, stored.Value.ID.Instance)
		}
	}
	return r.load(prefixes...)
}

// statePrefixes begin the names of all the states that the instance writes or reads.
func (r instanceRecord) statePrefixes() []string {
	prefixes := append([]string{string(r.id().State(""))}, r.Spec.States...)
	return append(prefixes, state.GrantedPrefixes(auth.Caller{Grants: r.readGrants()}, "")...)
}

// anyNewer reports whether a state that counts is newer than the revision since. It looks only under the prefixes.
func (r stateRevisions) anyNewer(since int64, prefixes []string, counts func(name string) bool) (bool, error) {
	if err := r.load(prefixes...); err != nil {
		return false, err
	}
	for _, prefix := range prefixes {
		for _, one := range r.byPrefix[prefix] {
			if one.Rev <= since {
				break
			}
			if counts(string(one.Name)) {
				return true, nil
			}
		}
	}
	return false, nil
}

// changedFor reports whether one of the instance's own states is newer than the revision ended,
// or a state that it reads is newer than the revision began.
func (r stateRevisions) changedFor(rec instanceRecord, began, ended int64) (bool, error) {
	prefixes := rec.statePrefixes()
	ownPrefix := string(rec.id().State(""))
	isOwn := func(name string) bool {
		return strings.HasPrefix(name, ownPrefix) || slices.Contains(rec.Spec.States, name)
	}
	changed, err := r.anyNewer(ended, prefixes, isOwn)
	if err != nil || changed {
		return changed, err
	}
	reader := auth.Caller{Grants: rec.readGrants()}
	return r.anyNewer(began, prefixes, func(name string) bool { return !isOwn(name) && reader.Can(acl.Outputs, name) })
}

// changedSince reports whether one state is newer than a revision.
func (r stateRevisions) changedSince(wanted api.StateName, since int64) (bool, error) {
	return r.anyNewer(since, []string{string(wanted)}, func(name string) bool { return name == string(wanted) })
}
