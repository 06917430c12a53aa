package config

import (
	"strconv"
	"strings"
	"time"

	"tfstate/internal/host/datadir"
)

// shape is how a setting is written, where that matters before it is parsed.
type shape int

const (
	shapeScalar    shape = iota
	shapeSwitch          // As a flag, it takes no value.
	shapePath            // In a file, it is relative to that file.
	shapePathOrURL       // It is a path, unless it has a scheme.
	shapeList            // In a file, it may be a YAML list.
	shapeTree            // It has parts, and is YAML wherever it is written.
)

func (s shape) isPath(text string) bool {
	if text == "" {
		return false
	}
	return s == shapePath || (s == shapePathOrURL && !IsURL(text))
}

// setting declares one setting.
type setting struct {
	// key is its name in the file, with a dot between levels. The name of its variable follows from that.
	key string
	// fallback is its default, as a user would write it.
	fallback string
	shape    shape
	// set parses the text into a field of Config.
	set func(text string) error
	// setTree is used in place of set for shapeTree in a file, so that errors can name lines.
	setTree func(tree) error
	// Only the settings that people try out first have a flag.
	flag, usage string
}

func (s setting) variable() string {
	return variablePrefix + strings.ToUpper(strings.ReplaceAll(s.key, ".", "_"))
}

// into returns a function that parses its input into the field.
func into[Input, Value any](field *Value, parse func(Input) (Value, error)) func(Input) error {
	return func(input Input) error {
		value, err := parse(input)
		if err != nil {
			return err
		}
		*field = value
		return nil
	}
}

// defaultUpstreamHosts are the two public registries, and the places where they and the engines keep their archives.
const defaultUpstreamHosts = "registry.terraform.io,registry.opentofu.org,releases.hashicorp.com,get.opentofu.org," +
	"github.com,*.githubusercontent.com"

// allSettings lists every setting, for callers that only look at the declarations.
func allSettings() []setting { return settingsOf(&Config{}) }

