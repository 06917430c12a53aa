// Package backendcmd holds the two commands that point Terraform at a state.
// Backend prints a backend block to keep in the configuration. Exec runs Terraform with a gateway in place of that block.
package backendcmd

import (
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

// Backend returns `tfstate backend`.
func Backend() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backend NAME",
		Short: "Print the backend block for a state",
		Long: `Print the backend block for a state. It holds no secret and can be committed:
the token goes in TF_HTTP_PASSWORD.

The block has the cluster's CA certificate, which needs Terraform 1.4 or any OpenTofu.
For an older Terraform, give --without-ca and name the certificate in SSL_CERT_FILE.`,
		Example:           "  tfstate backend prod/network > backend.tf",
		Args:              command.ArgsFromUseLine,
		ValidArgsFunction: command.CompleteStates,
	}
	address := cmd.Flags().String("address", "", "the `URL` that Terraform should use, such as a name shared by all members")
	withoutCA := cmd.Flags().Bool("without-ca", false, "leave out the CA certificate, for Terraform before 1.4")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		name, err := api.ParseStateName(args[0])
		if err != nil {
			return err
		}
		target, err := command.FindTarget(cmd)
		if err != nil {
			return err
		}
		server, err := serverForTerraform(target, *address)
		if err != nil {
			return err
		}
		needsToken := target.Local == nil || target.Local.Authentication
		block := backendBlock{server: server, name: name, authority: target.Authority, needsToken: needsToken}
		needsCA := block.hasAuthority()
		if *withoutCA {
			block.authority = nil
		}
		if _, err := io.WriteString(cmd.OutOrStdout(), block.String()); err != nil {
			return err
		}
		if needsCA && *withoutCA {
			sayHowToTrust(cmd)
		}
		if needsToken {
			sayHowToGetToken(cmd, name, target.LoggedIn)
		}
		return nil
	}
	return cmd
}

// serverForTerraform chooses one URL, since Terraform's http backend takes no more.
func serverForTerraform(target command.Target, address string) (string, error) {
	switch {
	case address != "":
		servers, err := client.ParseServers(address)
		if err != nil {
			return "", err
		}
		return servers[0], nil
	case target.Local != nil:
		return target.Local.PublicURL, nil
	}
	return target.Servers[0], nil
}

// backendBlock is the configuration of Terraform's http backend for one state.
type backendBlock struct {
	server     string
	name       api.StateName
	authority  []byte
	needsToken bool
}

func (b backendBlock) hasAuthority() bool {
	return len(b.authority) > 0 && strings.HasPrefix(b.server, "https:")
}

func (b backendBlock) String() string {
	segments := strings.Split(string(b.name), "/")
	for i, segment := range segments {
		segments[i] = url.PathEscape(segment) // leaves nothing that HCL would interpret
	}
	address := b.server + "/states/" + strings.Join(segments, "/")

	text := fmt.Sprintf(`terraform {
  backend "http" {
    address        = %q
    lock_address   = %[1]q
    unlock_address = %[1]q
`, address)
	if b.needsToken {
		text += "    username       = \"tfstate\" # the password is a token, in TF_HTTP_PASSWORD\n"
	}
	if b.hasAuthority() {
		text += "\n    # Terraform before 1.4 lacks this setting. For that, use `tfstate backend --without-ca`."
		text += "\n    client_ca_certificate_pem = <<-EOT\n"
		for line := range strings.Lines(string(b.authority)) {
			text += "      " + line
		}
		text += "    EOT\n"
	}
	return text + "  }\n}\n"
}

func sayHowToTrust(cmd *cobra.Command) {
	command.Say(cmd, "")
	command.Say(cmd, "Terraform must trust the cluster's authority, which is ca.pem in a member's data directory. On Linux:")
	command.Say(cmd, "  export SSL_CERT_FILE=/path/to/ca.pem")
	command.Say(cmd, "On macOS, add it to the keychain. Or use `tfstate exec`, which needs neither.")
}

func sayHowToGetToken(cmd *cobra.Command, name api.StateName, loggedIn bool) {
	command.Say(cmd, "")
	if loggedIn {
		command.Say(cmd, "Terraform takes the token from its environment. To give it that of your login:")
		command.Say(cmd, "  export TF_HTTP_PASSWORD=$(tfstate token print)")
		return
	}
	command.Say(cmd, "Terraform takes the token from its environment. To make one for this state:")
	command.Say(cmd, "  export TF_HTTP_PASSWORD=$(tfstate token create %s --grant %s%s)",
		tokenNameFor(name), problem.Arg("write:"+string(name)), targetFlags(cmd))
}

const maxTokenName = 64

var notInTokenName = lazyregexp.New(`[^A-Za-z0-9]+`)

// tokenNameFor makes a valid name for a token from a state's name.
func tokenNameFor(name api.StateName) string {
	plain := strings.Trim(notInTokenName().ReplaceAllString(string(name), "-"), "-")
	if plain == "" {
		return "terraform"
	}
	return plain[:min(len(plain), maxTokenName)]
}

// targetFlags repeats the flags that chose the server, for a command that the user is to paste.
func targetFlags(cmd *cobra.Command) string {
	var text string
	for _, name := range []string{"data-dir", "server", "ca-file"} {
		if flag := cmd.Flag(name); flag.Changed {
			text += " --" + name + " " + problem.Arg(flag.Value.String())
		}
	}
	return text
}
