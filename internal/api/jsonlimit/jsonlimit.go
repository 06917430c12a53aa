// Package jsonlimit bounds the memory that decoding JSON takes.
//
// A limit on bytes does not. An element of a list can take 2 bytes as text, and hundreds once it is a struct.
package jsonlimit

import (
	"github.com/dustin/go-humanize"

	"tfstate/internal/problem"
)

// Check fails if the text has more than limit values. What names the text, as in "the body". It need not be valid JSON.
func Check(what string, text []byte, limit int) error {
	if count(text) > limit {
		return problem.New(problem.TooLarge, "%s has more than the limit of %s JSON values", what, humanize.Comma(int64(limit)))
	}
	return nil
}

// count returns the number of values, in which an empty list or object counts twice. Keys do not count.
func count(text []byte) int {
	values := 1
	inString := false
	for i := 0; i < len(text); i++ {
		c := text[i]
		switch {
		case c == '"':
			inString = !inString
		case inString && c == '\\':
			i++
		case !inString && (c == ',' || c == '[' || c == '{'):
			values++
		}
	}
	return values
}
