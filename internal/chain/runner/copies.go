package runner

import (
	"context"
	"encoding/json"
	"path"
	"path/filepath"
	"slices"

	"tfstate/internal/chain"
	"tfstate/internal/host/wait"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tfconfig"
	"tfstate/internal/terraform/tree"
)

// The modules of one source run in one copy of it, each in its own folder. There are three exceptions:
//
//   - Two modules cannot run in one folder. The second gets a copy of just that folder, with links to the rest.
//   - A destroy runs in a copy of what was stored, since the source may have changed.
//   - A module in the old layout has a copy of its snapshot.

// workingCopy is where one job's engine runs.
type workingCopy struct {
	tree.Copy
	// dir is the module's folder in it.
	dir string
}

func (w workingCopy) moduleFolder() string { return filepath.Join(string(w.Copy), w.dir) }

// sourceCopy is a copy under treesRoot. The first job that needs it brings it up to date.
type sourceCopy = wait.Once[struct{}]

// assignCopies names each module's copy. The order of the file decides which module of a folder runs in the shared copy.
func (r *run) assignCopies(p *Prepared) {
	type folder struct{ source, dir string }
	taken := map[folder]bool{}
	for _, m := range p.Modules {
		place := p.Sources[m.Name].Place
		if place == nil {
			continue
		}
		r.looksAround = r.looksAround || p.MayReadAnywhere(m)
		key := place.Whole.Key
		r.copyNames[m.Name] = key
		if taken[folder{key, place.Dir}] {
			r.copyNames[m.Name] = key + "~" + m.Name
		}
		taken[folder{key, place.Dir}] = true
	}
}

// hasCopyOfItsOwn reports whether another module runs in this one's folder of the shared copy.
func (r *run) hasCopyOfItsOwn(p *Prepared, module string) bool {
	place := p.Sources[module].Place
	return place != nil && r.copyNames[module] != place.Whole.Key
}

// MayReadAnywhere reports whether a module may read files that it is not seen to use.
func (p *Prepared) MayReadAnywhere(m *chain.Module) bool {
	place := p.Sources[m.Name].Place
	return place == nil || !place.Contained || isGivenAPath(m, p.Wiring[m.Name])
}

// isGivenAPath reports whether the chain file or the user gives a module a value that may lead out of its folder.
// A hook may go anywhere.
func isGivenAPath(m *chain.Module, wiring chain.Wiring) bool {
	var values []json.RawMessage
	for _, binding := range wiring.Bindings {
		values = append(values, binding.Value)
	}
	return len(m.Hooks) > 0 || slices.ContainsFunc(inputTexts(values, m.Env, m.PlanArguments, m.ApplyArguments), source.MayLeadOutside)
}

// inputTexts returns all that a module is given, as text.
func inputTexts(values []json.RawMessage, env []chain.Env, arguments ...[]string) []string {
	texts := slices.Concat(arguments...)
	for _, value := range values {
		texts = append(texts, string(value))
	}
	for _, entry := range env {
		texts = append(texts, entry.Value)
	}
	return texts
}

func (r *run) copyNamed(name string) tree.Copy { return tree.Copy(filepath.Join(r.treesRoot(), name)) }

// workingCopy says where the job's engine runs. It need not exist yet.
func (j *job) workingCopy() workingCopy {
	place := j.snapshot.Place
	switch {
	case place == nil:
		return workingCopy{Copy: tree.Copy(j.oldLayoutDir(j.name)), dir: j.snapshot.Dir}
	case j.destroying:
		return workingCopy{Copy: tree.Copy(j.storedSourceDir(j.name)), dir: place.Dir}
	}
	return workingCopy{Copy: j.copyNamed(j.copyNames[j.name]), dir: place.Dir}
}

// writeSource brings the source in the job's working copy up to date.
func (j *job) writeSource(ctx context.Context) error {
	place := j.snapshot.Place
	if place == nil {
		return j.snapshot.Sync(ctx, j.workingCopy().Copy)
	}
	listing, err := place.Whole.List(ctx)
	if err != nil {
		return err
	}
	shared := j.copyNamed(place.Whole.Key)
	if j.destroying {
		return j.workingCopy().Sync(ctx, withLinksTo(shared, listing.Tree, isNewerInput), never)
	}
	whole := listing.WithBeside
	if !j.looksAround {
		whole = func() *tree.Tree { return listing.Tree }
	}
	if err := j.syncOnce(ctx, place.Whole.Key, whole); err != nil {
		return err
	}
	return j.syncOnce(ctx, j.copyNames[j.name], func() *tree.Tree {
		return withLinksTo(shared, onlyModules(listing.Tree, place), func(name string) bool { return isRunnersOwn(name) || isIn(name, place.Modules) })
	})
}

func never(string) bool { return false }

// syncOnce writes a copy's files, and then what the modules had written there when an approved plan was made.
func (r *run) syncOnce(ctx context.Context, name string, files func() *tree.Tree) error {
	r.mu.Lock()
	if r.copies[name] == nil {
		r.copies[name] = &sourceCopy{}
	}
	c := r.copies[name]
	r.mu.Unlock()

	_, err := c.Do(ctx, func(ctx context.Context) (done struct{}, err error) {
		written, isApproved := r.Approved.Written[name]
		// As in a checkout, a module may change a file for good. But the engine's input is always the source's.
		mayStay := func(file string) bool { return !isApproved && !r.Reinit && !source.IsEngineInput(file) }
		err = r.copyNamed(name).Sync(ctx, files(), mayStay)
		if err != nil || !isApproved {
			return done, err
		}
		return done, restoreWritten(ctx, r.copyNamed(name), written)
	})
	return err
}

// onlyModules keeps the folders of a module and of those that it calls. An engine resolves links to those, which would change path.module.
func onlyModules(files *tree.Tree, place *source.Place) *tree.Tree {
	return files.Filter(func(e tree.Entry) bool {
		isAbove := e.Mode.IsDir() && slices.ContainsFunc(place.Modules, func(dir string) bool { return tree.Within(dir, e.Path) })
		return isAbove || isIn(e.Path, place.Modules)
	})
}

func isIn(name string, folders []string) bool {
	return slices.ContainsFunc(folders, func(dir string) bool { return tree.Within(name, dir) })
}

// withLinksTo adds to a tree a link for all else that another copy has in the same folders.
func withLinksTo(other tree.Copy, files *tree.Tree, skip func(path string) bool) *tree.Tree {
	links := tree.LinksBeside(files, string(other), ".", skip)
	for _, e := range files.Entries {
		if e.Mode.IsDir() {
			links = append(links, tree.LinksBeside(files, string(other), e.Path, skip)...)
		}
	}
	return tree.Join(files, tree.New(links, nil))
}

// isNewerInput is for a destroy. It may use a file that modules have left on this machine, but no configuration that was not stored.
func isNewerInput(name string) bool { return source.IsEngineInput(name) || isRunnersOwn(name) }

// isRunnersOwn reports whether it is the runner or init that puts a file in a copy, and not a module.
func isRunnersOwn(name string) bool {
	base := path.Base(name)
	isInits := base == ".terraform" || base == tfconfig.LockFile
	return isInits || base == erroredFile || isRunnersFile(base)
}
