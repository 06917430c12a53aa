package console

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

func instanceOf(c api.Chain) api.InstanceID {
	return api.InstanceID{Chain: c.Name, Instance: c.Instance}
}

// instance is the one that the page is about. The API checks its names.
func (r *request) instance() api.InstanceID {
	return api.InstanceID{Chain: r.query.Get("chain"), Instance: cmp.Or(r.query.Get("instance"), api.DefaultInstance)}
}

// requireOnChain fails unless the visitor has a right over that instance. It only decides which buttons and questions to show.
func (r *request) requireOnChain(right acl.Right) error {
	return r.caller.RequireAll(right, string(r.instance().State("*")))
}

type chainsPage struct {
	listing[api.Chain]
	Prefix, Show string
}

func showChains(r *request) (err error) {
	p := chainsPage{Prefix: r.typed("q"), Show: r.query.Get("show")}
	p.listing, err = list(r, api.ListChains, api.ListChainsParams{Prefix: p.Prefix, Attention: p.Show == "attention", Paging: r.paging()})
	if err != nil {
		return err
	}
	return render(r, "chains", pageInfo{Title: "Chains", Section: "chains", Refresh: 5}, p)
}

type chainPage struct {
	About  instanceLinks
	Status api.ChainStatus
	// Graphs are one for a wide screen and one for a narrow one.
	Graphs []drawing
	Runs   []api.Run
	// Total adds up the plans that are pending or denied, and Destroyed has the first resources that they destroy.
	Total     api.Changes
	Destroyed []api.PlannedChange
	// Warnings are those of the policies.
	Warnings []api.PolicyResult
	Outputs  []fact
	Drift    api.Condition
	MayAct   bool
}

func showChain(r *request) error {
	id := r.instance()
	if id.IsWorkspace() {
		return showWorkspace(r)
	}
	status, err := call(r, api.GetChain, id)
	if problem.KindOf(err) == problem.NotFound && !r.isRefresh() {
		return redirectToStates(r, id, err)
	}
	if err != nil {
		return err
	}
	graph, err := call(r, api.GetChainGraph, id)
	if err != nil {
		return err
	}
	runs, err := call(r, api.ListRuns, id)
	if err != nil {
		return err
	}
	withState, err := modulesWithState(r, id, graph)
	if err != nil {
		return err
	}
	modules := graphModules{graph: graph, results: status.Modules, withState: withState}
	p := chainPage{
		About:   instanceLinks{id},
		Status:  status,
		Graphs:  []drawing{leftToRight.draw(modules), topToBottom.draw(modules)},
		Runs:    runs.Items,
		Outputs: outputFacts(status),
		Drift:   status.Condition(api.Drifted),
		MayAct:  r.requireOnChain(acl.Write) == nil,
	}
	p.addPlans(status.Modules)
	p.Warnings = slices.DeleteFunc(status.Policies, func(result api.PolicyResult) bool { return result.Level != api.PolicyWarn })
	return render(r, "chain", pageInfo{Title: id.String(), Section: "chains", Refresh: 2}, p)
}

// modulesWithState names the modules whose state exists, and that the visitor may read.
func modulesWithState(r *request, id api.InstanceID, graph api.ChainGraph) (map[string]bool, error) {
	prefix := string(id.State(""))
	states, err := call(r, api.ListStates, api.ListStatesParams{Prefix: prefix})
	found := map[string]bool{}
	for _, state := range states.Items {
		found[strings.TrimPrefix(state.Name, prefix)] = true
	}
	for _, module := range graph.Modules {
		if module.State != id.State(module.Name) {
			_, describeErr := call(r, api.GetState, api.OfState(module.State))
			found[module.Name] = describeErr == nil
		}
	}
	return found, err
}

// redirectToStates is for a chain that is applied by hand, or has been deleted. The audit log still links to it,
// and its states are the most useful thing to show. If it has none, this returns notFound.
func redirectToStates(r *request, id api.InstanceID, notFound error) error {
	prefix := strings.TrimSuffix(string(id.State("*")), "*")
	states, err := call(r, api.ListStates, api.ListStatesParams{Prefix: prefix, Paging: shortPaging})
	if err != nil || len(states.Items) == 0 {
		return notFound
	}
	r.setNote("That chain is not among the submitted ones. These are its states.")
	return r.redirect(link("/ui/states", "q", prefix))
}

func outputFacts(status api.ChainStatus) []fact {
	var facts []fact
	for _, module := range slices.Sorted(maps.Keys(status.Outputs)) {
		outputs := status.Outputs[module]
		for _, name := range slices.Sorted(maps.Keys(outputs)) {
			facts = append(facts, fact{module + "." + name, outputText(outputs[name])})
		}
	}
	return facts
}

// outputText shows a string without its quotes, and any other value as JSON.
func outputText(value json.RawMessage) string {
	var text *string
	err := json.Unmarshal(value, &text)
	if err != nil || text == nil {
		return api.ValueText(value)
	}
	return *text
}

func (p *chainPage) addPlans(modules []api.ModuleResult) {
	for _, m := range modules {
		if !m.IsUnapplied() {
			continue
		}
		p.Total = p.Total.Plus(m.Changes)
		for _, resource := range m.Resources {
			if resource.Destructive() && len(p.Destroyed) < shortListSize {
				p.Destroyed = append(p.Destroyed, api.PlannedChange{Module: m.Name, PlannedResource: resource})
			}
		}
	}
}
