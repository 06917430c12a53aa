package config

import (
	"cmp"
	"errors"
	"os"
	"strings"
	"time"

	"tfstate/internal/problem"
)

// defaultEtcdPrefix is one that no legacy state's key is likely to begin with.
const defaultEtcdPrefix = "_tfstate/"

const noEndpointsHint = "without them every state would seem to be missing"

// Etcd says how to reach an external etcd.
type Etcd struct {
	Endpoints                                   []string
	CACert, ClientCert, ClientKey, PasswordFile string
	ConnectionTimeout, RequestTimeout           time.Duration
	// Prefix begins every key that is tfstate's own.
	Prefix string
}

// UsesExternalEtcd reports whether the store is in an external etcd.
func (c *Config) UsesExternalEtcd() bool { return len(c.Etcd.Endpoints) > 0 }

// EtcdIn fills in what given lacks from a configuration file, and also returns the key file that is named there.
// The path may be "". If it is not, the file must name an external etcd.
func EtcdIn(path string, given Etcd) (etcd Etcd, keyFile string, err error) {
	file, err := readFile(path)
	if err != nil {
		return given, "", err
	}
	if path != "" {
		if _, err := file.translateLegacy(legacyFile); err != nil {
			return given, "", err
		}
	}
	inFile := func(key string) string { return file.values["etcd_client."+key].text }
	etcd = given
	if len(etcd.Endpoints) == 0 {
		etcd.Endpoints = splitList(inFile("endpoints"))
	}
	etcd.CACert = cmp.Or(given.CACert, inFile("auth.ca_cert"))
	etcd.PasswordFile = cmp.Or(given.PasswordFile, inFile("auth.password_auth"))
	etcd.ClientCert = cmp.Or(given.ClientCert, inFile("auth.client_cert"))
	etcd.ClientKey = cmp.Or(given.ClientKey, inFile("auth.client_key"))
	etcd.Prefix, err = keyPrefix(cmp.Or(given.Prefix, os.Getenv("TFSTATE_ETCD_CLIENT_PREFIX"), inFile("prefix"), defaultEtcdPrefix))
	return etcd, file.values["key_file"].text, err
}

func keyPrefix(text string) (string, error) {
	if strings.Trim(text, "/") == "" || len(text) > 256 {
		return "", errors.New("write up to 256 bytes that no other key begins with, such as /terraform/_tfstate/")
	}
	return strings.TrimSuffix(text, "/") + "/", nil
}

// completeExternalEtcd applies the defaults and checks that depend on whether the etcd is external.
// Given has the keys of the settings that any source has given.
func (c *Config) completeExternalEtcd(file *configFile, given map[string]bool) error {
	if !c.UsesExternalEtcd() {
		return c.refuseExternalEtcdSettings(given)
	}
	if file.isLegacy() {
		c.applyLegacyDefaults(given)
	}
	// tfstate does not compact an external etcd, so history must stay small.
	if !given["history.keep_versions"] {
		c.History.KeepVersions = 10
	}
	if !given["history.keep_for"] {
		c.History.KeepFor = 0
	}
	c.Cluster.Hold = cmp.Or(c.Etcd.RequestTimeout, c.Cluster.Hold)
	if c.Backup.Dir == "" {
		c.Backup.Disabled = true
	}
	// If tokens are the only way in, the admin token needs a data directory to be kept in.
	c.Stateless = c.DataDir == "" && (c.AuthDisabled || c.BasicAuthFile != "")
	return c.checkExternalEtcd()
}

// refuseExternalEtcdSettings fails for a setting which shows that the user meant to give etcd_client.endpoints.
func (c *Config) refuseExternalEtcdSettings(given map[string]bool) error {
	for _, name := range []string{"ca_cert", "client_cert", "client_key", "password_auth"} {
		key := "etcd_client.auth." + name
		if given[key] {
			return problem.New(problem.Invalid, "%s is set, and etcd_client.endpoints is not", key).Hint(noEndpointsHint)
		}
	}
	if c.Legacy.Read || c.Legacy.Clear {
		return problem.New(problem.Invalid, "legacy_support needs etcd_client.endpoints").
			Hint("`tfstate import etcd` copies old states into a cluster")
	}
	return nil
}

func (c *Config) checkExternalEtcd() error {
	const giveKey = "give `tfstate keygen`'s file as key_file"
	usesBuiltInCertificate := !c.TLS.Disabled && c.TLS.Certificate == ""
	switch {
	case len(c.Members) > 0:
		return problem.New(problem.Invalid, "members and etcd_client.endpoints are both set").
			Hint("with an external etcd there are no members")
	case c.Worker.Enabled == "true":
		return problem.New(problem.Invalid, "with an external etcd there is no worker inside serve").Hint("run `tfstate chain worker`")
	case c.KeyFile == "" && usesBuiltInCertificate:
		return problem.New(problem.Invalid, "the built-in certificate needs a key file").
			Hint("%s, or set tls.certificate, or --no-tls", giveKey)
	case c.KeyFile == "" && (!c.Backup.Disabled || len(c.Backup.Offsite) > 0):
		return problem.New(problem.Invalid, "backups need a key file").Hint(giveKey)
	}
	return nil
}
