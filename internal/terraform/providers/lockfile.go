package providers

import (
	"fmt"
	"slices"
	"strings"

	"tfstate/internal/terraform/nesting"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
)

// lockFile is a module's .terraform.lock.hcl.
type lockFile struct {
	Providers []pin    `hcl:"provider,block"`
	Rest      hcl.Body `hcl:",remain"`
	// unreadable is set for a file that does not parse. It accepts no package, and the engine reports the mistake.
	unreadable bool
}

// pin is one provider block of a lock file.
type pin struct {
	Address string   `hcl:"address,label"`
	Version string   `hcl:"version"`
	Hashes  []string `hcl:"hashes,optional"`
	Rest    hcl.Body `hcl:",remain"`
}

func parseLockFile(content []byte) lockFile {
	file, err := decodeLockFile("", content)
	if err != nil {
		return lockFile{unreadable: true}
	}
	return file
}

func decodeLockFile(name string, content []byte) (file lockFile, err error) {
	if err := nesting.Check(content); err != nil {
		return file, fmt.Errorf("%s: %w", name, err)
	}
	parsed, diags := hclsyntax.ParseConfig(content, name, hcl.InitialPos)
	if diags.HasErrors() {
		return file, diags
	}
	if diags := gohcl.DecodeBody(parsed.Body, nil, &file); diags.HasErrors() {
		return file, diags
	}
	return file, nil
}

// Pinned is a provider in a lock file.
type Pinned struct {
	// Address is in lower case.
	Address, Version string
	Hashes           []string
}

// Pins returns the providers in a lock file. Its errors call the file by this name.
func Pins(name string, content []byte) ([]Pinned, error) {
	file, err := decodeLockFile(name, content)
	if err != nil {
		return nil, err
	}
	var pins []Pinned
	for _, p := range file.Providers {
		pins = append(pins, Pinned{Address: strings.ToLower(p.Address), Version: p.Version, Hashes: p.Hashes})
	}
	return pins, nil
}

// accepts reports whether the engine will take a cached package with this h1 hash. The zh hashes of a lock file are
// no help: they are those of archives, and the engine cannot check them against a folder.
func (f lockFile) accepts(address, h1 string) bool {
	if f.unreadable {
		return false
	}
	for _, pinned := range f.Providers {
		if strings.EqualFold(pinned.Address, address) && len(pinned.Hashes) > 0 && !slices.Contains(pinned.Hashes, h1) {
			return false
		}
	}
	return true
}

// versions returns the address and version of each pinned provider.
func (f lockFile) versions() []string {
	var versions []string
	for _, p := range f.Providers {
		versions = append(versions, p.Address+" "+p.Version)
	}
	return versions
}

// Without returns a lock file without the providers of these addresses.
func Without(content []byte, addresses []string) []byte {
	return rewrite(content, func(file *hclwrite.Body, provider *hclwrite.Block, address string) {
		if slices.Contains(addresses, address) {
			file.RemoveBlock(provider)
		}
	})
}

// ForAnyPlatform returns a lock file without the hashes that hold for one platform only.
// A registry gives zh hashes for all platforms. From a mirror, the engine has only that of the package that it installed.
func ForAnyPlatform(content []byte) []byte {
	fromRegistry := map[string]bool{}
	for _, pinned := range parseLockFile(content).Providers {
		fromRegistry[pinned.Address] = slices.ContainsFunc(pinned.Hashes, func(hash string) bool { return strings.HasPrefix(hash, "zh:") })
	}
	return rewrite(content, func(_ *hclwrite.Body, provider *hclwrite.Block, address string) {
		if !fromRegistry[address] {
			provider.Body().RemoveAttribute("hashes")
		}
	})
}

// rewrite calls change for each provider. It leaves a file that does not parse for the engine to report.
func rewrite(content []byte, change func(file *hclwrite.Body, provider *hclwrite.Block, address string)) []byte {
	if nesting.Check(content) != nil {
		return content
	}
	file, diags := hclwrite.ParseConfig(content, "", hcl.InitialPos)
	if diags.HasErrors() || len(content) == 0 {
		return content
	}
	for _, block := range file.Body().Blocks() {
		change(file.Body(), block, strings.Join(block.Labels(), ""))
	}
	return file.Bytes()
}
