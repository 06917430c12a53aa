package api

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Changes counts what a plan does. A resource that is replaced is both added and destroyed.
type Changes struct {
	Add     int `json:"add"`
	Change  int `json:"change"`
	Destroy int `json:"destroy"`
	// Import counts the existing objects that enter the state.
	Import int `json:"import,omitempty"`
	// Forget counts the resources that leave the state, and are not destroyed.
	Forget int `json:"forget,omitempty"`
	// Move counts the resources that get another address.
	Move int `json:"move,omitempty"`
	// Drift counts the resources that were found changed or gone.
	Drift int `json:"drift,omitempty"`
	// Outputs counts the outputs that are added, changed or removed.
	Outputs int `json:"outputs,omitempty"`
}

// Plus adds two counts.
func (c Changes) Plus(other Changes) Changes {
	return Changes{
		Add: c.Add + other.Add, Change: c.Change + other.Change, Destroy: c.Destroy + other.Destroy,
		Import: c.Import + other.Import, Forget: c.Forget + other.Forget, Move: c.Move + other.Move,
		Drift: c.Drift + other.Drift, Outputs: c.Outputs + other.Outputs,
	}
}

// Destructive reports whether anything is destroyed, replaced or forgotten.
func (c Changes) Destructive() bool { return c.Destroy > 0 || c.Forget > 0 }

// Counts words them as in "+1 ~0 -2, 1 import". It leaves out the drift, which is nothing that the plan does.
// It names the outputs only if they are all that changes.
func (c Changes) Counts() string {
	c.Drift = 0
	if c != (Changes{Outputs: c.Outputs}) {
		c.Outputs = 0
	}
	return strings.Join(append([]string{fmt.Sprintf("+%d ~%d -%d", c.Add, c.Change, c.Destroy)}, c.Others()...), ", ")
}

// Others words the counts beyond Add, Change and Destroy that are not 0, as in "2 moves".
func (c Changes) Others() []string {
	var words []string
	add := func(count int, one, many string) {
		switch {
		case count == 1:
			words = append(words, "1 "+one)
		case count > 1:
			words = append(words, fmt.Sprint(count, " ", many))
		}
	}
	add(c.Import, "import", "imports")
	add(c.Move, "move", "moves")
	add(c.Forget, "forgotten", "forgotten")
	add(c.Drift, "drifted", "drifted")
	add(c.Outputs, "output", "outputs")
	return words
}

// The values in PlannedResource.Actions. They are the engine's own, so a later engine may have more.
const (
	ActionNoOp   = "no-op"
	ActionCreate = "create"
	ActionRead   = "read"
	ActionUpdate = "update"
	ActionDelete = "delete"
	ActionForget = "forget"
)

// PlannedResource is what a plan does to one resource.
type PlannedResource struct {
	Address string `json:"address"`
	// Actions are as in the engine's JSON, such as ["delete", "create"]. They are ["no-op"] for a mere import or move.
	Actions []string `json:"actions"`
	// PreviousAddress is set if it moves.
	PreviousAddress string `json:"previous_address,omitempty"`
	// Import is set if it is imported.
	Import bool `json:"import,omitempty"`
	// Deposed is the key of an old object that a replacement has left behind, if the actions concern that.
	Deposed string `json:"deposed,omitempty"`
}

// Destructive reports whether the resource is destroyed, replaced or forgotten.
func (r PlannedResource) Destructive() bool {
	return slices.Contains(r.Actions, ActionDelete) || slices.Contains(r.Actions, ActionForget)
}

// Verbs words what is done to it, as in "move, replace".
func (r PlannedResource) Verbs() string {
	var verbs []string
	if r.Import {
		verbs = append(verbs, "import")
	}
	if r.PreviousAddress != "" {
		verbs = append(verbs, "move")
	}
	if slices.Contains(r.Actions, ActionCreate) && slices.Contains(r.Actions, ActionDelete) {
		return strings.Join(append(verbs, "replace"), ", ")
	}
	for _, action := range r.Actions {
		switch action {
		case ActionNoOp:
		case ActionDelete:
			verbs = append(verbs, "destroy")
		default:
			verbs = append(verbs, action)
		}
	}
	return strings.Join(verbs, ", ")
}

// Subject is its address, with the one that it had before or the key of its deposed object.
func (r PlannedResource) Subject() string {
	text := r.Address
	if r.Deposed != "" {
		text += " (deposed object " + r.Deposed + ")"
	}
	if r.PreviousAddress != "" {
		text += " (was " + r.PreviousAddress + ")"
	}
	return text
}

// WithResourcesWithin returns the result with as many of its resources as fit into so many bytes of JSON.
// If not all fit, the destructive ones come first.
func (r ModuleResult) WithResourcesWithin(room int) ModuleResult {
	if r.resourcesSize() <= room {
		return r
	}
	all := r.Resources
	r.Resources = nil
	for _, destructive := range []bool{true, false} {
		for _, resource := range all {
			if resource.Destructive() != destructive {
				continue
			}
			room -= resource.size()
			if room >= 0 {
				r.Resources = append(r.Resources, resource)
			}
		}
	}
	r.ResourcesOmitted += len(all) - len(r.Resources)
	return r
}

// WithoutResources returns the result with only the number of its resources. Its hooks take the same rights, and go too.
func (r ModuleResult) WithoutResources() ModuleResult {
	r.ResourcesOmitted += len(r.Resources)
	r.Resources = nil
	r.Hooks = nil
	return r
}

// MaxRunResources limits the lists of resources that the cluster keeps of one run, together and as JSON.
const MaxRunResources = 64 << 10

// LimitResources returns the results with their lists cut to MaxRunResources.
// The modules have equal shares, and what one does not need goes to the others.
func LimitResources(results []ModuleResult) []ModuleResult {
	sizes := make([]int, len(results))
	order := make([]int, len(results))
	for i, result := range results {
		sizes[i], order[i] = result.resourcesSize(), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return sizes[a] - sizes[b] })
	limited := slices.Clone(results)
	room := MaxRunResources
	for done, i := range order {
		limited[i] = results[i].WithResourcesWithin(room / (len(order) - done))
		room -= limited[i].resourcesSize()
	}
	return limited
}

func (r ModuleResult) resourcesSize() int {
	size := 0
	for _, resource := range r.Resources {
		size += resource.size()
	}
	return size
}

func (r PlannedResource) size() int {
	text, _ := json.Marshal(r) // It has only strings and a bool.
	return len(text) + len(",")
}
