package store_test

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/store"
	"tfstate/internal/store/storetest"
)

// fill stores n keys under prefix, and returns them in order.
func fill(t *testing.T, s *store.Store, prefix string, n int) []string {
	t.Helper()
	return fillWith(t, s, prefix, n, func(i int) string { return fmt.Sprintf("%05d", i) })
}

func fillWith(t *testing.T, s *store.Store, prefix string, n int, name func(int) string) []string {
	t.Helper()
	keys := make([]string, n)
	for i := range keys {
		keys[i] = prefix + name(i)
	}
	for batch := range slices.Chunk(keys, store.MaxOps) {
		commit(t, s, func(c *store.Change) {
			for _, key := range batch {
				c.PutSealed(key, nil)
			}
		})
	}
	slices.Sort(keys)
	return keys
}

// scan returns the first keys of r, up to limit.
func scan(t *testing.T, s *store.Store, r store.Range, limit int) (keys []string) {
	t.Helper()
	for kv, err := range s.Scan(t.Context(), r) {
		require.NoError(t, err)
		keys = append(keys, string(kv.Key))
		if len(keys) == limit {
			break
		}
	}
	return keys
}

const unlimited = math.MaxInt

func TestTheCostOfAScan(t *testing.T) {
	t.Parallel()
	etcd := storetest.Start(t, 1<<30)
	writer := etcd.Open(t)
	few := fill(t, writer, "few/", 1000)
	many := fill(t, writer, "many/", 10_000)

	t.Run("a page of a list costs the same among 10,000 keys as among 1,000", func(t *testing.T) {
		s, meter := etcd.OpenMetered(t)
		pageCost := func(prefix string, keys []string) storetest.Cost {
			r := store.Range{Prefix: prefix, From: keys[0], KeysOnly: true, FirstPage: 64, PageSize: 4096}
			for range 4 { // each of the first lists sets finer hints
				require.Equal(t, keys[:100], scan(t, s, r, 100))
			}
			meter.Take()
			require.Equal(t, keys[:100], scan(t, s, r, 100))
			return meter.Take()
		}
		for _, tenths := range []int{0, 5, 7} {
			amongFew := pageCost("few/", few[tenths*100:])
			amongMany := pageCost("many/", many[tenths*1000:])
			for _, got := range []storetest.Cost{amongFew, amongMany} {
				require.LessOrEqual(t, got.KeysCounted, 400)
				require.LessOrEqual(t, got.Requests, 3)
			}
		}
	})

	t.Run("a scan without a prefix goes on to the last key", func(t *testing.T) {
		s, meter := etcd.OpenMetered(t)
		want := slices.Concat(few, many, []string{store.IdentityKey})
		for _, countsPerKey := range []int{12, 3} {
			require.Equal(t, want, scan(t, s, store.Range{KeysOnly: true}, unlimited))
			require.LessOrEqual(t, meter.Take().KeysCounted, countsPerKey*len(want))
		}
	})

	t.Run("the hints of deleted keys are forgotten", func(t *testing.T) {
		s, meter := etcd.OpenMetered(t)
		r := store.Range{Prefix: "many/", KeysOnly: true}
		scan(t, s, r, unlimited)
		commit(t, writer, func(c *store.Change) { c.Delete(many[0], clientv3.WithRange(many[9990])) })
		for _, mostReads := range []int{len(many) / 500, 1} {
			meter.Take()
			require.Equal(t, many[9990:], scan(t, s, r, unlimited))
			require.LessOrEqual(t, meter.Take().Requests, mostReads)
		}
	})
}

func TestAScanIsLinearHoweverItsKeysAreSpread(t *testing.T) {
	t.Parallel()
	const keyCount = 10_000
	hash := func(i int) string { return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, i))) }
	shapes := map[string]func(int) string{
		"numbers":    strconv.Itoa,
		"hashes":     hash,
		"times":      func(i int) string { return store.Descending(1.7e18+uint64(i)*3e7) + hash(i) },
		"histories":  func(i int) string { return fmt.Sprintf("team/app-%d\x00%s", i/400, store.Descending(uint64(i%400))) },
		"long names": func(i int) string { return fmt.Sprint(i%3, strings.Repeat("/long", 60), i) },
		"not ASCII": func(i int) string {
			return string([]rune{'а' + rune(i%32), 'а' + rune(i/32%32), 'а' + rune(i/1024)})
		},
	}
	etcd := storetest.Start(t, 1<<30)
	writer := etcd.Open(t)
	// The embedded etcd counts as any other does, and the store treats both alike but for one more get.
	etcd.Backend.External = true
	for shape, name := range shapes {
		keys := fillWith(t, writer, shape+"/", keyCount, name)
		for _, pageSize := range []int{32, 500} {
			s, meter := etcd.OpenMetered(t)
			r := store.Range{Prefix: shape + "/", KeysOnly: true, PageSize: int64(pageSize)}
			// Without hints, each key would be counted 156 times in pages of 32.
			for _, countsPerKey := range []int{25, 4} {
				require.True(t, slices.Equal(keys, scan(t, s, r, unlimited)), shape)
				got := meter.Take()
				assert.LessOrEqual(t, got.KeysCounted, countsPerKey*keyCount, shape)
				assert.LessOrEqual(t, got.Requests, 5*keyCount/pageSize/2, shape)
				assert.Equal(t, keyCount, got.KeysRead, "no key is fetched only to set hints")
			}
		}
	}
}

func TestScanPagesWithinItsPrefix(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	put(t, s, "a", "")
	put(t, s, "b0", "")
	keys := fill(t, s, "b/", 7)
	require.Equal(t, keys[1:], scan(t, s, store.Range{Prefix: "b/", After: keys[0], PageSize: 3}, unlimited))
	require.Equal(t, keys[2:], scan(t, s, store.Range{Prefix: "b/", From: keys[2], PageSize: 3}, unlimited))
	require.Empty(t, scan(t, s, store.Range{Prefix: "b/", After: "c"}, unlimited))
}

func TestALongScanMissesNothingWhileKeysComeAndGo(t *testing.T) {
	t.Parallel()
	s := storetest.New(t)
	keys := fill(t, s, "b/", 1000)
	put(t, s, "c", "")
	var added, got []string
	for kv, err := range s.Scan(t.Context(), store.Range{Prefix: "b/", PageSize: 30}) {
		require.NoError(t, err)
		got = append(got, string(kv.Key))
		if len(got) == 100 { // by now the scan has set hints
			commit(t, s, func(c *store.Change) { c.Delete(keys[600], clientv3.WithRange(keys[900])) })
			added = append(fill(t, s, keys[300], 200), fill(t, s, keys[999], 1)...)
		}
	}
	want := slices.Concat(keys[:600], keys[900:], added)
	slices.Sort(want)
	require.Equal(t, want, got)
}
