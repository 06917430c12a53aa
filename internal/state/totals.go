package state

import (
	"context"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/store"
)

// This file is for the server's own use. Its methods cover all states, and check no right.

// Totals are the figures that monitoring shows.
type Totals struct {
	States, Locks, Refused int
	// OldestLock is when the oldest held lock was taken.
	OldestLock time.Time
}

// Totals counts from this member's copy, so it needs no quorum. States includes deleted ones that can be restored.
func (s *Service) Totals(ctx context.Context) (Totals, error) {
	count := func(prefix string) clientv3.Op {
		return clientv3.OpGet(prefix, clientv3.WithPrefix(), clientv3.WithCountOnly(), clientv3.WithSerializable())
	}
	got, err := s.kv.Read(ctx, count(currentPrefix), count(refusedPrefix))
	if err != nil {
		return Totals{}, err
	}
	totals := Totals{States: got.Count(0), Refused: got.Count(1)}
	err = store.Each(ctx, s.kv, store.Range{Prefix: lockPrefix, Local: true}, func(_ string, rec store.Record[heldLock]) bool {
		totals.Locks++
		if totals.Locks == 1 || rec.Value.Since.Before(totals.OldestLock) {
			totals.OldestLock = rec.Value.Since
		}
		return true
	})
	return totals, err
}

// Revision is that of the store, at which a state's current version last changed.
type Revision struct {
	Name api.StateName
	Rev  int64
}

// Revisions returns, from this member's copy, those of the states under each of the prefixes.
func (s *Service) Revisions(ctx context.Context, prefixes []string) (map[string][]Revision, error) {
	byPrefix := map[string][]Revision{}
	for batch := range slices.Chunk(prefixes, store.MaxLocalGets) {
		var gets []clientv3.Op
		for _, prefix := range batch {
			gets = append(gets, clientv3.OpGet(currentPrefix+prefix, clientv3.WithPrefix(), clientv3.WithKeysOnly(), clientv3.WithSerializable()))
		}
		got, err := s.kv.Read(ctx, gets...)
		if err != nil {
			return nil, err
		}
		for i, prefix := range batch {
			var revisions []Revision
			for _, kv := range got.All(i) {
				revisions = append(revisions, Revision{Name: nameIn(kv.Key, currentPrefix), Rev: kv.ModRevision})
			}
			byPrefix[prefix] = revisions
		}
	}
	return byPrefix, nil
}

// Names returns every name that has been used, without reading any record that could be damaged.
func (s *Service) Names(ctx context.Context) (names []api.StateName, err error) {
	for kv, err := range s.kv.Scan(ctx, store.Range{Prefix: headPrefix, KeysOnly: true}) {
		if err != nil {
			return nil, err
		}
		names = append(names, nameIn(kv.Key, headPrefix))
	}
	return names, nil
}
