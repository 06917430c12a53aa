// Package page reads the commands of a page of the manual, and compares what they print with what the page shows.
package page

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/text"
)

// Step is a block of a page, or a comment that is a step of its own. The comment of package guides lists the verbs.
type Step struct {
	Line int
	// Verb is empty for a block that has no comment.
	Verb, Argument string
	// Language and Text are those of the block.
	Language, Text string
}

// Command is one command of a block.
type Command struct {
	Script string
	// Prints is the output that the page shows. A block of sh shows none, so there it is "…".
	Prints string
}

var testComment = regexp.MustCompile(`(?s)^<!-- test: (\w+)(.*?)-->`)

// Steps returns what there is to do on a page, in order.
func Steps(source []byte) ([]Step, error) {
	parser := stepParser{source: source}
	err := parser.parse()
	return parser.steps, err
}

// Blocks returns all blocks of a page, also those that only show something.
func Blocks(source []byte) ([]Step, error) {
	parser := stepParser{source: source}
	err := parser.parse()
	return parser.blocks, err
}

type stepParser struct {
	source []byte
	steps  []Step
	blocks []Step
	// pending is a comment that waits for its block.
	pending Step
}

func (p *stepParser) parse() error {
	document := goldmark.DefaultParser().Parse(text.NewReader(p.source))
	if err := ast.Walk(document, p.visit); err != nil {
		return err
	}
	return p.checkNothingPending()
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
	comment := Step{Line: p.lineAt(offset), Verb: string(found[1]), Argument: argument}
	switch comment.Verb {
	case "after", "run", "stop", "replace", "unplug":
		p.steps = append(p.steps, comment)
	case "skip", "file", "background", "retry", "fails":
		p.pending = comment
	default:
		return fmt.Errorf("line %d: %q is not a verb of these tests", comment.Line, comment.Verb)
	}
	return nil
}

func (p *stepParser) addBlock(node *ast.FencedCodeBlock) error {
	block := p.pending
	p.pending = Step{}
	block.Language = string(node.Language(p.source))
	block.Text = string(node.Lines().Value(p.source))
	if block.Text == "" {
		return nil
	}
	block.Line = p.lineAt(node.Lines().At(0).Start)
	p.blocks = append(p.blocks, block)

	switch {
	case block.Verb == "file", block.Language == "sh":
	case block.Language == "console" && strings.HasPrefix(block.Text, "$ "):
	case block.Verb != "", block.Language == "console", block.Language == "bash", block.Language == "shell":
		return fmt.Errorf("line %d: write commands as sh, or as console with `$ ` before each", block.Line)
	default:
		return nil // It only shows something, such as a file.
	}
	p.steps = append(p.steps, block)
	return nil
}

func (p *stepParser) checkNothingPending() error {
	if p.pending.Verb != "" {
		return fmt.Errorf("line %d: a block must follow %q", p.pending.Line, p.pending.Verb)
	}
	return nil
}

// Commands splits a block into its commands.
func (s Step) Commands() []Command {
	if s.Language == "sh" {
		return []Command{{Script: s.Text, Prints: "…"}}
	}
	var commands []Command
	for line := range strings.Lines(s.Text) {
		if script, isCommand := strings.CutPrefix(line, "$ "); isCommand {
			commands = append(commands, Command{Script: script})
		} else {
			commands[len(commands)-1].Prints += line
		}
	}
	return commands
}
