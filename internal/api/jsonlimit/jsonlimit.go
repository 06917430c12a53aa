// Package jsonlimit bounds the memory that decoding JSON takes.
//
// A limit on bytes does not. An element of a list can take 2 bytes as text, and hundreds once it is a struct.
package jsonlimit

import (
	"iter"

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
	for c := range outsideStrings(text) {
		if c == ',' || c == '[' || c == '{' {
			values++
		}
	}
	return values
}

// Depth returns how deep the lists and objects are nested. The text need not be valid JSON.
func Depth(text []byte) (deepest int) {
	depth := 0
	for c := range outsideStrings(text) {
		switch c {
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth = max(depth-1, 0)
		}
	}
	return deepest
}

// outsideStrings yields the bytes that are no part of a string.
func outsideStrings(text []byte) iter.Seq[byte] {
	return func(yield func(byte) bool) {
		inString := false
		for i := 0; i < len(text); i++ {
			c := text[i]
			switch {
			case c == '"':
				inString = !inString
			case inString && c == '\\':
				i++
			case inString:
			case !yield(c):
				return
			}
		}
	}
}