// settingsOf lists every setting, bound to the fields of c.
func settingsOf(c *Config) []setting {
	const mib = 1 << 20
	return []setting{
		{key: "name", set: into(&c.Name, parseName),
			flag: "name", usage: "this member's `name` (default: the host name)"},
		{key: "data_dir", shape: shapePath, set: into(&c.DataDir, verbatim[datadir.Dir]),
			flag: "data-dir", usage: "`directory` to keep the data in (default ~/.local/share/tfstate)"},
		{key: "listen", set: into(&c.Listen, listenAddress),
			flag: "listen", usage: "`address` to serve on (default: this member's entry, or 127.0.0.1:14443)"},
		{key: "key_file", shape: shapePath, set: into(&c.KeyFile, verbatim[string]),
			flag: "key-file", usage: "the cluster key `file` from keygen (default: one made in the data directory)"},
		{key: "members", shape: shapeList, set: into(&c.Members, ParseMembers),
			flag: "members", usage: "the cluster, as a `list` like a=10.0.0.1:14443,b=10.0.0.2:14443,c=10.0.0.3:14443"},
		{key: "metrics_listen", set: into(&c.MetricsListen, listenAddress),
			flag: "metrics-listen", usage: "also serve /metrics on this `address`, over plain HTTP and without a token"},
		{key: "gzip", fallback: "auto", set: into(&c.Gzip, oneOf("auto", "always", "never"))},
		{key: "upkeep_interval", fallback: "5m", set: into(&c.UpkeepInterval, duration(100*time.Millisecond, day))},

		{key: "tls.disabled", fallback: "false", shape: shapeSwitch, set: into(&c.TLS.Disabled, boolean),
			flag: "no-tls", usage: "serve plain HTTP; states and tokens cross the network in clear"},
		{key: "tls.certificate", shape: shapePath, set: into(&c.TLS.Certificate, verbatim[string]),
			flag: "tls-certificate", usage: "your own certificate `file` (PEM), reloaded when it changes"},
		{key: "tls.key", shape: shapePath, set: into(&c.TLS.Key, verbatim[string]),
			flag: "tls-key", usage: "the private key `file` of your own certificate"},
		{key: "tls.names", shape: shapeList, set: into(&c.TLS.Names, certificateNames),
			flag: "tls-names", usage: "more host names and IP addresses for the built-in certificate, as a `list`"},
		{key: "tls.lifetime", fallback: "30d", set: into(&c.TLS.Lifetime, duration(3*time.Second, 365*day))},
		{key: "auth.disabled", fallback: "false", shape: shapeSwitch, set: into(&c.AuthDisabled, boolean),
			flag: "no-auth", usage: "ask for no token; whoever can connect may do anything"},

		{key: "auth.basic_file", shape: shapePath, set: into(&c.BasicAuthFile, verbatim[string]),
			flag: "basic-auth", usage: "YAML `file` of users and passwords that work beside tokens, reloaded when it changes"},
		treeSetting("auth.oidc", &c.Identities.Issuers, parseIssuers),
		treeSetting("auth.sso", &c.Identities.SSO, parseSSO),
		{key: "auth.session_lifetime", fallback: "7d", set: into(&c.SessionLifetime, duration(time.Second, 365*day))},
		{key: "auth.client_certificates.ca_file", shape: shapePath,
			set: into(&c.Identities.Certificates.CAFile, verbatim[string])},
		{key: "auth.client_certificates.revoked_file", shape: shapePath,
			set: into(&c.Identities.Certificates.RevokedFile, verbatim[string])},
		treeSetting("auth.client_certificates.rules", &c.Identities.Certificates.Rules, parseRules),
		{key: "remote_termination", fallback: "false", shape: shapeSwitch, set: into(&c.RemoteTermination, boolean)},

		// As in terraform-backend-etcd, these paths are relative to the working directory.
		{key: "etcd_client.endpoints", shape: shapeList, set: into(&c.Etcd.Endpoints, wordList)},
		{key: "etcd_client.auth.ca_cert", set: into(&c.Etcd.CACert, verbatim[string])},
		{key: "etcd_client.auth.client_cert", set: into(&c.Etcd.ClientCert, verbatim[string])},
		{key: "etcd_client.auth.client_key", set: into(&c.Etcd.ClientKey, verbatim[string])},
		{key: "etcd_client.auth.password_auth", set: into(&c.Etcd.PasswordFile, verbatim[string])},
		{key: "etcd_client.connection_timeout", fallback: "2m", set: into(&c.Etcd.ConnectionTimeout, legacyDuration)},
		{key: "etcd_client.request_timeout", set: into(&c.Etcd.RequestTimeout, legacyDuration)},
		{key: "etcd_client.prefix", fallback: defaultEtcdPrefix, set: into(&c.Etcd.Prefix, keyPrefix)},
		{key: "legacy_support.read", fallback: "false", shape: shapeSwitch, set: into(&c.Legacy.Read, boolean)},
		{key: "legacy_support.clear", fallback: "false", shape: shapeSwitch, set: into(&c.Legacy.Clear, boolean)},
		{key: "legacy_support.add_slash", fallback: "false", shape: shapeSwitch, set: into(&c.Legacy.AddSlash, boolean)},

		{key: "history.keep_for", fallback: "90d", set: into(&c.History.KeepFor, ParseDuration)},
		{key: "history.keep_versions", fallback: "100", set: into(&c.History.KeepVersions, count(1_000_000))},
		{key: "history.keep_deleted_for", fallback: "30d", set: into(&c.History.KeepDeletedFor, duration(time.Second, century))},
		{key: "audit.keep_for", fallback: "365d", set: into(&c.AuditKeepFor, duration(time.Hour, century))},
		{key: "audit.max_size", set: into(&c.AuditMaxSize, size(minAuditSize, MaxQuota))},

		{key: "limits.state_size", fallback: "256MiB", set: into(&c.Limits.StateSize, size(1024, 1024*mib))},
		{key: "limits.uploads", fallback: "64", set: into(&c.Limits.Uploads, count(4096))},
		{key: "limits.upload_time", fallback: "15m", set: into(&c.Limits.UploadTime, duration(time.Second, day))},

		{key: "cluster.peer_listen", set: into(&c.Cluster.PeerListen, listenAddress)},
		{key: "cluster.election_timeout", fallback: "1s",
			set: into(&c.Cluster.ElectionTimeout, duration(100*time.Millisecond, 30*time.Second))},
		{key: "cluster.hold", fallback: "15s", set: into(&c.Cluster.Hold, duration(time.Second, 10*time.Minute))},
		{key: "cluster.join_timeout", fallback: "2m", set: into(&c.Cluster.JoinTimeout, duration(time.Second, day))},
		{key: "cluster.quota", fallback: "8GiB", set: into(&c.Cluster.Quota, size(mib, MaxQuota))},
		{key: "cluster.min_free_disk", fallback: "256MiB", set: into(&c.Cluster.MinFreeDisk, size(0, 1<<50))},

		{key: "backup.dir", shape: shapePathOrURL, set: into(&c.Backup.Dir, backupDir),
			flag: "backup-dir", usage: "`directory` for scheduled backups (default: backups in the data directory)"},
		{key: "backup.interval", fallback: "6h", set: into(&c.Backup.Interval, duration(time.Second, 365*day))},
		{key: "backup.keep", fallback: "28", set: into(&c.Backup.Keep, count(100_000))},
		{key: "backup.disabled", fallback: "false", shape: shapeSwitch, set: into(&c.Backup.Disabled, boolean)},
		treeSetting("backup.offsite", &c.Backup.Offsite, parseOffsiteTargets),

		{key: "worker.enabled", fallback: "auto", shape: shapeSwitch, set: into(&c.Worker.Enabled, autoOrBoolean),
			flag: "worker", usage: "run chains that were submitted with admin:* inside this member (default: only without --members)"},
		{key: "worker.handover", shape: shapePath, set: into(&c.Worker.Handover, verbatim[string])},
		{key: "worker.pool", fallback: "default", set: into(&c.Worker.Pool, verbatim[string])},
		{key: "worker.dir", shape: shapePath, set: into(&c.Worker.Dir, verbatim[string])},
		{key: "worker.concurrency", fallback: strconv.Itoa(DefaultConcurrency),
			set: into(&c.Worker.Concurrency, count(MaxConcurrency))},
		{key: "worker.run_timeout", fallback: FormatDuration(DefaultRunTimeout),
			set: into(&c.Worker.RunTimeout, duration(time.Second, MaxRunTimeout))},
		{key: "worker.drain", fallback: DefaultDrain.String(), set: into(&c.Worker.Drain, duration(0, MaxRunTimeout))},
		{key: "worker.pass_env", shape: shapeList, set: into(&c.Worker.PassEnv, wordList)},
		{key: "mirror.upstream", fallback: "false", shape: shapeSwitch, set: into(&c.Mirror.Upstream, boolean)},
		{key: "mirror.allowed_hosts", fallback: defaultUpstreamHosts, shape: shapeList, set: into(&c.Mirror.AllowedHosts, hostPatterns)},
		{key: "mirror.max_size", fallback: "20GiB", set: into(&c.Mirror.MaxSize, size(0, 1<<50))},
		{key: "mirror.module_hosts", shape: shapeList, set: into(&c.Mirror.ModuleHosts, exactHosts)},
		{key: "engine_mirror", set: into(&c.EngineMirror, verbatim[string])},
		{key: "engine_mirror_key", shape: shapePath, set: into(&c.EngineMirrorKey, verbatim[string])},
		{key: "provider_mirror", shape: shapePathOrURL, set: into(&c.ProviderMirror, verbatim[string])},
		{key: "notify.allowed_hosts", shape: shapeList, set: into(&c.NotifyHosts, hostPatterns)},
		{key: "git.allowed_hosts", shape: shapeList, set: into(&c.GitHosts, hostPatterns)},

		{key: "log.level", fallback: "info", set: into(&c.Log.Level, logLevel),
			flag: "log-level", usage: "the least `level` to log: debug, info, warn or error"},
		{key: "log.format", fallback: "text", set: into(&c.Log.Format, oneOf("text", "json"))},
	}
}

// Setting describes one setting of `tfstate serve`.
type Setting struct {
	// Key is its name in the configuration file, with a dot between levels.
	Key string
	// Variable is the environment variable that sets it.
	Variable string
	// Flag is empty for a setting that has none.
	Flag    string
	Default string
}

// Settings lists every setting.
func Settings() []Setting {
	var all []Setting
	for _, s := range allSettings() {
		all = append(all, Setting{Key: s.key, Variable: s.variable(), Flag: s.flag, Default: s.fallback})
	}
	return all
}
