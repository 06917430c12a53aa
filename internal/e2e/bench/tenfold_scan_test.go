package bench

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/e2e/harness"
	"tfstate/internal/store"
	"tfstate/internal/store/external"
	"tfstate/internal/store/keyring"
	"tfstate/internal/store/storetest"
)

// firstScan allows for one more level in the division of the range.
const firstScan = 16

// measureExternalScan scans a real external etcd in pages of 128, as a backup does. Its keys are those of histories of 20 versions.
func measureExternalScan(b *testing.B, amount int) figures {
	etcd := harness.NewExternalEtcd(b)
	etcd.Start("http", nil)
	ring, err := keyring.Public()
	require.NoError(b, err)
	backend := new(external.Etcd).Backend(etcd.Client, time.Minute)
	kv, meter := storetest.Etcd{Backend: backend, Ring: ring}.OpenMetered(b)
	var keys []string
	for i := range amount {
		keys = append(keys, fmt.Sprintf("version/team/app-%d\x00%s", i/20, store.Descending(uint64(i%20))))
	}
	for batch := range slices.Chunk(keys, store.MaxOps) {
		change := kv.Change()
		for _, key := range batch {
			change.Put(key, strings.Repeat("x", 100))
		}
		require.NoError(b, store.Committed(change.Commit(b.Context())))
	}
	scan := func() (keysCounted float64) {
		meter.Take()
		var found int
		for _, err := range kv.Scan(b.Context(), store.Range{Prefix: "version/", PageSize: 128}) {
			require.NoError(b, err)
			found++
		}
		require.Equal(b, amount, found)
		return float64(meter.Take().KeysCounted)
	}
	processorTime := func() float64 {
		metrics := harness.HTTPClient{TB: b, BaseURL: "http://" + etcd.Address, HTTP: &http.Client{Timeout: harness.Timeout}}.Want(200, "GET", "/metrics", nil)
		_, rest, _ := strings.Cut(string(metrics.Body), "\nprocess_cpu_seconds_total ")
		var seconds float64
		_, err := fmt.Sscan(rest, &seconds)
		require.NoError(b, err)
		return 1000 * seconds
	}
	rounds := 1_000_000 / amount // as many keys in all, so that etcd collects garbage as often
	first := scan()
	before := processorTime()
	var again float64
	for range rounds {
		again = scan()
	}
	scanning := (processorTime() - before) / float64(rounds)

	// The same requests of 128 keys, but with each range known beforehand. No scan could ask less of etcd.
	slices.Sort(keys)
	before = processorTime()
	for range rounds {
		for page := range slices.Chunk(keys, 128) {
			got, err := kv.Read(b.Context(), clientv3.OpGet(page[0], clientv3.WithRange(page[len(page)-1]+"\x00")))
			require.NoError(b, err)
			require.Len(b, got.All(0), len(page))
		}
	}
	least := (processorTime() - before) / float64(rounds)
	return figures{
		"least-etcd-ms":      {least, linear},
		"first-keys-counted": {first, firstScan},
		"again-keys-counted": {again, linear},
		"etcd-ms":            {scanning, linear},
	}
}
