package offsite

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/backup/target/targettest"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

const noBackups = "TFSTATE_BACKUP_DISABLED=true"

// Two clusters take the same writes in turn, so that the machine's other work slows both alike.
func BenchmarkWrites(b *testing.B) {
	url := targettest.URL(targettest.StartS3(b).Endpoint)
	plain := harness.StartCluster(b, noBackups).WaitHealthy()
	copying := harness.StartCluster(b, sendingTo(url, noBackups)...).WaitHealthy()
	awaitProof(copying)
	clients := []harness.HTTPClient{plain.Admin(), copying.Admin()}
	for _, c := range []struct {
		name         string
		size, writes int
	}{{"10kB", 10_000, 2000}, {"10MB", 10_000_000, 60}} {
		b.Run(c.name, func(b *testing.B) {
			estate := fixture.NewEstate(1, c.size)
			var times [2][]time.Duration
			var totals [2]time.Duration
			for write := range c.writes {
				estate.Edit()
				document := estate.Bytes()
				for turn := range 2 {
					i := (write + turn) % 2
					began := time.Now()
					clients[i].Want(200, "POST", "/states/"+c.name, document)
					times[i] = append(times[i], time.Since(began))
					totals[i] += times[i][write]
				}
			}
			for i, unit := range []string{"median-ms-without", "median-ms-with"} {
				slices.Sort(times[i])
				b.ReportMetric(times[i][c.writes/2].Seconds()*1000, unit)
			}
			b.ReportMetric(100*(totals[1].Seconds()/totals[0].Seconds()-1), "%-more-in-all")
			require.Less(b, times[1][c.writes/2].Seconds(), 1.05*times[0][c.writes/2].Seconds())
		})
	}
}

func BenchmarkOneMoreVersion(b *testing.B) {
	const versions = 10
	server := targettest.StartS3(b)
	proxy := server.StartProxy()
	member := harness.StartMember(b, sendingTo(targettest.URL(proxy.Endpoint), noBackups)...)
	awaitProof(member)
	estate := fixture.NewEstate(1, 10_000_000)
	var longest time.Duration
	write := func() {
		estate.Edit()
		began := time.Now()
		member.Admin().Want(200, "POST", "/states/app", estate.Bytes())
		member.WaitCopied(began, overS3(server, server.Endpoint)...)
		longest = max(longest, time.Since(began))
	}
	stored := func() int { return len(harness.ReadFile(b, member.SaveBackup())) }
	write()
	storedBefore, sentBefore := stored(), proxy.Uploaded.Load()
	for range versions {
		write()
	}
	sent, added := float64(proxy.Uploaded.Load()-sentBefore)/versions, float64(stored()-storedBefore)/versions
	b.ReportMetric(sent, "B-sent")
	b.ReportMetric(added, "B-stored")
	b.ReportMetric(longest.Seconds(), "s-longest-lag")
	require.InEpsilon(b, added, sent, 0.2)
	require.Less(b, longest, promise)
}

func BenchmarkIdle(b *testing.B) {
	proxy := targettest.StartS3(b).StartProxy()
	awaitProof(harness.StartCluster(b, sendingTo(targettest.URL(proxy.Endpoint), "TFSTATE_UPKEEP_INTERVAL=5s")...).WaitHealthy())
	time.Sleep(promise) // the members' first writes are still to be sent
	before := proxy.Requests.Load()
	time.Sleep(30 * time.Second)
	b.ReportMetric(float64(proxy.Requests.Load()-before), "requests-in-30s")
	require.Equal(b, before, proxy.Requests.Load())
}

func BenchmarkRestore(b *testing.B) {
	server := targettest.StartS3(b)
	source := overS3(server, server.Endpoint)
	member := harness.StartMember(b, sendingTo(source[0], noBackups)...)
	var perMiB []float64
	awaitProof(member)
	written := 0
	for _, states := range []int{50, 200} {
		var began time.Time
		for ; written < states; written++ {
			began = time.Now()
			member.Admin().Want(200, "POST", fmt.Sprint("/states/s", written), fixture.Noise("L", 1, uint64(written), 1<<20))
		}
		member.WaitCopied(began, source...)
		b.Run(fmt.Sprint(states, "MiB"), func(b *testing.B) {
			empty := harness.NewSingleMember(b)
			b.ResetTimer()
			report := empty.OK(append([]string{"backup", "restore", "--key-file", member.DataFile("cluster.key")}, source...)...)
			perMiB = append(perMiB, b.Elapsed().Seconds()*1000/float64(states))
			b.ReportMetric(perMiB[len(perMiB)-1], "ms/MiB")
			require.Contains(b, report, fmt.Sprint(states, " states"))
		})
	}
	require.Less(b, perMiB[len(perMiB)-1], 1.25*perMiB[0], "restoring grows faster than the data")
}
