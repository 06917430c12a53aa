package progress

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/charmbracelet/x/ansi"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// maxNoteWidth keeps a long error from wrapping the table's rows.
const maxNoteWidth = 60

// Table returns the table that ends a run, with a row for each module.
func Table(results []api.ModuleResult, planOnly bool) string {
	if len(results) == 0 {
		return "Nothing has been applied, so there is nothing to do.\n"
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	countHeadings := "ADDED\tCHANGED\tDESTROYED"
	if planOnly {
		countHeadings = "TO ADD\tTO CHANGE\tTO DESTROY"
	}
	_, _ = fmt.Fprintf(table, "\nMODULE\tRESULT\t%s\tTIME\t\n", countHeadings)

	var total api.Changes
	for _, result := range results {
		counts := "-\t-\t-"
		others := ""
		switch {
		case !hasCounts(result):
		case !planOnly && result.IsUnapplied():
			// The columns say what has been done, and this plan has not been applied.
			result.Message = strings.TrimSuffix("the plan is "+allCounts(result.Changes)+", "+result.Message, ", ")
		default:
			counts = countCells(result.Changes)
			others = strings.Join(result.Others(), ", ")
			total = total.Plus(result.Changes)
		}
		note := problem.Printable(noteOn(result))
		if !result.IsUnapplied() {
			note = ansi.Truncate(note, maxNoteWidth, "…")
		}
		note = strings.TrimSpace(others + " " + note)
		name, status := problem.Printable(result.Name), problem.Printable(result.Status)
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%.1fs\t%s\n", name, status, counts, result.Seconds, note)
	}
	if len(results) > 1 {
		_, _ = fmt.Fprintf(table, "\ttotal\t%s\t\t%s\n", countCells(total), strings.Join(total.Others(), ", "))
	}
	_ = table.Flush() // It writes into memory.
	return trimLineEnds(text.String())
}

// hasCounts is false for a module that has no plan, or whose plan was declined.
func hasCounts(result api.ModuleResult) bool {
	switch result.Status {
	case api.ModuleWaiting, api.ModuleSkipped, api.ModuleRemoved, api.ModuleDeclined, api.ModuleQueued, api.ModuleRunning:
		return false
	}
	return true
}

func countCells(changes api.Changes) string {
	return fmt.Sprintf("%d\t%d\t%d", changes.Add, changes.Change, changes.Destroy)
}

// allCounts is like Counts, and leaves nothing out.
func allCounts(changes api.Changes) string {
	resources := api.Changes{Add: changes.Add, Change: changes.Change, Destroy: changes.Destroy}
	return strings.Join(append([]string{resources.Counts()}, changes.Others()...), ", ")
}

func trimLineEnds(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return out.String()
}

// describeResult returns a result as one line, such as "applied (+1 ~0 -0)".
func describeResult(result api.ModuleResult) string {
	text := result.Status
	if result.Changes != (api.Changes{}) {
		text += " (" + result.Counts() + ")"
	}
	if note := noteOn(result); note != "" {
		text += " " + note
	}
	return text
}

// noteOn returns the words that follow a result's status, such as "for network" after "waiting".
func noteOn(result api.ModuleResult) string {
	switch {
	case len(result.WaitingFor) > 0:
		return "for " + strings.Join(result.WaitingFor, ", ")
	case result.Step != "":
		return strings.TrimSuffix("in "+result.Step+": "+result.Message, ": ")
	case result.Message != "":
		return "(" + result.Message + ")"
	}
	return ""
}
