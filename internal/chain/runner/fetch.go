package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"tfstate/internal/chain"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/source/git"
)

// Source is a module's files, and the commit that they are from, if any.
type Source struct {
	*source.Snapshot
	Commit string
}

// Fetcher gets the sources of a chain's modules.
type Fetcher struct {
	Git source.Git
	// Local returns a module that has no repo.
	Local func(ctx context.Context, m *chain.Module) (*source.Snapshot, error)
	// Secret returns a stored secret, for a repository's credentials.
	Secret func(ctx context.Context, name string) (string, error)
	// Commits pins modules to commits. For the others, the repository is asked.
	Commits map[string]string
	// OldLayout lists the modules that keep the old layout.
	OldLayout []string
	// Begin, if set, is told of each repository before it is asked.
	Begin func(m *chain.Module)
}

const fetchesAtOnce = 4

// branch is equal for modules that must get the same commit.
type branch struct{ repo, ref, credentials, hostKey string }

func branchOf(m *chain.Module) branch {
	return branch{repo: m.Repo, ref: m.Ref, credentials: m.Credentials, hostKey: m.HostKey}
}

// sourceKey names the copy of a module's commit. It stays the same if the ref or the credentials change, so the modules keep
// their paths and what they have written. A repository that the chain has at several refs has a numbered copy for each.
func sourceKey(c *chain.Chain, m *chain.Module) string {
	var branches []branch
	for _, other := range c.Modules {
		if other.Repo == m.Repo && !slices.Contains(branches, branchOf(other)) {
			branches = append(branches, branchOf(other))
		}
	}
	sum := sha256.Sum256([]byte(m.Repo))
	return fmt.Sprintf("%x-%d", sum[:4], 1+slices.Index(branches, branchOf(m)))
}

// revision is a commit, and the repository that has it.
type revision struct {
	repo   git.Repo
	commit string
	// open lists the commit's files, the first time that it is called.
	open func() (*source.Commit, error)
}

// Fetch returns the sources of all modules, or chain.Mistakes. Modules that share a branch get the same commit of it.
func (f Fetcher) Fetch(ctx context.Context, c *chain.Chain) (map[string]Source, error) {
	sources := make([]Source, len(c.Modules))
	errs := make([]error, len(c.Modules))
	resolvers := map[branch]func() (revision, error){}
	var fetches errgroup.Group
	fetches.SetLimit(fetchesAtOnce)
	for i, m := range c.Modules {
		key := branchOf(m)
		if resolvers[key] == nil {
			resolvers[key] = sync.OnceValues(func() (revision, error) { return f.resolve(ctx, m, sourceKey(c, m)) })
		}
		resolve := resolvers[key]
		fetches.Go(func() error {
			sources[i], errs[i] = f.fetchModule(ctx, m, resolve)
			return nil // The errors of all modules are reported together, below.
		})
	}
	_ = fetches.Wait()
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	byName := map[string]Source{}
	report := chain.Report{File: c.File}
	for i, m := range c.Modules {
		byName[m.Name] = sources[i]
		report.Add(m.Line, errs[i])
	}
	return byName, report.Err()
}

func (f Fetcher) fetchModule(ctx context.Context, m *chain.Module, resolve func() (revision, error)) (Source, error) {
	if m.Repo == "" {
		snapshot, err := f.Local(ctx, m)
		return Source{Snapshot: snapshot}, InModule(m, err)
	}
	rev, err := resolve()
	if err != nil {
		return Source{}, chain.InModule(m.Name, m.Path, err)
	}
	if slices.Contains(f.OldLayout, m.Name) {
		snapshot, err := f.Git.Snapshot(ctx, rev.repo, rev.commit, m.Path, m.Included())
		return Source{Snapshot: snapshot, Commit: rev.commit}, InModule(m, err)
	}
	commit, err := rev.open()
	if err != nil {
		return Source{}, InModule(m, err)
	}
	snapshot, err := commit.Module(m.Path, m.Included())
	return Source{Snapshot: snapshot, Commit: rev.commit}, InModule(m, err)
}

// InModule puts the module's name before an error. It leaves nil as it is.
func InModule(m *chain.Module, err error) error {
	if err == nil {
		return nil
	}
	included, isAboutInclude := errors.AsType[*source.IncludeError](err)
	if isAboutInclude && slices.Contains(m.VarFiles, included.Path) {
		return problem.New(problem.Invalid, "module %s: its var-file %q %s", m.Name, included.Path, included.Why).
			Hint("each of varFiles is relative to the module's folder")
	}
	return fmt.Errorf("module %s: %w", m.Name, err)
}

// resolve finds the commit to fetch for a module.
func (f Fetcher) resolve(ctx context.Context, m *chain.Module, key string) (revision, error) {
	repo, err := f.Repo(ctx, m)
	if err != nil {
		return revision{}, err
	}
	if f.Begin != nil {
		f.Begin(m)
	}
	commit := f.Commits[m.Name]
	if commit == "" {
		commit, err = f.Git.Resolve(ctx, repo)
	}
	open := sync.OnceValues(func() (*source.Commit, error) { return f.Git.Open(ctx, repo, commit, m.Path, key) })
	return revision{repo: repo, commit: commit, open: open}, err
}

// LocalModules returns a Fetcher.Local for the modules of one chain, which are found from its file.
func (h Host) LocalModules(chainFile string, oldLayout []string) func(context.Context, *chain.Module) (*source.Snapshot, error) {
	checkout := source.NewCheckout(chainFile, h.WorkDir)
	return func(_ context.Context, m *chain.Module) (*source.Snapshot, error) {
		if slices.Contains(oldLayout, m.Name) {
			return source.Local(filepath.Dir(chainFile), m.Path, m.Included())
		}
		// A var-file is stored for the destroy even if git ignores it. One that is missing may yet be written.
		snapshot, err := checkout.Module(m.Path, slices.Concat(m.Included(), argumentVarFiles(m.PlanArguments)))
		if err != nil {
			return checkout.Module(m.Path, m.Included())
		}
		return snapshot, nil
	}
}

// Repo returns a module's repository, with its credentials.
func (f Fetcher) Repo(ctx context.Context, m *chain.Module) (git.Repo, error) {
	repo := git.Repo{URL: m.Repo, Ref: m.Ref, HostKey: m.HostKey}
	if m.Credentials == "" {
		return repo, nil
	}
	var err error
	repo.Credentials, err = f.Secret(ctx, m.Credentials)
	return repo, err
}

// SecretsOf returns a Fetcher.Secret that asks the store.
func SecretsOf(c *client.Client) func(context.Context, string) (string, error) {
	return func(ctx context.Context, name string) (string, error) {
		secret, err := readSecret(ctx, c, name, currentVersion)
		return secret.Value, err
	}
}
