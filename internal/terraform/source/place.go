package source

import (
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"tfstate/internal/terraform/tree"
)

// Whole is the source that several modules may share: a commit, or the folders on this machine.
type Whole struct {
	// Key tells it from the other sources of a chain. It stays the same from one version to the next.
	Key string
	// List returns all of its files. It may be called once every module of the chain has been read.
	List func(context.Context) (Listing, error)
}

// Listing is the files of a whole source.
type Listing struct {
	*tree.Tree
	// Beside has links to what lies beside the source on this machine, for the modules that may look there.
	Beside []tree.Entry
	// MayStore reports whether an entry may leave this machine.
	MayStore func(tree.Entry) bool
	// Ignored names the files and folders that git ignores, and that stay on this machine. It is nil if the source is not on it.
	Ignored func() []string
	// Base is the deepest folder that holds all which may be stored.
	Base string
}

// WithBeside returns the tree along with the links to what lies beside it.
func (l Listing) WithBeside() *tree.Tree {
	return tree.Join(l.Tree, tree.New(slices.Clone(l.Beside), nil))
}

// Place is where a module is in its whole source. Its paths are those of the source's tree.
type Place struct {
	Whole *Whole
	Dir   string
	// Modules has Dir, and the folders of the local modules that it is seen to call.
	Modules []string
	// Reach has what the module is seen to use, in order: those folders, what their files name, and what is included.
	Reach []string
	// Contained is set if nothing suggests that the module reads more than that.
	Contained bool
	// Digest identifies the content of Reach, wherever that is. If Reach is large, it covers only the configuration.
	Digest string

	// top is the highest folder that the module's paths are seen to pass through.
	top string
}

// Used is Reach without the folders that only lead on to something in it.
func (p *Place) Used() []string {
	return slices.DeleteFunc(slices.Clone(p.Reach), func(name string) bool {
		next, _ := slices.BinarySearch(p.Reach, name+"/")
		leadsOn := next < len(p.Reach) && tree.Within(p.Reach[next], name)
		return leadsOn && !slices.Contains(p.Modules, name)
	})
}

// moved returns the place with each of its paths changed.
func (p *Place) moved(change func(string) string) *Place {
	changeAll := func(paths []string) (changed []string) {
		for _, name := range paths {
			changed = append(changed, change(name))
		}
		slices.Sort(changed)
		return slices.Compact(changed)
	}
	next := *p
	next.Dir = change(p.Dir)
	next.Modules = changeAll(p.Modules)
	next.Reach = changeAll(p.Reach)
	return &next
}

// Reaches reports whether the module is seen to use an entry.
func (p *Place) Reaches(e tree.Entry) bool {
	_, found := slices.BinarySearch(p.Reach, e.Path)
	return found
}

// smallReach is the most that is read to compute a digest. A module that reaches more does not count as contained.
var smallReach = tree.Limit{Entries: 5000, Bytes: 32 << 20}

// place finds a module, and what it is seen to use. Unlike collect, it leaves to the engine whatever it cannot follow.
// It also returns the content of the files that it has read, by their paths.
func place(files fileSystem, base, from, modulePath string, include []string) (*Snapshot, map[string][]byte, error) {
	seen := &recorder{fileSystem: files, paths: map[string]bool{}}
	c := newCollector(seen)
	c.base = base
	c.lenient = true
	if err := c.list(from, modulePath, include); err != nil {
		return nil, nil, err
	}
	if smallReach.Exceeded(len(c.files), c.listedSize) {
		c.incomplete = true
		maps.DeleteFunc(c.files, func(name string, _ entry) bool { return !IsEngineInput(name) })
	}
	snapshot, err := c.buildSnapshot()
	if err != nil {
		return nil, nil, err
	}
	modules := slices.Sorted(maps.Values(c.scanned))
	for _, dir := range modules {
		seen.paths[dir] = true
	}
	snapshot.Place = &Place{
		Dir:       c.module,
		Modules:   slices.Compact(modules),
		Reach:     slices.DeleteFunc(slices.Sorted(maps.Keys(seen.paths)), excluded),
		Contained: c.isContained(),
		Digest:    snapshot.Digest(),
		top:       c.root,
	}
	content := map[string][]byte{}
	for name, data := range c.content {
		content[c.files[name].path] = data
	}
	return snapshot, content, nil
}

// recorder notes each path that is found. Together they are all that a collector needs, with the links on its way.
type recorder struct {
	fileSystem
	paths map[string]bool
}

func (r *recorder) lstat(name string) (entry, error) {
	found, err := r.fileSystem.lstat(name)
	if err == nil {
		r.paths[name] = true
	}
	return found, err
}

// IsEngineInput reports whether an engine may read a file of this name as configuration, variables or locked versions.
func IsEngineInput(file string) bool {
	name := path.Base(file)
	return isConfig(name) || strings.Contains(name, ".tfvars") || name == ".terraform.lock.hcl"
}

// IsScratch reports whether a file or folder of this name is git's own or an engine's own, wherever it is.
func IsScratch(file string) bool {
	return slices.Contains([]string{".git", ".terraform", ".terragrunt-cache"}, strings.ToLower(path.Base(file)))
}

// moduleFolders has the folders in which the engine is going to run.
type moduleFolders map[string]bool

// leavesOut reports whether the tree does without an entry. A state in a module's own folder would be taken for its state.
func (m moduleFolders) leavesOut(name string) bool {
	return IsScratch(name) || (m[path.Dir(name)] && excluded(path.Base(name)))
}
