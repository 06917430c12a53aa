package runner

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/host/wait"
)

func quietRun(opts Options) *run {
	runner := &Runner{Emit: func(api.Event) {}}
	return runner.newRun(api.InstanceID{Chain: "demo", Instance: api.DefaultInstance}, opts)
}

// diamond has two modules that can run side by side.
var diamond = schedule{
	modules:  []string{"top", "slow", "fast", "bottom"},
	waitsFor: map[string][]string{"slow": {"top"}, "fast": {"top"}, "bottom": {"slow", "fast", "top"}},
}

func TestWhenModulesStart(t *testing.T) {
	takes := map[string]time.Duration{"top": time.Second, "slow": 5 * time.Second, "fast": time.Second}
	for name, test := range map[string]struct {
		schedule    schedule
		parallelism int
		// want has the second at which each module starts, on the clock of synctest.
		want []float64
	}{
		"as soon as they may": {schedule: diamond, want: []float64{0, 1, 1, 6}},
		"one at a time":       {schedule: diamond, parallelism: 1, want: []float64{0, 1, 6, 7}},
		"without waiting for one that is not in the run": {
			schedule: schedule{modules: []string{"fast", "bottom"}, waitsFor: diamond.waitsFor},
			want:     []float64{0, 1},
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			starts := make([]float64, len(test.want))
			r := quietRun(Options{Parallelism: test.parallelism})
			results := r.runSchedule(t.Context(), test.schedule, func(module string) api.ModuleResult {
				starts[slices.Index(test.schedule.modules, module)] = time.Since(began).Seconds()
				time.Sleep(takes[module])
				return api.ModuleResult{Status: api.ModuleApplied}
			})
			require.Equal(t, test.want, starts, name)
			for i, module := range test.schedule.modules {
				require.Equal(t, api.ModuleResult{Name: module, Status: api.ModuleApplied, Seconds: takes[module].Seconds()}, results[i])
			}
		})
	}
}

func TestEarlyWorkTakesOnlyFreePlaces(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		starts := map[string]float64{}
		s := diamond
		s.earlyWork = func(ctx context.Context, module string, _ progress) func() {
			if _, taken := starts[module]; taken {
				return nil
			}
			starts[module] = time.Since(began).Seconds()
			return func() { wait.For(ctx, 4*time.Second) }
		}
		quietRun(Options{Parallelism: 2}).runSchedule(t.Context(), s, func(string) api.ModuleResult {
			time.Sleep(5 * time.Second)
			return api.ModuleResult{Status: api.ModuleFailed}
		})
		require.Equal(t, map[string]float64{"slow": 0, "fast": 4}, starts)
		require.Equal(t, 5*time.Second, time.Since(began), "what is left is stopped")
	})
}

func TestWhichResultsHoldUpADependent(t *testing.T) {
	for status, holdsUp := range map[string]bool{
		api.ModuleApplied: false, api.ModuleUnchanged: false, api.ModulePlanned: false, api.ModuleWaiting: false,
		api.ModuleAwaiting: false, api.ModuleDenied: false,
		api.ModuleFailed: true, api.ModuleDeclined: true, api.ModuleInterrupted: true,
	} {
		results := quietRun(Options{}).runSchedule(t.Context(), diamond, func(module string) api.ModuleResult {
			if module == "fast" {
				return api.ModuleResult{Status: status}
			}
			return api.ModuleResult{Status: api.ModuleApplied}
		})
		require.Equal(t, api.ModuleApplied, results[1].Status, "slow does not depend on fast")
		if holdsUp {
			require.Equal(t, api.ModuleResult{Name: "bottom", Status: api.ModuleSkipped, Message: "held up by fast"}, results[3])
		} else {
			require.Equal(t, api.ModuleApplied, results[3].Status, status)
		}
	}
}

func TestAStoppedRunStartsNoFurtherModule(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	results := quietRun(Options{}).runSchedule(ctx, diamond, func(string) api.ModuleResult {
		stop()
		return api.ModuleResult{Status: api.ModuleApplied}
	})
	require.Equal(t, api.ModuleApplied, results[0].Status)
	for _, result := range results[1:] {
		require.Equal(t, "the run was stopped", result.Message)
	}
	require.EqualError(t, errorOfResults(ctx, results), "context canceled", "the reason is given once")
}
