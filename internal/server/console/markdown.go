package console

import (
	"html/template"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"tfstate/internal/host/lazyregexp"
)

// markdown leaves out raw HTML, which is goldmark's default.
var markdown = goldmark.New(goldmark.WithExtensions(
	// The content security policy allows no style attribute.
	extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
	extension.Strikethrough,
))

// maxLink limits a link's address and title, which a text can have repeated by reference.
const maxLink = 1000

var webAddress = lazyregexp.New(`(?i)^https?://[a-z0-9\[]`)

// renderMarkdown turns a stranger's text into HTML that loads nothing and runs nothing.
func renderMarkdown(source string) template.HTML {
	if isCostly(source) {
		return asPlainText(source)
	}
	document := markdown.Parser().Parse(text.NewReader([]byte(source)))
	var unwanted []ast.Node
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		heading, isHeading := node.(*ast.Heading)
		if isHeading && entering {
			heading.Level = min(heading.Level+2, 6) // The page has the first two levels.
		}
		if entering && isUnwanted(node, []byte(source)) {
			unwanted = append(unwanted, node)
		}
		return ast.WalkContinue, nil
	})
	for _, node := range unwanted {
		replaceByItsText(node, []byte(source))
	}
	var html strings.Builder
	if err := markdown.Renderer().Render(&html, []byte(source), document); err != nil {
		return asPlainText(source)
	}
	return template.HTML(html.String()) //nolint:gosec // goldmark has escaped all text, and left out all HTML
}

func asPlainText(source string) template.HTML {
	return template.HTML("<pre>" + template.HTMLEscapeString(source) + "</pre>") //nolint:gosec // it is escaped
}

// isCostly reports whether a text has far more markup than any that people write. For some markup, the time to parse it
// or the size of the result grows with a product. Each term here is one such product, in steps of a few nanoseconds.
func isCostly(source string) bool {
	const maxSteps, stepsPerCell, stepsPerLink = 100_000_000, 500, 4 * maxLink
	count := func(mark string) int { return strings.Count(source, mark) }
	unmatchedEmphasis := count("*")*count("_") + count("*")*count("~") + count("_")*count("~")
	steps := unmatchedEmphasis + count("]")*stepsPerLink
	columns, nesting := 0, 0
	for line := range strings.Lines(source) {
		indentation := line[:len(line)-len(strings.TrimLeft(line, "> \t-+*.)0123456789"))]
		nesting = max(nesting, strings.Count(indentation, ">")+strings.Count(indentation, " "))
		steps += strings.Count(line, "](") * len(line)
		columns = max(columns, strings.Count(line, "|"))
	}
	return steps+nesting*len(source)+columns*count("\n")*stepsPerCell > maxSteps
}

// isUnwanted is true for images, which a browser would fetch with the visitor's login, and for links that do not lead to the web.
func isUnwanted(node ast.Node, source []byte) bool {
	switch node := node.(type) {
	case *ast.Image:
		return true
	case *ast.Link:
		return !webAddress().Match(node.Destination) || len(node.Destination)+len(node.Title) > maxLink
	case *ast.AutoLink:
		return !webAddress().Match(node.URL(source))
	}
	return false
}

func replaceByItsText(node ast.Node, source []byte) {
	parent := node.Parent()
	if link, ok := node.(*ast.AutoLink); ok {
		parent.InsertBefore(parent, node, ast.NewString(link.Label(source)))
	}
	for node.HasChildren() {
		parent.InsertBefore(parent, node, node.FirstChild())
	}
	parent.RemoveChild(parent, node)
}
