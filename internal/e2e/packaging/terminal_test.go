//go:build dist && linux

package packaging

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/guides/page"
	"tfstate/internal/e2e/harness"
)

func blocksOf(t *testing.T, name string) []page.Step {
	t.Helper()
	blocks, err := page.Blocks(harness.ReadFile(t, harness.RepoPath("docs", name)))
	require.NoError(t, err, name)
	return blocks
}

// blockOf returns the first block of a page under docs that has these words.
func blockOf(t *testing.T, name, words string) string {
	t.Helper()
	blocks := blocksOf(t, name)
	at := slices.IndexFunc(blocks, func(block page.Step) bool { return strings.Contains(block.Text, words) })
	require.NotEqual(t, -1, at, "docs/%s has no block with %q", name, words)
	return blocks[at].Text
}

// commandOf returns the first command of a page under docs that has these words. A block of sh is one command.
func commandOf(t *testing.T, name, words string) page.Command {
	t.Helper()
	var commands []page.Command
	for _, block := range blocksOf(t, name) {
		if block.Language == "sh" || block.Language == "console" {
			commands = append(commands, block.Commands()...)
		}
	}
	at := slices.IndexFunc(commands, func(cmd page.Command) bool { return strings.Contains(cmd.Script, words) })
	require.NotEqual(t, -1, at, "docs/%s has no command with %q", name, words)
	return commands[at]
}

// terminal is where a reader types the manual's commands. Its methods return changed copies.
type terminal struct {
	host *host
	// setup runs before each command.
	setup string
	// names has pairs: an example in the manual, and what this reader has in its place.
	names []string
}

func (h *host) terminal() terminal { return terminal{host: h} }

// admin puts sudo before tfstate, as the manual says to do with the packages.
func (h *host) admin() terminal { return h.terminal().after(`tfstate() { sudo tfstate "$@"; }`) }

func (r terminal) after(setup string) terminal {
	r.setup += setup + "\n"
	return r
}

func (r terminal) with(names ...string) terminal {
	r.names = slices.Concat(names, r.names)
	return r
}

var terraformCommand = regexp.MustCompile(`(?m)(^| )terraform (init|plan|apply)`)

func (r terminal) fromPage(text string) string { return strings.NewReplacer(r.names...).Replace(text) }

func (r terminal) ok(script string) string {
	r.host.t.Helper()
	return r.host.ok(r.setup + script)
}

var errPrintsOtherwise = errors.New("the page shows other output")

// try returns what a command of a page has printed, and an error unless it has succeeded and printed what the page shows.
func (r terminal) try(name, words string) (printed string, err error) {
	r.host.t.Helper()
	cmd := commandOf(r.host.t, name, words)
	script := terraformCommand.ReplaceAllString(r.fromPage(cmd.Script), "${1}tofu $2")
	shown := r.fromPage(cmd.Prints)
	result := r.host.run("exec 2>&1\n" + r.setup + script)
	where := fmt.Sprintf("docs/%s, on %s: $ %s", name, r.host.name, script)
	if result.ExitCode != 0 {
		return result.Stdout, fmt.Errorf("%s--- exited with %d:\n%s", where, result.ExitCode, result.Output())
	}
	return result.Stdout, harness.Check(page.Matches(shown, result.Stdout),
		"%s--- %w:\n%s\n--- it printed:\n%s", where, errPrintsOtherwise, shown, result.Stdout)
}

// follow runs the first command of a page that has these words.
func (r terminal) follow(name, words string) (printed string) {
	r.host.t.Helper()
	printed, err := r.try(name, words)
	if errors.Is(err, errPrintsOtherwise) {
		r.host.t.Error(err) // The test is long, so let it find the next mistake too.
		return printed
	}
	require.NoError(r.host.t, err)
	return printed
}

// retry is follow for a command that a reader repeats until it passes.
func (r terminal) retry(name, words string) {
	r.host.t.Helper()
	harness.Eventually(r.host.t, func() error {
		_, err := r.try(name, words)
		return err
	})
}

// save writes the first block of a page that has these words to a file.
func (r terminal) save(name, words, file string) {
	r.host.t.Helper()
	content := r.fromPage(blockOf(r.host.t, name, words))
	r.ok("mkdir -p " + path.Dir(file) + "; cat > " + file + " <<'END'\n" + content + "END")
}

// find returns the group of a pattern in a text.
func find(t *testing.T, pattern, text string) string {
	t.Helper()
	found := regexp.MustCompile(pattern).FindStringSubmatch(text)
	require.NotNil(t, found, "there is no %s in:\n%s", pattern, text)
	return found[1]
}
