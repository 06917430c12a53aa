// Package tfconfig reads from a module's files what must be known before an engine is started.
// It refuses nothing, since the engine may know a syntax that this package does not. It lists what it could not read.
//
// Begin with [Read] and the [Config] that it returns. The blocks of a file are handled in reader.go.
package tfconfig

import (
	"crypto/sha256"
	"encoding/hex"
	"os"
	"path"
	"path/filepath"
	"slices"

	"tfstate/internal/host/textfile"
	"tfstate/internal/terraform/source"
)

// The names of the engines.
const (
	Terraform = "terraform"
	Tofu      = "tofu"
)

// Config describes a root module. Where a field says so, it also covers the local modules that this calls.
type Config struct {
	Variables map[string]Variable
	// Outputs says of each output whether it is marked as sensitive.
	Outputs map[string]bool
	// OutputDescriptions has those of the outputs that have one.
	OutputDescriptions map[string]string
	// Backend is nil if the module declares none.
	Backend *Backend
	// Providers are the provider types, such as "random", that it and its local modules seem to need.
	Providers []string
	// RequiredVersions are the constraints that it and its local modules put on the engine.
	RequiredVersions []RequiredVersion
	// InitDigest changes whenever something changes that init depends on, here or in a local module.
	InitDigest string
	// CallsModules is set if it has a module block.
	CallsModules bool
	// EarlyVariables is set if init, or reading a plan or a state, may need the variables.
	EarlyVariables bool
	// ReadsRemoteState is set if it or a local module uses terraform_remote_state.
	// It then depends on values that the chain file does not show.
	ReadsRemoteState bool
	// Encrypts is set if it has OpenTofu's encryption block.
	Encrypts bool
	// Manages is set if it may create something: it or a local module has a resource, or calls a remote module.
	Manages bool
	// KnowsItsPath is set if it or a local module uses abspath or path.cwd.
	// A plan may then hold the absolute path at which it was made.
	KnowsItsPath bool
	// ConstVariables is set if it has a variable with `const = true`, which Terraform needs in order to load it at all.
	ConstVariables bool
	// ReadsCluster is set if the address in a terraform_remote_state block looks like that of a state in tfstate.
	ReadsCluster bool
	// Workspace is the file and line of the first use of terraform.workspace, here or in a local module.
	Workspace string
	// Unread lists the files that were read only in part, or not at all. Any other field may then lack something.
	Unread []Unread
	// LastFile is the name of its configuration file that sorts last. An override file must sort after it to prevail.
	LastFile string

	callsUnknown   bool // it calls a remote module, or one whose source is computed
	hasProvisioner bool
}

// Complete reports whether all of the module's files could be read.
func (c *Config) Complete() bool { return len(c.Unread) == 0 }

// HasUnknownParts reports whether the module calls one that cannot be read here, or has a file that could not be read.
func (c *Config) HasUnknownParts() bool { return c.callsUnknown || !c.Complete() }

// MayReadRemoteState is ReadsRemoteState, but is also true if a part of the module is not known.
func (c *Config) MayReadRemoteState() bool {
	return c.ReadsRemoteState || c.HasUnknownParts()
}

// MayWriteFiles is false only if running the module cannot write a file, as it has no provider and no provisioner.
func (c *Config) MayWriteFiles() bool {
	return len(c.Providers) > 0 || c.hasProvisioner || c.HasUnknownParts()
}

// Backend is a backend or cloud block.
type Backend struct {
	// Type is "cloud" for a cloud block.
	Type string
	// Settings has the values of those attributes that are plain strings, and "" for the others.
	Settings map[string]string
	// Where is its file and line.
	Where string
}

// Blank reports whether the module leaves the choice of a state to whoever runs it.
// That is so if it has no backend block, or an empty http one.
func (b *Backend) Blank() bool { return b == nil || (b.Type == "http" && len(b.Settings) == 0) }

// LockFile is the name of the file that pins a module's providers.
const LockFile = ".terraform.lock.hcl"

// Read reads the module in folder dir of files, as the engine would.
func Read(files []source.File, dir, engine string) (*Config, error) {
	config := &Config{Variables: map[string]Variable{}, Outputs: map[string]bool{}, OutputDescriptions: map[string]string{}}
	r := &reader{config: config, files: files, rootDir: dir, engine: engine, digest: sha256.New(), seen: map[string]bool{}}
	r.readModule(dir)
	for _, file := range filesIn(files, dir) {
		name := path.Base(file.Path)
		if name == LockFile {
			r.digest.Write(file.Data)
		}
		if isAutoVars(name) {
			r.readAutoVars(file)
		}
	}
	slices.Sort(config.Providers)
	config.InitDigest = hex.EncodeToString(r.digest.Sum(nil))
	return config, nil
}

// ReadDir reads the module in a folder on disk, without the modules that it calls. It returns nil if the folder holds none.
func ReadDir(dir, engine string) (*Config, error) {
	files, err := loadFiles(dir, func(name string) bool {
		_, ending := splitConfigName(name)
		return ending != ""
	})
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return nil, nil
	}
	return Read(files, ".", engine)
}

// PresetsIn lists the variables that get a value from the tfvars files that are now in a folder on disk.
// It leaves out what it cannot read, which is for the engine to report.
func PresetsIn(dir string) []string {
	files, _ := loadFiles(dir, isAutoVars)
	var names []string
	for _, file := range files {
		body, _ := parse(file)
		names = append(names, assigned(body)...)
	}
	return names
}

// loadFiles reads the files with a wanted name that are directly in a folder on disk.
func loadFiles(dir string, wanted func(name string) bool) ([]source.File, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, textfile.Failure("folder", dir, err)
	}
	var files []source.File
	for _, entry := range entries {
		if !wanted(entry.Name()) {
			continue
		}
		name := filepath.Join(dir, entry.Name())
		info, err := os.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		data, err := os.ReadFile(name)
		if err != nil {
			return nil, textfile.Failure("file", name, err)
		}
		files = append(files, source.File{Path: entry.Name(), Data: data})
	}
	return files, nil
}
