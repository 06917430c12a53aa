package source

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	"tfstate/internal/terraform/source/git"
	"tfstate/internal/terraform/tree"
)

// Commit reads the modules of one commit, with its submodules. Its tree has the folder that `git clone` would make.
type Commit struct {
	// files has the paths of the repository.
	files *listedFiles
	name  string
	// gitFolders is as in listedCommit.
	gitFolders map[string]map[string][]byte
	ignored    patterns
	whole      *Whole
	describe   func(path string) string

	mu      sync.Mutex
	modules moduleFolders
	reached map[string]bool
}

// Open fetches a commit that Resolve returned, and lists its files. Path is the folder that an error is to name.
// Key becomes the Whole.Key.
func (g Git) Open(ctx context.Context, repo git.Repo, commit, path, key string) (*Commit, error) {
	listed, err := g.listCommit(ctx, repo, commit, path, 0)
	if err != nil {
		return nil, err
	}
	return newCommit(ctx, listed, cloneName(repo.URL), key, func(path string) string { return repo.Describe(commit, path) }), nil
}

// newCommit takes the name of the folder that is to hold the files.
func newCommit(ctx context.Context, listed listedCommit, name, key string, describe func(path string) string) *Commit {
	c := &Commit{
		files:      &listedFiles{ctx: ctx, tree: listed.Tree, content: map[string][]byte{}},
		name:       name,
		gitFolders: listed.gitFolders,
		ignored:    listed.ignored,
		describe:   describe,
		modules:    moduleFolders{},
		reached:    map[string]bool{},
	}
	c.whole = &Whole{Key: key, List: listOnce(c.list)}
	return c
}

// cloneName is the name of the folder that `git clone` makes.
func cloneName(url string) string {
	url = strings.TrimSuffix(strings.TrimRight(url, "/"), "/.git")
	name := strings.TrimSuffix(url[strings.LastIndexAny(url, "/:")+1:], ".git")
	if !validPath(name) {
		return "repository"
	}
	return name
}

// Module reads the module at a path of the repository.
// Each element of include is a further file or folder that it uses, relative to the module's folder.
func (c *Commit) Module(modulePath string, include []string) (*Snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	snapshot, _, err := place(filtered{fileSystem: c.files, leavesOut: c.ignored.match}, ".", ".", modulePath, include)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.describe(modulePath), err)
	}
	c.modules[snapshot.Place.Dir] = true
	for _, name := range snapshot.Place.Reach {
		c.reached[name] = true
	}
	snapshot.Place = snapshot.Place.moved(func(name string) string { return path.Join(c.name, name) })
	snapshot.Place.Whole = c.whole
	return snapshot, nil
}

func (c *Commit) list(context.Context) (Listing, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	leftOut := map[string]bool{}
	kept := c.files.tree.Filter(func(e tree.Entry) bool {
		ignored := !c.reached[e.Path] && c.ignored.match(e.Path, e.Mode.IsDir())
		leftOut[e.Path] = leftOut[path.Dir(e.Path)] || c.modules.leavesOut(e.Path)
		return !ignored && !leftOut[e.Path]
	})
	if err := tree.CopyLimit.Check(c.describe("."), kept.Entries, c.files.show); err != nil {
		return Listing{}, err.Hint(tooLargeHint)
	}
	root := tree.New([]tree.Entry{{Path: c.name, Mode: fs.ModeDir | 0o755}}, nil)
	parts := []*tree.Tree{root, kept.Moved(".", c.name)}
	for dir, content := range c.gitFolders {
		parts = append(parts, gitFolderAt(path.Join(c.name, dir), content))
	}
	return Listing{
		Tree:     tree.Join(parts...),
		MayStore: func(e tree.Entry) bool { return !inGitFolder(e.Path) },
		Base:     c.name,
	}, nil
}

// listedFiles is a tree as a fileSystem.
type listedFiles struct {
	ctx     context.Context
	tree    *tree.Tree
	content map[string][]byte
}

func (*listedFiles) confined() bool { return true }

func (*listedFiles) show(name string) string { return name }

func (l *listedFiles) lstat(name string) (entry, error) {
	e, found := l.tree.Find(name)
	switch {
	case name == "." || e.Mode.IsDir():
		return entry{path: name, kind: folder}, nil
	case !found:
		return entry{}, fs.ErrNotExist
	case e.IsLink():
		return entry{path: name, kind: symlink}, nil
	}
	return entry{path: name, kind: regular, size: e.Size, executable: e.Mode&0o100 != 0}, nil
}

func (l *listedFiles) children(dir string) (children []tree.Entry) {
	for _, e := range l.tree.Under(dir) {
		if path.Dir(e.Path) == dir {
			children = append(children, e)
		}
	}
	return children
}

func (l *listedFiles) names(dir string) (names []string, err error) {
	for _, e := range l.children(dir) {
		names = append(names, path.Base(e.Path))
	}
	return names, nil
}

func (l *listedFiles) link(name string) (string, error) {
	e, _ := l.tree.Find(name)
	return e.Version, nil
}

// read also reads the small files beside this one, since opening the repository costs more than they do.
func (l *listedFiles) read(name string, _ int64) ([]byte, error) {
	const small = 16 << 10
	if data, found := l.content[name]; found {
		return data, nil
	}
	var wanted []tree.Entry
	for _, e := range l.children(path.Dir(name)) {
		if e.Path == name || (e.Mode.IsRegular() && e.Size < small && len(wanted) < smallReach.Entries) {
			wanted = append(wanted, e)
		}
	}
	err := l.tree.Read(l.ctx, wanted, func(e tree.Entry, content io.Reader) (err error) {
		l.content[e.Path], err = io.ReadAll(content)
		return err
	})
	return l.content[name], err
}
