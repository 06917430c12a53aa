// Package acl is the language of grants: the rights, and the patterns of names over which they are held.
package acl

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tfstate/internal/problem"
)

// Right is something that a grant allows.
type Right string

// The rights over states and secrets. Each includes the ones before it.
const (
	Outputs Right = "outputs"
	Read    Right = "read"
	Plan    Right = "plan"
	Write   Right = "write"
	Admin   Right = "admin"
)

// The rights over submitted chains. Their patterns are those of the chains' states.
const (
	// Approve is the right to approve or reject a plan. Write includes it. It lets nobody read a state.
	Approve Right = "approve"
	// View is the right to see a chain's status, plans and logs. No grant names it: Read and Approve each include it.
	View Right = "view"
)

// The rights over pools of workers.
const (
	Submit Right = "submit"
	Work   Right = "work"
)

// The rights over the module registry. Their patterns match NAMESPACE/NAME/SYSTEM.
// No right over states includes them, since a new version of a module is code that workers will run.
const (
	// Modules is the right to list and download modules.
	Modules Right = "modules"
	// Publish is the right to add versions. It includes Modules.
	Publish Right = "publish"
)

// The rights that take no pattern.
const (
	// Metrics is the right to read /metrics.
	Metrics Right = "metrics"
	// Backup is the right to download a backup, which is sealed.
	Backup Right = "backup"
)

var stateRights = []Right{Outputs, Read, Plan, Write, Admin}

func (r Right) overStates() bool  { return slices.Contains(stateRights, r) }
func (r Right) standsAlone() bool { return r == Metrics || r == Backup }
func (r Right) overPools() bool   { return r == Submit || r == Work }
func (r Right) overModules() bool { return r == Modules || r == Publish }

// overNames reports whether the right's patterns match the names of states.
func (r Right) overNames() bool { return r.overStates() || r == Approve || r == View }

func (r Right) includes(other Right) bool {
	switch other {
	case View:
		return r == Approve || r.includes(Read)
	case Approve:
		return r == Approve || r.includes(Write)
	}
	return slices.Index(stateRights, r) >= slices.Index(stateRights, other)
}

// SecretPrefix begins the name under which a grant covers a secret.
// Apart from Everything, a pattern covers secrets only if it begins with this.
const SecretPrefix = "secrets/"

// MaxPattern limits a grant's pattern, in bytes.
const MaxPattern = 512

// Grant is a right over the names that match a pattern, in which * stands for any characters.
type Grant struct {
	Right   Right
	Pattern string
}

// Everything is the grant that includes all others.
var Everything = Grant{Admin, "*"}

// KnownGrants reads stored grants. It leaves out one that only a newer member understands, which therefore allows nothing here.
func KnownGrants(texts []string) []Grant {
	var grants []Grant
	for _, text := range texts {
		if grant, err := ParseGrant(text); err == nil {
			grants = append(grants, grant)
		}
	}
	return grants
}

// ParseGrant reads RIGHT:PATTERN, "metrics" or "backup". Like a name, a pattern loses one leading and one trailing slash.
func ParseGrant(text string) (Grant, error) {
	word, pattern, _ := strings.Cut(text, ":")
	g := Grant{
		Right:   Right(strings.ToLower(word)),
		Pattern: strings.TrimSuffix(strings.TrimPrefix(pattern, "/"), "/"),
	}
	switch {
	case len(text) > MaxPattern+len("outputs://"), len(g.Pattern) > MaxPattern:
		return Grant{}, problem.New(problem.Invalid, "a grant's pattern may have at most %d bytes", MaxPattern)
	case g.Right.standsAlone() && (pattern == "" || pattern == "*"):
		return Grant{Right: g.Right}, nil
	case g.Right.standsAlone():
		return Grant{}, problem.New(problem.Invalid, "grant %q: the %s right takes no pattern", text, g.Right).Hint("write just %s", g.Right)
	case g.Right.overPools() && g.Pattern == "":
		return Grant{}, problem.New(problem.Invalid, "grant %q names no pool", text).Hint("write %s:default", g.Right)
	case g.Right.overModules() && !mayMatchPublished(g.Pattern):
		return Grant{}, problem.New(problem.Invalid, "grant %q covers no module of the registry", text).
			Hint("a module is NAMESPACE/NAME/SYSTEM, in lower case; '%s:acme/*' covers one namespace, and '%[1]s:*' covers all", g.Right)
	case g.Right == Approve && !MayMatchModules(g.Pattern) && !mayMatchWorkspaces(g.Pattern):
		return Grant{}, problem.New(problem.Invalid, "grant %q covers no module of a chain, and no workspace", text).
			Hint("'approve:chains/platform/prod/*' covers one instance, 'approve:acme/prod' one workspace, and 'approve:*' covers all")
	case !g.Right.overStates() && !g.Right.overPools() && !g.Right.overModules() && g.Right != Approve:
		return Grant{}, problem.New(problem.Invalid, "grant %q: unknown right %q", text, word).
			Hint("a grant is metrics, backup, submit:POOL, work:POOL, modules:PATTERN, publish:PATTERN, or RIGHT:PATTERN with one of outputs, read, plan, approve, write and admin, such as 'write:prod/*'")
	case g.Pattern == "":
		return Grant{}, problem.New(problem.Invalid, "grant %q has no pattern", text).
			Hint("'%s:prod/*' covers the states under prod/, and '%[1]s:*' covers all", g.Right)
	case strings.Contains("/"+g.Pattern+"/", "//"):
		return Grant{}, problem.New(problem.Invalid, "grant %q: the pattern has an empty segment, which no name has", text)
	case !utf8.ValidString(g.Pattern) || strings.ContainsFunc(g.Pattern, unicode.IsControl):
		return Grant{}, problem.New(problem.Invalid, "grant %q: the pattern holds a control character or is not UTF-8", text)
	}
	return g, nil
}

