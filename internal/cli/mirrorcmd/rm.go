package mirrorcmd

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newRm() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "rm NAME [VERSION]",
		SuggestFor: []string{"delete", "remove"},
		Short:      "Remove a provider or an engine from the mirror",
		Long:       `Remove one version, or all. NAME is as "tfstate mirror list" shows it. It needs the grant "admin:*".`,
		Example:    "  tfstate mirror rm registry.opentofu.org/hashicorp/random 3.5.1",
		Args:       command.ArgsFromUseLine,
	}
	platforms := cmd.Flags().StringSlice("platform", nil, "remove only the archives for this `OS_ARCH`; may be repeated")
	cmd.RunE = command.WithClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
		name, version, hasVersion := strings.Cut(strings.Join(args, "@"), "@")
		if hasVersion && version == "" {
			return command.UsageError(cmd, "VERSION is empty; leave it out to remove all versions")
		}
		if err := command.RequireFilled(cmd, "platform"); err != nil {
			return err
		}
		all, err := listAll(cmd.Context(), c)
		if err != nil {
			return err
		}
		chosen := slices.DeleteFunc(all, func(a api.Archive) bool {
			otherPlatform := len(*platforms) > 0 && !slices.Contains(*platforms, a.Platform)
			return !strings.EqualFold(a.Name, name) || (version != "" && a.Version != strings.TrimPrefix(version, "v")) || otherPlatform
		})
		if len(chosen) == 0 {
			return problem.New(problem.NotFound, "the mirror has no such archive of %.200q", name).Hint("`tfstate mirror list` shows what it has")
		}
		return remove(cmd, c, chosen)
	})
	return command.AddJSONFlag(cmd)
}

func remove(cmd *cobra.Command, c *client.Client, chosen []api.Archive) error {
	what := countArchives(len(chosen)) + " of " + chosen[0].Name
	if err := command.Confirm(cmd, "Remove %s? Without a way out, modules that need them can no longer run.", what); err != nil {
		return err
	}
	for _, one := range chosen {
		if _, err := client.Call(cmd.Context(), c, api.DeleteArchive, one.ArchiveID); err != nil {
			return err
		}
	}
	return command.Report(cmd, chosen, "Removed %s.", what)
}
