package modules

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/tree"
)

// contents sums up a module's archive.
type contents struct {
	files  int
	digest string
}

// inspect reads a tar.gz file to its end. It fails for whatever should not be unpacked on a worker, or not be published.
func inspect(archive io.Reader) (contents, error) {
	unzipped, err := gzip.NewReader(archive)
	if err != nil {
		return contents{}, notAnArchive(err)
	}
	// The headers count too, since an archive may consist of nothing else.
	limited := &io.LimitedReader{R: unzipped, N: api.MaxModuleUnpacked + api.MaxModuleFiles*(4<<10)}
	lines, err := readEntries(tar.NewReader(limited))
	if err == nil {
		_, err = io.Copy(io.Discard, limited) // The checksum is at the end.
	}
	if limited.N == 0 {
		return contents{}, tooLarge()
	}
	if err != nil {
		return contents{}, notAnArchive(err)
	}
	names := slices.Sorted(maps.Keys(lines))
	if err := checkLayout(names); err != nil {
		return contents{}, err
	}
	digest := sha256.New()
	for _, name := range names {
		digest.Write([]byte(lines[name]))
	}
	return contents{files: len(names), digest: hex.EncodeToString(digest.Sum(nil))}, nil
}

// readEntries returns each file's line of the digest, by its path.
func readEntries(entries *tar.Reader) (map[string]string, error) {
	lines := map[string]string{}
	var size int64
	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return lines, nil
		}
		if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeXGlobalHeader { // git archive writes one
			continue
		}
		name := strings.TrimSuffix(strings.TrimPrefix(header.Name, "./"), "/")
		if header.Typeflag == tar.TypeDir && (name == "" || fs.ValidPath(name)) {
			continue
		}
		if err := checkEntry(name, header, lines[name] != ""); err != nil {
			return nil, err
		}
		size += min(header.Size, api.MaxModuleUnpacked+1)
		if len(lines) == api.MaxModuleFiles || size > api.MaxModuleUnpacked {
			return nil, tooLarge()
		}
		sum := sha256.New()
		if _, err := io.CopyN(sum, entries, header.Size); err != nil {
			return nil, err
		}
		lines[name] = fmt.Sprintf("%x %t %q\n", sum.Sum(nil), header.Mode&0o100 != 0, name)
	}
}

func checkEntry(name string, header *tar.Header, seen bool) error {
	switch {
	case !fs.ValidPath(name) || name == "." || len(name) > tree.MaxPath || strings.Contains(name, `\`) || seen:
		return problem.New(problem.Invalid, "%.200q cannot be the path of a file in a module", header.Name).
			Hint("each file has a relative path of its own, in UTF-8 and without a backslash")
	case header.Typeflag != tar.TypeReg:
		return problem.New(problem.Invalid, "%.200q is not a plain file, and the engines unpack nothing else", name)
	case slices.ContainsFunc(strings.Split(name, "/"), isNeverPublished):
		return problem.New(problem.Invalid, "the module holds %.200q, which is never published", name).
			Hint("`tfstate module publish` leaves out states, .terraform and .git")
	}
	return nil
}

// isNeverPublished reports whether a file or a folder of this name may hold a state, or other secrets.
func isNeverPublished(name string) bool {
	name = strings.ToLower(name)
	isState := strings.HasSuffix(name, ".tfstate") || strings.Contains(name, ".tfstate.")
	return isState || name == ".terraform" || name == ".git"
}

func checkLayout(names []string) error {
	for _, name := range names {
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			if _, isFile := slices.BinarySearch(names, dir); isFile {
				return problem.New(problem.Invalid, "%.200q is both a file and a folder", dir)
			}
		}
	}
	if !slices.ContainsFunc(names, isConfig) {
		return problem.New(problem.Invalid, "the module has no .tf or .tofu file")
	}
	return nil
}

func isConfig(name string) bool {
	ending := path.Ext(strings.TrimSuffix(name, ".json"))
	return ending == ".tf" || ending == ".tofu"
}

// notAnArchive leaves an error as it is if that has a kind already.
func notAnArchive(err error) error {
	if _, known := errors.AsType[*problem.Error](err); known {
		return err
	}
	return problem.New(problem.Invalid, "the module is not a sound tar.gz file: %w", err)
}

func tooLarge() *problem.Error {
	return problem.New(problem.TooLarge, "a module may have at most %d files, of %s together and %s when compressed",
		api.MaxModuleFiles, problem.Size(api.MaxModuleUnpacked), problem.Size(api.MaxModule)).
		Hint("list what it does not need in .terraformignore")
}
