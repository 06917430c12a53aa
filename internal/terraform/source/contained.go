package source

import (
	"bytes"
	"path"

	"tfstate/internal/host/lazyregexp"
)

// A module always runs in its whole source. Whether it is contained decides only whether --changed may skip it,
// and whether less than the whole source is stored for its destroy. In doubt, it is not.

var (
	// plainPath is a whole string that names a place through "..", with nothing left to compute.
	plainPath = lazyregexp.New(`"(?:\$\{path\.module\}/)?(\.\./[^"$%*?{[\\\n]*)"`)
	// leadsOutside is what else can make a path that leaves a folder, or start a program that looks around by itself.
	leadsOutside = lazyregexp.New(`(^|[^.\w])\.\.($|[^.\w])|\b(dirname|abspath|path\.cwd)\b|"external"|\bwhen\W+destroy\b`)
)

// MayLeadOutside reports whether a value that a module is given may be a path that leaves the module's folder.
func MayLeadOutside(value string) bool { return leadsOutside().MatchString(value) }

// isContained is for a collector that has read all of its files.
func (c *collector) isContained() bool {
	if c.incomplete {
		return false
	}
	for file, data := range c.content {
		// The engine follows no path in a document, in a binary file, or in the settings of Terragrunt.
		isInert := path.Ext(file) == ".md" || path.Base(file) == "terragrunt.hcl" || bytes.IndexByte(data, 0) >= 0
		if !isInert && leadsOutside().Match(c.withoutKnownPaths(file, data)) {
			return false
		}
	}
	return true
}

// withoutKnownPaths blanks out the plain paths that name a file or a module which has been collected.
// Any other folder may be one that an earlier module writes to.
func (c *collector) withoutKnownPaths(file string, data []byte) []byte {
	if !isConfig(path.Base(file)) {
		return data
	}
	dir := path.Dir(file)
	// Terraform loads no configuration from the other folders.
	if _, isModule := c.scanned[dir]; !isModule {
		return nil
	}
	return plainPath().ReplaceAllFunc(data, func(text []byte) []byte {
		named := path.Join(dir, string(plainPath().FindSubmatch(text)[1]))
		_, isFile := c.files[named]
		_, isCalled := c.scanned[named]
		if isFile || isCalled {
			return nil
		}
		return text
	})
}
