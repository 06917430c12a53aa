package guides

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

func TestPages(t *testing.T) {
	t.Parallel()
	for _, folder := range []string{"guide", "operate"} {
		files := harness.Glob(t, harness.RepoPath("docs", folder, "*.md"))
		require.NotEmpty(t, files)
		for _, file := range files {
			page := path.Join(folder, filepath.Base(file))
			steps := readSteps(t, page)
			if !slices.ContainsFunc(steps, isRun) || slices.ContainsFunc(steps, isUnplug) {
				continue
			}
			t.Run(page, func(t *testing.T) {
				t.Parallel()
				reader{t: t, shell: newShell(t)}.follow(page)
			})
		}
	}
}

func isRun(s step) bool { return s.verb != "skip" }

// isUnplug is true in the page that TestAirGap runs.
func isUnplug(s step) bool { return s.verb == "unplug" }

// readSteps takes a page's path under docs.
func readSteps(t *testing.T, page string) []step {
	t.Helper()
	steps, err := parseSteps(harness.ReadFile(t, harness.RepoPath("docs", page)))
	require.NoError(t, err, page)
	for _, s := range steps {
		if s.verb == "skip" {
			require.NotEmpty(t, s.argument, "docs/%s:%d: say why this block cannot be run", page, s.line)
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

func (r reader) follow(page string) {
	for _, s := range readSteps(r.t, page) {
		where := fmt.Sprintf("docs/%s:%d", page, s.line)
		switch s.verb {
		case "skip":
		case "after":
			r.follow(path.Join(path.Dir(page), s.argument))
		case "run":
			r.runUnseen(where, s.argument)
		case "stop":
			r.shell.stopAll()
		case "unplug":
			r.unplug()
		case "replace":
			r.addStandIn(where, s.argument)
		case "file":
			r.shell.save(s.argument, s.text)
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

func (r reader) runBlock(where string, block step) {
	for _, cmd := range block.commands() {
		switch block.verb {
		case "background":
			printed := r.shell.start(cmd.script)
			harness.Eventually(r.t, func() error { return compare(where, cmd, printed()) })
		case "retry":
			harness.Eventually(r.t, func() error { return r.try(where, cmd, true) })
		default:
			require.NoError(r.t, r.try(where, cmd, block.verb != "fails"))
		}
	}
}

func (r reader) try(where string, cmd command, mustSucceed bool) error {
	printed, succeeded := r.shell.run(cmd.script)
	switch {
	case mustSucceed && !succeeded:
		return fmt.Errorf("%s: $ %s--- failed:\n%s", where, cmd.script, printed)
	case !mustSucceed && succeeded:
		return fmt.Errorf("%s: $ %s--- should have failed:\n%s", where, cmd.script, printed)
	}
	return compare(where, cmd, printed)
}

func compare(where string, cmd command, printed string) error {
	return harness.Check(matches(cmd.prints, printed),
		"%s: $ %s--- the page shows:\n%s--- it printed:\n%s", where, cmd.script, cmd.prints, printed)
}
