package runner

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tree"
)

// A plan may count on files that it has built, or that an earlier module has written. So those are stored with the plans.

// writtenLimit is the most that the modules may have written to one copy, if their plans are to be stored.
var writtenLimit = tree.Limit{Entries: 100_000, Bytes: 256 << 20}

// writtenNote is the note of the packed tree that has those files.
type writtenNote struct {
	Removed []string `json:"removed,omitempty"`
}

func isNotModules(name string) bool { return isRunnersOwn(name) || source.IsScratch(name) }

// saveRest gives Runner.SaveRest the settled modules and what is in the copies besides the source, if any plan has been saved.
// It must be called once all jobs have ended.
func (r *run) saveRest(ctx context.Context) error {
	if r.SaveRest == nil || !r.savedPlan.Load() {
		return nil
	}
	written := map[string][]byte{}
	maps.Copy(written, r.Approved.Written) // a copy that this run has not used is as the run before left it
	for name := range r.copies {
		packed, err := r.packWritten(ctx, r.copyNamed(name))
		if err != nil {
			return err
		}
		written[name] = packed
	}
	r.SaveRest(Plans{Settled: slices.Sorted(slices.Values(r.settled)), Written: written})
	return nil
}

func (r *run) packWritten(ctx context.Context, in tree.Copy) ([]byte, error) {
	changes, err := in.Changes(ctx, isNotModules)
	if err != nil {
		return nil, err
	}
	return r.packChanges(ctx, changes, string(in))
}

// packChanges takes the folder that they were made in, for a message.
func (r *run) packChanges(ctx context.Context, changes tree.Changes, dir string) ([]byte, error) {
	const what = "the plan cannot be stored: what the modules have written"
	if err := writtenLimit.Check(what, changes.Written.Entries, func(name string) string { return name }); err != nil {
		return nil, err.Hint("have them build outside the source, or delete what is no longer needed from %s", dir)
	}
	packed, err := tree.Pack(ctx, changes.Written, writtenNote{Removed: changes.Removed}, r.scratchRoot())
	if err != nil {
		return nil, err
	}
	defer packed.Close()
	return append([]byte(nil), packed...), nil
}

// restoreWritten makes a copy that has just been synced the same as the one in which the plans were made.
func restoreWritten(ctx context.Context, to tree.Copy, packed []byte) error {
	files, note, err := tree.Open[writtenNote](ctx, tree.RangesOf(packed))
	if err != nil {
		return err
	}
	// What earlier runs have left on this machine was not there when the plan was made. A state is never removed.
	leftOver, err := to.Changes(ctx, func(name string) bool { return isNotModules(name) || strings.Contains(path.Base(name), ".tfstate") })
	if err != nil {
		return err
	}
	removed := note.Removed
	for _, e := range leftOver.Written.Entries {
		if _, wasThere := files.Find(e.Path); !wasThere {
			removed = append(removed, e.Path)
		}
	}
	slices.Sort(removed)
	return to.Restore(ctx, tree.Changes{Written: files, Removed: removed})
}

// packDataDir returns what has been written under .terraform since the init, or nil.
// That is where path.module leads in a module from a registry or from git, and the init before an apply empties it.
func (j *job) packDataDir(ctx context.Context) ([]byte, error) {
	written, err := j.writtenSinceInit(ctx)
	if err != nil || len(written.Entries) == 0 {
		return nil, err
	}
	return j.packChanges(ctx, tree.Changes{Written: written}, j.dataDir())
}

func (j *job) writtenSinceInit(ctx context.Context) (*tree.Tree, error) {
	note, err := os.Stat(j.notePath(j.name)) // An init ends by writing that.
	if err != nil {
		return nil, err
	}
	return tree.WrittenSince(ctx, j.dataDir(), note.ModTime(), isInitsOwn)
}

// dataDirIsTooFull reports whether earlier runs have left more under .terraform than could be stored with a plan.
func (j *job) dataDirIsTooFull(ctx context.Context) bool {
	if j.SavePlan == nil {
		return false
	}
	written, err := j.writtenSinceInit(ctx)
	return err == nil && (written.Size() > writtenLimit.Bytes || len(written.Entries) > writtenLimit.Entries)
}

// isInitsOwn takes a path under .terraform.
func isInitsOwn(name string) bool {
	return slices.Contains([]string{"providers", "plugins", "environment", "modules/modules.json", engine.BackendFile}, name) || source.IsScratch(name)
}

// restoreDataDir undoes packDataDir. It must follow the init.
func (j *job) restoreDataDir(ctx context.Context, packed []byte) error {
	if packed == nil {
		return nil
	}
	files, _, err := tree.Open[writtenNote](ctx, tree.RangesOf(packed))
	if err != nil {
		return err
	}
	own := j.workingCopy()
	return own.Restore(ctx, tree.Changes{Written: files.Moved(".", path.Join(own.dir, ".terraform"))})
}
