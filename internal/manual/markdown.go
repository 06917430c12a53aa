package main

import (
	"strings"

	"tfstate/internal/host/lazyregexp"
)

var notInAnchor = lazyregexp.New(`[^\pL\pN _-]`)

// anchor returns the name by which a link reaches a heading, as GitHub makes it.
func anchor(heading string) string {
	kept := notInAnchor().ReplaceAllString(strings.ToLower(heading), "")
	return strings.ReplaceAll(kept, " ", "-")
}

// markup has the characters that Markdown would swallow in plain text.
var markup = strings.NewReplacer("*", `\*`, "<", `\<`, "$", `\$`, "~", `\~`)

// escape keeps plain text from being read as Markdown. Text between backquotes stays code.
func escape(text string) string {
	parts := strings.Split(text, "`")
	for outside := 0; outside < len(parts); outside += 2 {
		parts[outside] = markup.Replace(parts[outside])
	}
	return strings.Join(parts, "`")
}

// tableCell turns a line of plain text into the content of a table's cell.
func tableCell(text string) string { return strings.ReplaceAll(escape(text), "|", `\|`) }

// indentedLines matches an example or a list in plain text, with the empty lines in it and around it.
var indentedLines = lazyregexp.New(`(?m)\n*(^(  |\t).*\n*)+`)

// prose turns plain text into Markdown. Indented lines become a code block, so that they keep their layout.
func prose(text string) string {
	var parts []string
	for text != "" {
		found := indentedLines().FindStringIndex(text)
		if found == nil {
			parts = append(parts, escape(text))
			break
		}
		parts = append(parts, escape(text[:found[0]]), codeBlock(text[found[0]:found[1]]))
		text = text[found[1]:]
	}
	return strings.TrimSpace(strings.Join(parts, "\n\n"))
}

func codeBlock(indented string) string {
	var block strings.Builder
	for line := range strings.SplitSeq(strings.Trim(indented, "\n"), "\n") {
		line = strings.TrimPrefix(line, "\t")
		block.WriteString(strings.TrimPrefix(line, "  ") + "\n")
	}
	return "```text\n" + block.String() + "```"
}
