package faults

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

var faultSeed = flag.Uint64("faults.seed", 1, "seed of the fault schedule and of the clients")

// fault harms the victim, and undoes the harm. The cluster need not be healthy again when it returns.
type fault func(r *faultRun, victim *harness.Member)

var processFaults = map[string]fault{
	"kill": func(r *faultRun, victim *harness.Member) {
		victim.Kill()
		r.hold()
		victim.Start()
	},
	"kill all": func(r *faultRun, _ *harness.Member) {
		for _, member := range r.cluster.Members {
			member.Signal(syscall.SIGKILL)
		}
		for _, member := range r.cluster.Members {
			member.Kill()
			member.Start()
		}
	},
	"freeze": func(r *faultRun, victim *harness.Member) {
		victim.Freeze()
		r.hold()
		victim.Signal(syscall.SIGCONT)
	},
	"wipe": func(r *faultRun, victim *harness.Member) {
		victim.Wipe()
		r.hold()
		victim.Start()
	},
	"restart": func(_ *faultRun, victim *harness.Member) {
		victim.Stop()
		victim.Start()
	},
}

// faultEnv keeps the collector and compaction busy beside the clients.
// All history is kept for checkStoredHistory, however far a clock jumps.
var faultEnv = []string{harness.QuickElections, "TFSTATE_UPKEEP_INTERVAL=1s", "TFSTATE_HISTORY_KEEP_FOR=36500d"}

// Two rounds of every process fault break no promise to the clients. The other tests of this package do not run beside it.
func TestFaultsShort(t *testing.T) {
	cluster := harness.StartCluster(t, faultEnv...)
	r := startRun(t, cluster, *faultSeed, contended)
	r.inject(processFaults, 2*len(processFaults))
	require.Empty(t, r.finish())
}

// faultRun is a cluster under traffic.
type faultRun struct {
	t         *testing.T
	cluster   *harness.Cluster
	token     string
	protocols []protocol
	servers   map[*harness.Member]harness.HTTPClient
	traffic   *traffic
	// abort ends the clients at once.
	abort  func()
	random *rand.Rand
	// evidence is a folder that is kept if the test fails.
	evidence string
}

func startRun(t *testing.T, cluster *harness.Cluster, seed uint64, pace pace) *faultRun {
	t.Helper()
	return startRunWith(t, cluster, seed, pace, bothProtocols)
}

func startRunWith(t *testing.T, cluster *harness.Cluster, seed uint64, pace pace, protocols []protocol) *faultRun {
	t.Helper()
	r := &faultRun{
		t: t, cluster: cluster, protocols: protocols, token: cluster.Members[0].CreateToken("traffic", "write:*"),
		servers: map[*harness.Member]harness.HTTPClient{}, random: rand.New(rand.NewPCG(seed, 0)), evidence: harness.KeepIfFailed(t),
	}
	cluster.SaveLogsTo(r.evidence)
	var servers []harness.HTTPClient
	for _, member := range cluster.Members {
		r.servers[member] = member.Client(r.token)
		servers = append(servers, r.servers[member])
	}
	ctx, abort := context.WithCancel(t.Context())
	r.abort = abort
	r.traffic = startTraffic(ctx, servers, seed, pace, protocols)
	t.Cleanup(r.traffic.clients.Wait)
	return r
}

// hold lets a fault last for up to three election timeouts. So some faults cause an election, and some end before one.
func (r *faultRun) hold() { time.Sleep(time.Duration(50+r.random.IntN(1450)) * time.Millisecond) }

// awaitWrites waits for the clients to make progress. A fault counts only if it meets traffic.
func (r *faultRun) awaitWrites() {
	r.t.Helper()
	written := r.traffic.acknowledged.Load()
	harness.Eventually(r.t, func() error {
		return harness.Check(r.traffic.acknowledged.Load() > written+1, "the clients are stuck")
	})
}

// inject causes faults one after another, each kind as often as any other.
func (r *faultRun) inject(faults map[string]fault, count int) {
	r.t.Helper()
	names := slices.Sorted(maps.Keys(faults))
	injected := map[string]int{}
	for i := range count {
		if i%len(names) == 0 {
			r.random.Shuffle(len(names), func(a, b int) { names[a], names[b] = names[b], names[a] })
		}
		name := names[i%len(names)]
		victim := r.cluster.WaitHealthy()
		// Two faults in three hit the leader.
		if r.random.IntN(3) == 0 {
			victim = r.cluster.Without(victim)[r.random.IntN(len(r.cluster.Members)-1)]
		}
		r.awaitWrites()
		r.note("fault %d: %s, at member %s", i+1, name, victim.Name)
		faults[name](r, victim)
		injected[name]++
	}
	r.t.Logf("%d faults: %v", count, injected)
}

// note adds a line to the file "faults" among the evidence, with a time like those in the members' logs.
func (r *faultRun) note(format string, args ...any) {
	file, err := os.OpenFile(filepath.Join(r.evidence, "faults"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(r.t, err)
	defer file.Close()
	_, err = fmt.Fprintln(file, time.Now().Format("2006-01-02T15:04:05.000"), fmt.Sprintf(format, args...))
	require.NoError(r.t, err)
}

// finish ends the traffic, and returns the promises that were broken.
func (r *faultRun) finish() []string {
	r.t.Helper()
	r.cluster.WaitHealthy()
	r.traffic.stopping.Store(true)
	stuck := time.AfterFunc(harness.Timeout/4, r.abort)
	r.traffic.clients.Wait()
	if !stuck.Stop() {
		r.traffic.violation("a client never got its lock or its answer")
	}
	for _, name := range slices.Sorted(maps.Keys(r.traffic.ops)) {
		checkLinearizable(r.t, r.traffic, name, r.evidence)
		checkStoredHistory(r.t, r.traffic, r.cluster, r.token, name)
	}
	ops := slices.Concat(slices.Collect(maps.Values(r.traffic.ops))...)
	for _, protocol := range r.protocols {
		wrote := func(op operation) bool { return op.protocol == protocol.String() && op.kind == opWrite && !op.refused }
		require.True(r.t, slices.ContainsFunc(ops, wrote), "no client wrote through %s", protocol)
	}
	return r.traffic.violations
}
