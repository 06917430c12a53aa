package backup

import (
	"context"
	"encoding/json"
	"time"

	"golang.org/x/sync/errgroup"

	"tfstate/internal/auth"
	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/pulls"
	"tfstate/internal/mirror"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/external"
	"tfstate/internal/store/keyring"
)

// LoadInto fills an empty etcd with the backup, under a higher epoch. Locks are
// left out: the runs that held them belong to the store that was backed up.
func (a *Archive) LoadInto(ctx context.Context, backend store.Backend, ring *keyring.Ring, now time.Time) (*store.Store, error) {
	identity, err := json.Marshal(a.Header.Store.Successor(now))
	if err != nil {
		return nil, err
	}
	if _, err := backend.KV.Put(ctx, store.Prefix+store.IdentityKey, string(identity)); err != nil {
		return nil, err
	}
	kv, err := store.Open(ctx, backend, func() *keyring.Ring { return ring })
	if err != nil {
		return nil, err
	}

	batches, ctx := errgroup.WithContext(ctx)
	batches.SetLimit(8)
	rest := a.index
	for len(rest) > 0 && ctx.Err() == nil {
		batch := firstBatch(rest)
		batches.Go(func() error { return a.put(ctx, kv, batch) })
		rest = rest[len(batch):]
	}
	// This is read before Wait, which always cancels ctx.
	interrupted := context.Cause(ctx)
	if err := batches.Wait(); err != nil {
		return nil, err
	}
	return kv, interrupted
}

// firstBatch returns as many of the first entries as go into one transaction, and at least one.
func firstBatch(entries []entry) []entry {
	// Batches must be small, because a member keeps a fixed number of recent raft entries in memory.
	const batchBytes = 256 << 10
	entries = entries[:min(len(entries), store.MaxOps)]
	size := 0
	for i, e := range entries {
		size += e.size
		if i > 0 && size > batchBytes {
			return entries[:i]
		}
	}
	return entries
}

// Transient reports whether key belongs to a run or a process of the store that was backed up.
func Transient(key string) bool {
	return state.Transient(key) || controller.Transient(key) || pulls.Transient(key) || external.Transient(key) || auth.Transient(key) ||
		mirror.Transient(key)
}

func (a *Archive) put(ctx context.Context, kv *store.Store, batch []entry) error {
	change := kv.Change()
	for _, e := range batch {
		value, err := a.value(e)
		if err != nil {
			return err
		}
		if !Transient(e.key) {
			change.PutSealed(e.key, value)
		}
	}
	_, err := change.Commit(ctx)
	return err
}
