// Package profile is the file in which `tfstate login` saves a server, its authority and a token for the other commands.
package profile

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"tfstate/internal/client"
	"tfstate/internal/host/disk"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

const (
	fileName = "profile.json"
	// authorityName is a copy of the profile's authority, for other programs.
	authorityName = "ca.pem"
)

// Profile is one login. The zero value stands for none.
type Profile struct {
	Servers []string `json:"servers"`
	// Token is empty for a server whose authentication is off.
	Token string `json:"token"`
	// Authority is in PEM. It is empty if the machine's own authorities do.
	Authority string `json:"authority,omitempty"`
}

// Exists reports whether someone has logged in.
func (p Profile) Exists() bool { return len(p.Servers) > 0 }

// Covers reports whether all these servers are the profile's. Only then may its token be sent to them.
func (p Profile) Covers(servers []string) bool {
	isOther := func(server string) bool { return !slices.Contains(p.Servers, server) }
	return p.Exists() && !slices.ContainsFunc(servers, isOther)
}

// Dir is the folder of the profile, or "" if the user has no home directory.
func Dir() string {
	if base := os.Getenv("XDG_CONFIG_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "tfstate")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".config", "tfstate")
}

// File is the path of the profile.
func File() string { return filepath.Join(Dir(), fileName) }

// AuthorityFile is the path of the copy of its authority.
func AuthorityFile() string { return filepath.Join(Dir(), authorityName) }

// Load returns the zero Profile if there is none. Under sudo, HOME may be another user's, whose profile counts as none.
func Load() (Profile, error) {
	if Dir() == "" {
		return Profile{}, nil
	}
	_, err := os.Stat(File())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR) {
		return Profile{}, nil
	}
	text, err := textfile.Read("profile", File())
	if err != nil {
		return Profile{}, err
	}
	// The decoder's own error might quote the token.
	damaged := problem.New(problem.Invalid, "profile %s is damaged", File()).Hint("`tfstate login URL` writes it anew, and `tfstate logout` removes it")
	var saved Profile
	if err := json.Unmarshal(text, &saved); err != nil {
		return Profile{}, damaged
	}
	saved.Servers, err = client.ParseServers(strings.Join(saved.Servers, ","))
	if err != nil {
		return Profile{}, damaged
	}
	return saved, nil
}

// Prepare makes the folder, so that a login which could not be saved fails before it begins.
func Prepare() error {
	if Dir() == "" {
		return problem.New(problem.Invalid, "there is no home directory to save a profile in").Hint("set HOME or XDG_CONFIG_HOME")
	}
	return os.MkdirAll(Dir(), 0o700)
}

// Save replaces the profile. Prepare must have come first.
func (p Profile) Save() error {
	text, err := json.MarshalIndent(p, "", "  ")
	if err != nil {
		return err
	}
	if err := disk.WriteSecret(File(), append(text, '\n')); err != nil {
		return err
	}
	if p.Authority == "" {
		return removeIfThere(AuthorityFile())
	}
	return disk.WriteFile(AuthorityFile(), []byte(p.Authority), 0o644)
}

// Remove deletes the profile, and the copy of its authority.
func Remove() error { return errors.Join(removeIfThere(File()), removeIfThere(AuthorityFile())) }

func removeIfThere(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
