package store

import (
	"cmp"
	"context"
	"iter"

	clientv3 "go.etcd.io/etcd/client/v3"
)

const defaultPageSize = 500

// Range selects the keys of a scan.
type Range struct {
	Prefix string
	// From skips the keys before this one.
	From string
	// After skips this key and all before it.
	After string
	// Rev pins the scan to a revision. Otherwise each page is as new as can be.
	Rev      int64
	KeysOnly bool
	// Local reads this member's copy, which needs no quorum and may be behind.
	Local bool
	// PageSize is the most keys that are in memory at once; 500 by default.
	PageSize int64
	// FirstPage is for a caller that usually stops early. If it is set, the first page has
	// at most this many keys, and the following ones double in size up to PageSize.
	FirstPage int64
}

// Scan yields the keys of r in order. An error ends it.
//
// The cost of a page does not depend on how many keys follow it, once the range has hints. See rangeHints.
func (s *Store) Scan(ctx context.Context, r Range) iter.Seq2[*KeyValue, error] {
	r.PageSize = cmp.Or(r.PageSize, defaultPageSize)
	return func(yield func(*KeyValue, error) bool) {
		from := max(r.Prefix, r.From, keyAfter(r.After))
		end := clientv3.GetPrefixRangeEnd(r.Prefix)
		limit := min(cmp.Or(r.FirstPage, r.PageSize), r.PageSize)
		for {
			page, next, err := s.readPage(ctx, r, from, end, limit)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, kv := range page {
				if !yield(kv, nil) {
					return
				}
			}
			if next == end {
				return
			}
			from = next
			limit = min(limit+int64(len(page)), r.PageSize)
		}
	}
}

// readPage reads some of the first keys between from and end, and corrects the hints by what etcd has counted.
// Next is where the following page begins.
func (s *Store) readPage(ctx context.Context, r Range, from, end string, limit int64) (page []*KeyValue, next string, err error) {
	reach := 2 * max(int(limit), hintGap)
	to := s.hints.rangeEnd(from, end, reach)
	got, err := s.Read(ctx, r.get(from, to, limit))
	if err != nil {
		return nil, "", err
	}
	page = got.All(0)
	counted := got.Count(0)
	switch {
	case counted > 2*reach:
		// This is done even if the caller stops within this page, since a list comes back for the next.
		s.divide(ctx, r.Rev, from, to, page)
	case counted <= hintGap:
		s.hints.merge(from, to, counted)
	}
	if int64(len(page)) < limit {
		return page, to, nil
	}
	return page, keyAfter(string(page[len(page)-1].Key)), nil
}

// keyAfter returns the first possible key that sorts after key.
func keyAfter(key string) string { return key + "\x00" }

func (r Range) get(from, to string, limit int64) clientv3.Op {
	opts := []clientv3.OpOption{clientv3.WithRange(to), clientv3.WithLimit(limit), clientv3.WithRev(r.Rev)}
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
