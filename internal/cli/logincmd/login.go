// Package logincmd holds `tfstate login` and `tfstate logout`.
//
// Begin with runLogin. It comes to trust the server (authority.go), gets a token (browser.go or token.go),
// and saves both in the profile and for terraform and tofu (engines.go).
package logincmd

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/profile"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/store/cluster"
	"tfstate/internal/store/keyring"
)

// Login returns `tfstate login`.
func Login() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "login [URL]",
		Short: "Log in to a server, so that other commands need no settings",
		Long: `Log in through a browser, or with a token. The server, its authority and the token are saved in
~/.config/tfstate, and every command then uses them. Flags and variables still come first.
terraform and tofu get the token too, in their credentials file.

For a cluster, give all members' URLs, with commas between them. With no URL, this logs in again.`,
		Example: "  tfstate login https://state.example.com\n" +
			"  tfstate login https://10.0.0.1:14443 --ca-fingerprint 5f0c… --token-stdin < ann.token",
		Args: command.ArgsFromUseLine,
		RunE: runLogin,
	}
	cmd.Flags().String("ca-fingerprint", "", "trust the server's authority only if it has this `SHA256`, which `tfstate token create` prints")
	cmd.Flags().Bool("token-stdin", false, "read a token or USER:PASSWORD from standard input, and open no browser")
	return cmd
}

func runLogin(cmd *cobra.Command, args []string) error {
	if err := command.RequireFilled(cmd, "ca-fingerprint", "ca-file", "server", "token"); err != nil {
		return err
	}
	previous, _ := profile.Load() // a damaged one is replaced
	servers, err := chooseServers(cmd, command.OptionalArg(args), previous)
	if err != nil {
		return err
	}
	if err := checkFiles(servers); err != nil {
		return err
	}
	next := profile.Profile{Servers: servers}
	next.Authority, err = findAuthority(cmd, servers, previous)
	if err != nil {
		return err
	}
	next.Token, err = obtainToken(cmd, clientOf(next))
	if err != nil {
		return err
	}
	identity, err := client.Call(cmd.Context(), clientOf(next), api.WhoAmI, api.NoParams{})
	if err != nil {
		return err
	}
	if err := next.Save(); err != nil {
		return err
	}
	if err := command.PrintLine(cmd, "Logged in to %s as %s%s.", strings.Join(servers, ", "), identity.Name, until(identity)); err != nil {
		return err
	}
	sayWhatChanges(cmd, previous, next)
	// No later logout would know of the token that this login replaces.
	if err := takeFromEngines(previous); err != nil {
		return err
	}
	return giveToEngines(cmd, next)
}

func chooseServers(cmd *cobra.Command, given string, previous profile.Profile) ([]string, error) {
	if given == "" {
		given = command.Setting(cmd, "server")
	}
	if given != "" {
		return client.ParseServers(given)
	}
	if !previous.Exists() {
		return nil, command.UsageError(cmd, "URL is missing; usage: tfstate login URL")
	}
	return previous.Servers, nil
}

func clientOf(p profile.Profile) *client.Client {
	cfg := client.Config{Servers: p.Servers, Token: p.Token}
	if p.Authority != "" {
		cfg.RootCAs = keyring.Pool([]byte(p.Authority))
	}
	return client.New(cfg)
}

// obtainToken returns "" for a server whose authentication is off.
func obtainToken(cmd *cobra.Command, c *client.Client) (string, error) {
	if command.BoolFlag(cmd, "token-stdin") || cmd.Flag("token").Changed {
		return logInWithToken(cmd, c)
	}
	_, err := client.Call(cmd.Context(), c, api.WhoAmI, api.NoParams{})
	if problem.KindOf(err) != problem.Unauthenticated {
		return "", err
	}
	return logInWithBrowser(cmd, c)
}

func until(identity api.Identity) string {
	if identity.Expires.IsZero() {
		return ""
	}
	return ", until " + command.LocalTime(identity.Expires)
}

// sayWhatChanges names each store that commands have used so far, and each setting that hides the profile.
func sayWhatChanges(cmd *cobra.Command, previous, next profile.Profile) {
	if previous.Exists() && !previous.Covers(next.Servers) {
		command.Say(cmd, "This replaces the login to %s.", strings.Join(previous.Servers, ", "))
	}
	if dir := command.DataDir(cmd); cluster.HasData(dir) {
		command.Say(cmd, "Commands now use this login. For the store on this machine, give them --data-dir %s.", problem.Arg(string(dir)))
	}
	for _, variable := range []string{"TFSTATE_SERVER", "TFSTATE_TOKEN", "TFSTATE_DATA_DIR"} {
		if os.Getenv(variable) != "" {
			command.Say(cmd, "%s is set, and comes before this login. Unset it.", variable)
		}
	}
}
