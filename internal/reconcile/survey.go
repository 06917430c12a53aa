package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/state"
)

// survey gathers facts from this member's copy of the store. It reads each kind once, and only if some record needs it.
type survey struct {
	now     time.Time
	secrets func() (map[string]api.Secret, error)
	states  func() (map[state.Name]int64, error)
}

func (s *Service) newSurvey(ctx context.Context) survey {
	return survey{
		now:     s.Now().UTC(),
		secrets: sync.OnceValues(func() (map[string]api.Secret, error) { return s.Secrets.Versions(ctx) }),
		states:  sync.OnceValues(func() (map[state.Name]int64, error) { return s.States.Revisions(ctx) }),
	}
}

// facts returns all but those about repositories.
func (sv survey) facts(r record) (f facts, err error) {
	f.now = sv.now
	if f.secrets, err = sv.secretVersions(r.Spec); err != nil || r.Plan == nil || r.Active != nil && r.Active.Kind != api.RunDrift {
		return f, err
	}
	f.statesMoved, err = sv.statesMoved(r, r.Plan.Began, r.Plan.Ended)
	return f, err
}

func (sv survey) secretVersions(s spec) (string, error) {
	if len(s.Secrets)+len(s.Generated) == 0 {
		return "", nil
	}
	versions, err := sv.secrets()
	var text strings.Builder
	note := func(name string) {
		fmt.Fprintf(&text, "%q %d %d\n", name, versions[name].Version, versions[name].Updated.Unix())
	}
	for _, name := range s.Secrets {
		// A repository's credentials change nothing that is applied.
		if !slices.ContainsFunc(s.Modules, func(m module) bool { return m.Credentials == name }) {
			note(name)
		}
	}
	// That a run has generated a secret is no reason for another.
	for _, name := range s.Generated {
		if versions[name].Version > 1 {
			note(name)
		}
	}
	return text.String(), err
}

// statesMoved reports whether one of the instance's states is newer than ended, or one that it reads newer than began.
func (sv survey) statesMoved(r record, began, ended int64) (bool, error) {
	revisions, err := sv.states()
	own, reader := string(r.ID.State("")), auth.Caller{Grants: r.readGrants()}
	for name, rev := range revisions {
		if rev <= began {
			continue
		}
		if mine := strings.HasPrefix(string(name), own); mine && rev > ended || !mine && reader.Can(auth.Outputs, string(name)) {
			return true, err
		}
	}
	return false, err
}

func (r record) readGrants() (grants []auth.Grant) {
	for _, pattern := range r.Spec.Policy.Reads {
		grants = append(grants, auth.Grant{Right: auth.Outputs, Pattern: pattern})
	}
	return grants
}
