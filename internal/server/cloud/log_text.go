package cloud

import (
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// The clients know the beginning and the end of a log by these bytes.
const (
	startOfText = "\x02"
	endOfText   = "\x03"
)

// logText words a run's events as the engine would print them on the user's own machine. It does no I/O.
// The text of an event never depends on another, so every member finds the same text at an offset.
type logText struct {
	ofApply bool
	mask    func(string) string
}

func (l logText) ofPage(page api.Log, isFirst bool) []byte {
	var text []byte
	if isFirst {
		text = append(text, startOfText...)
	}
	if isFirst && l.ofApply {
		text = append(text, "\n\n\n"...) // The clients drop the first three lines.
	}
	for _, event := range page.Events {
		text = l.appendLines(text, l.ofEvent(event))
	}
	if page.Run.HasEnded() && !page.More {
		text = l.appendLines(text, lastWords(page.Run))
		text = append(text, endOfText...)
	}
	return text
}

// appendLines spells out the characters that could end the log early, or steer the user's terminal.
func (l logText) appendLines(text []byte, lines string) []byte {
	if lines == "" {
		return text
	}
	for line := range strings.SplitSeq(l.mask(lines), "\n") {
		text = append(text, problem.Printable(strings.ReplaceAll(line, "\t", "    "))...)
		text = append(text, '\n')
	}
	return text
}

func (l logText) ofEvent(event api.Event) string {
	// The user has just read the plan, and what the policies say of it.
	isRepeated := l.ofApply && (event.Type == api.EventPlan || event.Step == api.StepCheck)
	switch {
	case isRepeated:
		return ""
	case event.Type == api.EventLog, event.Type == api.EventPlan:
		return event.Message
	case event.Type == api.EventWarning && event.Step == api.StepCheck:
		return "\n" + event.Message
	case event.Type == api.EventWarning:
		return "Warning: " + event.Message
	case event.Result != nil && event.Result.Status == api.ModuleUnchanged:
		return "\nNo changes."
	}
	return ""
}

// lastWords says why a run has ended early. What later becomes of a plan is no part of its log, which a client may be reading.
func lastWords(run api.Run) string {
	switch {
	case wasPlanned(run):
		return ""
	case wasDenied(run) && (run.Speculative || run.Approved):
		return "\nError: a policy denies this plan." // Such a run leaves no plan to override.
	case wasDenied(run):
		return "\nError: a policy denies this plan. An administrator can override that on the run's page."
	}
	return "\nError: " + run.Message
}

func wasDenied(run api.Run) bool {
	return len(run.Modules) > 0 && run.Modules[0].Status == api.ModuleDenied
}
