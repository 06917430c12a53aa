package runner

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tree"
)

// A module's source is stored with its record, so that it can be destroyed anywhere, and after the repository is gone.

// sourceToStore returns the module's stored source if the record needs a new one, and sets the record's digest of it.
// The caller calls release when it has uploaded that.
func (j *job) sourceToStore(ctx context.Context, stored api.AppliedModule, progress string) (content []byte, release func(), err error) {
	release = func() {}
	if j.destroying {
		return nil, release, nil
	}
	if j.snapshot.Place == nil {
		j.record.SourceDigest = j.snapshot.Digest()
		if stored.SourceDigest == j.record.SourceDigest {
			return nil, release, nil
		}
		return j.snapshot.Pack(), release, nil
	}
	// A change elsewhere in the source is no reason to store it again, unless the module is about to be applied with that.
	j.record.SourceDigest = stored.SourceDigest
	if stored.Fingerprint == j.record.Fingerprint && progress != api.ProgressBegun {
		return nil, release, nil
	}
	packed, err := j.packSource(ctx)
	if err != nil {
		return nil, release, err
	}
	j.record.SourceDigest = newLayoutDigest(packed)
	if stored.SourceDigest == j.record.SourceDigest {
		return nil, packed.Close, nil
	}
	return packed, packed.Close, nil
}

func newLayoutDigest(packed tree.Packed) string {
	return fmt.Sprintf("%s%x", api.NewLayoutPrefix, sha256.Sum256(packed))
}

// packSource packs the files that the module may read, as they are now in its copy.
func (j *job) packSource(ctx context.Context) (tree.Packed, error) {
	place := j.snapshot.Place
	listing, err := place.Whole.List(ctx)
	if err != nil {
		return nil, err
	}
	own := j.workingCopy()
	shared := j.copyNamed(place.Whole.Key)
	ownFiles, err := filesIn(ctx, own.Copy, listing, func(e tree.Entry) bool { return isIn(e.Path, place.Modules) }, place.Modules...)
	if err != nil {
		return nil, err
	}
	modules := map[string]*source.Snapshot{j.name: {Dir: j.snapshot.Dir, Files: j.snapshot.Files, Place: place}}
	if !j.isContained() {
		all, err := filesIn(ctx, shared, listing, func(tree.Entry) bool { return true }, ".")
		if err != nil {
			return nil, err
		}
		packed, err := source.PackTree(ctx, modules, tree.Join(ownFiles, all), j.scratchRoot())
		if problem.KindOf(err) != problem.TooLarge {
			return packed, err
		}
		j.warn(j.name, "only the files that it is seen to use are stored for its destroy, since %s\nhint: %s", err, problem.HintOf(err))
	}
	reached, err := filesIn(ctx, shared, listing, place.Reaches)
	if err != nil {
		return nil, err
	}
	return source.PackTree(ctx, modules, tree.Join(ownFiles, reached), j.scratchRoot())
}

// filesIn returns the wanted files of the source that may be stored, and what modules have written under some folders of a copy.
func filesIn(ctx context.Context, in tree.Copy, listing source.Listing, wanted func(tree.Entry) bool, folders ...string) (*tree.Tree, error) {
	ofSource := listing.Filter(func(e tree.Entry) bool { return wanted(e) && listing.MayStore(e) })
	ofSource.Read = tree.ReadFrom(string(in))
	if len(folders) == 0 {
		return ofSource, nil
	}
	changes, err := in.Changes(ctx, func(name string) bool {
		leadsThere := slices.ContainsFunc(folders, func(dir string) bool { return tree.Within(name, dir) || tree.Within(dir, name) })
		return !leadsThere || isNotModules(name)
	})
	if err != nil {
		return nil, err
	}
	// A file that may not be stored stays so if a module changes it.
	changes.Written = changes.Written.Filter(func(e tree.Entry) bool {
		original, isOfSource := listing.Find(e.Path)
		return !isOfSource || listing.MayStore(original)
	})
	// A module may have put a file or a link in the place of a folder.
	replaced := changes.Written.Filter(func(e tree.Entry) bool { return !e.Mode.IsDir() && len(ofSource.Under(e.Path)) > 0 })
	ofSource = ofSource.Filter(func(e tree.Entry) bool {
		return !slices.ContainsFunc(replaced.Entries, func(above tree.Entry) bool { return tree.Within(e.Path, above.Path) })
	})
	return tree.Join(changes.Written, ofSource), nil
}

// isContained reports whether nothing in the module's files or inputs suggests that it reads more than it is seen to use.
func (j *job) isContained() bool {
	if !j.snapshot.Place.Contained || len(j.inputs.Hooks) > 0 {
		return false
	}
	texts := inputTexts(slices.Collect(maps.Values(j.values)), j.inputs.Env, j.inputs.PlanArguments, j.inputs.ApplyArguments)
	return !slices.ContainsFunc(texts, func(text string) bool {
		return source.MayLeadOutside(text) || strings.Contains(text, j.treesRoot())
	})
}

// loadSource returns the source that is stored with the module's record.
func (j *job) loadSource(ctx context.Context) (*source.Snapshot, error) {
	params := api.ModulePartParams{InstanceID: j.id, Module: j.storedName(j.name), Part: api.PartSource}
	modules, err := source.OpenTree(ctx, RangesOf(j.Client, api.GetModulePart, func(part api.ByteRange) api.ModulePartParams {
		ranged := params
		ranged.ByteRange = part
		return ranged
	}))
	if errors.Is(err, tree.ErrNotATree) {
		packed, err := j.downloadPart(ctx, j.name, api.PartSource)
		if err != nil {
			return nil, err
		}
		return source.Unpack(packed)
	}
	if err != nil {
		return nil, err
	}
	// The one module in it may have been renamed since.
	stored := slices.Collect(maps.Values(modules))
	if len(stored) != 1 {
		return nil, problem.New(problem.Invalid, "its stored source is not that of one module").Hint("apply it again")
	}
	return stored[0], nil
}

// RangesOf reads parts of an upload through an operation. Params returns the parameters that ask for one part.
func RangesOf[Params any](c *client.Client, op api.Operation[Params, api.Bytes], params func(api.ByteRange) Params) tree.Ranges {
	return func(ctx context.Context, offset, size int64, receive func(io.Reader) error) error {
		wanted := api.ByteRange{Offset: uint64(max(offset, 0)), Length: uint64(max(size, 0))}
		return client.Stream(ctx, c, op, params(wanted), func(resp *http.Response) error {
			// A member of the first release knows no ranges, and sends all.
			if resp.Header.Get(api.OffsetHeader) == "" {
				if _, err := io.CopyN(io.Discard, resp.Body, offset); err != nil {
					return err
				}
			}
			return receive(io.LimitReader(resp.Body, size))
		})
	}
}
