package offsite

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/backup/target/targettest"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

var (
	long   = flag.Bool("offsite.long", false, "make more and longer faults, and hold the copy to its 10 seconds")
	rounds = flag.Int("offsite.rounds", 1, "how many sites to destroy")
	seed   = flag.Uint64("offsite.seed", 1, "the seed of the first")
)

// promise is how old an acknowledged write may be, and still be lost with the site.
const promise = 10 * time.Second

// writer saves ever newer versions of one state.
type writer struct {
	name string
	// acknowledged has the time of each serial's answer, from serial 1 on.
	acknowledged []time.Time
}

// document is large enough, now and then, for its chunks to be stored ahead of its commit.
func (w *writer) document(serial uint64) []byte {
	size := 2 << 10
	if serial%16 == 0 {
		size = 600 << 10
	}
	return fixture.Noise(w.name, serial, serial, size)
}

func (w *writer) run(ctx context.Context, clients []harness.HTTPClient) {
	for turn := 0; ctx.Err() == nil; turn++ {
		serial := uint64(len(w.acknowledged) + 1)
		reply, err := clients[turn%len(clients)].Try(ctx, "POST", "/states/"+w.name, w.document(serial))
		if err == nil && reply.Status == 200 {
			w.acknowledged = append(w.acknowledged, time.Now())
		}
		time.Sleep(200 * time.Millisecond)
	}
}

// requireKept requires every write that was acknowledged before a time, and that every version is whole.
func (w *writer) requireKept(t *testing.T, restored *harness.Member, before time.Time) (newestLoss time.Time) {
	required, _ := slices.BinarySearchFunc(w.acknowledged, before, time.Time.Compare)
	require.Positive(t, required)
	history := harness.CLIJSON[[]struct{ Version, Serial uint64 }](restored, "state", "history", w.name)
	admin := restored.Admin()
	kept := map[uint64]bool{}
	for _, version := range history {
		admin.WantBody(fmt.Sprintf("/api/v1/state/content?name=%s&version=%d", w.name, version.Version), w.document(version.Serial))
		kept[version.Serial] = true
	}
	for i := range required {
		require.True(t, kept[uint64(i+1)], "serial %d of %s is lost", i+1, w.name)
	}
	newest := harness.At(t, history, 0).Serial
	admin.WantBody("/states/"+w.name, w.document(newest))
	if int(newest) < len(w.acknowledged) {
		return w.acknowledged[newest]
	}
	return time.Time{}
}

// Members are killed and the target is broken under writes. Then all three members are destroyed.
func TestTheSiteIsDestroyedAfterFaults(t *testing.T) {
	t.Parallel()
	for round := range uint64(*rounds) {
		t.Run(fmt.Sprint("seed ", *seed+round), func(t *testing.T) { destroyAfterFaults(t, rand.New(rand.NewPCG(*seed+round, 0))) })
	}
}

func destroyAfterFaults(t *testing.T, rng *rand.Rand) {
	server := targettest.StartS3(t)
	proxy := server.StartProxy()
	// With this upkeep, etcd's history is soon compacted, so an outage often needs a new full copy.
	cluster := harness.StartCluster(t, sendingTo(targettest.URL(proxy.Endpoint), harness.QuickElections, "TFSTATE_UPKEEP_INTERVAL=3s")...)
	token := cluster.Members[0].CreateToken("ci", "write:*")
	var clients []harness.HTTPClient
	for _, member := range cluster.Members {
		clients = append(clients, member.Client(token))
	}
	writing, stopWriting := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stopWriting()
	writers := []*writer{{name: "one"}, {name: "two"}}
	for _, w := range writers {
		running.Go(func() { w.run(writing, clients) })
	}

	breakThings(t, rng, cluster, proxy)
	proxy.Set(targettest.Healthy)
	safe := time.Now()
	if *long {
		// The leader may die even within the last seconds.
		leader := cluster.WaitHealthy()
		time.Sleep(promise + time.Duration(rng.Int64N(int64(promise))))
		leader.Kill()
		time.Sleep(time.Duration(rng.Int64N(int64(promise))))
		safe = time.Now().Add(-promise)
	} else {
		// A busy machine may take longer than the promise.
		cluster.Members[0].WaitCopied(safe.Add(time.Second), overS3(server, server.Endpoint)...)
	}
	end := time.Now()
	for _, member := range cluster.Members {
		if member.Running() {
			member.Kill()
		}
	}
	stopWriting()
	running.Wait()
	for _, member := range cluster.Members {
		member.Wipe()
	}

	proxy.Set(targettest.ShortListings)
	restored := restore(t, cluster.KeyFile, overS3(server, proxy.Endpoint)...)
	for _, w := range writers {
		lost := time.Duration(0)
		if first := w.requireKept(t, restored, safe); !first.IsZero() {
			lost = end.Sub(first)
		}
		t.Logf("%s: %d writes were acknowledged, and those of the last %s are lost", w.name, len(w.acknowledged), lost.Round(time.Millisecond))
	}
}

// breakThings goes through every fault of the target in a random order, and kills a member during some.
func breakThings(t *testing.T, rng *rand.Rand, cluster *harness.Cluster, proxy *targettest.Proxy) {
	faults, longest := slices.Clone(targettest.Faults), time.Second
	if *long {
		faults, longest = slices.Concat(faults, faults, []targettest.Fault{targettest.Healthy}), 6*time.Second
	}
	rng.Shuffle(len(faults), func(i, j int) { faults[i], faults[j] = faults[j], faults[i] })
	for step, fault := range faults {
		victim := cluster.WaitHealthy()
		if rng.IntN(4) == 0 {
			victim = cluster.Without(victim)[0]
		}
		proxy.Set(fault)
		kills := step%2 == 1
		t.Logf("the target: %s; member %s is killed: %t", fault, victim.Name, kills)
		if kills {
			victim.Kill()
		}
		time.Sleep(time.Second + time.Duration(rng.Int64N(int64(longest))))
		if kills {
			harness.StartAll(victim)
		}
	}
}
