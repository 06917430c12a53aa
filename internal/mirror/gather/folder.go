package gather

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/host/textfile"
	"tfstate/internal/mirror/protocol"
	"tfstate/internal/problem"
)

// inFolder lists the providers in either layout of a filesystem mirror. With no platforms, it takes all.
func inFolder(dir string, platforms []string) ([]Wanted, error) {
	if _, err := os.ReadDir(dir); err != nil {
		return nil, textfile.Failure("folder", dir, err)
	}
	packed, err := packedIn(dir)
	if err != nil {
		return nil, err
	}
	all := slices.DeleteFunc(append(packed, unpackedIn(dir)...), func(w Wanted) bool {
		return len(platforms) > 0 && !slices.Contains(platforms, w.Platform)
	})
	if len(all) == 0 {
		return nil, problem.New(problem.Invalid, "%s has no provider%s", dir, forPlatforms(platforms)).
			Hint("name the folder that `terraform providers mirror` has filled, in which each is under HOST/NAMESPACE/TYPE")
	}
	return all, nil
}

func forPlatforms(platforms []string) string {
	if len(platforms) == 0 {
		return ""
	}
	return " for " + strings.Join(platforms, " or ")
}

func glob(dir, pattern string) []string {
	found, _ := fs.Glob(os.DirFS(dir), pattern) // Only a malformed pattern fails.
	return found
}

func packedIn(dir string) ([]Wanted, error) {
	var all []Wanted
	for _, name := range glob(dir, "*/*/*/terraform-provider-*.zip") {
		id, err := protocol.ParseProviderPath(name)
		if err != nil {
			return nil, problem.New(problem.Invalid, "cannot tell which provider %s is", filepath.Join(dir, name)).
				Hint("the name must be HOST/NAMESPACE/TYPE/terraform-provider-TYPE_VERSION_OS_ARCH.zip, and the host may have no port")
		}
		one := Wanted{ArchiveID: id, path: filepath.Join(dir, name)}
		one.expected, err = listedHashes(filepath.Join(dir, path.Dir(name), id.Version+".json"), id.Platform)
		if err != nil {
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}

// listedHashes reads the VERSION.json beside an archive, if there is one.
func listedHashes(file, platform string) ([]expectation, error) {
	text, err := textfile.Read("list of hashes", file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var release protocol.ProviderRelease
	if err := json.Unmarshal(text, &release); err != nil {
		return nil, problem.New(problem.Invalid, "%s is damaged: %w", file, err).Hint("make the folder again with `terraform providers mirror`")
	}
	hashes := release.Archives[platform].Hashes
	if len(hashes) == 0 {
		return nil, nil
	}
	return []expectation{{file: file, hashes: hashes}}, nil
}

func unpackedIn(dir string) []Wanted {
	var all []Wanted
	for _, name := range glob(dir, "*/*/*/*/*_*") {
		version := path.Dir(name)
		id := api.ArchiveID{Name: strings.ToLower(path.Dir(version)), Version: path.Base(version), Platform: path.Base(name)}
		// A plugin cache has links to the folders.
		folder, err := filepath.EvalSymlinks(filepath.Join(dir, name))
		if err == nil && id.Validate() == nil {
			all = append(all, Wanted{ArchiveID: id, path: folder, unpacked: true})
		}
	}
	return all
}
