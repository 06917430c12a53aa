// Package lazyregexp compiles a regular expression when it is first used.
//
// A package's variables are set at the start of every command, and few commands use any one pattern.
// Compiling them all there would take a fifth of that start.
package lazyregexp

import (
	"regexp"
	"sync"
)

// New returns a function that returns the compiled expression. That panics if the expression is not valid.
func New(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}
