package git

import (
	"bytes"
	"path"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"tfstate/internal/problem"
)

// Submodule returns the repository of the submodule in a folder. Declared is the content of .gitmodules.
// It reports false for one that `git clone --recurse-submodules` would not fetch.
func (r Repo) Submodule(declared []byte, dir string) (inner Repo, isFetched bool, err error) {
	settings := config.New()
	if err := config.NewDecoder(bytes.NewReader(declared)).Decode(settings); err != nil {
		return Repo{}, false, problem.New(problem.Invalid, ".gitmodules cannot be read: %w", err)
	}
	for _, section := range settings.Section("submodule").Subsections {
		if path.Clean(section.Option("path")) == dir && section.Option("update") != "none" {
			inner, err = r.beside(section.Option("url"))
			return inner, true, err
		}
	}
	return Repo{}, false, nil
}

// beside returns the repository at an address that this one names. Only the same server gets the same credentials.
func (r Repo) beside(address string) (Repo, error) {
	own, err := ParseURL(r.URL)
	if err != nil {
		return Repo{}, err
	}
	switch {
	case strings.HasPrefix(address, "./") || strings.HasPrefix(address, "../"):
		address = joinURL(r.URL, address)
	case path.IsAbs(address):
		address = "file://" + address
	}
	other, err := ParseURL(address)
	if err != nil {
		return Repo{}, err
	}
	if other.Scheme == "file" && own.Scheme != "file" {
		return Repo{}, problem.New(problem.Forbidden, "a repository on a server may not name one on this machine")
	}
	inner := Repo{URL: address}
	if other.Scheme == own.Scheme && other.Host == own.Host {
		inner.Credentials = r.Credentials
		inner.HostKey = r.HostKey
	}
	return inner, nil
}

// joinURL resolves a relative address as git does, also against USER@HOST:PATH.
func joinURL(base, relative string) string {
	pathStart := strings.Index(base, ":") + 1
	if hasScheme().MatchString(base) {
		afterScheme := pathStart + len("//")
		pathStart = afterScheme + strings.Index(base[afterScheme:]+"/", "/")
		return base[:pathStart] + path.Join("/", base[pathStart:], relative)
	}
	return base[:pathStart] + path.Join(base[pathStart:], relative)
}
