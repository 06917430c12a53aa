package console

import (
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

const (
	// changesPerPage is how many of a plan's changes one page shows.
	changesPerPage = 250
	// maxOpenChanges is the most changes that begin unfolded.
	maxOpenChanges = 3
	// maxPlanLines is how much of a plan's text one page shows. The log has all of it.
	maxPlanLines = 20_000
)

// planPage is about the plans of one run, and never turns to another's. So its buttons act on what has been read.
type planPage struct {
	About instanceLinks
	api.Plan
	// Newer names a later run whose plan is waiting now.
	Newer string
	// Paused is set if that keeps an approved plan from being applied.
	Paused    bool
	MayReject bool
	// Destroyed and Others are the changes on this page.
	Destroyed, Others []api.PlannedChange
	Open              bool
	Pager             pager
	// Texts are the plans of a worker of the first release, which has stored no changes. NoTexts says why they cannot be shown.
	Texts   []planText
	NoTexts *failure
}

func showPlan(r *request) error {
	params := api.GetPlanParams{InstanceID: r.instance(), Run: r.query.Get("run"), Paging: api.Paging{After: r.query.Get("after"), Limit: changesPerPage}}
	if r.isRefresh() {
		params.Limit = 1 // the changes are not among the page's live parts
	}
	plan, err := call(r, api.GetPlan, params)
	if err != nil {
		return err
	}
	p := planPage{About: instanceLinks{params.InstanceID}, Plan: plan, Pager: r.pager(plan.Next), MayReject: r.requireOnChain(acl.Approve) == nil}
	switch {
	case len(plan.Modules) == 0:
		return r.redirect(p.About.Link("/ui/chain/run", "run", plan.Run.Name))
	case params.Run != plan.Run.Name:
		return r.redirect(p.About.Link("/ui/chain/plan", "run", plan.Run.Name))
	}
	var status api.ChainStatus
	if !params.IsWorkspace() {
		status, err = call(r, api.GetChain, params.InstanceID)
	}
	if err != nil && problem.KindOf(err) != problem.NotFound {
		return err
	}
	p.Paused = status.Paused
	if status.PlanRun != plan.Run.Name {
		p.Newer = status.PlanRun
	}
	firstOther := slices.IndexFunc(plan.Changes, func(change api.PlannedChange) bool { return !change.Destructive() })
	if firstOther < 0 {
		firstOther = len(plan.Changes)
	}
	p.Destroyed, p.Others = plan.Changes[:firstOther], plan.Changes[firstOther:]
	p.Open = plan.Total <= maxOpenChanges
	if plan.Total == 0 && !r.isRefresh() {
		p.Texts, err = readPlanTexts(r, plan)
		p.NoTexts = failureOf(err)
	}
	return render(r, "plan", pageInfo{Title: "Plan " + number(plan.Run.Number) + " of " + p.About.String(), Section: p.About.section(), Refresh: 2}, p)
}

type planText struct {
	Module string
	Lines  []line
}

// readPlanTexts collects from a run's log the texts of the plans that it has left.
func readPlanTexts(r *request, plan api.Plan) ([]planText, error) {
	collected := planCollector{modules: plan.Modules}
	params := api.LogParams{InstanceID: r.instance(), Run: plan.Run.Name}
	for {
		log, err := call(r, api.GetRunLog, params)
		if err != nil {
			return nil, err
		}
		for _, event := range log.Events {
			collected.add(event)
		}
		if collected.lines > maxPlanLines {
			return nil, problem.New(problem.TooLarge, "the plans have more than %d lines", maxPlanLines).Hint("read them in the run's log")
		}
		if !log.More {
			return collected.texts, nil
		}
		params.From = log.Next
	}
}

type planCollector struct {
	modules []api.ModulePlan
	texts   []planText
	lines   int
}

func (c *planCollector) add(event api.Event) {
	isWanted := slices.ContainsFunc(c.modules, func(m api.ModulePlan) bool { return m.Name == event.Module })
	// A warning about the whole run may say that plans were left out.
	warnsOfRun := event.Type == api.EventWarning && event.Module == ""
	if !warnsOfRun && (event.Type != api.EventPlan || !isWanted) {
		return
	}
	// A long plan is stored in several events.
	if len(c.texts) == 0 || c.texts[len(c.texts)-1].Module != event.Module {
		c.texts = append(c.texts, planText{Module: event.Module})
	}
	lines := linesOf(event)
	last := &c.texts[len(c.texts)-1]
	last.Lines = append(last.Lines, lines...)
	c.lines += len(lines)
}
