package appliance

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"time"

	"tfstate/internal/cluster"
	"tfstate/internal/config"
	"tfstate/internal/datadir"
	"tfstate/internal/keyring"
	"tfstate/internal/problem"
)

func newLogger(cfg *config.Config, w io.Writer) *slog.Logger {
	opts := &slog.HandlerOptions{Level: cfg.Log.Level}
	if cfg.Log.Format == "json" {
		return slog.New(slog.NewJSONHandler(w, opts))
	}
	return slog.New(slog.NewTextHandler(w, opts))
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
