package state

import (
	"context"
	"iter"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/store"
)

// Describe sums up one state, deleted or not.
func (s *Service) Describe(ctx context.Context, caller auth.Caller, name api.StateName) (api.State, error) {
	if err := caller.Require(acl.Read, string(name)); err != nil {
		return api.State{}, err
	}
	snap, err := s.load(ctx, name, "")
	if err != nil {
		return api.State{}, err
	}
	if !snap.describable() {
		return api.State{}, snap.absent()
	}
	described := snap.view()
	described.ETag = snap.etag()
	_, isOfChain := name.Instance()
	if !isOfChain && snap.owner.Chain != "" {
		described.Owner = new(snap.owner.View())
	}
	return described, nil
}

// describable reports whether there is anything to show. A name that was only ever locked has nothing once the lock is gone.
func (snap snapshot) describable() bool {
	return snap.current.Exists() || snap.lock.Exists() || snap.unresolved > 0
}

func (snap snapshot) view() api.State {
	current := snap.current.Value
	out := api.State{
		Name: string(snap.name), Version: current.Number, Serial: current.Header.Serial, Lineage: current.Header.Lineage,
		Size: current.Blob.Size, Encrypted: current.Header.Encrypted, Resources: current.resources(),
		Updated: current.Time, UpdatedBy: current.Actor, Deleted: current.Deleted, Refused: snap.unresolved,
	}
	if snap.lock.Exists() {
		out.Lock = snap.lock.Value.view(snap.name)
	}
	return out
}

// ListQuery selects states.
type ListQuery struct {
	Prefix string
	// Contains, if set, is a part of the name, in any letter case.
	Contains string
	// Deleted asks for the deleted states that can still be restored, instead of the others.
	Deleted bool
	After   string
	Limit   int
}

// List returns, by name, the states that the caller may read. One that has only refused writes is included.
func (s *Service) List(ctx context.Context, caller auth.Caller, query ListQuery) (api.Page[api.State], error) {
	return s.list(ctx, caller, query, headPrefix, func(snap snapshot) bool {
		hasVersions := snap.current.Exists() || snap.unresolved > 0
		return hasVersions && snap.current.Value.deleted() == query.Deleted
	})
}

// ListRefused is List for the states that have unresolved refused writes, deleted or not.
// Its time depends on how many of those there are, and not on the number of states.
func (s *Service) ListRefused(ctx context.Context, caller auth.Caller, query ListQuery) (api.Page[api.State], error) {
	return s.list(ctx, caller, query, refusedPrefix, func(snapshot) bool { return true })
}

// list returns a page of the states that have a key of the given kind, match the query, and pass include.
func (s *Service) list(
	ctx context.Context, caller auth.Caller, query ListQuery, kind string, include func(snapshot) bool,
) (api.Page[api.State], error) {
	page := api.Page[api.State]{Items: []api.State{}}
	for names, err := range s.matchingNames(ctx, caller, query, kind) {
		if err != nil {
			return page, err
		}
		snapshots, err := s.summaries(ctx, names)
		if err != nil {
			return page, err
		}
		for _, snap := range snapshots {
			if !include(snap) {
				continue
			}
			if !page.Add(snap.view(), string(snap.name), query.Limit) {
				return page, nil
			}
		}
	}
	return page, nil
}

// matchingNames yields the names that have a key of the given kind and match the query, in batches that fit summaries.
// A batch is valid until the next one is yielded. An error ends it.
func (s *Service) matchingNames(
	ctx context.Context, caller auth.Caller, query ListQuery, kind string,
) iter.Seq2[[]api.StateName, error] {
	prefix := strings.TrimPrefix(query.Prefix, "/")
	part := strings.ToLower(query.Contains)
	// In a key, a name is followed by nothing or by NUL. So this sorts after all keys of query.After, and before any later name.
	from := query.After + "\x01"
	return func(yield func([]api.StateName, error) bool) {
		var batch []api.StateName
		var previous api.StateName
		for kv, err := range s.readable(ctx, caller, kind, prefix, from) {
			if err != nil {
				yield(nil, err)
				return
			}
			name := nameIn(kv.Key, kind)
			if name == previous || !strings.Contains(strings.ToLower(string(name)), part) {
				continue
			}
			previous = name
			batch = append(batch, name)
			if len(batch) < store.MaxOps/getsPerSummary {
				continue
			}
			if !yield(batch, nil) {
				return
			}
			batch = batch[:0]
		}
		if len(batch) > 0 {
			yield(batch, nil)
		}
	}
}

const getsPerSummary = 3

// summaries reads what snapshot.view needs, for several states in one transaction.
func (s *Service) summaries(ctx context.Context, names []api.StateName) ([]snapshot, error) {
	var gets []clientv3.Op
	for _, name := range names {
		gets = append(gets,
			clientv3.OpGet(currentKey(name)),
			clientv3.OpGet(lockKey(name)),
			clientv3.OpGet(under(name, refusedPrefix), clientv3.WithPrefix(), clientv3.WithCountOnly()))
	}
	got, err := s.kv.Read(ctx, gets...)
	if err != nil {
		return nil, err
	}
	snapshots := make([]snapshot, len(names))
	for i, name := range names {
		first := getsPerSummary * i
		snap := snapshot{name: name, unresolved: got.Count(first + 2)}
		if snap.current, err = store.Decode[version](s.kv, got.First(first)); err != nil {
			return nil, err
		}
		if snap.lock, err = store.Decode[heldLock](s.kv, got.First(first+1)); err != nil {
			return nil, err
		}
		snapshots[i] = snap
	}
	return snapshots, nil
}

// History returns a state's versions, newest first, that are numbered below before; all of them for 0.
func (s *Service) History(
	ctx context.Context, caller auth.Caller, name api.StateName, before uint64, limit int,
) ([]api.Version, error) {
	if err := caller.Require(acl.Read, string(name)); err != nil {
		return nil, err
	}
	snap, err := s.load(ctx, name, "")
	if err != nil {
		return nil, err
	}
	keys := store.Range{Prefix: under(name, versionPrefix), Rev: snap.rev, FirstPage: int64(limit)}
	if before != 0 {
		keys.After = versionKey(name, before)
	}
	versions := []api.Version{}
	err = store.Each(ctx, s.kv, keys, func(_ string, rec store.Record[version]) bool {
		versions = append(versions, *rec.Value.view(snap.current.Value.Number))
		return len(versions) < limit
	})
	if err == nil && before == 0 && len(versions) == 0 {
		return nil, snap.absent()
	}
	return versions, err
}

// Locks returns, by name, the held locks of the states that the caller may read.
func (s *Service) Locks(ctx context.Context, caller auth.Caller, after string, limit int) (api.Page[api.Lock], error) {
	page := api.Page[api.Lock]{Items: []api.Lock{}}
	keys := store.Range{Prefix: lockPrefix, After: lockPrefix + after}
	err := store.Each(ctx, s.kv, keys, func(key string, rec store.Record[heldLock]) bool {
		name := key[len(lockPrefix):]
		if !caller.Can(acl.Read, name) {
			return true
		}
		return page.Add(*rec.Value.view(api.StateName(name)), name, limit)
	})
	return page, err
}
