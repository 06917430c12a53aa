package textfile

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"tfstate/internal/host/lazyregexp"
)

// YAMLHint returns a hint for text that is not valid YAML.
// It looks for what comes along when YAML is pasted from a web page or a chat.
func YAMLHint(text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		if strings.HasPrefix(line, "```") {
			return fmt.Sprintf("remove the Markdown fence on line %d", i+1)
		}
		for _, r := range line {
			if isInvisible(r) {
				return fmt.Sprintf("line %d holds the invisible character %U; type that line again", i+1, r)
			}
		}
	}
	return "write one `key: value` per line, and indent with spaces"
}

func isInvisible(r rune) bool {
	if r > unicode.MaxASCII {
		return unicode.IsSpace(r) || !unicode.IsGraphic(r)
	}
	return isForbiddenInYAML(r)
}

// isForbiddenInYAML is true for most control characters, such as the escape that begins a terminal's colour.
func isForbiddenInYAML(r rune) bool {
	switch r {
	case '\t', '\n', '\r', '\u0085':
		return false
	case '\ufffe', '\uffff':
		return true
	}
	return unicode.IsControl(r)
}

var yamlErrorLine = lazyregexp.New(`^yaml: line (\d+): `)

// YAMLLine returns the line that a YAML decoder's error is about, or 1 if that cannot be told.
func YAMLLine(text []byte, err error) int {
	if found := yamlErrorLine().FindStringSubmatch(err.Error()); found != nil {
		line, _ := strconv.Atoi(found[1])
		return line
	}
	// The decoder names no line for a forbidden character.
	line, _ := position(text, max(0, bytes.IndexFunc(text, isForbiddenInYAML)))
	return line
}
