package e2e

import (
	"bytes"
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

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

var faultSeed = flag.Uint64("faults.seed", 1, "seed of the fault schedule and of the clients")

// fault harms the victim, calls hold, and undoes the harm.
type fault func(f *fleet, victim *member, hold func())

var processFaults = map[string]fault{
	"kill": func(_ *fleet, victim *member, hold func()) {
		victim.kill()
		hold()
		victim.start()
	},
	"kill all": func(f *fleet, _ *member, _ func()) {
		for _, m := range f.members {
			m.signal(syscall.SIGKILL)
		}
		for _, m := range f.members {
			m.kill()
			m.start()
		}
	},
	"freeze": func(_ *fleet, victim *member, hold func()) {
		victim.signal(syscall.SIGSTOP)
		hold()
		victim.signal(syscall.SIGCONT)
	},
	"wipe": func(_ *fleet, victim *member, hold func()) {
		victim.wipe()
		hold()
		victim.start()
	},
	"restart": func(_ *fleet, victim *member, _ func()) {
		victim.stop()
		victim.start()
	},
}

// faultEnv keeps the collector and compaction busy beside the clients. All history is kept, for the judge.
var faultEnv = []string{quickElections, "TFSTATE_UPKEEP_INTERVAL=2s"}

func TestFaultsShort(t *testing.T) {
	require.Empty(t, runFaults(t, formed(t, append([]string{raced}, faultEnv...)...), processFaults, 2*len(processFaults)))
}

// runFaults injects faults one after another under traffic, and returns the promises that were broken.
func runFaults(t *testing.T, f *fleet, faults map[string]fault, count int) []string {
	t.Helper()
	token := f.members[0].token("traffic", "write:*")
	var sessions []session
	for _, m := range f.members {
		sessions = append(sessions, m.session(token))
	}
	ctx, abort := context.WithCancel(t.Context())
	tr := startTraffic(ctx, sessions, *faultSeed)
	defer tr.clients.Wait()
	defer abort()

	random, names, injected := rand.New(rand.NewPCG(*faultSeed, 0)), slices.Sorted(maps.Keys(faults)), map[string]int{}
	for i := range count {
		if i%len(names) == 0 {
			random.Shuffle(len(names), func(a, b int) { names[a], names[b] = names[b], names[a] })
		}
		name, victim, held := names[i%len(names)], f.waitHealthy(), time.Duration(100+random.IntN(2400))*time.Millisecond
		if random.IntN(3) == 0 {
			victim = f.without(victim)[random.IntN(len(f.members)-1)]
		}
		// A fault counts only if it meets traffic.
		written := tr.acknowledged.Load()
		eventually(t, func() error { return expect(tr.acknowledged.Load() > written+5, "the clients are stuck") })
		faults[name](f, victim, func() { time.Sleep(held) })
		injected[name]++
	}
	f.waitHealthy()
	tr.stopping.Store(true)
	stuck := time.AfterFunc(patience/4, abort)
	tr.clients.Wait()
	if !stuck.Stop() {
		tr.violation("a client never got its lock or its answer")
	}

	t.Logf("seed %d: %d faults %v", *faultSeed, count, injected)
	for _, name := range slices.Sorted(maps.Keys(tr.ops)) {
		judge(t, tr, name)
		audit(t, tr, f, token, name)
	}
	return tr.violations
}

// judge asks porcupine whether some order of one state's ops explains all that the clients saw.
func judge(t *testing.T, tr *traffic, name string) {
	t.Helper()
	history := judgeable(tr.ops[name])
	if porcupine.CheckOperationsTimeout(model, history, patience) == porcupine.Ok {
		return
	}
	// The picture outlives the test, as the evidence.
	path := filepath.Join(os.TempDir(), fmt.Sprintf("tfstate-faults-%d-%s.html", os.Getpid(), name))
	verdict, info := porcupine.CheckOperationsVerbose(model, history, patience)
	require.NoError(t, porcupine.VisualizePath(model, info, path))
	tr.violation("%s is not linearizable (%s); see %s", name, verdict, path)
}

// audit holds the stored history against the acknowledged writes, which a later write would hide from reads.
func audit(t *testing.T, tr *traffic, f *fleet, token, name string) {
	t.Helper()
	c := f.failingOver(token)
	versions, err := c.History(t.Context(), name, 0)
	require.NoError(t, err)
	stored := map[uint64]int{}
	for _, v := range versions {
		if v.Status != api.StatusRefused {
			stored[v.Serial]++
		}
		if content, err := c.Pull(t.Context(), name, v.Version); err != nil || !bytes.Equal(content, contentOf(v.Serial)) {
			tr.violation("version %d of %s is not whole: %v", v.Version, name, err)
		}
	}
	acknowledged, unknown := 0, 0
	for _, o := range tr.ops[name] {
		switch {
		case o.kind != opWrite && o.kind != opPush:
		case stored[o.value] > 1:
			tr.violation("applied twice: %s", o)
		case o.unknown:
			unknown++
		case !o.refused:
			if acknowledged++; stored[o.value] == 0 {
				tr.violation("acknowledged and lost: %s", o)
			}
		}
	}
	t.Logf("%s: %d ops, %d acknowledged writes, %d of unknown outcome", name, len(tr.ops[name]), acknowledged, unknown)
	require.NotZero(t, acknowledged)
}
