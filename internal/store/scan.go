package store

import (
	"cmp"
	"context"
	"iter"
	"slices"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Range selects the keys of a scan.
type Range struct {
	Prefix string
	// After skips this key and all before it.
	After string
	// Rev pins the scan to a revision. Otherwise each page is as new as can be.
	Rev      int64
	KeysOnly bool
	// Local reads this member's copy, which needs no quorum and may be behind.
	Local bool
	// PageSize is how many keys are in memory at once; 500 by default.
	PageSize int64
}

// etcd counts all the keys of a range, whatever the limit, so paging to the end of a long one would take the square of
// its length. A long scan therefore lists this many keys ahead, which costs little, to know where its pages end.
const lookAhead = 1 << 15

// Scan yields the keys of r in order. An error ends it.
func (s *Store) Scan(ctx context.Context, r Range) iter.Seq2[*KeyValue, error] {
	r.PageSize = cmp.Or(r.PageSize, 500)
	return func(yield func(*KeyValue, error) bool) {
		from, end := max(r.Prefix, r.After+"\x00"), clientv3.GetPrefixRangeEnd(r.Prefix)
		for ends := []string(nil); ; {
			to := end
			if len(ends) > 0 {
				to = ends[0]
			}
			page, err := s.Read(ctx, r.get(from, to))
			if err != nil {
				yield(nil, err)
				return
			}
			kvs := page.All(0)
			for _, kv := range kvs {
				if !yield(kv, nil) {
					return
				}
			}
			if from = to; int64(len(kvs)) == r.PageSize {
				from = string(kvs[len(kvs)-1].Key) + "\x00"
			} else if len(ends) == 0 {
				return
			}
			if len(ends) > 0 && ends[0] <= from {
				ends = ends[1:]
			}
			// An older etcd reads every value, even to list keys.
			if to == end && int64(page.Count(0)) > 8*r.PageSize && !s.backend.Outside {
				ends = s.pageEnds(ctx, r, from, end)
			}
		}
	}
}

// pageEnds only saves time: any keys in order would do, or none.
func (s *Store) pageEnds(ctx context.Context, r Range, from, end string) (ends []string) {
	got, err := s.Read(ctx, Range{Rev: r.Rev, KeysOnly: true, Local: true, PageSize: lookAhead}.get(from, end))
	if err != nil {
		return nil
	}
	for page := range slices.Chunk(got.All(0), int(r.PageSize)) {
		ends = append(ends, string(page[len(page)-1].Key)+"\x00")
	}
	return ends
}

func (r Range) get(from, to string) clientv3.Op {
	opts := []clientv3.OpOption{clientv3.WithRange(to), clientv3.WithLimit(r.PageSize), clientv3.WithRev(r.Rev)}
	if r.KeysOnly {
		opts = append(opts, clientv3.WithKeysOnly())
	}
	if r.Local {
		opts = append(opts, clientv3.WithSerializable())
	}
	return clientv3.OpGet(from, opts...)
}

// Each calls visit with the decoded records of r, in order, while it returns true.
func Each[T any](ctx context.Context, s *Store, r Range, visit func(key string, rec Record[T]) bool) error {
	for kv, err := range s.Scan(ctx, r) {
		if err != nil {
			return err
		}
		rec, err := Decode[T](s, kv)
		if err != nil {
			return err
		}
		if !visit(string(kv.Key), rec) {
			break
		}
	}
	return nil
}
