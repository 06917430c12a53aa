package console

import (
	"html/template"
	"regexp"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// markdown leaves out raw HTML, which is goldmark's default.
var markdown = goldmark.New(goldmark.WithExtensions(
	// The content security policy allows no style attribute.
	extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)),
	extension.Strikethrough,
))

var webAddress = regexp.MustCompile(`(?i)^https?://[a-z0-9\[]`)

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

// isCostly reports whether a text has far more markup in one paragraph, or in one row of a table, than any that people write.
// The time to parse that, or the size of the result, grows with its square.
func isCostly(source string) bool {
	const maxPerParagraph, maxPerLine = 5000, 300
	for paragraph := range strings.SplitSeq(strings.ReplaceAll(source, "\r", ""), "\n\n") {
		if countAny(paragraph, "[]<*_~") > maxPerParagraph {
			return true
		}
	}
	for line := range strings.Lines(source) {
		nesting := len(line) - len(strings.TrimLeft(line, "> \t-+*.)0123456789"))
		if strings.Count(line, "|") > maxPerLine/10 || nesting > maxPerLine {
			return true
		}
	}
	return false
}

func countAny(text, characters string) (count int) {
	for _, c := range characters {
		count += strings.Count(text, string(c))
	}
	return count
}

// isUnwanted is true for images, which a browser would fetch with the visitor's login, and for links that do not lead to the web.
func isUnwanted(node ast.Node, source []byte) bool {
	switch node := node.(type) {
	case *ast.Image:
		return true
	case *ast.Link:
		return !webAddress.Match(node.Destination)
	case *ast.AutoLink:
		return !webAddress.Match(node.URL(source))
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
