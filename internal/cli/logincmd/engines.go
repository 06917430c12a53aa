package logincmd

import (
	"cmp"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/cli/profile"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/credentials"
)

// checkFiles fails if a login could not be saved.
func checkFiles(servers []string) error {
	if err := profile.Prepare(); err != nil {
		return err
	}
	if len(credentials.Hosts(servers)) == 0 {
		return nil
	}
	_, err := readCredentials()
	return err
}

func readCredentials() (*credentials.File, error) {
	path, _, err := credentials.Path()
	if err != nil {
		return nil, err
	}
	return credentials.Read(path)
}

// engineToken is never empty, since the cloud block insists on a token even where authentication is off.
func engineToken(p profile.Profile) string { return cmp.Or(p.Token, "none") }

// giveToEngines saves the token where terraform and tofu look for it, and says what else they need.
func giveToEngines(cmd *cobra.Command, p profile.Profile) error {
	hosts := credentials.Hosts(p.Servers)
	if len(hosts) == 0 {
		return nil
	}
	path, onlyTofu, err := credentials.Path()
	if err != nil {
		return err
	}
	file, err := credentials.Read(path)
	if err != nil {
		return err
	}
	for _, host := range hosts {
		file.Set(host, engineToken(p))
	}
	if err := file.Save(); err != nil {
		return fmt.Errorf("terraform and tofu did not get the token: %w", err)
	}

	if onlyTofu {
		command.Say(cmd, "tofu has the token too, in %s. For terraform, make ~/.terraform.d, move that folder's files there, and log in again.", path)
	} else {
		command.Say(cmd, "terraform and tofu have the token too, in %s.", path)
	}
	if os.Getenv("TF_CLI_CONFIG_FILE") != "" {
		command.Say(cmd, "That file is not read while TF_CLI_CONFIG_FILE is set.")
	}
	if p.Authority != "" {
		sayHowToTrust(cmd)
	}
	return nil
}

func sayHowToTrust(cmd *cobra.Command) {
	command.Say(cmd, "For a cloud block they must also trust the authority, which is in %s:", profile.AuthorityFile())
	if runtime.GOOS == "darwin" {
		command.Say(cmd, "  security add-trusted-cert -k ~/Library/Keychains/login.keychain-db %s", problem.Arg(profile.AuthorityFile()))
		return
	}
	command.Say(cmd, "  export SSL_CERT_DIR=%s", problem.Arg(profile.Dir()+":/etc/ssl/certs"))
}

// takeFromEngines removes the profile's token from the credentials file.
func takeFromEngines(p profile.Profile) error {
	hosts := credentials.Hosts(p.Servers)
	if len(hosts) == 0 {
		return nil
	}
	file, err := readCredentials()
	if err != nil {
		return err
	}
	changed := false
	for _, host := range hosts {
		forgotten := file.Forget(host, engineToken(p))
		changed = changed || forgotten
	}
	if !changed {
		return nil
	}
	return file.Save()
}
