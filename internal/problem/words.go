package problem

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
	"github.com/dustin/go-humanize"
)

var plainWord = regexp.MustCompile(`^[A-Za-z0-9_/][A-Za-z0-9_@+=:,./-]*$`)

// Arg quotes s so that a hint's command can be pasted into a POSIX shell.
func Arg(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}

// Closest returns the candidate that word is most likely a misspelling of, or "".
func Closest(word string, candidates []string) string {
	best, bestDistance := "", max(2, len(word)/3)+1
	for _, c := range candidates {
		if d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(c), nil); d < bestDistance {
			best, bestDistance = c, d
		}
	}
	return best
}

// Printable spells out the characters with which someone else's text could steer a terminal or forge a line.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// Size words a number of bytes, as in "1.5 MiB".
func Size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
