// Package cli is the command line: flags in, text or JSON out.
//
// Begin with Root, which lists the top-level commands. Each group of commands has a folder whose name ends in "cmd",
// with a file for each command. Package command holds what they share.
//
// Results go to stdout and everything else to stderr. An error says what
// happened and to what, and a "hint:" line says what to do.
package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"tfstate/internal/cli/accesscmd"
	"tfstate/internal/cli/backendcmd"
	"tfstate/internal/cli/backupcmd"
	"tfstate/internal/cli/chaincmd"
	"tfstate/internal/cli/clustercmd"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/importcmd"
	"tfstate/internal/cli/keycmd"
	"tfstate/internal/cli/logincmd"
	"tfstate/internal/cli/mirrorcmd"
	"tfstate/internal/cli/modulecmd"
	"tfstate/internal/cli/policycmd"
	"tfstate/internal/cli/secretcmd"
	"tfstate/internal/cli/servecmd"
	"tfstate/internal/cli/statecmd"
	"tfstate/internal/cli/workspacecmd"
	"tfstate/internal/config"
)

// Main runs the command line and returns the exit status.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	root := Root()
	if len(os.Args) == 1 {
		root.SetArgs(impliedArgs())
	}
	return command.Execute(ctx, root)
}

// impliedArgs returns what a call without arguments stands for. terraform-backend-etcd takes no arguments,
// and this binary may have been put in its place. So where that program's configuration is found, it serves.
func impliedArgs() []string {
	switch {
	case os.Getenv(config.LegacyFileVariable) != "":
		return []string{"serve"}
	case config.IsLegacyFile(config.LegacyFile):
		return []string{"serve", "--config", config.LegacyFile}
	}
	return nil
}

// Root returns all the commands.
func Root() *cobra.Command {
	root := command.Root("tfstate", "A Terraform and OpenTofu state backend with nothing else to run", newVersion())
	command.AddSection(root, "Keep state:",
		backendcmd.Backend(),
		backendcmd.Exec(),
		importcmd.Import(),
		statecmd.State(),
		workspacecmd.Workspace(),
	)
	command.AddSection(root, "Run modules:",
		chaincmd.Chain(),
		mirrorcmd.Mirror(),
		modulecmd.Module(),
		policycmd.Policy(),
		secretcmd.Secret(),
	)
	command.AddSection(root, "Log in, and give access:",
		accesscmd.Audit(),
		logincmd.Login(),
		logincmd.Logout(),
		accesscmd.Session(),
		accesscmd.Token(),
		accesscmd.WhoAmI(),
	)
	command.AddSection(root, "Run the servers:",
		backupcmd.Backup(),
		clustercmd.Cluster(),
		servecmd.Doctor(),
		keycmd.Key(),
		keycmd.Keygen(),
		servecmd.Reload(),
		servecmd.Serve(),
	)
	root.Long = `tfstate stores and locks Terraform and OpenTofu state, encrypted and with history.
It also applies chains of modules in order, from this machine or on workers.
Start with "tfstate serve", which says what to do next.

The exit status is 0 for success, 1 for failure, and 2 for changes under --detailed-exitcode.`
	root.Version = version()
	root.SetVersionTemplate("tfstate {{.Version}}\n")
	return root
}
