package store

import (
	"slices"
	"strings"
	"sync"
)

const (
	// hintGap is how many keys may lie between two hints before another hint is worth its memory.
	hintGap = 64
	// maxHints bounds the memory of the hints. It is enough for about half a million keys at the full density.
	maxHints = 8192
	// noEnd is how etcd spells the end of a range that goes on to the last key.
	noEnd = "\x00"
)

// hint is a place among the keys, which need not be a key itself.
type hint struct {
	at string
	// keys is how many lay between this hint and the next, when they were last counted.
	keys int
}

// rangeHints remembers how the keys are spread, as far as scans have counted them.
//
// etcd counts every key in a range, whatever the limit. A page that is read up to the end of its prefix therefore
// costs as much as all the keys that follow it. So Scan ends the range of each page at a nearby hint.
//
// Hints only save time. A scan is correct with any hints or none, so a write never has to update them.
type rangeHints struct {
	mu     sync.Mutex
	sorted []hint
}

// rangeEnd returns the furthest hint up to which at most this many keys are expected after from.
// That is at least the next hint, and at most end.
func (h *rangeHints) rangeEnd(from, end string, keys int) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	next := h.position(keyAfter(from))
	if next > 0 {
		keys -= h.sorted[next-1].keys
	}
	for _, ahead := range h.sorted[next:max(next, h.endPosition(end))] {
		keys -= ahead.keys
		if keys < 0 {
			return ahead.at
		}
	}
	return end
}

// position returns the index of the first hint that is not before key.
func (h *rangeHints) position(key string) int {
	i, _ := slices.BinarySearchFunc(h.sorted, key, func(one hint, key string) int { return strings.Compare(one.at, key) })
	return i
}

// endPosition is position for the end of a range.
func (h *rangeHints) endPosition(end string) int {
	if end == noEnd {
		return len(h.sorted)
	}
	return h.position(end)
}

// replace puts fresh hints in the place of those from the first of them up to end.
func (h *rangeHints) replace(fresh []hint, end string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.sorted = slices.Replace(h.sorted, h.position(fresh[0].at), h.endPosition(end), fresh...)
	for len(h.sorted) > maxHints {
		h.dropEverySecond()
	}
}

// merge leaves at most one hint in a range that has few keys. Hints among deleted keys would cause many empty pages.
func (h *rangeHints) merge(from, to string, keys int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	first, last := h.position(from), h.endPosition(to)
	if first < last {
		h.sorted[first].keys = keys
		h.sorted = slices.Delete(h.sorted, first+1, last)
	}
}

// dropEverySecond makes room. The ranges that are still in use get their hints back when they are next scanned.
func (h *rangeHints) dropEverySecond() {
	kept := h.sorted[:0]
	for i, one := range h.sorted {
		if i%2 == 0 {
			kept = append(kept, one)
		} else {
			kept[len(kept)-1].keys += one.keys
		}
	}
	h.sorted = kept
}
