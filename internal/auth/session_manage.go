package auth

import (
	"context"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// This file lists and ends sessions. Everyone manages those of their own name, and admin:* manages all.

var sessionIDPattern = lazyregexp.New(`^[a-z2-7]{20}$`)

// CheckSessionID fails for an ID that no session can have. It does not quote a token that was given by mistake.
func CheckSessionID(id string) error {
	if !sessionIDPattern().MatchString(id) {
		return problem.New(problem.Invalid, "a session's ID has 20 letters and digits").Hint("`tfstate session list` shows the IDs")
	}
	return nil
}

func (c Caller) requireNameOrAdmin(name string) error {
	if name == c.Name && c.Run == nil {
		return nil
	}
	return c.RequireAdmin()
}

// List returns the sessions of a name by ID, starting after the given one. With no name, it returns all that the caller may see.
func (s *Sessions) List(ctx context.Context, caller Caller, name string, paging api.Paging) (api.Page[api.Session], error) {
	page := api.Page[api.Session]{Items: []api.Session{}}
	if name == "" && !caller.IsAdmin() {
		name = caller.Name
	}
	if err := caller.requireNameOrAdmin(name); err != nil {
		return page, err
	}
	keys := store.Range{Prefix: SessionKeyPrefix, After: SessionKeyPrefix + paging.After}
	if name != "" {
		keys.Prefix = sessionKeysOf(name)
	}
	err := store.Each(ctx, s.kv, keys, func(key string, stored store.Record[sessionRecord]) bool {
		if stored.Value.Code != nil || !s.now().Before(stored.Value.end()) {
			return true
		}
		session := stored.Value.toAPI(strings.TrimPrefix(key, SessionKeyPrefix), s.now())
		session.Current = session.ID == caller.Session.ID
		return page.Add(session, session.ID, paging.Limit)
	})
	return page, err
}

// Revoke ends a session, and reports whether there was one. Locks that it holds stay.
func (s *Sessions) Revoke(ctx context.Context, caller Caller, id string) (ended bool, err error) {
	if err := CheckSessionID(id); err != nil {
		return false, err
	}
	stored, err := store.Get[sessionRecord](ctx, s.kv, SessionKeyPrefix+id)
	if err != nil {
		return false, err
	}
	if !stored.Exists() {
		return false, nil
	}
	if err := caller.requireNameOrAdmin(stored.Value.Name); err != nil {
		return false, err
	}
	return s.remove(ctx, id, stored, caller.Actor, stored.Value.event("session.revoke", id))
}

// End is a logout from this address, and reports whether there was such a session.
// It asks only for the token. A session whose login is refused today might be good again tomorrow.
func (s *Sessions) End(ctx context.Context, token, address string) (ended bool, err error) {
	stored, err := s.find(ctx, token)
	if err != nil || !stored.Exists() {
		return false, err
	}
	actor := audit.Actor{Name: stored.Value.Name, Address: address}
	id := api.SessionID(token)
	return s.remove(space.ChargeTo(ctx, audit.CredentialOf(actor.Name)), id, stored, actor, stored.Value.event("session.end", id))
}

func (s *Sessions) remove(ctx context.Context, id string, stored store.Record[sessionRecord], by audit.Actor, event audit.Event) (bool, error) {
	change := s.kv.Change()
	change.IfUnchanged(SessionKeyPrefix+id, stored.Rev)
	change.Delete(SessionKeyPrefix + id)
	return s.tokens.audit.CommitDeletes(ctx, change, by, event)
}

// RevokeAll ends all the sessions and codes of a name, and reports whether there were any.
func (s *Sessions) RevokeAll(ctx context.Context, caller Caller, name string) (ended bool, err error) {
	if err := caller.requireNameOrAdmin(name); err != nil {
		return false, err
	}
	found, err := s.kv.Read(ctx, clientv3.OpGet(sessionKeysOf(name), clientv3.WithPrefix(), clientv3.WithCountOnly()))
	if err != nil {
		return false, err
	}
	if found.Count(0) == 0 {
		return false, nil
	}
	change := s.kv.Change()
	deleteSessionsOf(change, name)
	return s.tokens.audit.CommitDeletes(ctx, change, caller.Actor, audit.Event{Action: "session.revoke", Target: name, Detail: "all"})
}

func deleteSessionsOf(change *store.Change, name string) {
	change.Delete(sessionKeysOf(name), clientv3.WithPrefix())
}

// Prune deletes the sessions and codes that are past all use.
func (s *Sessions) Prune(ctx context.Context) error {
	for kv, err := range s.kv.Scan(ctx, store.Range{Prefix: SessionKeyPrefix}) {
		if err != nil {
			return err
		}
		stored, err := store.Decode[sessionRecord](s.kv, kv)
		if err != nil {
			return err
		}
		if s.now().Before(stored.Value.end()) {
			continue
		}
		change := s.kv.Change()
		change.Delete(string(kv.Key))
		if _, err := change.Commit(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Measure is a space.Measure. A session counts against its own name.
func (s *Sessions) Measure(ctx context.Context, tally *space.Tally) error {
	return space.Each(ctx, s.kv, SessionKeyPrefix, func(_ string, session sessionRecord, size space.Size) {
		tally.Add(space.Owner{Credential: audit.CredentialOf(session.Name), Since: session.Created, Kind: space.Sessions}, size)
	})
}
