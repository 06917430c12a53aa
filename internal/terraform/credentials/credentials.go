// Package credentials edits the file in which `terraform login` and `tofu login` keep a token for each host.
// It keeps all that the file holds about other hosts, and every key that it does not know.
package credentials

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/net/idna"

	"tfstate/internal/host/disk"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

const fileName = "credentials.tfrc.json"

// Path returns the file that both programs read, and whether only tofu does.
// Once ~/.terraform.d exists, tofu ignores its folder under XDG_CONFIG_HOME. So that must not be made while tofu uses the other.
func Path() (path string, onlyTofu bool, err error) {
	home, err := os.UserHomeDir()
	if err != nil {
		return "", false, err
	}
	shared := filepath.Join(home, ".terraform.d")
	base := os.Getenv("XDG_CONFIG_HOME")
	tofus := filepath.Join(base, "opentofu")
	if !exists(shared) && base != "" && exists(tofus) {
		return filepath.Join(tofus, fileName), true, nil
	}
	return filepath.Join(shared, fileName), false, nil
}

func exists(path string) bool {
	_, err := os.Stat(path) //nolint:gosec // the user's own folder
	return err == nil
}

// Hosts returns the names under which the programs look up the tokens for these URLs. It leaves out what they cannot
// reach: plain HTTP, a path, and a name that they refuse, such as an IPv6 address. An entry for that would fail their every command.
func Hosts(servers []string) []string {
	var hosts []string
	for _, server := range servers {
		address, err := url.Parse(server)
		if err != nil || address.Scheme != "https" || address.Path != "" {
			continue
		}
		_, err = idna.Lookup.ToASCII(address.Hostname())
		host := normalHost(address.Host)
		if err == nil && !strings.Contains(host, "xn--") && !strings.Contains("."+host, "..") {
			hosts = append(hosts, host)
		}
	}
	return hosts
}

func normalHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }

type object = map[string]json.RawMessage

// File is a credentials file as it was read.
type File struct {
	path string
	top  object
	// hosts is what top has under "credentials".
	hosts map[string]object
}

// Read takes a missing or empty file for one without credentials.
func Read(path string) (*File, error) {
	text, err := textfile.Read("credentials file", path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	f := &File{path: path}
	if err := f.parse(text); err != nil {
		// The decoder's own error might quote a token.
		return nil, problem.New(problem.Invalid, "%s is not JSON as terraform and tofu write it, so it was left alone", path).
			Hint(`repair it or move it away; it should look like {"credentials": {"HOST": {"token": "…"}}}`)
	}
	if f.top == nil {
		f.top = object{}
	}
	if f.hosts == nil {
		f.hosts = map[string]object{}
	}
	return f, nil
}

func (f *File) parse(text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	if err := json.Unmarshal(text, &f.top); err != nil {
		return err
	}
	if f.top["credentials"] == nil {
		return nil
	}
	return json.Unmarshal(f.top["credentials"], &f.hosts)
}

// Set gives a host this token.
func (f *File) Set(host, token string) {
	entry := object{}
	for written, old := range f.hosts {
		if normalHost(written) == host {
			maps.Copy(entry, old)
			delete(f.hosts, written)
		}
	}
	entry["token"], _ = json.Marshal(token) // a string cannot fail
	f.hosts[host] = entry
}

// Forget removes a host's entry if it has this token, and reports whether it did. Another token is from a later login.
func (f *File) Forget(host, token string) bool {
	var stored string
	err := json.Unmarshal(f.hosts[host]["token"], &stored)
	if err != nil || stored != token {
		return false
	}
	delete(f.hosts, host)
	return true
}

// Save replaces the file.
func (f *File) Save() (err error) {
	f.top["credentials"], err = json.Marshal(f.hosts)
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(f.top, "", "  ")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	return disk.WriteSecret(f.path, append(text, '\n'))
}
