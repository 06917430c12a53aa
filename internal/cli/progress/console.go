// Package progress shows a run to the person or the program that is watching it.
//
// Begin with Console.Show, which takes each event. On a terminal, live.go keeps a line for each module up to date.
package progress

import (
	"encoding/json"
	"io"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// Options say how to show a run. Plans and the closing table go to Stdout, and the rest to Stderr.
type Options struct {
	Stdout, Stderr io.Writer
	// JSON prints every event as a line of Stdout instead.
	JSON bool
	// Size returns the size of the terminal. If it is set, each module gets a live line in place of its log.
	Size  func() (columns, rows int)
	Color bool
	// Asking delays each plan until Ask is called for its module, so that no other plan comes between it and its question.
	Asking bool
	// PlanOnly gives the table headings such as TO ADD in place of ADDED.
	PlanOnly bool
	// Several puts a heading over each chain, for a file that has more than one.
	Several bool
}

// Console shows events. It is safe for concurrent use.
type Console struct {
	Options
	// askMu is held during a question, so that there is only one at a time.
	askMu sync.Mutex

	mu sync.Mutex
	// nameWidth is the width of the longest module name.
	nameWidth int
	// plans holds, by module, the plans that wait for their question.
	plans map[string]api.Event
	// While a question is open, events are put in delayed rather than shown.
	questionOpen bool
	delayed      []api.Event
	// live is nil unless live lines are being shown.
	live *liveLines
}

// New returns a console. It must be closed.
func New(opts Options) *Console { return &Console{Options: opts, plans: map[string]api.Event{}} }

// Show takes the next event.
func (c *Console) Show(event api.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.JSON:
		encoder := json.NewEncoder(c.Stdout)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(event) // Output that cannot be written must not stop an apply.
	case event.Type == api.EventResult && event.Result == nil:
		// A faulty worker has logged this, and there is nothing to show.
	case event.Type == api.EventPlan && c.Asking:
		c.plans[event.Module] = event
	case c.questionOpen:
		c.delayed = append(c.delayed, event)
	default:
		c.show(event)
	}
}

// Ask shows a module's plan, and then calls ask. No event is shown until ask has returned.
func (c *Console) Ask(module string, ask func() error) error {
	c.askMu.Lock()
	defer c.askMu.Unlock()
	c.openQuestion(module)
	defer c.closeQuestion()
	return ask()
}

func (c *Console) openQuestion(module string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.showHeldPlan(module)
	c.questionOpen = true
}

func (c *Console) closeQuestion() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, event := range c.delayed {
		c.show(event)
	}
	c.delayed = nil
	c.questionOpen = false
}

// Close takes the live lines off the terminal.
func (c *Console) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopLive()
}

// show prints an event as text. Like the methods below it, it needs c.mu to be held.
func (c *Console) show(event api.Event) {
	if event.Type == api.EventResult {
		c.showHeldPlan(event.Module) // A plan that a policy denies gets no question.
	}
	switch {
	case event.Type == api.EventStart:
		c.startChain(event)
	case event.Type == api.EventWarning:
		c.print(c.Stderr, event.Module, Line(event))
	case event.Type == api.EventPlan:
		c.print(c.Stdout, event.Module, event.Message)
	case event.Type == api.EventSummary:
		c.stopLive()
		if c.PlanOnly {
			_, _ = io.WriteString(c.Stdout, ResourceTable(event.Results))
		}
		_, _ = io.WriteString(c.Stdout, Table(event.Results, c.PlanOnly))
	case c.live != nil:
		c.live.update(event)
	default:
		if text := Line(event); text != "" {
			c.print(c.Stderr, event.Module, text)
		}
	}
}

func (c *Console) showHeldPlan(module string) {
	if plan, ok := c.plans[module]; ok {
		delete(c.plans, module)
		c.show(plan)
	}
}

func (c *Console) startChain(event api.Event) {
	if c.Several {
		c.print(c.Stdout, "", "\nChain "+event.Chain+", instance "+event.Instance+":")
	}
	c.nameWidth = 0
	for _, name := range event.Modules {
		c.nameWidth = max(c.nameWidth, ansi.StringWidth(problem.Printable(name)))
	}
	if c.Size != nil {
		c.live = newLiveLines(c, event.Modules)
		go c.live.redrawUntilStopped()
	}
}

func (c *Console) stopLive() {
	if c.live == nil {
		return
	}
	c.live.erase()
	close(c.live.stopped)
	c.live = nil
}

// print puts the module's name before each line, so that no text can pass for another module's, or for tfstate's own.
func (c *Console) print(w io.Writer, module, text string) {
	var prefix string
	if module != "" {
		prefix = c.paint(dim, c.paddedName(module)+" |") + " "
	}
	var out strings.Builder
	for line := range strings.SplitSeq(text, "\n") {
		line = problem.Printable(strings.ReplaceAll(line, "\t", "    "))
		line = prefix + c.paint(colorOf(line), line)
		out.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	if c.live != nil {
		c.live.erase() // The next redraw puts the live lines below this text.
	}
	_, _ = io.WriteString(w, out.String())
}

func (c *Console) paddedName(module string) string {
	name := problem.Printable(module)
	return name + strings.Repeat(" ", max(0, c.nameWidth-ansi.StringWidth(name)))
}

// Line returns the text that stands for an event in a log. It is "" for an event that has none.
func Line(event api.Event) string {
	switch event.Type {
	case api.EventStep:
		return "-- " + event.Step
	case api.EventResult:
		return "-- " + describeResult(*event.Result)
	case api.EventWarning:
		return "warning: " + event.Message
	}
	return event.Message
}
