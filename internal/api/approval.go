package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The values of Verdict.Result and ModulePlan.Verdict.
const (
	// VerdictPassed lets the plan be applied.
	VerdictPassed = "passed"
	// VerdictAwaiting has the plan wait for a person.
	VerdictAwaiting = "awaiting"
	// VerdictPlanned is for a plan that no policy denies, in a run that applies nothing.
	VerdictPlanned = "planned"
	// VerdictDenied is for a plan that a policy denies.
	VerdictDenied = "denied"
	// VerdictNeedsPlan asks for the same request again, with the JSON of the plan.
	VerdictNeedsPlan = "needs_plan"
)

// Verdict is what the server says of one module's plan.
type Verdict struct {
	Result   string         `json:"result" enum:"passed,awaiting,planned,denied,needs_plan"`
	Policies []PolicyResult `json:"policies,omitempty"`
}

// PlannedChange is what a plan does to one resource or output. Its sensitive values are masked.
type PlannedChange struct {
	Module string `json:"module,omitempty"`
	PlannedResource
	// Output is set if Address is the name of an output.
	Output bool `json:"output,omitempty"`
	// Reason is the engine's, such as "replace_because_tainted".
	Reason     string            `json:"reason,omitempty"`
	Attributes []AttributeChange `json:"attributes,omitempty"`
	// Omitted counts the attributes that are past the limits of a plan.
	Omitted int `json:"omitted,omitempty"`
}

// Destructive reports whether a resource is destroyed, replaced or forgotten. Removing an output destroys nothing.
func (c PlannedChange) Destructive() bool { return !c.Output && c.PlannedResource.Destructive() }

// ReasonRefresh is the PlannedChange.Reason of what a refresh-only plan has found. It is not one of the engine's.
const ReasonRefresh = "refresh_only"

// reasons words those of the engine's reasons that do not read well as they are.
var reasons = map[string]string{
	ReasonRefresh:                       "in the state only, because it has changed outside Terraform",
	"replace_because_tainted":           "because it is tainted",
	"replace_because_cannot_update":     "because it cannot be updated in place",
	"replace_by_triggers":               "because of replace_triggered_by",
	"delete_because_no_resource_config": "because it is not in the configuration",
	"delete_because_no_module":          "because its module is not in the configuration",
	"delete_because_wrong_repetition":   "because count or for_each was added or removed",
	"delete_because_count_index":        "because its index is out of range for count",
	"delete_because_each_key":           "because its key is not in for_each",
	"delete_because_no_move_target":     "because it was moved to an address that is not in the configuration",
}

// Why words the engine's reason, as in "because it is tainted".
func (c PlannedChange) Why() string {
	if words, known := reasons[c.Reason]; known {
		return words
	}
	_, reason, _ := strings.Cut(c.Reason, "_") // it begins with the action
	return strings.ReplaceAll(reason, "_", " ")
}

// Heading words the change on one line, without its attributes.
func (c PlannedChange) Heading() string {
	subject := c.Subject()
	if c.Output {
		subject = "output " + subject
	}
	return strings.TrimSuffix(fmt.Sprintf("%s: %s %s, %s", c.Module, c.Verbs(), subject, c.Why()), ", ")
}

// Line words an attribute of a plan as Terraform does.
func (a AttributeChange) Line() string {
	value := cmp.Or(a.Before, a.After)
	sign := map[Action]string{Added: "+", Removed: "-", Changed: "~"}[a.Action]
	if a.Action == Changed {
		value += " -> " + a.After
	}
	if a.ForcesReplacement {
		value += "  # forces replacement"
	}
	return fmt.Sprintf("%s %s = %s", sign, a.Path, value)
}

// Plan is what one run has left for approval: the plans of its modules that were not applied.
type Plan struct {
	Run Run `json:"run"`
	// Digest is set for as long as the plan can be approved, or its denial overridden.
	Digest string `json:"digest,omitempty"`
	// SubmittedBy is who submitted the spec that it was made for, if that is still the instance's spec.
	SubmittedBy string `json:"submittedBy,omitempty"`
	// Refusal says why the caller may not approve it, if there is a Digest and they may not.
	Refusal *Error `json:"refusal,omitempty"`
	// AppliedBy is the run that its approval has started, if there is one.
	AppliedBy *Run `json:"appliedBy,omitempty"`
	// Reviewed has the pull requests that the run's commit has merged.
	Reviewed []Reviewed `json:"reviewed,omitempty"`
	// Modules are those that have a plan, in the run's order.
	Modules []ModulePlan `json:"modules"`
	// Waiting are the modules that cannot be planned until others have been applied.
	Waiting  []ModuleResult `json:"waiting"`
	Policies []PolicyResult `json:"policies"`
	// Changes is one page of the changes of all modules. The destructive ones come first.
	Changes []PlannedChange `json:"changes"`
	// Total counts the changes on all pages, and Destructive those of them that destroy, replace or forget a resource.
	Total       int `json:"total"`
	Destructive int `json:"destructive"`
	// Next, if set, is the "after" parameter that asks for the next page.
	Next string `json:"next,omitempty"`
}

// ModulePlan sums up the plan of one module.
type ModulePlan struct {
	Name    string `json:"name"`
	Verdict string `json:"verdict" enum:"awaiting,planned,denied"`
	Changes
	// Provisional is set if it follows a module that has yet to be applied. It is planned again after that,
	// and the approval holds if the changes are the same.
	Provisional bool `json:"provisional,omitempty"`
	// Hooks are those that applying it may run. Each is a name and the commands, cut off after 200 bytes.
	Hooks []string `json:"hooks,omitempty"`
	// Omitted counts its changes that only the plan's text in the run's log has.
	Omitted int `json:"omitted,omitempty"`
}

// Counts adds up the modules' plans.
func (p Plan) Counts() Changes {
	var sum Changes
	for _, module := range p.Modules {
		sum = sum.Plus(module.Changes)
	}
	return sum
}

// Denied reports whether a policy has denied the plan of any module.
func (p Plan) Denied() bool {
	return slices.ContainsFunc(p.Modules, func(module ModulePlan) bool { return module.Verdict == VerdictDenied })
}
