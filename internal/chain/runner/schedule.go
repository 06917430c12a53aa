package runner

import (
	"cmp"
	"context"
	"slices"
	"time"

	"tfstate/internal/api"
)

// schedule says in which order modules run.
type schedule struct {
	// modules are started in this order, as far as waitsFor allows.
	modules []string
	// waitsFor lists, for each module, those that must succeed before it. Any that are not among modules are ignored.
	waitsFor map[string][]string
	// earlyWork, if set, returns work that can be done now for a module that still waits, or nil.
	earlyWork func(ctx context.Context, module string, before progress) (work func())
}

// progress is how far the modules have come that one module waits for.
type progress struct {
	allStarted bool
	// ended has the status of each that has ended.
	ended []string
}

// runSchedule calls runModule for each module, for several at once where the schedule allows.
// It skips a module if one that it waits for has failed, or was declined. The results are in the schedule's order.
// Early work counts toward the parallelism, and is started only when no module can be.
func (r *run) runSchedule(ctx context.Context, s schedule, runModule func(module string) api.ModuleResult) []api.ModuleResult {
	results := map[string]api.ModuleResult{}
	finish := func(result api.ModuleResult) {
		results[result.Name] = result
		r.emitResult(result)
	}
	earlyCtx, stopEarlyWork := context.WithCancel(ctx)
	pending := slices.Clone(s.modules)
	running := 0
	// Early work ends with nil.
	ended := make(chan *api.ModuleResult)
	waitForOne := func() {
		if result := <-ended; result != nil {
			finish(*result)
		}
		running--
	}
	for len(results) < len(s.modules) {
		if running >= cmp.Or(r.Parallelism, DefaultParallelism) {
			waitForOne()
			continue
		}
		next := slices.IndexFunc(pending, func(module string) bool { return s.isReady(module, results) })
		if next < 0 {
			work := s.nextEarlyWork(earlyCtx, pending, results)
			if work == nil {
				waitForOne()
				continue
			}
			running++
			go func() {
				work()
				ended <- nil
			}()
			continue
		}
		module := pending[next]
		pending = slices.Delete(pending, next, next+1)
		if reason := s.reasonToSkip(ctx, module, results); reason != "" {
			finish(api.ModuleResult{Name: module, Status: api.ModuleSkipped, Message: reason})
			continue
		}
		running++
		go func() { ended <- timedResult(module, runModule) }()
	}
	stopEarlyWork()
	for running > 0 {
		waitForOne()
	}
	ordered := make([]api.ModuleResult, len(s.modules))
	for i, module := range s.modules {
		ordered[i] = results[module]
	}
	return ordered
}

func timedResult(module string, runModule func(module string) api.ModuleResult) *api.ModuleResult {
	began := time.Now()
	result := runModule(module)
	result.Name = module
	result.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	return &result
}

// nextEarlyWork returns that of the first pending module which has any, or nil.
func (s schedule) nextEarlyWork(ctx context.Context, pending []string, results map[string]api.ModuleResult) func() {
	if s.earlyWork == nil {
		return nil
	}
	for _, module := range pending {
		before := progress{allStarted: true}
		for _, other := range s.waitsFor[module] {
			if result, hasEnded := results[other]; hasEnded {
				before.ended = append(before.ended, result.Status)
			} else if slices.Contains(pending, other) {
				before.allStarted = false
			}
		}
		if work := s.earlyWork(ctx, module, before); work != nil {
			return work
		}
	}
	return nil
}

// isReady reports whether all that a module waits for has ended, whether well or not.
func (s schedule) isReady(module string, results map[string]api.ModuleResult) bool {
	for _, other := range s.waitsFor[module] {
		_, ended := results[other]
		if !ended && slices.Contains(s.modules, other) {
			return false
		}
	}
	return true
}

// reasonToSkip says why a module that is ready must not run, or returns "".
func (s schedule) reasonToSkip(ctx context.Context, module string, results map[string]api.ModuleResult) string {
	if ctx.Err() != nil {
		return "the run was stopped"
	}
	for _, other := range s.waitsFor[module] {
		result, ended := results[other]
		if ended && !letsOthersFollow(result) {
			return "held up by " + other
		}
	}
	return ""
}
