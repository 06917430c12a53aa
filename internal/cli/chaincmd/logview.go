package chaincmd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/cli/progress"
	"tfstate/internal/client"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

// logView chooses what to show of a log. An empty module or step means all.
type logView struct {
	// run is a run's name or number. If it is empty, the server chooses.
	run    string
	module string
	step   string
	// follow goes on until the run has ended.
	follow bool
}

// showLog shows a run's log, page by page, and returns the run as it was last seen.
func showLog(ctx context.Context, c *client.Client, id api.InstanceID, view logView, display progress.Options) (api.Run, error) {
	console := progress.New(display)
	defer console.Close()
	knownModules := map[string]bool{}
	var from uint64
	var heldUpBy string
	for {
		page, err := client.Call(ctx, c, api.GetRunLog, api.LogParams{InstanceID: id, Run: view.run, From: from})
		if err != nil {
			return page.Run, err
		}
		addModules(knownModules, page)
		if err := view.checkModule(page, knownModules); err != nil {
			return page.Run, err
		}
		view.run = page.Run.Name // the later pages must be of this run, even if another has begun
		from = page.Next

		console.PlanOnly = page.Run.Kind == api.RunPlan || page.Run.Kind == api.RunDrift
		for _, event := range page.Events {
			if view.shows(event) {
				console.Show(event)
			}
		}
		if page.Run.Result == api.RunQueued && page.Run.Message != heldUpBy {
			heldUpBy = page.Run.Message
			console.Show(api.Event{Time: time.Now().UTC(), Type: api.EventWarning, Message: "the run is queued: " + cmp.Or(heldUpBy, "a worker will take it")})
		}
		switch {
		case page.More:
			continue
		case page.Run.HasEnded():
			view.showSummary(console, id, page.Run)
			return page.Run, nil
		case !view.follow:
			return page.Run, nil
		}
		if !wait.For(ctx, pollEvery) {
			return page.Run, context.Cause(ctx)
		}
	}
}

func (v logView) shows(event api.Event) bool {
	switch {
	case event.Type == api.EventStart:
		return true // the console takes the width of the modules' names from it
	case event.Type == api.EventSummary:
		return false // showSummary makes one from the run's record
	case v.module != "" && event.Module != v.module:
		return false
	}
	return v.step == "" || event.Step == v.step
}

// showSummary ends the log of a whole run with the table of its modules.
func (v logView) showSummary(console *progress.Console, id api.InstanceID, run api.Run) {
	if len(run.Modules) == 0 || v.module != "" || v.step != "" {
		return
	}
	console.Show(api.Event{Time: run.Finished, Type: api.EventSummary, Chain: id.Chain, Instance: id.Instance, Results: run.Modules})
}

// addModules notes the modules that a page of the log mentions.
func addModules(known map[string]bool, page api.Log) {
	for _, module := range page.Run.Modules {
		known[module.Name] = true
	}
	for _, event := range page.Events {
		if event.Module != "" {
			known[event.Module] = true
		}
	}
}

// checkModule fails once it is clear that the chosen module is not one of this run.
func (v logView) checkModule(page api.Log, known map[string]bool) error {
	if v.module == "" || known[v.module] {
		return nil
	}
	justBegun := !page.Run.HasEnded() && len(page.Run.Modules) == 0
	if page.More || justBegun {
		return nil
	}
	names := strings.Join(slices.Sorted(maps.Keys(known)), ", ")
	return problem.New(problem.NotFound, "run %s has no module %.80q", page.Run.Name, v.module).
		Hint("its modules are: %s", cmp.Or(names, "none, since it ended before it came to any"))
}
