package bench

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/e2e/harness"
)

// These are how many times as much a cost may be, with ten times the items.
const (
	// flat is for the work on one item, or on one page.
	flat = 2.5
	// linear is for the work on all items, with a fifth for noise.
	linear = 12
)

// figure is a cost, and how much it may grow.
type figure struct{ value, mayGrow float64 }

// figures are by their units.
type figures map[string]figure

// requireGrowth measures with some amount of items, and again with ten times as many.
func requireGrowth(b *testing.B, amount int, measure func(amount int) figures) {
	b.Helper()
	few, many := measure(amount), measure(10*amount)
	for _, unit := range slices.Sorted(maps.Keys(few)) {
		growth := many[unit].value / few[unit].value
		fmt.Printf("%-32s %-20s %9.2f with %d, and %9.2f with %d: %5.2f times as much (target %v)\n", b.Name(),
			unit, few[unit].value, amount, many[unit].value, 10*amount, growth, few[unit].mayGrow)
		b.ReportMetric(growth, unit+"-growth")
		if growth > few[unit].mayGrow {
			b.Errorf("%s grows faster than the job needs", unit)
		}
	}
}

// tenfold is a lone member, with the figures that have been measured on it. Its times are the member's processor time.
type tenfold struct {
	*harness.Member
	b     *testing.B
	admin *client.Client
	http  harness.HTTPClient
	got   figures
}

// requireMemberGrowth is requireGrowth on fresh members. It adds what every kind of item could make more costly.
func requireMemberGrowth(b *testing.B, amount int, measure func(m tenfold, amount int)) {
	b.Helper()
	requireGrowth(b, amount, func(amount int) figures {
		member := harness.StartMember(b, "TFSTATE_WORKER_ENABLED=false")
		defer member.Kill()
		m := tenfold{Member: member, b: b, admin: member.API(member.AdminToken()), http: member.Admin(), got: figures{}}
		measure(m, amount)
		m.repeatRead("scrape-ms", linear, func(int) { m.http.Want(200, "GET", "/metrics", nil) })
		m.repeat("idle-second-ms", linear, 3, func(int) { time.Sleep(time.Second) })
		m.got["peak-MiB"] = figure{peakMemoryOf(member), linear}
		return m.got
	})
}

// processorTime is that of the member and of its children that have ended. It needs Linux.
func (m tenfold) processorTime() (used time.Duration) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", m.PID()))
	require.NoError(m.b, err)
	require.NotEmpty(m.b, threads)
	for _, path := range threads {
		text, _ := os.ReadFile(path) // the thread may have ended
		var nanoseconds int64
		_, _ = fmt.Sscan(string(text), &nanoseconds)
		used += time.Duration(nanoseconds)
	}
	_, afterName, _ := strings.Cut(string(harness.ReadFile(m.b, fmt.Sprintf("/proc/%d/stat", m.PID()))), ") ")
	var user, system int64 // of the children, in hundredths of a second
	_, err = fmt.Sscan(strings.Join(strings.Fields(afterName)[13:15], " "), &user, &system)
	require.NoError(m.b, err)
	return used + time.Duration(user+system)*10*time.Millisecond
}

// repeat notes the mean cost of work.
func (m tenfold) repeat(unit string, mayGrow float64, rounds int, work func(round int)) {
	before := m.processorTime()
	for round := range rounds {
		work(round)
	}
	m.got[unit] = figure{milliseconds(m.processorTime()-before) / float64(rounds), mayGrow}
}

// repeatRead is repeat for work that changes nothing. It goes on for long enough to take in several collections of garbage.
// The rounds count up to 99, and then begin again.
func (m tenfold) repeatRead(unit string, mayGrow float64, work func(round int)) {
	const atLeast, batch = 400 * time.Millisecond, 10
	before := m.processorTime()
	var used time.Duration
	var rounds int
	for used < atLeast {
		for range batch {
			work(rounds % 100)
			rounds++
		}
		used = m.processorTime() - before
	}
	m.got[unit] = figure{milliseconds(used) / float64(rounds), mayGrow}
}

// fill notes the cost of making all the items.
func (m tenfold) fill(amount int, makeOne func(i int) error) {
	m.repeat("fill-ms", linear, 1, func(int) {
		var clients errgroup.Group
		clients.SetLimit(8)
		for i := range amount {
			clients.Go(func() error { return makeOne(i) })
		}
		require.NoError(m.b, clients.Wait())
	})
}

func call[Params, Reply any](m tenfold, op api.Operation[Params, Reply], params Params) Reply {
	reply, err := client.Call(m.b.Context(), m.admin, op, params)
	require.NoError(m.b, err)
	return reply
}

// measureList notes the costs of a list that has at least this many items: of all its pages, and of a first page of 50.
func measureList[Params, Item any](m tenfold, op api.Operation[Params, api.Page[Item]], params Params, amount int) {
	list := func(limit, want int) func(int) {
		return func(int) {
			items, err := client.List(m.b.Context(), m.admin, op, params, limit)
			require.NoError(m.b, err)
			require.GreaterOrEqual(m.b, len(items), want)
		}
	}
	m.repeatRead("list-all-ms", linear, list(0, amount))
	m.repeatRead("page-ms", flat, list(50, 50))
}

// BenchmarkTenfold shows that ten times the usual number of each kind of item costs no more than the job needs.
func BenchmarkTenfold(b *testing.B) {
	for _, kind := range []struct {
		name    string
		usual   int
		measure func(m tenfold, amount int)
	}{
		{"Runs", 100, measureRuns},
		{"Workspaces", 100, measureWorkspaces},
		{"Sessions", 500, measureSessions},
		{"PullRequests", 10, measurePullRequests},
		{"Policies", 10, measurePolicies},
		{"Modules", 200, measureModules},
		{"Audit", 2000, measureAudit},
	} {
		b.Run(kind.name, func(b *testing.B) { requireMemberGrowth(b, kind.usual, kind.measure) })
	}
	b.Run("ExternalScan", func(b *testing.B) {
		requireGrowth(b, 20_000, func(keys int) figures { return measureExternalScan(b, keys) })
	})
}
