package doctor

import (
	"fmt"
	"os"
	"slices"

	"tfstate/internal/config"
	"tfstate/internal/problem"
	"tfstate/internal/store/cluster"
	"tfstate/internal/store/keyring"
)

func (c *checker) configuration() string {
	c.checkKey()
	c.checkSwitches()
	count := len(c.cfg.Members)
	if count > 0 && count%2 == 0 {
		c.add(Warn, fmt.Sprintf("%d members survive no more failures than %d", count, count-1), "use 1, 3 or 5")
	}
	return "the settings and the key are valid"
}

// checkSwitches checks the settings that do not depend on where the store is.
func (c *checker) checkSwitches() {
	if c.cfg.TLS.Disabled || (c.running && !c.endpoint.TLS()) {
		c.add(Warn, "TLS is off", "remove --no-tls, unless a proxy on this machine does it")
	}
	if c.cfg.AuthDisabled || (c.running && !c.endpoint.Authentication) {
		c.add(Warn, "authentication is off", "remove --no-auth, and use `tfstate token create`")
	}
	for _, misspelt := range config.MisspeltVariables(os.Environ()) {
		c.add(Warn, misspelt.Variable+" is no setting", "did you mean "+misspelt.Meant+"?")
	}
}

func (c *checker) checkKey() {
	err := c.keyError()
	switch {
	case err == nil:
	case c.running:
		// The running member may hold the only copy of the right key.
		c.add(Fail, err.Error(), "put the right key file back, and do not stop the member before")
		c.cover("do not stop member " + c.endpoint.Member + ",")
	case !c.makesOwnKey():
		c.addError(err, "give the cluster's key file as --key-file")
	}
	if _, err := os.Stat(c.cfg.DataDir.KeyFile()); err == nil {
		c.add(Warn, "the cluster key is in the data directory", "move it elsewhere and give it as --key-file; keep a copy on another machine")
	}
}

// keyError says why the key file cannot be read, or does not belong to the data.
func (c *checker) keyError() error {
	ring, err := keyring.Load(c.keyFile)
	if err != nil {
		return err
	}
	return cluster.CheckKey(c.cfg.DataDir, ring)
}

// makesOwnKey reports whether this is a lone member before its first start, which needs no key yet.
func (c *checker) makesOwnKey() bool {
	return c.cfg.KeyFile == "" && len(c.cfg.Members) == 0 && !cluster.HasData(c.cfg.DataDir)
}

func (c *checker) fileModes() string {
	const othersBits = 0o007
	var paths []string
	if !c.cfg.Stateless {
		paths = append(paths, string(c.cfg.DataDir), c.cfg.DataDir.AdminTokenFile())
	}
	paths = append(paths, c.keyFile, c.cfg.TLS.Key)
	for _, target := range c.cfg.Backup.Offsite {
		paths = append(paths, target.CredentialsFile, target.KeyFile)
	}
	if sso := c.cfg.Identities.SSO; sso != nil {
		paths = append(paths, sso.SecretFile)
	}
	for _, path := range slices.Compact(paths) {
		info, err := os.Stat(path)
		if err != nil || info.Mode().Perm()&othersBits == 0 {
			continue
		}
		if info.IsDir() {
			c.add(Warn, "every user of this machine can look into "+path, "chmod o-rwx "+problem.Arg(path))
		} else {
			c.add(Fail, path+" is open to every user of this machine", "chmod 600 "+problem.Arg(path))
		}
	}
	return "other users can read neither the data nor the keys"
}
