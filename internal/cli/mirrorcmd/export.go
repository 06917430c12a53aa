package mirrorcmd

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/mirror/bundle"
	"tfstate/internal/mirror/relay"
	"tfstate/internal/problem"
)

// exported is what export prints as JSON.
type exported struct {
	File     string        `json:"file"`
	SHA256   string        `json:"sha256"`
	Archives []api.Archive `json:"archives"`
}

// filler passes each archive of an export to add.
type filler func(add func(archive.File) error) error

func newExport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Put providers and engines into one file, to carry across an air gap",
		Long: `Put providers and engines into one file, to carry across an air gap.

With the flags of "tfstate mirror add", this machine fetches and checks the archives, and needs no server.
Without them, the file gets all that the cluster's mirror has. It appears only once it is whole.`,
		Example: "  tfstate mirror export mirror.zip --lock-file .terraform.lock.hcl --engine tofu@1.11.5 --platform linux_amd64",
		Args:    cobra.ArbitraryArgs,
	}
	named := addSourceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 || filepath.Ext(args[0]) == ".hcl" {
			return command.UsageError(cmd, "name the file to write first, before any lock file")
		}
		if err := named.takeMore(cmd, args[1:]); err != nil {
			return err
		}
		if err := command.CheckDestination(cmd, args[0], "mirror.zip"); err != nil {
			return err
		}
		if !named.IsEmpty() {
			return export(cmd, args[0], fromSources(cmd, named))
		}
		return command.UseClient(cmd, func(c *client.Client) error { return export(cmd, args[0], fromCluster(cmd, c, named.Platforms)) })
	}
	return command.AddJSONFlag(cmd)
}

func fromSources(cmd *cobra.Command, named *sources) filler {
	return func(add func(archive.File) error) error {
		all, err := named.list(cmd)
		if err != nil {
			return err
		}
		for _, wanted := range all {
			if err := withArchive(cmd, wanted, add); err != nil {
				return err
			}
		}
		return nil
	}
}

func fromCluster(cmd *cobra.Command, c *client.Client, platforms []string) filler {
	return func(add func(archive.File) error) error {
		all, err := listAll(cmd.Context(), c)
		if err != nil {
			return err
		}
		for _, one := range all {
			if len(platforms) > 0 && !slices.Contains(platforms, one.Platform) {
				continue
			}
			err := relay.WithDownload(cmd.Context(), c, one.ArchiveID, "", func(file *os.File) error {
				return add(archive.File{Archive: one, Path: file.Name()})
			})
			if err != nil {
				return err
			}
		}
		return nil
	}
}

func export(cmd *cobra.Command, path string, fill filler) error {
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)), renameio.WithPermissions(0o644))
	if err != nil {
		return problem.New(problem.Invalid, "cannot write %s: %w", path, err)
	}
	defer func() { _ = file.Cleanup() }()
	sum := sha256.New()
	writer := bundle.NewWriter(io.MultiWriter(file, sum))
	result := exported{File: path}
	err = fill(func(one archive.File) error {
		command.Say(cmd, "Packing %s.", describe(one.Archive))
		result.Archives = append(result.Archives, one.Archive)
		return writer.Add(one)
	})
	if err != nil {
		return err
	}
	if len(result.Archives) == 0 {
		return problem.New(problem.NotFound, "the mirror has nothing to export").Hint("name what to fetch, with --lock-file, --provider or --engine")
	}
	if err := writer.Close(); err != nil {
		return err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return err
	}
	result.SHA256 = hex.EncodeToString(sum.Sum(nil))
	return command.Report(cmd, result, "Wrote %s to %s. Its SHA-256 is %s.", countArchives(len(result.Archives)), path, result.SHA256)
}
