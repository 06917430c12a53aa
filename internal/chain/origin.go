package chain

import (
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/problem"
)

// Origin is where a module comes from.
type Origin struct {
	Repo string `json:"repo,omitempty"`
	Path string `json:"path"`
}

// Origin makes the path of a local module absolute where it may have to tell two files of the same name apart.
func (c *Chain) Origin(m *Module) Origin {
	if m.Repo != "" || !c.Foreign || filepath.IsAbs(m.Path) {
		return Origin{m.Repo, path.Clean(m.Path)}
	}
	absolute, _ := filepath.Abs(filepath.Join(filepath.Dir(c.File), m.Path))
	return Origin{Path: absolute}
}

func (o Origin) String() string {
	return strings.Trim(strings.TrimSuffix(strings.TrimSuffix(o.Repo, "/"), ".git")+" "+o.Path, " .")
}

// CheckGuess keeps two files that happen to have the same name from sharing states. Stored has the
// modules that are known under that name. Only adding modules, or only removing some, passes.
func (c *Chain) CheckGuess(stored map[string]Origin) error {
	adds := slices.ContainsFunc(c.Modules, func(m *Module) bool { _, known := stored[m.Name]; return !known })
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if m := c.Module(name); c.Guessed && (m == nil && adds || m != nil && c.Origin(m).String() != stored[name].String()) {
			return problem.New(problem.Conflict, "%s has no name, and the stored chain %q was made from other repositories: its module %s is %s", c.File, c.Chain, name, stored[name]).
				Hint("give this one a name of its own with --name; if it is the same chain, say so with --name %s", problem.Arg(c.Chain))
		}
	}
	return nil
}
