package store

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// WithOnlyAHold returns a store without an etcd, for the tests of Update.
func WithOnlyAHold(hold time.Duration) *Store { return &Store{backend: Backend{Hold: hold}} }

func TestHintsStayBoundedAndKeepTheLatestRangeDense(t *testing.T) {
	t.Parallel()
	const hintsPerRange = 100
	var hints rangeHints
	ranges := 3 * maxHints / hintsPerRange
	for n := range ranges {
		prefix := fmt.Sprintf("%03d/", n)
		var fresh []hint
		for i := range hintsPerRange {
			fresh = append(fresh, hint{at: fmt.Sprintf("%s%02d", prefix, i), keys: hintGap})
		}
		hints.replace(fresh, prefix+"~")
		require.LessOrEqual(t, len(hints.sorted), maxHints)
		end := hints.rangeEnd(prefix+"50", noEnd, 10*hintGap)
		require.Contains(t, []string{prefix + "59", prefix + "60"}, end)
	}
	require.True(t, slices.IsSortedFunc(hints.sorted, func(a, b hint) int { return strings.Compare(a.at, b.at) }))
	var keys int
	for _, one := range hints.sorted {
		keys += one.keys
	}
	require.Equal(t, ranges*hintsPerRange*hintGap, keys)
}

// FuzzCutsAfter takes any bytes, since the keys of another program are scanned too.
func FuzzCutsAfter(f *testing.F) {
	f.Add("a/123", "a0")
	f.Add("a/123", noEnd)
	f.Add("\xff\xff", noEnd)
	f.Add("a\xff\x00\xc3\xa4", "b")
	f.Add("a", "a\x00\x00")
	f.Fuzz(func(t *testing.T, key, end string) {
		if key == "" || end != noEnd && keyAfter(key) >= end {
			return // A range is divided only if it has keys after this one.
		}
		previous := key
		for _, cut := range cutsAfter(key, end) {
			require.Less(t, previous, cut)
			previous = cut
		}
		require.True(t, end == noEnd || previous < end)
	})
}
