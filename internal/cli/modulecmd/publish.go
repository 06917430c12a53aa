package modulecmd

import (
	"bytes"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/mirror/modules"
	"tfstate/internal/problem"
)

func newPublish() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "publish DIR NAMESPACE/NAME/SYSTEM VERSION",
		Short: "Publish a folder as a version of a module",
		Long: `Publish DIR with its subfolders. States, plans, .terraform, .git, .env, the root's terraform.tfvars and whatever
.terraformignore lists are left out. A version can never change. It needs the grant "publish:NAMESPACE/NAME/SYSTEM".`,
		Example: "  tfstate module publish ./network acme/network/vsphere 1.4.0",
		Args:    command.ArgsFromUseLine,
	}
	dryRun := cmd.Flags().Bool("dry-run", false, "only list the files that would be published")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := api.ParsePublished(args[1], args[2])
		if err != nil {
			return err
		}
		packed, err := modules.Pack(args[0])
		if err != nil {
			return err
		}
		for _, warning := range packed.Warnings {
			command.Say(cmd, "warning: %s", warning)
		}
		if len(packed.LeftOut) > 0 {
			command.Say(cmd, "Left out: %s", problem.Shorten(strings.Join(packed.LeftOut, ", "), 2000))
		}
		if *dryRun {
			return command.PrintList(cmd, packed.Files, "", "FILE", func(name string) []string { return []string{name} })
		}
		return command.UseClient(cmd, func(c *client.Client) error { return publish(cmd, c, id, packed) })
	}
	return command.AddJSONFlag(cmd)
}

func publish(cmd *cobra.Command, c *client.Client, id api.PublishedParams, packed *modules.Package) error {
	params := api.PublishParams{PublishedParams: id, DocsSize: packed.DocsSize}
	body := io.NewSectionReader(bytes.NewReader(packed.Body), 0, int64(len(packed.Body)))
	published, err := client.Upload(cmd.Context(), c, api.PublishModule, params, body)
	if err != nil {
		return err
	}
	if !published.Changed {
		return command.Report(cmd, published, "%s %s is published already, with the same files.", id.Name, id.Version)
	}
	return command.Report(cmd, published, "Published %s %s, with %s (%s).",
		id.Name, id.Version, english.Plural(published.Files, "file", ""), problem.Size(published.Size))
}
