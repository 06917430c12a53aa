package guides

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// step is a block of a page, or a comment that is a step of its own. The package's comment lists the verbs.
type step struct {
	line int
	// verb is empty for a block that has no comment.
	verb, argument string
	// language and text are those of the block.
	language, text string
}

// command is one command of a block.
type command struct {
	script string
	// prints is the output that the page shows. A block of sh shows none, so there it is "…".
	prints string
}

var testComment = regexp.MustCompile(`(?s)^<!-- test: (\w+)(.*?)-->`)

// parseSteps returns what there is to do on a page, in order.
func parseSteps(source []byte) ([]step, error) {
	parser := stepParser{source: source}
	document := goldmark.DefaultParser().Parse(text.NewReader(source))
	if err := ast.Walk(document, parser.visit); err != nil {
		return nil, err
	}
	return parser.steps, parser.checkNothingPending()
}

type stepParser struct {
	source []byte
	steps  []step
	// pending is a comment that waits for its block.
	pending step
}

func (p *stepParser) visit(node ast.Node, entering bool) (ast.WalkStatus, error) {
	if !entering {
		return ast.WalkContinue, nil
	}
	switch node := node.(type) {
	case *ast.HTMLBlock:
		return ast.WalkContinue, p.addComment(node.Lines().At(0).Start)
	case *ast.FencedCodeBlock:
		return ast.WalkContinue, p.addBlock(node)
	}
	return ast.WalkContinue, nil
}

func (p *stepParser) lineAt(offset int) int { return 1 + bytes.Count(p.source[:offset], []byte("\n")) }

func (p *stepParser) addComment(offset int) error {
	found := testComment.FindSubmatch(p.source[offset:])
	if found == nil {
		return nil
	}
	if err := p.checkNothingPending(); err != nil {
		return err
	}
	// A long comment may go on in the next line.
	argument := strings.TrimSpace(strings.ReplaceAll(string(found[2]), "\n", " "))
	comment := step{line: p.lineAt(offset), verb: string(found[1]), argument: argument}
	switch comment.verb {
	case "after", "run", "stop", "replace", "unplug":
		p.steps = append(p.steps, comment)
	case "skip", "file", "background", "retry", "fails":
		p.pending = comment
	default:
		return fmt.Errorf("line %d: %q is not a verb of these tests", comment.line, comment.verb)
	}
	return nil
}

func (p *stepParser) addBlock(node *ast.FencedCodeBlock) error {
	block := p.pending
	p.pending = step{}
	block.language = string(node.Language(p.source))
	block.text = string(node.Lines().Value(p.source))
	if block.text == "" {
		return nil
	}
	block.line = p.lineAt(node.Lines().At(0).Start)

	switch {
	case block.verb == "file", block.language == "sh":
	case block.language == "console" && strings.HasPrefix(block.text, "$ "):
	case block.verb != "", block.language == "console", block.language == "bash", block.language == "shell":
		return fmt.Errorf("line %d: write commands as sh, or as console with `$ ` before each", block.line)
	default:
		return nil // It only shows something, such as a file.
	}
	p.steps = append(p.steps, block)
	return nil
}

func (p *stepParser) checkNothingPending() error {
	if p.pending.verb != "" {
		return fmt.Errorf("line %d: a block must follow %q", p.pending.line, p.pending.verb)
	}
	return nil
}

// commands splits a block into its commands.
func (s step) commands() []command {
	if s.language == "sh" {
		return []command{{script: s.text, prints: "…"}}
	}
	var commands []command
	for line := range strings.Lines(s.text) {
		if script, isCommand := strings.CutPrefix(line, "$ "); isCommand {
			commands = append(commands, command{script: script})
		} else {
			commands[len(commands)-1].prints += line
		}
	}
	return commands
}

func TestStepsOfAPage(t *testing.T) {
	const page = "<!-- test: run a\n  b -->\n<!-- test: fails -->\n```console\n$ c\nd\n$ e\n```\n\n" +
		"```yaml\nonly: shown\n```\n\n1. In a list:\n   ```sh\n   f\n   ```\n"
	steps, err := parseSteps([]byte(page))
	require.NoError(t, err)
	require.Equal(t, []step{
		{line: 1, verb: "run", argument: "a   b"},
		{line: 5, verb: "fails", language: "console", text: "$ c\nd\n$ e\n"},
		{line: 16, language: "sh", text: "f\n"},
	}, steps)
	require.Equal(t, []command{{script: "c\n", prints: "d\n"}, {script: "e\n"}}, steps[1].commands())
}

func TestMistakesInAPageAreNotPassedOver(t *testing.T) {
	for _, page := range []string{
		"<!-- test: skipp -->\n```sh\na\n```\n",
		"<!-- test: retry -->\n",
		"<!-- test: retry -->\n```yaml\na: b\n```\n",
		"```console\na\n```\n",
		"```bash\na\n```\n",
	} {
		_, err := parseSteps([]byte(page))
		require.Error(t, err, page)
	}
}
