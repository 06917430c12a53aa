package api

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

// The limits of a published module.
const (
	// MaxModule limits its archive, and MaxModuleUnpacked the files in that, in bytes.
	MaxModule         = 32 << 20
	MaxModuleUnpacked = 256 << 20
	MaxModuleFiles    = 10_000
	// MaxModuleDocs limits the JSON of its ModuleDocs, and MaxReadme each README in that, in bytes.
	MaxModuleDocs = 4 << 20
	MaxReadme     = 256 << 10
)

// AnyClusterHost stands, in the source of a module that a chain calls, for the cluster that runs the chain.
// The engines give it the same meaning for the host of a cloud block.
const AnyClusterHost = "localterraform.com"

var modulePattern = lazyregexp.New(`^([a-z0-9]([a-z0-9_-]{0,62}[a-z0-9])?/){2}[a-z0-9]{1,64}$`)

// ParseModuleName returns NAMESPACE/NAME/SYSTEM in lower case. It refuses what the engines would not take in a source.
func ParseModuleName(text string) (string, error) {
	name := strings.ToLower(text)
	if modulePattern().MatchString(name) {
		return name, nil
	}
	return "", problem.New(problem.Invalid, "%.200q is not a module's name", text).
		Hint("write NAMESPACE/NAME/SYSTEM, such as acme/network/vsphere; each has up to 64 letters and digits, and the first two may have - and _ inside")
}

// ParsePublished returns a name in lower case, and a version without the v that a tag would have.
func ParsePublished(name, version string) (id PublishedParams, err error) {
	id.Name, err = ParseModuleName(name)
	if err != nil {
		return id, err
	}
	id.Version = strings.TrimPrefix(version, "v")
	return id, CheckVersion(id.Version)
}

// NotPublished is the error for a version that the registry does not have.
func (p PublishedParams) NotPublished() error {
	return problem.New(problem.NotFound, "version %s of %s is not published", p.Version, p.Name).Hint("`tfstate module list` shows what is")
}

// SortPublished orders versions by their module's name, and then the newest first.
func SortPublished(all []PublishedModule) {
	slices.SortFunc(all, func(a, b PublishedModule) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), newestFirst(a.Version, b.Version))
	})
}

// PublishedModule is one version of a module in the registry.
type PublishedModule struct {
	// Name is NAMESPACE/NAME/SYSTEM.
	Name    string `json:"name"`
	Version string `json:"version"`
	// Size is that of the archive.
	Size  int64 `json:"size"`
	Files int   `json:"files"`
	// Digest covers the files' paths and content, and which of them are executable.
	Digest      string    `json:"digest"`
	Published   time.Time `json:"published"`
	PublishedBy string    `json:"published_by"`
	// Changed is set in the answer to a request that has published it.
	Changed bool `json:"changed,omitempty"`
}

// ModuleDocs is what a published module says about itself.
type ModuleDocs struct {
	// Folders has the module itself, whose path is ".", and the modules in its subfolders.
	Folders []ModuleFolder `json:"folders"`
}

// ModuleFolder describes the module in one folder.
type ModuleFolder struct {
	Path string `json:"path"`
	// Readme is Markdown.
	Readme  string         `json:"readme,omitempty"`
	Inputs  []ModuleInput  `json:"inputs,omitempty"`
	Outputs []ModuleOutput `json:"outputs,omitempty"`
}

// ModuleInput is a variable of a module.
type ModuleInput struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required,omitempty"`
	// Default is JSON. It is left out if the variable is sensitive.
	Default   string `json:"default,omitempty"`
	Sensitive bool   `json:"sensitive,omitempty"`
}

// ModuleOutput is an output of a module.
type ModuleOutput struct {
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	Sensitive   bool   `json:"sensitive,omitempty"`
}
