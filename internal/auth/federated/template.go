package federated

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"tfstate/internal/auth/acl"
	"tfstate/internal/config"
	"tfstate/internal/host/lazyregexp"
)

var placeholder = lazyregexp.New(`\$\{([^${}*\s]+)\}`)

// splitAtPlaceholders returns the names of the placeholders in a text, and the pieces around them.
// There is one piece more than there are names.
func splitAtPlaceholders(text config.Text) (pieces, names []string, err error) {
	pieces = placeholder().Split(text.Value, -1)
	for _, found := range placeholder().FindAllStringSubmatch(text.Value, -1) {
		names = append(names, found[1])
	}
	if strings.ContainsAny(strings.Join(pieces, ""), "{}") {
		return nil, nil, invalidAt(text, "%q has a brace that belongs to no placeholder", text.Value).
			Hint("write a placeholder as ${NAME}")
	}
	return pieces, names, nil
}

// grantTemplate is a grant with placeholders.
//
// Two callers with different values must never get grants that cover the same name.
// So no * may come before a placeholder, and no * or other placeholder may share its segment.
// A value then fills the same segment of every name that the grant covers.
type grantTemplate struct {
	pieces, names []string
	// fillsFirstSegment is set if a value decides how the pattern begins.
	fillsFirstSegment bool
}

func parseGrantTemplate(text config.Text) (grantTemplate, error) {
	pieces, names, err := splitAtPlaceholders(text)
	if err != nil {
		return grantTemplate{}, err
	}
	_, patternStart, hasRight := strings.Cut(pieces[0], ":")
	if len(names) > 0 && !hasRight {
		return grantTemplate{}, invalidAt(text, "grant %q must spell out its right", text.Value).
			Hint("a placeholder goes in the pattern, as in write:prod/${project}/*")
	}
	example := strings.Join(pieces, "x")
	if _, err := acl.ParseGrant(example); err != nil {
		return grantTemplate{}, invalidAt(text, "%w", err)
	}
	for i, name := range names {
		restOfSegment, _, segmentEnds := strings.Cut(pieces[i+1], "/")
		nextToStar := strings.Contains(pieces[i], "*") || strings.Contains(restOfSegment, "*")
		nextToPlaceholder := !segmentEnds && i < len(names)-1
		if nextToStar || nextToPlaceholder {
			return grantTemplate{}, invalidAt(text, "in grant %q, one value of ${%s} would cover the names of another", text.Value, name).
				Hint("put no * before a placeholder, and a / between it and the next * or placeholder")
		}
	}
	firstSegmentIsFixed := strings.Contains(strings.TrimPrefix(patternStart, "/"), "/")
	return grantTemplate{pieces: pieces, names: names, fillsFirstSegment: len(names) > 0 && !firstSegmentIsFixed}, nil
}

// fill takes a value for each name. A caller may be able to choose its claims, so a value must not widen the grant.
func (t grantTemplate) fill(values []string) (acl.Grant, error) {
	text := t.pieces[0]
	for i, value := range values {
		if !isPlainSegment(value) {
			return acl.Grant{}, fmt.Errorf("${%s} is %.80q, which is not one plain segment of a name", t.names[i], value)
		}
		text += value + t.pieces[i+1]
	}
	grant, err := acl.ParseGrant(text)
	if err != nil {
		return acl.Grant{}, err
	}
	first, _, _ := strings.Cut(grant.Pattern, "/")
	isReserved := first+"/" == acl.SecretPrefix || first == "chains"
	if t.fillsFirstSegment && isReserved {
		return acl.Grant{}, fmt.Errorf("${%s} is %.80q, and names under %s/ are reserved", t.names[0], values[0], first)
	}
	return grant, nil
}

func isPlainSegment(value string) bool {
	if value == "" || value == "." || value == ".." || value != strings.TrimSpace(value) {
		return false
	}
	return !strings.ContainsFunc(value, func(r rune) bool {
		return r == '/' || r == '*' || r == utf8.RuneError || !unicode.IsGraphic(r)
	})
}
