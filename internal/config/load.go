package config

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"github.com/spf13/viper"

	"tfstate/internal/problem"
)

const fileVariable = "TFSTATE_CONFIG"

// AddFlags defines the flags that Load reads.
func AddFlags(flags *pflag.FlagSet) {
	flags.String("config", "", "YAML `file` with settings ($"+fileVariable+")")
	for _, s := range settings(&Config{}) {
		switch {
		case s.flag == "":
		case s.shape == onOff:
			flags.Bool(s.flag, false, s.usage)
		default:
			flags.String(s.flag, s.fallback, s.usage)
		}
	}
}

// Origin is where settings came from.
type Origin struct {
	// File is "" if there was none.
	File  string
	flags *pflag.FlagSet
	texts map[string]string
}

// LoadAgain reads the settings as they are now, and lists those that are written otherwise than before.
func (o Origin) LoadAgain() (now *Config, changed []string, err error) {
	if now, err = Load(o.flags); err != nil {
		return nil, nil, err
	}
	return now, slices.DeleteFunc(slices.Sorted(maps.Keys(o.texts)), func(key string) bool { return o.texts[key] == now.texts[key] }), nil
}

// Load reads the settings. A flag beats a variable, which beats the file.
func Load(flags *pflag.FlagSet) (*Config, error) {
	c := &Config{Origin: Origin{flags: flags, texts: map[string]string{}}}
	all := settings(c)
	path, err := flags.GetString("config")
	if err != nil {
		return nil, err
	}
	path = cmp.Or(path, os.Getenv(fileVariable))
	older := os.Getenv(OlderFileVariable)
	if c.File = cmp.Or(path, older); c.File == "" && !flags.Changed("data-dir") && os.Getenv("TFSTATE_DATA_DIR") == "" && Installed() {
		c.File = InstalledFile
	}
	f, err := readFile(c.File, all)
	if err != nil {
		return nil, err
	}
	if c.Notes, err = f.translate(path == "" && older != ""); err != nil {
		return nil, err
	}
	v, set := viper.New(), map[string]bool{}
	for _, s := range all {
		origin, err := bind(v, flags, f.values, s)
		if err != nil {
			return nil, err
		}
		given := strings.TrimSpace(v.GetString(s.key))
		text := cmp.Or(given, s.fallback)
		if set[s.key], c.texts[s.key] = given != "", text; text == "" {
			continue
		}
		if s.shape == nested && origin != s.variable() {
			if err := s.setTree(f.values[s.key].tree); err != nil {
				return nil, err
			}
		} else if err := s.set(text); err != nil {
			return nil, problem.New(problem.Invalid, "%s cannot be %.200q: %w", origin, text, err)
		}
	}
	c.completeInstalled()
	if err := c.completeOlder(f.olderDefaults, func(key string) bool { return set[key] }); err != nil {
		return nil, err
	}
	return c, c.complete()
}

// EtcdIn returns the outside etcd and the key file that a configuration file names, if there is one. What given has comes first.
func EtcdIn(path string, given Etcd) (_ Etcd, keyFile string, err error) {
	f, err := readFile(path, settings(&Config{}))
	if err == nil {
		_, err = f.translate(path != "")
	}
	if err != nil {
		return given, "", err
	}
	text := func(key string) string { return f.values["etcd_client."+key].text }
	if len(given.Endpoints) == 0 {
		given.Endpoints = splitList(text("endpoints"))
	}
	given.CACert, given.PasswordFile = cmp.Or(given.CACert, text("auth.ca_cert")), cmp.Or(given.PasswordFile, text("auth.password_auth"))
	given.ClientCert, given.ClientKey = cmp.Or(given.ClientCert, text("auth.client_cert")), cmp.Or(given.ClientKey, text("auth.client_key"))
	given.Prefix, err = keyPrefix(cmp.Or(given.Prefix, os.Getenv("TFSTATE_ETCD_CLIENT_PREFIX"), text("prefix"), etcdPrefix))
	return given, f.values["key_file"].text, err
}

// bind tells v where s may come from, and names the source that wins.
func bind(v *viper.Viper, flags *pflag.FlagSet, file map[string]fileValue, s setting) (origin string, err error) {
	origin = s.key
	if value, ok := file[s.key]; ok {
		v.SetDefault(s.key, value.text)
		origin = value.where + ": " + s.key
	}
	if err := v.BindEnv(s.key, s.variable()); err != nil {
		return "", err
	}
	if os.Getenv(s.variable()) != "" {
		origin = s.variable()
	}
	if flag := flags.Lookup(s.flag); flag != nil && flag.Changed {
		// An unset shell variable must not quietly choose the default data directory or key.
		if strings.TrimSpace(flag.Value.String()) == "" {
			return "", problem.New(problem.Invalid, "--%s is empty", s.flag).Hint("give it a value, or leave it out")
		}
		return "--" + s.flag, v.BindPFlag(s.key, flag)
	}
	return origin, nil
}

// Misspelt is a variable that is no setting, with the one that it resembles.
type Misspelt struct{ Variable, Meant string }

// MisspeltVariables finds likely mistakes in the environment. They are not
// errors, because container platforms set TFSTATE_* variables of their own.
func MisspeltVariables(environ []string) []Misspelt {
	const prefix = "TFSTATE_"
	known := []string{"CONFIG", "SERVER", "TOKEN", "CA_FILE", "CLIENT_CERTIFICATE", "CLIENT_KEY", "RETRY_FOR", "LOCK_TIMEOUT", "WORK_DIR", "GIT_TOKEN", "GIT_SSH_KEY", "POOL", "RUN_TIMEOUT", "DRAIN"}
	for _, s := range settings(&Config{}) {
		known = append(known, strings.TrimPrefix(s.variable(), prefix))
	}
	var found []Misspelt
	for _, entry := range environ {
		variable, _, _ := strings.Cut(entry, "=")
		if name, ours := strings.CutPrefix(variable, prefix); ours && !slices.Contains(known, name) {
			if meant := problem.Closest(name, known); meant != "" {
				found = append(found, Misspelt{variable, prefix + meant})
			}
		}
	}
	return found
}
