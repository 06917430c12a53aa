package doctor

import (
	"context"
	"fmt"
	"time"

	"tfstate/internal/backup/target"
	"tfstate/internal/store/external"
	"tfstate/internal/store/keyring"
)

// examineExternal is for a server on an external etcd. That has no member, and perhaps no data directory.
func (c *checker) examineExternal() {
	c.run("configuration", c.externalConfiguration)
	c.run("file modes", c.fileModes)
	c.run("etcd", c.etcd)
	c.run("members", func() string {
		c.add(Skip, "on an external etcd there are no members, and so no checks of clocks, fsync, space, forks or the mirror",
			"`etcdctl endpoint status` shows how that etcd is doing")
		return ""
	})
	c.run("certificates", c.certificates)
	c.examineIdentities()
	if !c.cfg.Backup.Disabled {
		c.run("backups", func() string {
			c.checkBackupSettings()
			return "backup.dir can be written; the metrics show how old the newest backup is"
		})
	}
	if len(c.cfg.Backup.Offsite) > 0 {
		c.run("off-site copy", c.offsiteTargets)
	}
	c.examineRuns()
}

func (c *checker) externalConfiguration() string {
	c.checkSwitches()
	if c.cfg.KeyFile == "" {
		c.add(Warn, "whoever can read the etcd can read the states", "give `tfstate keygen`'s file to every server as key_file")
		return ""
	}
	if _, err := keyring.Load(c.cfg.KeyFile); err != nil {
		c.addError(err, "give every server the same key_file")
	}
	return "the settings are valid, and the key file can be read"
}

func (c *checker) etcd() string {
	remote, err := external.New(c.cfg.Etcd)
	if err != nil {
		c.addError(err, "correct etcd_client")
		return ""
	}
	ctx, cancel := context.WithTimeout(c.ctx, 3*dialTimeout)
	defer cancel()
	connected, err := remote.Connect(ctx, c.cfg.Etcd.Prefix)
	if err != nil {
		c.addError(err, "correct etcd_client.auth")
		return ""
	}
	_ = connected.Close() // it reports its own cancellation as an error
	return "etcd answers at " + remote.String()
}

// offsiteTargets asks the targets itself, since such a server has no status that says how it is doing with them.
func (c *checker) offsiteTargets() string {
	for _, settings := range c.cfg.Backup.Offsite {
		opened, err := target.Open(settings)
		if err != nil {
			c.addError(err, "correct backup.offsite")
			continue
		}
		ctx, cancel := context.WithTimeout(c.ctx, 15*time.Second)
		_, err = opened.List(ctx, "", lastName)
		cancel()
		opened.Close()
		if err != nil {
			c.addError(fmt.Errorf("the off-site copy at %s cannot be listed: %w", settings.URL, err), "docs/operate/offsite.md has more")
		}
	}
	return "every target answers; the metrics show the lag and the last proof"
}

// lastName sorts after the name of every object, so that a listing from there is empty however large the copy is.
const lastName = "~"
