package runner

import (
	"context"
	"os"
	"os/user"
	"path/filepath"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/terraform/install"
	"tfstate/internal/terraform/providers"
	"tfstate/internal/terraform/source"
)

// Host is the machine that modules run on. Its work directory holds:
//
//	engines/, providers/, git/                                caches
//	runs/<store>/<chain>/<instance>/trees/<source>/           the copy of a source, in which its modules run
//	runs/<store>/<chain>/<instance>/modules/<module>/         a note on its last init; its copy for a destroy, or in the old layout
//	runs/<store>/<chain>/<instance>/scratch/                  variables, plans and kubeconfigs, for as long as a run lasts
//	errored/<store>/<chain>/<instance>/<module>/<time>/       an errored.tfstate; nothing deletes it
type Host struct {
	// WorkDir is an absolute path.
	WorkDir                       string
	EngineMirror, EngineMirrorKey string
	ProviderMirror                string
	// Environ is the environment that modules inherit.
	Environ []string
	// Ambient allows the git credentials of the user who runs this process.
	Ambient bool
	// Authority is the CA certificate in PEM with which modules trust the cluster, if they need one.
	Authority []byte
	// mirrored lists what the cluster's mirror has. It is nil unless WithMirrorOf has set it.
	mirrored func() []string
}

// WithMirrorOf returns a host whose Prepare also counts the engines in a cluster's mirror as installed.
func (h Host) WithMirrorOf(ctx context.Context, cluster *client.Client) Host {
	h.mirrored = func() []string {
		offer, _ := client.Call(ctx, cluster, api.GetMirrorOffer, api.NoParams{}) // The run itself reports an outage.
		return offer.Names
	}
	return h
}

// DefaultWorkDir returns "" if the user has no home directory.
// It is not under the cache directory, because people empty that, and a work directory may hold the only copy of a state.
func DefaultWorkDir() string {
	if base := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(base) {
		return filepath.Join(base, "tfstate")
	}
	if home, err := os.UserHomeDir(); err == nil {
		return filepath.Join(home, ".local", "state", "tfstate")
	}
	return ""
}

func (h Host) engines(notify func(string)) install.Finder {
	return install.Finder{
		Dir:       filepath.Join(h.WorkDir, "engines"),
		Mirror:    h.EngineMirror,
		MirrorKey: h.EngineMirrorKey,
		Notify:    notify,
	}
}

func (h Host) providers() providers.Cache {
	return providers.Cache{Dir: filepath.Join(h.WorkDir, "providers"), Mirror: h.ProviderMirror}
}

// Git is the host's cache of repositories.
func (h Host) Git() source.Git {
	return source.Git{Cache: filepath.Join(h.WorkDir, "git"), Ambient: h.Ambient}
}

// UserAtHost names this process's user and machine, as Terraform does in a lock.
func UserAtHost() string {
	name := "someone"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}
