package appliance

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strings"
	"time"

	"tfstate/internal/cluster"
	"tfstate/internal/config"
	"tfstate/internal/datadir"
	"tfstate/internal/keyring"
	"tfstate/internal/problem"
)

// checkOwner keeps root from leaving files that the service could not open.
func checkOwner(cfg *config.Config) error {
	if owner := cfg.DataDir.Owner(); cfg.File == config.InstalledFile && owner > 0 && os.Geteuid() == 0 {
		return problem.New(problem.Invalid, "data directory %s belongs to the service", cfg.DataDir).
			Hint("use `systemctl start tfstate`; for a member beside it, give another --data-dir")
	}
	return nil
}

// checkNotInUse names the real mistake when the same command is run twice,
// before the port does. It creates no directory.
func checkNotInUse(dir datadir.Dir) error {
	if !cluster.HasData(dir) {
		return nil
	}
	unlock, err := dir.Lock()
	if err == nil {
		unlock()
	}
	return err
}

// localKey returns the key in the data directory. It makes one only for a lone member that has no data.
func localKey(cfg *config.Config) (*keyring.Ring, error) {
	path := cfg.DataDir.KeyFile()
	ring, err := keyring.Load(path)
	switch {
	case !errors.Is(err, fs.ErrNotExist):
		return ring, err
	case cluster.HasData(cfg.DataDir):
		return nil, problem.New(problem.Invalid, "data directory %s holds sealed data, and no key for it", cfg.DataDir).
			Hint("give its key file as --key-file; nothing was changed")
	case len(cfg.Members) > 0:
		return nil, problem.New(problem.Invalid, "the members of a cluster need a shared key").
			Hint("run `tfstate keygen > cluster.key` once, copy that file to every member, and give it as --key-file")
	}
	if ring, err = keyring.Generate(time.Now()); err != nil {
		return nil, err
	}
	return ring, datadir.WriteFile(path, ring.Marshal(), 0o600)
}

// bypassProxy keeps raft away from a site's web proxy, which etcd would take from the environment.
func bypassProxy(members []config.Member) {
	hosts := []string{cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))}
	for _, m := range members {
		hosts = append(hosts, m.Host)
	}
	if len(members) > 0 {
		_ = os.Setenv("NO_PROXY", strings.Join(hosts, ","))
	}
}
