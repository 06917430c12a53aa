package state

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"tfstate/internal/auth"
	"tfstate/internal/problem"
)

// MaxName limits a state's name, in bytes.
const MaxName = 512

// Name is a valid name of a state.
type Name string

// ParseName drops one leading and one trailing slash, and checks what remains.
func ParseName(text string) (Name, error) {
	name := strings.TrimSuffix(strings.TrimPrefix(text, "/"), "/")
	invalid := func(why string) (Name, error) {
		return "", problem.New(problem.Invalid, "%q cannot be a state's name: %s", text, why).Hint("a name looks like prod/network")
	}
	switch {
	case len(name) > MaxName:
		return "", problem.New(problem.Invalid, "a state's name may have at most %d bytes, and this one has %d", MaxName, len(name))
	case name == "":
		return invalid("it is empty")
	case !utf8.ValidString(name):
		return invalid("it is not UTF-8")
	case strings.ContainsFunc(name, unicode.IsControl):
		return invalid("it holds a control character")
	case strings.HasPrefix(name, auth.SecretPrefix):
		return invalid("names under secrets/ are reserved")
	}
	for segment := range strings.SplitSeq(name, "/") {
		if segment == "" || segment == "." || segment == ".." {
			return invalid(`it has an empty, "." or ".." segment`)
		}
	}
	return Name(name), nil
}

// Arg spells the name for a command in a hint.
func (n Name) Arg() string {
	if strings.HasPrefix(string(n), "-") {
		return problem.Arg("/" + string(n)) // the same state, and not a flag
	}
	return problem.Arg(string(n))
}
