package chain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// Mistakes are the things that are wrong with a file. Each begins with FILE:LINE.
type Mistakes []error

// maxMistakes is how many mistakes of one file are shown.
const maxMistakes = 20

func (m Mistakes) Error() string {
	lines := make([]string, len(m))
	for i, err := range m {
		lines[i] = err.Error()
	}
	return strings.Join(lines, "\n")
}

func (m Mistakes) Unwrap() []error { return m }

// Report collects the mistakes and the warnings of one file.
type Report struct {
	File     string
	Warnings []string
	found    []mistakeAt
}

type mistakeAt struct {
	line int
	err  error
}

// Add notes a mistake on a line, and keeps the error's kind and hint. A nil error is ignored.
func (r *Report) Add(line int, err error) {
	if err == nil {
		return
	}
	errKind := problem.KindOf(err)
	if errKind == problem.Internal {
		errKind = problem.Invalid
	}
	r.found = append(r.found, mistakeAt{line: line, err: problem.New(errKind, "%s%w", r.place(line), err)})
}

// Warn notes something on a line that does not stop a run.
func (r *Report) Warn(line int, format string, args ...any) {
	r.Warnings = append(r.Warnings, r.place(line)+fmt.Sprintf(format, args...))
}

// Err returns the Mistakes in the file's order, or nil.
func (r *Report) Err() error {
	if len(r.found) == 0 {
		return nil
	}
	slices.SortStableFunc(r.found, func(a, b mistakeAt) int { return cmp.Compare(a.line, b.line) })
	var all Mistakes
	for _, found := range r.found {
		if len(all) < maxMistakes {
			all = all.With(found.err)
		}
	}
	return all
}

// With adds a mistake, unless one with the same words is there. The instances of a file share most of theirs.
func (m Mistakes) With(err error) Mistakes {
	if slices.ContainsFunc(m, func(other error) bool { return other.Error() == err.Error() }) {
		return m
	}
	return append(m, err)
}

func mistake(format string, args ...any) *problem.Error {
	return problem.New(problem.Invalid, format, args...)
}

// Suggest returns the hint for a name that is none of the known ones.
// It offers a known name that is close, or else lists them after the words in what.
func Suggest(name string, known []string, what string) string {
	if len(name) <= api.MaxChainName {
		if meant := problem.Closest(name, known); meant != "" {
			return "did you mean " + meant + "?"
		}
	}
	const shown = 20
	if len(known) > shown {
		known = append(slices.Clone(known[:shown]), "…")
	}
	return what + ": " + cmp.Or(strings.Join(known, ", "), "none")
}

// InModule puts a module's name and path before an error that came from its repository.
func InModule(module, path string, err error) error {
	if path == "" || path == "." {
		return fmt.Errorf("module %s: %w", module, err)
	}
	return fmt.Errorf("module %s, at path %s: %w", module, path, err)
}

// place begins a message. It is empty for the chain of a remote run, which has no file.
func (r *Report) place(line int) string {
	if r.File == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d: ", r.File, line)
}
