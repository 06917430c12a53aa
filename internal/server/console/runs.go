package console

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

const (
	// batchesPerPart keeps a part of a log small, so that the page shows at once. The rest follows part by part.
	batchesPerPart = 2
	// failureLines is how many of a failed module's last lines are shown above the log.
	failureLines = 30
)

// line is one line of a log or a plan.
type line struct {
	Time               time.Time
	Module, Text, Tone string
}

// logPart is as much of a run's log as one call of the API returns.
type logPart struct {
	Lines []line
	// Next is the address of the part that follows. It is "" once there is no more to come.
	Next string
	// Soon is set if that part is there already, so that the page need not wait before it asks.
	Soon bool
}

// Blocks returns the lines in groups. A browser lays out only the groups that are in sight.
func (p logPart) Blocks() [][]line { return slices.Collect(slices.Chunk(p.Lines, 200)) }

type runPage struct {
	About instanceLinks
	Run   api.Run
	Log   logPart
	// Rest is the next page, for a browser without scripts.
	Rest string
	// Failure has the last lines of the module that failed first.
	Failure []line
	// ETag is that of the chain, if the visitor can cancel this run.
	ETag string
	// CancelRemote leads to the question, if the visitor can cancel this remote run.
	CancelRemote string
}

// HasPlan reports whether the run has left a plan that has a page.
func (p runPage) HasPlan() bool {
	wasLeft := func(m api.ModuleResult) bool { return m.IsUnapplied() || m.Status == api.ModuleDeclined }
	return !p.Run.Local && p.Run.HasEnded() && slices.ContainsFunc(p.Run.Modules, wasLeft)
}

func (p runPage) rightToCancel() acl.Right {
	if p.About.IsWorkspace() && p.Run.Speculative {
		return acl.Plan
	}
	return acl.Write
}

func readRunPage(r *request) (runPage, error) {
	params, err := fromQuery[api.LogParams](r, "chain", "instance", "run", "from")
	if err != nil {
		return runPage{}, err
	}
	params.Batches = batchesPerPart
	log, err := call(r, api.GetRunLog, params)
	if err != nil {
		return runPage{}, err
	}
	p := runPage{About: instanceLinks{params.InstanceID}, Run: log.Run, Log: logPart{Soon: log.More}}
	for _, event := range log.Events {
		p.Log.Lines = append(p.Log.Lines, linesOf(event)...)
	}
	if log.More || !log.Run.HasEnded() && !log.Run.Local {
		p.Log.Next = p.About.Link("/ui/chain/log", "run", log.Run.Name, "from", number(log.Next))
		p.Rest = p.About.Link("/ui/chain/run", "run", log.Run.Name, "from", number(log.Next))
	}
	return p, nil
}

func showRun(r *request) error {
	p, err := readRunPage(r)
	if err != nil {
		return err
	}
	// Without its name in the address, the page would turn to each new run.
	if r.query.Get("run") == "" {
		return r.redirect(p.About.Link("/ui/chain/run", "run", p.Run.Name))
	}
	p.Failure, err = readFailure(r, p.Run)
	if err != nil {
		return err
	}
	switch {
	case p.Run.HasEnded() || r.requireOnChain(p.rightToCancel()) != nil:
	case p.About.IsWorkspace():
		p.CancelRemote = p.About.Link("/ui/workspace/cancel", "run", p.Run.Name)
	default:
		status, _ := call(r, api.GetChain, r.instance()) // a failure only costs the button
		if status.ActiveRun == p.Run.Name {
			p.ETag = status.ETag
		}
	}
	info := pageInfo{Title: "Run " + p.Run.Name + " of " + p.About.String(), Section: p.About.section()}
	if !p.Run.HasEnded() || p.Run.Result == api.RunAwaiting {
		info.Refresh = 2
	}
	return render(r, "run", info, p)
}

// readFailure returns the last lines of the module that failed first. It reads only that part of the log.
func readFailure(r *request, run api.Run) ([]line, error) {
	if run.FailedAt == 0 {
		return nil, nil
	}
	log, err := call(r, api.GetRunLog, api.LogParams{InstanceID: r.instance(), Run: run.Name, From: run.FailedAt - 1, Batches: 2})
	end := slices.IndexFunc(log.Events, func(event api.Event) bool { return event.Result != nil && event.Result.Status == api.ModuleFailed })
	var lines []line
	for _, event := range log.Events[:max(end, 0)] {
		if event.Module == log.Events[end].Module {
			lines = append(lines, linesOf(event)...)
		}
	}
	return lines[max(len(lines)-failureLines, 0):], err
}

// continueLog sends only the next lines, which the run's page adds to those that it has.
func continueLog(r *request) error {
	p, err := readRunPage(r)
	if err != nil {
		return err
	}
	return send(r, templates()["run"].Lookup("log part"), http.StatusOK, p.Log)
}

func linesOf(event api.Event) []line {
	var lines []line
	switch event.Type {
	case api.EventStep:
		lines = []line{{Text: event.Step, Tone: "step"}}
	case api.EventLog:
		lines = plainLines(event.Message, "")
	case api.EventWarning:
		lines = plainLines("warning: "+event.Message, "warn")
	case api.EventPlan:
		lines = planLines(event.Message)
	case api.EventResult:
		lines = resultLines(event.Result)
	}
	for i := range lines {
		lines[i].Time = event.Time
		lines[i].Module = event.Module
	}
	return lines
}

func resultLines(result *api.ModuleResult) []line {
	if result == nil {
		return nil
	}
	text := strings.Join([]string{result.Status + " " + result.Counts(), result.Message, result.Hint}, "\n")
	return plainLines(strings.TrimSpace(text), "result "+tone(result.Status))
}

// plainLines drops the escape sequences that a module meant for a terminal.
// It spells out the characters that could hide or reorder text.
func plainLines(text, tone string) []line {
	var lines []line
	for text := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		text = ansi.Strip(strings.TrimSuffix(text, "\r"))
		text = strings.ReplaceAll(text, "\t", "    ")
		lines = append(lines, line{Text: problem.Printable(text), Tone: tone})
	}
	return lines
}

// planTones has the colour of a plan's line, by the line's first word.
var planTones = map[string]string{"+": "good", "-": "bad", "~": "warn", "-/+": "bad", "+/-": "bad", "#": "step", "Plan:": "step"}

func planLines(text string) []line {
	lines := plainLines(text, "")
	for i := range lines {
		firstWord, _, _ := strings.Cut(strings.TrimSpace(lines[i].Text), " ")
		lines[i].Tone = planTones[firstWord]
	}
	return lines
}
