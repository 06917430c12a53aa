package runner

import (
	"bytes"
	"context"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/statefile"
	"tfstate/internal/textfile"
)

// preflight finds what would go wrong in any of the named modules, before the first is touched.
func (r *run) preflight(ctx context.Context, p *Prepared, names []string) error {
	if err := r.checkGuess(p.Chain); err != nil {
		return err
	}
	for _, remark := range p.Remarks {
		r.warn("", "%s", remark)
	}
	report := &chain.Report{File: p.File}
	// A module may take a secret from another that generates it, so those come first.
	for _, name := range names {
		for _, s := range p.Module(name).Secrets {
			if s.Recipe != nil {
				report.Add(s.Line, r.generateSecret(ctx, s))
			}
		}
	}
	for _, name := range names {
		m := p.Module(name)
		report.Add(m.Line, r.loadSecrets(ctx, slices.DeleteFunc(slices.Clone(m.Secrets), func(s chain.Secret) bool { return s.Recipe != nil }), m.Env))
		report.Add(m.Line, r.checkLocalState(ctx, p, m))
		report.Add(m.Line, r.checkMove(p, m))
	}
	return report.Err()
}

// checkGuess keeps two files that happen to have the same name from sharing states. Adding or removing a module passes.
func (r *run) checkGuess(c *chain.Chain) error {
	if !c.Guessed {
		return nil
	}
	origin := func(repo, folder string) string {
		return strings.TrimSuffix(strings.TrimSuffix(repo, "/"), ".git") + " " + path.Clean(folder)
	}
	var stored, given []string
	for _, m := range r.records {
		stored = append(stored, origin(m.Repo, m.Path))
	}
	for _, m := range c.Modules {
		given = append(given, origin(m.Repo, m.Path))
	}
	slices.Sort(stored)
	other := slices.IndexFunc(stored, func(s string) bool { return !slices.Contains(given, s) })
	if other < 0 || !slices.ContainsFunc(given, func(s string) bool { return !slices.Contains(stored, s) }) {
		return nil
	}
	return problem.New(problem.Conflict, "%s has no name, and the stored chain %q was made from other repositories, such as %s", c.File, c.Chain, strings.TrimSuffix(stored[other], " .")).
		Hint("give this one a name of its own with --name; if it is the same chain, say so with --name %s", problem.Arg(c.Chain))
}

// checkLocalState refuses a module that has a terraform.tfstate until one of its instances has that state.
func (r *run) checkLocalState(ctx context.Context, p *Prepared, m *chain.Module) error {
	content := p.Sources[m.Name].LocalState
	if len(content) == 0 || p.ownBackend(m) {
		return nil
	}
	file := filepath.Join(m.Path, "terraform.tfstate")
	if m.Repo == "" && !filepath.IsAbs(file) {
		file = filepath.Join(filepath.Dir(p.File), file)
	}
	var scanner statefile.Scanner
	_, _ = io.Copy(&scanner, textfile.NewReader(bytes.NewReader(content))) // Header reports the same error
	header, err := scanner.Header()
	if err != nil {
		return problem.New(problem.Invalid, "module %s holds %s, which is %w", m.Name, file, err).Hint("mend it, or move it away")
	}
	states, err := r.Client.States(ctx, "chains/"+r.id.Chain+"/", false)
	if err != nil || slices.ContainsFunc(states, func(s api.State) bool {
		return path.Base(s.Name) == m.Name && s.Version != 0 && s.Lineage == header.Lineage && s.Serial >= header.Serial
	}) {
		return err
	}
	where := ""
	if m.Repo != "" {
		where = "in a clone of " + m.Repo + ", "
	}
	return problem.New(problem.Conflict, "module %s holds a terraform.tfstate that has not been pushed, and would start from nothing without it", m.Name).
		Hint("%srun `tfstate state push %s %s`", where, r.id.State(m.Name).Arg(), problem.Arg(file))
}

// checkMove notices a module that is about to look for its state in a new place.
func (r *run) checkMove(p *Prepared, m *chain.Module) error {
	last, stored := r.known(m.Name)
	name, own := r.id.State(m.Name), p.ownBackend(m)
	switch {
	case own && holdsResources(stored):
		return problem.New(problem.Conflict, "module %s now has a backend of its own, but %s still holds its resources", m.Name, name).
			Hint("move that state there, starting with `tfstate state pull %s`, and then run `tfstate state rm %[1]s`", name.Arg())
	case own || stored.Version != 0:
	case last.OwnBackend && m.Backend != chain.BackendReplace:
		return problem.New(problem.Conflict, "module %s was last applied with a backend of its own, and %s is empty", m.Name, name).
			Hint("store that state with `tfstate state push %s FILE`, or add `backend: replace` to start from nothing", name.Arg())
	case last.StateVersion != 0:
		r.warn(m.Name, "its state has been deleted, so it starts from nothing; `tfstate state restore %s` would bring that back", name.Arg())
	case !p.Configs[m.Name].Backend.Blank():
		r.warn(m.Name, "its %s backend is replaced by %s, which is empty", p.Configs[m.Name].Backend.Type, name)
	}
	if last.Progress == api.ProgressBegun {
		r.warn(m.Name, "the run of %s at %s never reported its end; if it left an errored.tfstate, a run on that machine will find it",
			last.Who, last.Time.Local().Format(time.DateTime))
	}
	return nil
}

// holdsResources is also true where they cannot be counted.
func holdsResources(s api.State) bool {
	return s.Version != 0 && (s.Resources == nil || *s.Resources > 0)
}
