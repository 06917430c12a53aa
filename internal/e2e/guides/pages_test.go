package guides

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/guides/page"
	"tfstate/internal/e2e/harness"
)

func TestPages(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"guide", "operate"} {
		files := harness.Glob(t, harness.RepoPath("docs", folder, "*.md"))
		require.NotEmpty(t, files)
		for _, file := range files {
			name := path.Join(folder, filepath.Base(file))
			steps := readSteps(t, name)
			if !slices.ContainsFunc(steps, isRun) || slices.ContainsFunc(steps, isUnplug) {
				continue
			}
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				reader{t: t, shell: newShell(t)}.follow(name)
			})
		}
	}
}

func isRun(s page.Step) bool { return s.Verb != "skip" }

// isUnplug is true in the page that TestAirGap runs.
func isUnplug(s page.Step) bool { return s.Verb == "unplug" }

// readSteps takes a page's path under docs.
func readSteps(t *testing.T, name string) []page.Step {
	t.Helper()
	steps, err := page.Steps(harness.ReadFile(t, harness.RepoPath("docs", name)))
	require.NoError(t, err, name)
	for _, s := range steps {
		if s.Verb == "skip" {
			require.NotEmpty(t, s.Argument, "docs/%s:%d: say why this block cannot be run", name, s.Line)
		}
	}
	return steps
}

// reader follows pages in one shell.
type reader struct {
	t     *testing.T
	shell *shell
	// unplug is set only by TestAirGap.
	unplug func()
}

func (r reader) follow(name string) {
	for _, s := range readSteps(r.t, name) {
		where := fmt.Sprintf("docs/%s:%d", name, s.Line)
		switch s.Verb {
		case "skip":
		case "after":
			r.follow(path.Join(path.Dir(name), s.Argument))
		case "run":
			r.runUnseen(where, s.Argument)
		case "stop":
			r.shell.stopAll()
		case "unplug":
			r.unplug()
		case "replace":
			r.addStandIn(where, s.Argument)
		case "file":
			r.shell.save(s.Argument, s.Text)
		default:
			r.runBlock(where, s)
		}
	}
}

func (r reader) runUnseen(where, script string) (printed string) {
	printed, succeeded := r.shell.run(script)
	require.True(r.t, succeeded, "%s: %s\n%s", where, script, printed)
	return printed
}

func (r reader) addStandIn(where, argument string) {
	text, script, found := strings.Cut(argument, " with ")
	require.True(r.t, found, "%s: write `replace TEXT with COMMAND`", where)
	value := strings.TrimSpace(r.shell.fromPage(r.runUnseen(where, script)))
	require.NotEmpty(r.t, value, where)
	r.shell.standIns = append(r.shell.standIns, standIn{onPage: text, inTest: value})
}

func (r reader) runBlock(where string, block page.Step) {
	for _, cmd := range block.Commands() {
		switch block.Verb {
		case "background":
			printed := r.shell.start(cmd.Script)
			harness.Eventually(r.t, func() error { return compare(where, cmd, printed()) })
		case "retry":
			harness.Eventually(r.t, func() error { return r.try(where, cmd, true) })
		default:
			require.NoError(r.t, r.try(where, cmd, block.Verb != "fails"))
		}
	}
}

func (r reader) try(where string, cmd page.Command, mustSucceed bool) error {
	printed, succeeded := r.shell.run(cmd.Script)
	switch {
	case mustSucceed && !succeeded:
		return fmt.Errorf("%s: $ %s--- failed:\n%s", where, cmd.Script, printed)
	case !mustSucceed && succeeded:
		return fmt.Errorf("%s: $ %s--- should have failed:\n%s", where, cmd.Script, printed)
	}
	return compare(where, cmd, printed)
}

func compare(where string, cmd page.Command, printed string) error {
	return harness.Check(page.Matches(cmd.Prints, printed),
		"%s: $ %s--- the page shows:\n%s--- it printed:\n%s", where, cmd.Script, cmd.Prints, printed)
}
