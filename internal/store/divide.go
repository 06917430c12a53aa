package store

import (
	"context"
	"slices"
	"strings"
	"unicode"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// divide sets hints in a range that has proved to hold far more keys than its first page.
// Without them, the time of a scan would grow with the square of its length.
//
// It only counts keys, which every etcd does in memory. Before 3.7, etcd reads the values even to list keys.
// A part that is still long is divided in its turn, when a scan gets there.
func (s *Store) divide(ctx context.Context, rev int64, from, to string, page []*KeyValue) {
	last := string(page[len(page)-1].Key)
	starts := cutsAfter(last, to)
	counts, err := s.countParts(ctx, rev, starts, to)
	if err != nil {
		return // A failure only costs time.
	}
	// From may come from a client, and be of any length.
	hints := []hint{{at: strings.Clone(from[:min(len(from), len(last))]), keys: len(page)}}
	for i, count := range counts {
		previous := &hints[len(hints)-1]
		if previous.keys+count <= hintGap {
			previous.keys += count
		} else {
			hints = append(hints, hint{at: starts[i], keys: count})
		}
	}
	s.hints.replace(hints, to)
}

// cutsAfter returns places between key and end at which the keys are likely to divide, in order. The first is right after key.
//
// For the key "a/123" and the end of "a/", they go on with the ends of "a/123", "a/12" and "a/1", and then "a/3", "a/4" and so on.
func cutsAfter(key, end string) []string {
	isInside := func(cut string) bool { return cut != noEnd && (end == noEnd || cut < end) }
	cuts := []string{keyAfter(key)}
	shared := len(key)
	for ; shared > 0 && isInside(clientv3.GetPrefixRangeEnd(key[:shared])); shared-- {
		cuts = append(cuts, clientv3.GetPrefixRangeEnd(key[:shared]))
	}
	for next := range byte(unicode.MaxASCII) {
		cut := key[:shared] + string(rune(next))
		if cut > cuts[len(cuts)-1] && isInside(cut) {
			cuts = append(cuts, cut)
		}
	}
	return slices.Compact(cuts)
}

// countParts returns how many keys lie between each start and the next, or end.
func (s *Store) countParts(ctx context.Context, rev int64, starts []string, end string) ([]int, error) {
	var gets []clientv3.Op
	for i, to := range append(slices.Clone(starts[1:]), end) {
		gets = append(gets, clientv3.OpGet(starts[i],
			clientv3.WithRange(to), clientv3.WithCountOnly(), clientv3.WithRev(rev), clientv3.WithSerializable()))
	}
	var counts []int
	for batch := range slices.Chunk(gets, MaxLocalGets) {
		got, err := s.Read(ctx, batch...)
		if err != nil {
			return nil, err
		}
		for i := range batch {
			counts = append(counts, got.Count(i))
		}
	}
	return counts, nil
}
