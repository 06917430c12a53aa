// Package config turns a file, TFSTATE_* variables and flags into one validated struct.
//
// Begin with Config, and with the table in settings.go, which declares each setting once: its key, default, parser and flag.
// Load reads them all. To add a setting, add a field, a line in that table, and an entry with a comment in config/tfstate.yaml.
// Then run `make generate`, which makes the manual's page of settings from them.
package config

import (
	"cmp"
	"log/slog"
	"time"

	"tfstate/internal/host/datadir"
)

// DefaultPort is the API's port where none is given.
const DefaultPort = 14443

// MaxQuota is the most that cluster.quota may be.
const MaxQuota = 64 << 30

// The defaults and limits of a worker, inside a member or not.
const (
	DefaultConcurrency = 2
	MaxConcurrency     = 256
	DefaultRunTimeout  = 2 * time.Hour
	MaxRunTimeout      = 7 * day
	DefaultDrain       = 10 * time.Second
)

// Config is everything that `serve` can be told. config/tfstate.yaml explains each setting.
type Config struct {
	Name          string
	DataDir       datadir.Dir
	Listen        string
	MetricsListen string
	KeyFile       string
	Members       []Member
	Gzip          string

	TLS struct {
		Disabled         bool
		Certificate, Key string
		Names            []string
		Lifetime         time.Duration
	}
	AuthDisabled      bool
	BasicAuthFile     string
	Identities        Identities
	SessionLifetime   time.Duration
	RemoteTermination bool

	Etcd   Etcd
	Legacy struct{ Read, Clear, AddSlash bool }

	History struct {
		KeepFor, KeepDeletedFor time.Duration
		KeepVersions            int
	}
	AuditKeepFor   time.Duration
	AuditMaxSize   int64
	UpkeepInterval time.Duration

	Limits struct {
		StateSize  int64
		Uploads    int
		UploadTime time.Duration
	}
	Cluster struct {
		PeerListen                         string
		ElectionTimeout, Hold, JoinTimeout time.Duration
		Quota, MinFreeDisk                 int64
	}
	Backup struct {
		Dir      string
		Interval time.Duration
		Keep     int
		Disabled bool
		Offsite  []OffsiteTarget
	}
	Worker struct {
		// Enabled is "auto", "true" or "false".
		Enabled   string
		Pool, Dir string
		// Handover is the directory through which a worker that runs as another user gets its token.
		Handover          string
		Concurrency       int
		RunTimeout, Drain time.Duration
		PassEnv           []string
	}
	Mirror struct {
		Upstream                  bool
		AllowedHosts, ModuleHosts []string
		MaxSize                   int64
	}
	EngineMirror, EngineMirrorKey, ProviderMirror string
	NotifyHosts, GitHosts                         []string

	Log struct {
		Level  slog.Level
		Format string
	}

	// The fields below are not settings. Load or the daemon works them out.

	Origin
	// Notes are what the log must say about the configuration file.
	Notes []string
	// KeyCredential is the path of systemd's copy of KeyFile, if it has made one.
	KeyCredential string
	// Stateless is set for a server that uses an external etcd and needs no data directory.
	Stateless bool
	// OnDemand is set for a member that another command than serve has started for its own use.
	OnDemand bool
	// Borrowed is set for an on-demand member whose store belongs to a server that is stopped.
	// The settings of that server are not known, so the member must not prune or back up.
	Borrowed bool
}

// RunsWorker reports whether there is a worker inside this member's process.
// The modules that it runs could read the cluster key. So by default only a member without a cluster has one,
// and only if authentication tells its administrators from everyone else.
func (c *Config) RunsWorker() bool {
	if c.OnDemand || c.Worker.Handover != "" {
		return false
	}
	if c.Worker.Enabled == "auto" {
		return len(c.Members) == 0 && !c.AuthDisabled
	}
	return c.Worker.Enabled == "true"
}

// HandsOver reports whether this member's worker is a separate process, which runs as another user.
// By default there is none while authentication is off, since anyone could then have it run code.
func (c *Config) HandsOver() bool {
	if c.OnDemand || c.Stateless || c.Worker.Handover == "" {
		return false
	}
	if c.Worker.Enabled == "auto" {
		return !c.AuthDisabled
	}
	return c.Worker.Enabled == "true"
}

// Self returns this member's entry in the list, if there is a list.
func (c *Config) Self() (Member, bool) { return Find(c.Members, c.Name) }

// KeyPath is the key file in use: the one that was given, or the one in the data directory.
func (c *Config) KeyPath() string { return cmp.Or(c.KeyFile, c.DataDir.KeyFile()) }
