package config

import (
	"bytes"
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// tfstate can take the place of terraform-backend-etcd, and reads that program's configuration file, the legacy file.
// Its keys under etcd_client and legacy_support, and remote_termination, are settings of tfstate too.
// Its other keys, and its defaults, are translated here.

// LegacyFileVariable is the variable that names the legacy file.
const LegacyFileVariable = "ETCD_BACKEND_CONFIG_FILE"

// LegacyFile is where terraform-backend-etcd looks for its file if no variable names one.
const LegacyFile = "config.yml"

// fileKind is what a configuration file is expected to be, going by how it was named.
type fileKind int

const (
	anyFile fileKind = iota
	// legacyFile must name an external etcd.
	legacyFile
)

// legacyAliases are the legacy keys that are another name for a setting.
var legacyAliases = []struct {
	legacy, current string
	// ignoredBefore marks a key that an old manual of terraform-backend-etcd has, and that the program itself ignores.
	ignoredBefore bool
}{
	{legacy: "server.tls.certificate", current: "tls.certificate"},
	{legacy: "server.tls.key", current: "tls.key"},
	{legacy: "server.basic_auth", current: "auth.basic_file"},
	{legacy: "server.auth.basic_auth", current: "auth.basic_file", ignoredBefore: true},
	{legacy: "server.auth.ca_cert", current: "etcd_client.auth.ca_cert", ignoredBefore: true},
	{legacy: "server.auth.client_cert", current: "etcd_client.auth.client_cert", ignoredBefore: true},
	{legacy: "server.auth.client_key", current: "etcd_client.auth.client_key", ignoredBefore: true},
	{legacy: "server.auth.password_auth", current: "etcd_client.auth.password_auth", ignoredBefore: true},
	{legacy: "legacy_support.slash_support", current: "legacy_support.add_slash", ignoredBefore: true},
}

// LegacyKeys lists the keys of terraform-backend-etcd's file that are accepted besides those of Settings.
func LegacyKeys() []string {
	var keys []string
	for _, alias := range legacyAliases {
		keys = append(keys, alias.legacy)
	}
	return append(keys,
		"server.address", "server.port", "server.debug_mode",
		"lock.timeout", "lock.retry_interval", "etcd_client.retries", "etcd_client.retry_interval")
}

// legacySettings makes the legacy keys known to the file's parser.
// None has shapePath, since terraform-backend-etcd starts its paths at the working directory.
func legacySettings() []setting {
	var all []setting
	for _, key := range LegacyKeys() {
		all = append(all, setting{key: key})
	}
	return all
}

// IsLegacyFile reports whether path is a file that mentions an external etcd, as a legacy file must.
// It checks nothing else, so that serve can say what is wrong with the file.
func IsLegacyFile(path string) bool {
	text, err := textfile.Read("configuration file", path)
	return err == nil && bytes.Contains(text, []byte("etcd_client"))
}

// isLegacy reports whether the file gets the defaults of terraform-backend-etcd.
func (f *configFile) isLegacy() bool { return f.has("etcd_client.endpoints") }

// translateLegacy turns legacy keys into settings, and refuses unknown keys. It returns what the log must say about the file.
func (f *configFile) translateLegacy(expected fileKind) (notes []string, err error) {
	if err := f.checkEndpoints(expected); err != nil {
		return nil, err
	}
	notes, err = f.checkUnknownKeys()
	if err != nil {
		return nil, err
	}
	aliasNotes, err := f.translateAliases()
	if err != nil {
		return nil, err
	}
	if err := f.translateListen(); err != nil {
		return nil, err
	}
	if err := f.translateDebugMode(); err != nil {
		return nil, err
	}
	notes = append(notes, aliasNotes...)
	return append(notes, f.notesOnUnusedKeys()...), nil
}

// checkEndpoints keeps a legacy file that has lost its endpoints from starting a new, empty store.
func (f *configFile) checkEndpoints(expected fileKind) error {
	if f.isLegacy() {
		return nil
	}
	_, hasEmptyEndpoints := f.values["etcd_client.endpoints"]
	looksLegacy := hasEmptyEndpoints && (f.has("server.port") || f.has("server.address"))
	if expected == legacyFile || looksLegacy {
		return problem.New(problem.Invalid, "%s names no etcd_client.endpoints", f.path).Hint(noEndpointsHint)
	}
	return nil
}

// aboutSecurity matches the keys that must never be ignored, however they are misspelt or misplaced.
var aboutSecurity = lazyregexp.New(`(?i)auth|tls|ssl|cert|key|pass|user|token|secur|basic` +
	`|^(server|etcd|legacy)[a-z_-]*( |$)` +
	`|^etcd_client\.|^legacy_support\.|^server\.(ad|po|listen|bind|host)`)

// checkUnknownKeys lets harmless keys pass in a legacy file.
// terraform-backend-etcd ignores what it does not know, so such files have leftovers.
func (f *configFile) checkUnknownKeys() (notes []string, err error) {
	for _, unknown := range f.unknown {
		if !f.isLegacy() || unknown.isTypo || aboutSecurity().MatchString(unknown.keys) {
			return nil, unknown.err
		}
		notes = append(notes, unknown.err.Error()+", which is ignored")
	}
	return notes, nil
}

func (f *configFile) translateAliases() (notes []string, err error) {
	for _, alias := range legacyAliases {
		if !f.has(alias.legacy) {
			continue
		}
		legacy, current := f.values[alias.legacy], f.values[alias.current]
		if f.has(alias.current) && current.text != legacy.text {
			return nil, problem.New(problem.Invalid,
				"%s: %s is the same setting as that at %s, with another value", legacy.where, alias.legacy, current.where).
				Hint("remove one of them")
		}
		f.values[alias.current] = legacy
		if alias.ignoredBefore {
			notes = append(notes, fmt.Sprintf(
				"%s: %s, which terraform-backend-etcd ignores, is in force here as %s", legacy.where, alias.legacy, alias.current))
		}
	}
	return notes, nil
}

// translateListen turns server.address and server.port into listen. A legacy file listens on all addresses by default.
func (f *configFile) translateListen() error {
	address, port := f.values["server.address"], f.values["server.port"]
	if f.has("listen") && (address.text != "" || port.text != "") {
		return problem.New(problem.Invalid, "%s: listen is set, and so is server.address or server.port", f.values["listen"].where).
			Hint("remove one of them")
	}
	if port.text == "0" {
		port.text = "" // To terraform-backend-etcd, 0 is the default port and not a random one.
	}
	if !f.isLegacy() && address.text == "" && port.text == "" {
		return nil
	}
	host := strings.Trim(cmp.Or(address.text, "0.0.0.0"), "[]")
	listen := net.JoinHostPort(host, cmp.Or(port.text, strconv.Itoa(DefaultPort)))
	f.setDefault("listen", fileValue{text: listen, where: cmp.Or(port.where, address.where, f.path)})
	return nil
}

func (f *configFile) translateDebugMode() error {
	debug := f.values["server.debug_mode"]
	if debug.text == "" {
		return nil
	}
	on, err := boolean(debug.text)
	if err != nil {
		return problem.New(problem.Invalid, "%s: server.debug_mode cannot be %.40q: %w", debug.where, debug.text, err)
	}
	if on {
		f.setDefault("log.level", fileValue{text: "debug", where: debug.where})
	}
	return nil
}

func (f *configFile) setDefault(key string, value fileValue) {
	if !f.has(key) {
		f.values[key] = value
	}
}

func (f *configFile) notesOnUnusedKeys() (notes []string) {
	if f.has("lock.timeout") || f.has("lock.retry_interval") {
		notes = append(notes,
			"lock.timeout and lock.retry_interval have no effect: a held lock is answered at once, and Terraform's -lock-timeout says how long to wait")
	}
	if f.has("etcd_client.retries") || f.has("etcd_client.retry_interval") {
		notes = append(notes,
			"etcd_client.retries and retry_interval have no effect: a request is retried until etcd_client.request_timeout has passed")
	}
	return notes
}

// applyLegacyDefaults turns TLS and authentication off unless they are configured, as terraform-backend-etcd does.
func (c *Config) applyLegacyDefaults(given map[string]bool) {
	if !given["tls.disabled"] && c.TLS.Certificate == "" && c.TLS.Key == "" {
		c.TLS.Disabled = true
	}
	if !given["auth.disabled"] && c.BasicAuthFile == "" && !c.Identities.configured() {
		c.AuthDisabled = true
	}
}

// legacyDuration also takes 0, and a bare number, which the YAML library of terraform-backend-etcd reads as nanoseconds.
func legacyDuration(text string) (time.Duration, error) {
	if nanoseconds, err := strconv.ParseUint(text, 10, 63); err == nil {
		text = fmt.Sprint(nanoseconds, "ns")
	}
	parsed, err := ParseDuration(text)
	if err != nil {
		return 0, err
	}
	if parsed == 0 {
		return 0, nil
	}
	return duration(100*time.Millisecond, day)(text)
}
