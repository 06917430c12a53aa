// Package protocol has the paths and the documents of the provider network mirror protocol and the module registry protocol.
// A member speaks both to engines that are run by hand, and package relay speaks both to those of a chain.
package protocol

import (
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// ParseProviderPath reads HOST/NAMESPACE/TYPE/FILE. The file is index.json, VERSION.json or an archive's usual name.
// The result has no Version for the first, and a Platform only for the last.
func ParseProviderPath(path string) (api.ArchiveID, error) {
	unknown := problem.New(problem.NotFound, "a provider mirror has nothing at %.200q", path)
	slash := strings.LastIndex(path, "/")
	id := api.ArchiveID{Name: strings.ToLower(path[:max(slash, 0)])}
	file := path[slash+1:]
	if api.IsEngine(id.Name) || api.CheckMirrorName(id.Name) != nil {
		return api.ArchiveID{}, unknown
	}
	if file == "index.json" {
		return id, nil
	}
	version, isJSON := strings.CutSuffix(file, ".json")
	if isJSON && api.CheckVersion(version) == nil {
		id.Version = version
		return id, nil
	}
	id.Version, id.Platform, _ = strings.Cut(strings.TrimSuffix(strings.TrimPrefix(file, id.Program()+"_"), ".zip"), "_")
	if id.Validate() != nil || id.FileName() != file {
		return api.ArchiveID{}, unknown
	}
	return id, nil
}

// ProviderIndex is index.json.
type ProviderIndex struct {
	Versions map[string]struct{} `json:"versions"`
}

// IndexOf lists the versions of the archives.
func IndexOf(archives []api.Archive) ProviderIndex {
	index := ProviderIndex{Versions: map[string]struct{}{}}
	for _, archive := range archives {
		index.Versions[archive.Version] = struct{}{}
	}
	return index
}

// ProviderRelease is VERSION.json.
type ProviderRelease struct {
	// Archives are by platform.
	Archives map[string]ProviderArchive `json:"archives"`
}

// ProviderArchive is one platform of a ProviderRelease.
type ProviderArchive struct {
	// URL is relative to the document.
	URL    string   `json:"url"`
	Hashes []string `json:"hashes,omitempty"`
}

// ReleaseOf lists the platforms of one version. Locate returns an archive's URL.
//
// It gives no zh hash. OpenTofu would write that into a new lock file, which would then look as if it held for all platforms.
func ReleaseOf(archives []api.Archive, version string, locate func(api.ArchiveID) string) ProviderRelease {
	release := ProviderRelease{Archives: map[string]ProviderArchive{}}
	for _, archive := range archives {
		if archive.Version != version {
			continue
		}
		listed := ProviderArchive{URL: locate(archive.ArchiveID)}
		if archive.H1 != "" {
			listed.Hashes = []string{archive.H1}
		}
		release.Archives[archive.Platform] = listed
	}
	return release
}

// The last parts of the paths of a module registry.
const (
	ModuleVersions = "versions"
	ModuleDownload = "download"
	// ModuleArchive tells the engines by its ending how to unpack it.
	ModuleArchive = "module.tar.gz"
)

// LocationHeader answers ModuleDownload, with the status 204. That is the only form that both engines take.
const LocationHeader = "X-Terraform-Get"

// ModulePath is what a request to a module registry asks for.
type ModulePath struct {
	api.PublishedParams
	// Part is ModuleVersions, ModuleDownload or ModuleArchive. The first has no Version.
	Part string
}

// ParseModulePath reads NAMESPACE/NAME/SYSTEM/versions, and NAMESPACE/NAME/SYSTEM/VERSION/PART.
func ParseModulePath(path string) (ModulePath, error) {
	parts := strings.Split(path, "/")
	asked := ModulePath{Part: parts[len(parts)-1]}
	switch {
	case len(parts) == 4 && asked.Part == ModuleVersions:
	case len(parts) == 5 && (asked.Part == ModuleDownload || asked.Part == ModuleArchive):
		asked.Version = parts[3]
	default:
		return ModulePath{}, problem.New(problem.NotFound, "a module registry has nothing at %.200q", path)
	}
	var err error
	asked.Name, err = api.ParseModuleName(strings.Join(parts[:3], "/"))
	return asked, err
}

// ModuleIndex answers ModuleVersions.
type ModuleIndex struct {
	Modules [1]struct {
		Versions []moduleVersion `json:"versions"`
	} `json:"modules"`
}

type moduleVersion struct {
	Version string `json:"version"`
}

// ModuleIndexOf lists the versions of one module. It fails if there are none.
func ModuleIndexOf(name string, versions []api.PublishedModule) (ModuleIndex, error) {
	var index ModuleIndex
	if len(versions) == 0 {
		return index, problem.New(problem.NotFound, "the module %s is not published", name).
			Hint("`tfstate module publish DIR %s VERSION` publishes it", name)
	}
	for _, published := range versions {
		index.Modules[0].Versions = append(index.Modules[0].Versions, moduleVersion{published.Version})
	}
	return index, nil
}
