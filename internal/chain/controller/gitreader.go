package controller

import (
	"context"
	"crypto/rand"
	"os"
	"path/filepath"
	"sync"
	"time"

	"tfstate/internal/auth/fair"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/child"
	"tfstate/internal/terraform/source/git"
)

// This file has all that a member fetches from git.

const (
	// fetchesAtOnce bounds the memory that fetching takes.
	fetchesAtOnce = 2
	// keepFetched lets the chains of one repository share the fetch of a commit. After that, a member keeps nobody's code.
	keepFetched = 10 * time.Second
	// commitsPerCache is when the folder is replaced sooner. Each commit adds a pack, and each read opens all packs.
	// So many pull requests in a row would take a time that grows with the square of their number.
	commitsPerCache = 10
)

// gitReader fetches into a temporary folder, within the limits of a member.
type gitReader struct {
	slots *fair.Queue

	mu     sync.Mutex
	users  int
	dir    string
	remove func()
	idle   *time.Timer
	// commits are those that have been asked for in dir.
	commits map[string]bool
}

func newGitReader() *gitReader {
	return &gitReader{slots: fair.New(fair.Config{What: "fetches from git", Slots: fetchesAtOnce, SlowAfter: slowPoll})}
}

// withCache calls use with a folder, which is removed once nobody has used it for keepFetched.
func (r *gitReader) withCache(commit string, use func(dir string) error) error {
	dir, err := r.enter(commit)
	if err != nil {
		return err
	}
	defer r.leave()
	return use(dir)
}

func (r *gitReader) enter(commit string) (dir string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.commits) >= commitsPerCache && !r.commits[commit] {
		r.removeIfUnused()
	}
	if r.dir == "" {
		dir = filepath.Join(os.TempDir(), "tfstate-git-"+rand.Text())
		if r.remove, err = child.Scratch(dir); err != nil {
			return "", err
		}
		r.dir = dir
		r.commits = map[string]bool{}
		r.idle = time.AfterFunc(keepFetched, r.removeIfIdle)
	}
	r.users++
	r.commits[commit] = true
	return r.dir, nil
}

func (r *gitReader) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.users--
	r.idle.Reset(keepFetched)
}

func (r *gitReader) removeIfIdle() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.removeIfUnused()
}

// removeIfUnused takes a caller that holds the lock.
func (r *gitReader) removeIfUnused() {
	if r.users == 0 && r.dir != "" {
		r.idle.Stop()
		r.remove()
		r.dir = ""
	}
}

// inSlot calls fetch within the owner's share of the fetches.
func (r *gitReader) inSlot(ctx context.Context, owner string, fetch func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	held, release, err := r.slots.Acquire(ctx, fair.Request{Owner: owner, MaxWait: pollTimeout})
	if err != nil {
		return err
	}
	defer release()
	return fetch(held)
}

// resolve asks a repository which commit a ref is at.
func (r *gitReader) resolve(ctx context.Context, repo git.Repo) (commit string, err error) {
	if !git.MayBeShortCommit(repo.Ref) {
		return git.Client{}.Resolve(ctx, repo)
	}
	// What is fetched to find a short commit has no files, and so is of no use to anyone else.
	cache, err := os.MkdirTemp("", "tfstate-git")
	if err != nil {
		return "", err
	}
	defer func() { _ = os.RemoveAll(cache) }()
	err = r.inSlot(ctx, repo.URL, func(ctx context.Context) (err error) {
		commit, err = git.Client{Cache: cache, Small: true}.Resolve(ctx, repo)
		return err
	})
	return commit, err
}

// checkGitHost fails unless the setting git.allowed_hosts lets members and workers go to a repository's host.
func (s *Service) checkGitHost(address string) error {
	parsed, err := git.ParseURL(address)
	if err != nil || len(s.GitHosts) == 0 || parsed.Scheme == "file" || s.GitHosts.Allow(parsed) {
		return err
	}
	return problem.New(problem.Forbidden, "repositories and forges may not be at %.200q", parsed.Host).
		Hint("add it to git.allowed_hosts in the configuration of every member")
}

// resolveAllowed is what every poll goes through.
func (s *Service) resolveAllowed(ctx context.Context, repo git.Repo) (string, error) {
	if err := s.checkGitHost(repo.URL); err != nil {
		return "", err
	}
	return s.git.resolve(ctx, repo)
}

// openRepo returns a file's repository, with its credentials.
func (s *Service) openRepo(ctx context.Context, file gitFile) (repo git.Repo, err error) {
	repo = git.Repo{URL: file.Repo, Ref: file.Ref, HostKey: file.HostKey}
	err = s.checkGitHost(file.Repo)
	if err != nil || file.Credentials == "" {
		return repo, err
	}
	repo.Credentials, err = s.Secrets.ForServer(ctx, file.Credentials)
	return repo, err
}

// resolveIn returns the commit that a ref of a file's repository is at.
func (s *Service) resolveIn(ctx context.Context, file gitFile, ref string) (string, error) {
	file.Ref = ref
	repo, err := s.openRepo(ctx, file)
	if err != nil {
		return "", err
	}
	return s.git.resolve(ctx, repo)
}

func (s *Service) readCommit(ctx context.Context, file gitFile, commit string, read func(*git.Tree) error) error {
	repo, err := s.openRepo(ctx, file)
	if err != nil {
		return err
	}
	return s.git.inSlot(ctx, repo.URL, func(ctx context.Context) error {
		return s.git.withCache(commit, func(dir string) error {
			return git.Client{Cache: dir, Small: true}.ReadCommit(ctx, repo, commit, file.File, read)
		})
	})
}

// readFile returns the text of a chain file at a commit.
func (s *Service) readFile(ctx context.Context, file gitFile, commit string) (text string, err error) {
	err = s.readCommit(ctx, file, commit, func(files *git.Tree) (err error) {
		text, err = chain.ReadInCommit(files, file.File)
		return err
	})
	return text, err
}
