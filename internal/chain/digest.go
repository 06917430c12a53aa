package chain

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/instance"
	"tfstate/internal/problem"
)

// MarshalJSON spells a value without its place in the file.
func (v Value) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Kind   kind    `json:"k"`
		Text   string  `json:"t,omitempty"`
		Quoted bool    `json:"q,omitempty"`
		Items  []Value `json:"i,omitempty"`
		Fields []Field `json:"f,omitempty"`
	}{v.kind, v.text, v.quoted, v.items, v.fields})
}

// Digest covers all in the file that decides what is applied. Comments, layout and the policy do not count.
func (c *Chain) Digest() string {
	text, _ := json.Marshal(struct {
		Foreign               bool
		Engine, EngineVersion string
		Vars                  []Field
		Modules               []*Module
	}{c.Foreign, c.Engine, c.EngineVersion, c.Vars, c.Modules}) // none of these can fail
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// Only returns the file's text with the lines of its other chains left blank, or all of it if that cannot be done.
func (f File) Only(c *Chain, naming Naming) []byte {
	var text bytes.Buffer
	for i, line := range slices.Collect(bytes.Lines(f.Text)) {
		if i+1 >= c.firstLine && (c.nextLine == 0 || i+1 < c.nextLine) {
			text.Write(line)
		} else if i+1 < c.firstLine {
			text.WriteByte('\n')
		}
	}
	if only, err := (File{f.Path, text.Bytes()}).Parse(naming); err != nil || len(only) != 1 || only[0].Digest() != c.Digest() {
		return f.Text
	}
	return text.Bytes()
}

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

// FromSubmission parses a submitted file, and picks the chain that is meant.
func FromSubmission(id instance.ID, s api.Submission) (*Chain, error) {
	if len(s.Text) > MaxFile || len(s.File) > 4096 {
		return nil, problem.New(problem.TooLarge, "a chain file may have %d MiB, and its name 4,096 bytes", MaxFile>>20)
	}
	f := File{cmp.Or(s.File, "chain.yaml"), []byte(s.Text)}
	if several, err := f.Parse(Naming{Guess: id.Chain}); err == nil && len(several) > 1 {
		i := slices.IndexFunc(several, func(c *Chain) bool { return c.ID == id })
		if i < 0 {
			return nil, problem.New(problem.Invalid, "%s holds several chains, and none is %s", f.Path, id)
		}
		return several[i], nil
	}
	chains, err := f.Parse(Naming{Name: id.Chain, Instance: id.Instance})
	if err != nil {
		return nil, err
	}
	chains[0].Guessed = s.Guessed
	return chains[0], nil
}
