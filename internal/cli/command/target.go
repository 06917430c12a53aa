package command

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tfstate/internal/cli/profile"
	"tfstate/internal/client"
	"tfstate/internal/host/datadir"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

func addConnectionFlags(flags *pflag.FlagSet) {
	flags.String("server", "", "the members' `URLs`, separated by commas ($TFSTATE_SERVER)")
	flags.String("token", "", "`token` to use; prefer $TFSTATE_TOKEN, which other users cannot see")
	flags.String("client-certificate", "", "PEM `file` of a certificate to use in place of a token ($TFSTATE_CLIENT_CERTIFICATE)")
	flags.String("client-key", "", "PEM `file` of its key, unless that is in the same file ($TFSTATE_CLIENT_KEY)")
	flags.String("ca-file", "", "PEM `file` of the authority to trust ($TFSTATE_CA_FILE)")
	flags.String("data-dir", "", "without --server, use the member in this `directory` ($TFSTATE_DATA_DIR)")
}

// Target is the server that a command talks to, with the credentials for it.
type Target struct {
	client.Config
	// Authority is the PEM that other programs need to trust the server, if any.
	Authority []byte
	// Local is set if the server is the member in the data directory.
	Local *datadir.Endpoint
	// LoggedIn is set if the token is that of the profile.
	LoggedIn bool
}

// FindTarget reads the flags and variables, and takes whatever they leave open from the profile, or else from the
// local data directory. The profile's token is sent to its servers only, and the admin token to that member only.
func FindTarget(cmd *cobra.Command) (Target, error) {
	if err := RequireFilled(cmd, "server", "token", "data-dir", "client-certificate", "client-key"); err != nil {
		return Target{}, err
	}
	var target Target
	if err := target.chooseCredentials(cmd); err != nil {
		return Target{}, err
	}
	if err := target.chooseServers(cmd); err != nil {
		return Target{}, err
	}
	if err := target.chooseAuthority(cmd); err != nil {
		return Target{}, err
	}
	return target, nil
}

// LocalTarget returns the member in dir, with its admin token.
func LocalTarget(dir datadir.Dir) (Target, error) {
	endpoint, err := readEndpoint(dir)
	if err != nil {
		return Target{}, err
	}
	var target Target
	if err := target.useLocal(dir, endpoint); err != nil {
		return Target{}, err
	}
	return target, nil
}

func (t *Target) chooseCredentials(cmd *cobra.Command) (err error) {
	t.Token = Setting(cmd, "token")
	if err := CheckToken(t.Token); err != nil {
		return err
	}
	t.Certificate, err = clientCertificate(Setting(cmd, "client-certificate"), Setting(cmd, "client-key"))
	return err
}

// CheckToken fails for a token that cannot be sent in a header.
func CheckToken(token string) error {
	if strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return problem.New(problem.Invalid, "the token holds characters that no token has").
			Hint("copy it again, without a byte order mark or line breaks")
	}
	return nil
}

func (t *Target) hasCredential() bool { return t.Token != "" || t.Certificate != nil }

// loadProfile returns none if the command names a local store and no server.
func loadProfile(cmd *cobra.Command) (profile.Profile, error) {
	namesLocalStore := Setting(cmd, "data-dir") != "" || BoolFlag(cmd, "local")
	if namesLocalStore && Setting(cmd, "server") == "" {
		return profile.Profile{}, nil
	}
	return profile.Load()
}

// chooseServers uses the profile if no server is given, or if all that are given are the profile's.
// Failing that, it uses the local member in the same way.
func (t *Target) chooseServers(cmd *cobra.Command) (err error) {
	dir := DataDir(cmd)
	endpoint, localErr := readEndpoint(dir)
	given := Setting(cmd, "server")
	saved, err := loadProfile(cmd)
	needsNoProfile := given != "" && t.hasCredential()
	if err != nil && !needsNoProfile {
		return err
	}
	if given == "" && saved.Exists() {
		t.Servers = saved.Servers
		t.useProfile(saved)
		return nil
	}
	if given == "" {
		if localErr != nil {
			return noLocalMember(dir, localErr)
		}
		return t.useLocal(dir, endpoint)
	}

	t.Servers, err = client.ParseServers(given)
	if err != nil {
		return err
	}
	if saved.Covers(t.Servers) {
		t.useProfile(saved)
		return nil
	}
	if localErr == nil && namesOnly(t.Servers, endpoint) {
		return t.useLocal(dir, endpoint)
	}
	return nil
}

// useProfile takes the profile's authority, and its token unless t has a credential already.
func (t *Target) useProfile(saved profile.Profile) {
	if saved.Authority != "" {
		t.Authority = []byte(saved.Authority)
		t.RootCAs = keyring.Pool(t.Authority)
	}
	if !t.hasCredential() {
		t.Token = saved.Token
		t.LoggedIn = true
	}
}

func namesOnly(servers []string, member datadir.Endpoint) bool {
	return len(servers) == 1 && (servers[0] == member.URL || servers[0] == member.PublicURL)
}

// chooseAuthority applies --ca-file. The local member is still checked against its own authority.
func (t *Target) chooseAuthority(cmd *cobra.Command) error {
	path := Setting(cmd, "ca-file")
	if path == "" {
		return nil
	}
	pool, authority, err := ReadAuthority(path)
	if err != nil {
		return err
	}
	t.Authority = authority
	if t.Local == nil {
		t.RootCAs = pool
	}
	return nil
}

// useLocal aims t at the member in dir. It takes the admin token unless t has a credential already.
func (t *Target) useLocal(dir datadir.Dir, endpoint datadir.Endpoint) error {
	pool, authority, err := ReadAuthority(dir.CAFile())
	if err != nil {
		return err
	}
	t.Local = &endpoint
	t.Servers = []string{endpoint.URL}
	t.ServerName = datadir.LocalServerName
	t.RootCAs = pool
	if !endpoint.OwnCertificate {
		t.Authority = authority
	}
	if t.hasCredential() {
		return nil
	}
	token, err := textfile.Read("admin token", dir.AdminTokenFile())
	if err != nil {
		return problem.New(problem.Invalid, "%w", err).Hint("give --token, or restart the server to have the file written anew")
	}
	t.Token = strings.TrimSpace(string(token))
	return nil
}
