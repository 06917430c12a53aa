package daemon

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"tfstate/internal/config"
	"tfstate/internal/host/disk"
	"tfstate/internal/host/textfile"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/store/cluster"
	"tfstate/internal/store/keyring"
)

// keyInDataDir returns the key in the data directory. It makes one only for a lone member that has no data.
func keyInDataDir(cfg *config.Config) (*keyring.Ring, error) {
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
	ring, err = keyring.Generate(time.Now())
	if err != nil {
		return nil, err
	}
	return ring, disk.WriteFile(path, ring.Marshal(), 0o600)
}

// watchKey follows the key file and the store's data keys. That is all that a member does for a rotation of the key.
func (e *embeddedEtcd) watchKey(ctx context.Context) {
	everySecond := time.Tick(time.Second)
	for wait.Until(ctx, everySecond) {
		err := e.readKeyFileAgain()
		if e.keyProblem.IsNew(err) {
			e.log.Warn("keeping the key in use", "error", err.Error(), "hint", "put the right key file back before this member is stopped")
		}
		e.followDataKeys(ctx)
	}
}

// followDataKeys ignores failures. They are those of the disk or of the member, which report them themselves.
func (e *embeddedEtcd) followDataKeys(ctx context.Context) {
	s := e.store.Load()
	if s == nil || e.member.Readiness.WhyNotServing() != nil {
		return
	}
	if err := s.kv.Refresh(ctx); err != nil {
		return
	}
	_ = e.member.Record.SaveIdentity(s.kv.Identity())
}

func (e *embeddedEtcd) readKeyFileAgain() error {
	if e.cfg.KeyCredential != "" {
		return nil // systemd's copy never changes; `systemctl reload` brings the new key
	}
	text, err := textfile.Read("key file", e.keys.Path())
	if err != nil {
		return err
	}
	return e.reloadKey(text)
}

func (e *embeddedEtcd) reloadKey(text []byte) error {
	changed, err := e.keys.Take(text, e.checkKeyOpensData)
	if !changed {
		return err
	}
	e.log.Info("loaded the changed key file", "key", e.keys.Ring().ID())
	if err := e.writeCAFile(); err != nil {
		e.log.Error("ca.pem is out of date until the next start", "error", err)
	}
	e.writeHandover()
	return err
}

func (e *embeddedEtcd) checkKeyOpensData(ring *keyring.Ring) error {
	s := e.store.Load()
	if s == nil {
		return cluster.CheckKey(e.cfg.DataDir, ring)
	}
	_, err := s.kv.Identity().Unlock(ring)
	return err
}
