package source

import (
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tfstate/internal/host/wait"
	"tfstate/internal/terraform/tree"
)

// localKey is the Whole.Key of the modules on this machine.
const localKey = "local"

// Checkout reads the local modules of one chain. It changes nothing on disk.
//
// Its tree has the paths of this machine, without their first slash. So every folder keeps its name, and modules
// from several repositories keep their distance. The tree holds each module's root in full, and whatever else the
// module is seen to use. All else that lies beside those is a link to the real thing.
type Checkout struct {
	// base is the chain file's folder.
	base      string
	chainFile string
	// private has the folders that tfstate itself writes to.
	private []string
	whole   *Whole

	mu      sync.Mutex
	modules moduleFolders
	places  []*Place
	// roots has the patterns of each root's ignore file.
	roots map[string]patterns
	// workTrees has the roots that are work trees, and those within them. It is filled by list.
	workTrees map[string]gitFolders
	// content has the files that have been read. The tree has these very bytes, so what runs is what was checked.
	content map[string][]byte
}

// NewCheckout is for the modules of a chain file. No tree will hold anything of the folders in private.
func NewCheckout(chainFile string, private ...string) *Checkout {
	c := &Checkout{base: treePath(filepath.Dir(chainFile)), modules: moduleFolders{}, roots: map[string]patterns{}, content: map[string][]byte{}}
	c.chainFile = path.Join(c.base, filepath.Base(chainFile))
	for _, dir := range private {
		if dir != "" {
			c.private = append(c.private, treePath(dir))
		}
	}
	c.whole = &Whole{Key: localKey, List: listOnce(c.list)}
	return c
}

// treePath returns the real path of a folder, without its first slash. The folder need not exist yet.
func treePath(dir string) string {
	dir, _ = filepath.Abs(dir)
	if linked, err := filepath.EvalSymlinks(dir); err == nil {
		return path.Join(".", linked)
	}
	return path.Join(treePath(filepath.Dir(dir)), filepath.Base(dir))
}

func listOnce(list func(context.Context) (Listing, error)) func(context.Context) (Listing, error) {
	var once wait.Once[Listing]
	return func(ctx context.Context) (Listing, error) { return once.Do(ctx, list) }
}

// Module reads the module at a path, which is absolute or relative to the chain file's folder.
// Each element of include is a further file or folder that it uses, relative to the module's folder.
func (c *Checkout) Module(modulePath string, include []string) (*Snapshot, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	from := c.base
	if strings.HasPrefix(toSlashes(modulePath), "/") {
		from = "."
	}
	dir, err := findModule(disk{}, from, modulePath)
	if err != nil {
		return nil, err
	}
	if root, found := c.rootOf(dir); found {
		c.roots[root] = readPatterns(filepath.Join("/", root, ignoreFile), root)
	}
	snapshot, content, err := place(filtered{fileSystem: disk{}, leavesOut: c.isIgnored}, c.base, from, modulePath, include)
	if err != nil {
		return nil, err
	}
	snapshot.Place.Whole = c.whole
	c.modules[dir] = true
	c.places = append(c.places, snapshot.Place)
	maps.Copy(c.content, content)
	return snapshot, nil
}

// rootOf returns the work tree that holds a module, or else the chain file's folder.
// A folder such as the home directory is never a root, since it holds far more than a project.
func (c *Checkout) rootOf(module string) (root string, found bool) {
	home, _ := os.UserHomeDir()
	isTooWide := func(dir string) bool {
		return dir == "." || tree.Within(treePath(os.TempDir()), dir) || (home != "" && tree.Within(treePath(home), dir))
	}
	for dir := module; dir != "."; dir = path.Dir(dir) {
		repository, isWorkTree := findGitFolders(dir)
		if !isWorkTree || isTooWide(dir) {
			continue
		}
		root, found = dir, true
		if !repository.isSubmodule() { // that is part of the work tree around it
			break
		}
	}
	if found {
		return root, true
	}
	return c.base, !isTooWide(c.base)
}

// isIgnored reports whether a file or folder is left out, unless a module names it.
func (c *Checkout) isIgnored(name string, isFolder bool) bool {
	if isFolder && (slices.Contains(c.private, name) || isDataDirectory(name)) {
		return true
	}
	for _, ignored := range c.roots {
		if ignored.match(name, isFolder) {
			return true
		}
	}
	return false
}

// isDataDirectory recognises that of any member. It holds the keys to every state.
func isDataDirectory(dir string) bool {
	_, err := os.Lstat(filepath.Join("/", dir, "etcd", "member", "wal"))
	return err == nil
}

// filtered hides from the list of a folder what is to be left out. The engine's own input stays.
type filtered struct {
	fileSystem
	leavesOut func(name string, isFolder bool) bool
}

func (f filtered) names(dir string) ([]string, error) {
	names, err := f.fileSystem.names(dir)
	return slices.DeleteFunc(names, func(name string) bool {
		found, _ := f.lstat(path.Join(dir, name))
		return !IsEngineInput(name) && f.leavesOut(path.Join(dir, name), found.kind == folder)
	}), err
}
