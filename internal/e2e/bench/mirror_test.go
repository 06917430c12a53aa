package bench

import (
	"archive/zip"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
)

// BenchmarkMirror adds an archive of 500 MB to three members, and has ten clients download it from one of them at once.
// It does that again with a member that has lost the file, and so passes on another's copy.
func BenchmarkMirror(b *testing.B) {
	const size, clients = 500_000_000, 10
	id := origintest.Provider("large", "1.0.0")
	folder := b.TempDir()
	writeLargeArchive(b, filepath.Join(folder, id.Name, id.FileName()), id, size)
	cluster := harness.StartCluster(b, "TFSTATE_CLUSTER_QUOTA=64MiB")
	member := cluster.Members[0]

	growth, took := memoryGrowth(cluster, func() { member.OK("mirror", "add", "--dir", folder) })
	reportAtMost(b, growth, 50, "MiB-added-by-add")
	report(b, took, "s-add")
	reportAtMost(b, member.Metric(harness.SizeInUseMetric)/1024, 100, "KiB-database")

	discard := func(resp *http.Response) error {
		n, err := io.Copy(io.Discard, resp.Body)
		if err != nil {
			return err
		}
		return harness.Check(n >= size, "only %d bytes have arrived", n)
	}
	download := func() {
		var all errgroup.Group
		for range clients {
			from := member.API(member.AdminToken())
			all.Go(func() error { return client.Stream(b.Context(), from, api.PullArchive, id, discard) })
		}
		require.NoError(b, all.Wait())
	}
	growth, took = memoryGrowth(cluster, download)
	reportAtMost(b, growth, 50, "MiB-added-by-serving")
	report(b, clients*size/1e6/took, "MB/s")

	require.NoError(b, os.Remove(harness.At(b, harness.Glob(b, member.DataFile("mirror/[0-9a-f]*")), 0)))
	growth, _ = memoryGrowth(cluster, download)
	reportAtMost(b, growth, 50, "MiB-added-by-passing-on")
}

// memoryGrowth returns the most that any member's resident memory has risen during work, in MiB, and the seconds that it took.
func memoryGrowth(cluster *harness.Cluster, work func()) (most, seconds float64) {
	before := map[*harness.Member]float64{}
	for _, member := range cluster.Members {
		const resetPeak = "5"
		harness.WriteFile(member.TB, fmt.Sprintf("/proc/%d/clear_refs", member.PID()), []byte(resetPeak))
		before[member] = memoryOf(member, "VmRSS")
	}
	took := timed(work)
	for member, resident := range before {
		most = max(most, peakMemoryOf(member)-resident)
	}
	return most, took.Seconds()
}

func writeLargeArchive(b *testing.B, path string, id api.ArchiveID, size int64) {
	require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o700))
	file, err := os.Create(path)
	require.NoError(b, err)
	defer file.Close()
	zipper := zip.NewWriter(file)
	program, err := zipper.CreateHeader(&zip.FileHeader{Name: id.Program(), Method: zip.Store})
	require.NoError(b, err)
	_, err = io.CopyN(program, rand.NewChaCha8([32]byte{}), size)
	require.NoError(b, err)
	require.NoError(b, zipper.Close())
}