func (g Grant) String() string {
	if g.Right.standsAlone() {
		return string(g.Right)
	}
	return string(g.Right) + ":" + g.Pattern
}

// Allows reports whether g gives right over name.
func (g Grant) Allows(right Right, name string) bool {
	switch {
	case g == Everything:
		return true
	case right.standsAlone():
		return g.Right == right
	case right == Modules:
		return g.Right.overModules() && matches(g.Pattern, name)
	case !g.Right.overNames() || !right.overNames():
		return g.Right == right && matches(g.Pattern, name)
	case !g.Right.includes(right):
		return false
	case strings.HasPrefix(name, SecretPrefix) && !strings.HasPrefix(g.Pattern, SecretPrefix):
		return false
	case matches(g.Pattern, name):
		return true
	}
	// A grant over chains/CHAIN/INSTANCE/* also covers the instance itself, whose name has no slash at its end.
	isInstance := strings.HasPrefix(name, "chains/") && strings.Count(name, "/") == 2
	return isInstance && matches(g.Pattern, name+"/")
}

// ToReadStates returns the part of g that reads states or their outputs. It reports false if there is none.
func (g Grant) ToReadStates() (Grant, bool) {
	if g.Right != Outputs && g.Right.overStates() {
		g.Right = Read
	}
	return g, g.Right.overStates() && !strings.HasPrefix(g.Pattern, SecretPrefix)
}

// AllowsAll reports whether g gives right over every name that pattern matches.
func (g Grant) AllowsAll(right Right, pattern string) bool {
	// The pattern is treated as a name. That works because only a * of the grant can match a * in it.
	return g.Allows(right, pattern) && matches(g.Pattern, pattern)
}

// MayAllowUnder reports whether g can give right over some name that begins with prefix.
func (g Grant) MayAllowUnder(right Right, prefix string) bool {
	start, _, hasStar := strings.Cut(g.Pattern, "*")
	overlaps := strings.HasPrefix(start, prefix) || hasStar && strings.HasPrefix(prefix, start)
	return overlaps && g.Allows(right, g.Pattern) // Every pattern matches itself, so this tests only the right.
}

// MayMatchModules reports whether a pattern can match a name of the form chains/CHAIN/INSTANCE/MODULE.
func MayMatchModules(pattern string) bool {
	const chains = "chains/"
	start, _, hasStar := strings.Cut(pattern, "*")
	slashes := strings.Count(pattern, "/")
	if !hasStar {
		return strings.HasPrefix(start, chains) && slashes == 3
	}
	return slashes <= 3 && strings.HasPrefix(start, chains[:min(len(start), len(chains))])
}

// mayMatchWorkspaces reports whether a pattern is meant for names of the form ORG/NAME.
func mayMatchWorkspaces(pattern string) bool {
	return strings.Count(pattern, "/") == 1 && !strings.HasPrefix(pattern, "chains/") && !strings.HasPrefix(pattern, SecretPrefix)
}

// mayMatchPublished reports whether a pattern can match a name of the form NAMESPACE/NAME/SYSTEM.
func mayMatchPublished(pattern string) bool {
	slashes := strings.Count(pattern, "/")
	hasRoomForThreeParts := slashes == 2 || (slashes < 2 && strings.Contains(pattern, "*"))
	return hasRoomForThreeParts && pattern == strings.ToLower(pattern)
}

// matches takes each piece between stars at its earliest place, which is enough when * is the only wildcard.
func matches(pattern, name string) bool {
	first, pattern, hasStar := strings.Cut(pattern, "*")
	if !hasStar {
		return name == first
	}
	name, found := strings.CutPrefix(name, first)
	for found {
		piece, rest, hasStar := strings.Cut(pattern, "*")
		if !hasStar {
			return strings.HasSuffix(name, piece)
		}
		_, name, found = strings.Cut(name, piece)
		pattern = rest
	}
	return false
}
