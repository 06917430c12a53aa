package progress

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

// testConsole is a Console that prints into memory.
type testConsole struct {
	*Console
	stdout, stderr strings.Builder
}

// newTestConsole returns a console that has been told of a run of these modules.
func newTestConsole(t *testing.T, opts Options, modules ...string) *testConsole {
	c := &testConsole{}
	opts.Stdout, opts.Stderr = &c.stdout, &c.stderr
	c.Console = New(opts)
	t.Cleanup(c.Close)
	c.Show(api.Event{Type: api.EventStart, Chain: "platform", Instance: "default", Modules: modules})
	return c
}

func step(module, name string) api.Event {
	return api.Event{Type: api.EventStep, Module: module, Step: name}
}

func logLine(module, message string) api.Event {
	return api.Event{Type: api.EventLog, Module: module, Message: message}
}

func plan(module, text string) api.Event {
	return api.Event{Type: api.EventPlan, Module: module, Message: text}
}

func result(r api.ModuleResult) api.Event {
	return api.Event{Type: api.EventResult, Module: r.Name, Result: &r}
}

func TestPlansGoToStdoutAndLogsToStderrUnderTheirModule(t *testing.T) {
	c := newTestConsole(t, Options{Several: true}, "db", "network")
	c.Show(step("db", api.StepPlan))
	c.Show(logLine("db", "first\n\tsecond"))
	c.Show(plan("network", "+ create\n\ndone"))
	c.Show(api.Event{Type: api.EventWarning, Message: "stopping"})
	c.Show(result(api.ModuleResult{Name: "db", Status: api.ModuleApplied, Changes: api.Changes{Add: 1}}))
	require.Equal(t, "\nChain platform, instance default:\nnetwork | + create\nnetwork |\nnetwork | done\n", c.stdout.String())
	require.Equal(t, `db      | -- plan
db      | first
db      |     second
warning: stopping
db      | -- applied (+1 ~0 -0)
`, c.stderr.String())
}

func TestTheOnlyEscapeCodesAreTheConsolesOwn(t *testing.T) {
	c := newTestConsole(t, Options{}, "db")
	c.Show(logLine("db", "\x1b[2J\rforged"))
	require.Contains(t, c.stderr.String(), "forged")
	require.False(t, strings.ContainsAny(c.stderr.String(), "\x1b\r"))

	c = newTestConsole(t, Options{Color: true}, "db")
	c.Show(plan("db", "  - destroy"))
	require.Equal(t, "\x1b[2mdb |\x1b[m \x1b[31m  - destroy\x1b[m\n", c.stdout.String())
}

func TestJSONIsOneLineForEachEvent(t *testing.T) {
	c := newTestConsole(t, Options{JSON: true, Asking: true}, "db")
	c.Show(plan("db", "a -> b\nc"))
	lines := slices.Collect(strings.Lines(c.stdout.String()))
	require.Len(t, lines, 2)
	require.Contains(t, lines[1], `"message":"a -> b\nc"`)
	require.Empty(t, c.stderr.String())
}

func TestNothingComesBetweenAPlanAndItsAnswer(t *testing.T) {
	c := newTestConsole(t, Options{Asking: true}, "a", "b")
	c.Show(plan("a", "plan of a"))
	c.Show(plan("b", "plan of b"))
	require.Empty(t, c.stdout.String())

	declined := errors.New("declined")
	err := c.Ask("b", func() error {
		c.Show(logLine("a", "meanwhile"))
		require.Equal(t, "b | plan of b\n", c.stdout.String())
		require.Empty(t, c.stderr.String())
		return declined
	})
	require.ErrorIs(t, err, declined)
	require.Equal(t, "a | meanwhile\n", c.stderr.String())
}

func TestAPlanThatGetsNoQuestionIsShownWithItsResult(t *testing.T) {
	c := newTestConsole(t, Options{Asking: true}, "a")
	c.Show(plan("a", "plan of a"))
	c.Show(result(api.ModuleResult{Name: "a", Status: api.ModuleDenied}))
	require.Equal(t, "a | plan of a\n", c.stdout.String())
}

func TestTheEventsOfAFaultyWorkerDoNoHarm(t *testing.T) {
	c := newTestConsole(t, Options{}, "a")
	c.Show(api.Event{Type: api.EventResult, Module: "a"})
	c.Show(api.Event{Type: api.EventSummary, Results: []api.ModuleResult{{Name: "a", Status: "\x1b[2Jdone"}}})
	require.Contains(t, c.stdout.String(), "done")
	require.NotContains(t, c.stdout.String(), "\x1b")
}
