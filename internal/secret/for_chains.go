package secret

import (
	"context"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/store"
)

// This file is for the server's own use of secrets, on behalf of chains whose submitters could read them.

// versionsOnly is a record without its texts, so that the cache keeps no secret in memory.
type versionsOnly struct {
	Values []struct {
		Version uint64    `json:"version"`
		Time    time.Time `json:"time"`
		Actor   string    `json:"actor"`
	} `json:"values"`
}

// CurrentVersions returns the version, the time and the author of every secret, from this member's copy.
func (s *Service) CurrentVersions(ctx context.Context) (map[string]api.Secret, error) {
	records, err := s.versions.Local(ctx)
	all := make(map[string]api.Secret, len(records))
	for name, rec := range records {
		current := rec.Value.Values[0]
		all[name] = api.Secret{Version: current.Version, Updated: current.Time, UpdatedBy: current.Actor}
	}
	return all, err
}

// ForServer returns a secret's value, and records that the server has read it.
func (s *Service) ForServer(ctx context.Context, name string) (string, error) {
	server := auth.Caller{Actor: audit.System, Grants: []acl.Grant{acl.Everything}}
	current, err := s.Get(ctx, server, name, 0)
	return current.Content(), err
}

// Verify reports whether a secret exists and passes the check.
// It writes no audit entry: nobody learns the value, and unauthenticated requests must not be able to fill the log.
func (s *Service) Verify(ctx context.Context, name string, check func(value string) bool) (bool, error) {
	rec, err := store.Get[record](ctx, s.kv, KeyPrefix+name)
	if err != nil {
		return false, err
	}
	return rec.Exists() && check(string(rec.Value.current().Text)), nil
}
