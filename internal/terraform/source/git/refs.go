package git

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

var shortCommit = lazyregexp.New(`^[0-9A-Fa-f]{4,39}$`)

// MayBeShortCommit reports whether resolving a ref may take a fetch.
func MayBeShortCommit(ref string) bool { return shortCommit().MatchString(ref) }

var errNoRef = errors.New("there is no such branch, tag or commit")

// LacksRef reports whether a repository has answered, and does not have the ref.
func LacksRef(err error) bool { return errors.Is(err, errNoRef) }

func resolveRef(ctx context.Context, repo repository, ref string) (plumbing.Hash, error) {
	if plumbing.IsHash(ref) && repo.knowsCommit(ctx, plumbing.NewHash(ref)) {
		return plumbing.NewHash(ref), nil
	}
	refs, err := repo.refs(ctx)
	if err != nil {
		return plumbing.ZeroHash, err
	}
	if hash, ok := lookUp(refs, ref); ok {
		return hash, nil
	}
	if !MayBeShortCommit(ref) {
		return plumbing.ZeroHash, missingRef(refs, ref)
	}
	found, err := repo.commitsWithPrefix(ctx, strings.ToLower(ref))
	switch {
	case err != nil:
		return plumbing.ZeroHash, err
	case len(found) == 0:
		return plumbing.ZeroHash, missingRef(refs, ref)
	case len(found) > 1:
		return plumbing.ZeroHash, problem.New(problem.Invalid, "the short commit is ambiguous: %d commits start with it",
			len(found)).
			Hint("write more of it, such as %.12s or %.12s", found[0], found[1])
	}
	return found[0], nil
}

// lookUp returns the commit that ref names. For an annotated tag, or its hash, that is the commit that it points to.
// It follows the order of gitrevisions(7), in which a tag comes before a branch.
func lookUp(refs *packp.AdvRefs, ref string) (plumbing.Hash, bool) {
	if plumbing.IsHash(ref) {
		hash := plumbing.NewHash(ref)
		for name, commit := range refs.Peeled {
			if refs.References[name] == hash {
				return commit, true
			}
		}
		return hash, true
	}
	if (ref == "" || ref == "HEAD") && refs.Head != nil {
		return *refs.Head, true
	}
	for _, prefix := range []string{"", "refs/", "refs/tags/", "refs/heads/"} {
		if hash, ok := refs.References[prefix+ref]; ok {
			return cmp.Or(refs.Peeled[prefix+ref], hash), true
		}
	}
	return plumbing.ZeroHash, false
}

// branchOrTag returns the name by which users know a ref, if it is a branch or a tag.
func branchOrTag(ref string) (string, bool) {
	if name, ok := strings.CutPrefix(ref, "refs/heads/"); ok {
		return name, true
	}
	return strings.CutPrefix(ref, "refs/tags/")
}

func missingRef(refs *packp.AdvRefs, ref string) error {
	var names []string
	for _, full := range slices.Sorted(maps.Keys(refs.References)) {
		if name, ok := branchOrTag(full); ok {
			names = append(names, name)
		}
	}
	hint := "push a branch or a tag"
	if len(names) > 0 {
		hint = "set ref to a branch or tag that has been pushed, such as " + strings.Join(names[:min(len(names), 5)], ", ")
	}
	if ref == "" || ref == "HEAD" {
		return problem.New(problem.Invalid, "the repository's default branch does not exist").Hint("%s", hint)
	}
	err := problem.New(problem.Invalid, "%w", errNoRef)
	if near := problem.Closest(strings.TrimPrefix(ref, "origin/"), names); near != "" {
		return err.Hint("did you mean %q?", near)
	}
	return err.Hint("%s", hint)
}

func missingCommit(commit string) error {
	return problem.New(problem.Invalid, "there is no commit %s", commit).
		Hint("check that it has been pushed, and that a force-push has not removed it")
}

func emptyRepository() error {
	return problem.New(problem.Invalid, "the repository is empty").Hint("push a commit to it first")
}
