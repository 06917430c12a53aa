package worker

import (
	"context"
	"path"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/source/git"
	"tfstate/internal/terraform/tree"
)

// This file has what differs for a chain file that the cluster follows in git.

// fileAt returns the text of a followed file at the commit that a speculative run is to plan.
func (t *task) fileAt(ctx context.Context, file api.GitFile) (text string, err error) {
	repo, err := t.fetcher(nil).Repo(ctx, &chain.Module{Repo: file.Repo, Ref: file.Ref, Credentials: file.Credentials, HostKey: file.HostKey})
	if err != nil {
		return "", err
	}
	err = git.Client(t.runner.Host.Git()).ReadCommit(ctx, repo, t.FileCommit, file.File, func(files *git.Tree) (err error) {
		text, err = chain.ReadInCommit(files, file.File)
		return err
	})
	return text, err
}

// usedPaths lists the files and folders of the followed repository in which a change may change a plan.
func usedPaths(p *runner.Prepared) []string {
	paths := []string{}
	for _, m := range p.Modules {
		if !m.WithFile {
			continue
		}
		if p.MayReadAnywhere(m) {
			return []string{"."}
		}
		paths = append(paths, pathsOf(p.Sources[m.Name].Place)...)
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// pathsOf returns the module's folders, and the folder of each other file that it uses. A new file there may match a pattern.
func pathsOf(place *source.Place) (paths []string) {
	for _, name := range place.Used() {
		isInModule := slices.ContainsFunc(place.Modules, func(dir string) bool { return tree.Within(name, dir) })
		switch {
		case slices.Contains(place.Modules, name):
			paths = append(paths, inRepository(name))
		case isInModule:
		case path.Dir(inRepository(name)) == ".":
			paths = append(paths, inRepository(name))
		default:
			paths = append(paths, path.Dir(inRepository(name)))
		}
	}
	return paths
}

// inRepository drops the folder that `git clone` would make.
func inRepository(name string) string {
	_, rest, _ := strings.Cut(name, "/")
	return path.Clean(rest)
}
