package textfile

import (
	"fmt"
	"strings"
	"unicode"
)

// YAMLHint points out what comes along when YAML is pasted from a web page or a chat.
func YAMLHint(text []byte) string {
	for i, line := range strings.Split(string(text), "\n") {
		if strings.HasPrefix(line, "```") {
			return fmt.Sprintf("remove the Markdown fence on line %d", i+1)
		}
		for _, r := range line {
			if r > unicode.MaxASCII && (unicode.IsSpace(r) || !unicode.IsGraphic(r)) {
				return fmt.Sprintf("line %d holds the invisible character %U; type that line again", i+1, r)
			}
		}
	}
	return "write one `key: value` per line, and indent with spaces"
}
