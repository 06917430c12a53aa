package e2e

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// memory returns a line of the process's status in MiB: VmRSS for what is resident, VmHWM for its peak. It needs Linux.
func (m *member) memory(line string) (kib float64) {
	m.tb.Helper()
	_, rest, _ := strings.Cut(string(readFile(m.tb, fmt.Sprintf("/proc/%d/status", m.cmd.Process.Pid))), line+":")
	_, err := fmt.Sscan(rest, &kib)
	require.NoError(m.tb, err)
	return kib / 1024
}

func (m *member) peakMemory() float64 { return m.memory("VmHWM") }

// mostMemory is that of the member which has the most.
func (f *fleet) mostMemory(line string) (most float64) {
	for _, m := range f.members {
		most = max(most, m.memory(line))
	}
	return most
}

// asShipped returns three members with the default settings, one that follows, and a token for all states.
func asShipped(b *testing.B) (f *fleet, follower *member, token string) {
	b.Helper()
	f = formed(b)
	follower = f.without(f.waitHealthy())[0]
	return f, follower, follower.token("bench", "write:*")
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

func percentile(times []time.Duration, p float64) float64 {
	slices.Sort(times)
	return milliseconds(times[int(math.Ceil(p/100*float64(len(times))))-1])
}

func median(times []time.Duration) float64 { return percentile(times, 50) }

// within reports a figure, and fails the benchmark if it is above its target.
func within(b *testing.B, value, target float64, unit string) {
	b.Helper()
	if report(b, value, unit); value > target {
		b.Errorf("%.2f %s is above the target of %v", value, unit, target)
	}
}

// report prints a figure at once, since the testing package drops those of a benchmark that fails.
func report(b *testing.B, value float64, unit string) {
	b.ReportMetric(value, unit)
	fmt.Printf("%-28s %10.2f %s\n", b.Name(), value, unit)
}

// race is the times that two took for the same work, turn by turn.
type race [2][]time.Duration

// pause is a way to wait for what small work has left running.
func pause(d time.Duration) func() { return func() { time.Sleep(d) } }

// untilIdle waits, for three seconds at most, until the machine has been idle for longer than etcd puts off writing its database.
func untilIdle() {
	runtime.GC()
	busy := func() int {
		text, _ := os.ReadFile("/proc/stat")
		var user, nice, system int
		_, _ = fmt.Sscanf(string(text), "cpu %d %d %d", &user, &nice, &system)
		return user + nice + system // in hundredths of a second
	}
	for range 20 {
		before := busy()
		if time.Sleep(150 * time.Millisecond); busy()-before <= 2 {
			return
		}
	}
}

// turns times ours, as 0, and the other. They take turns at going first, and each waits for what the last one has left running.
func (r *race) turns(settle func(), work func(who int) time.Duration) {
	first := len(r[0]) % 2
	for _, who := range []int{first, 1 - first} {
		settle()
		r[who] = append(r[who], work(who))
	}
}

// judge fails unless ours is this many times as fast, by the medians.
func (r *race) judge(b *testing.B, work string, target float64) {
	b.Helper()
	ratio := median(r[1]) / median(r[0])
	fmt.Printf("%-28s %-14s n=%-4d ours %7.1f ms (p99 %7.1f)   other %7.1f ms (p99 %7.1f)   %5.2f times as fast (target %v)\n",
		b.Name(), work, len(r[0]), median(r[0]), percentile(r[0], 99), median(r[1]), percentile(r[1], 99), ratio, target)
	if b.ReportMetric(ratio, work+"-ratio"); ratio < target {
		b.Errorf("%s: %.2f times as fast is below the target of %v", work, ratio, target)
	}
}
