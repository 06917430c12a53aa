package mirrorcmd

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/mirror/gather"
)

func newAdd() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add",
		Short: "Fetch providers or engines, and add them to the mirror",
		Long: `Add providers or engines to the mirror. This machine downloads them, checks their signatures and checksums, and uploads them.
A version may be a constraint, or be left out, to take the newest that fits. It needs the grant "admin:*".`,
		Example: `  tfstate mirror add --lock-file */.terraform.lock.hcl --platform linux_amd64 --platform darwin_arm64
  tfstate mirror add --provider 'registry.opentofu.org/hashicorp/random@~> 3.6' --engine tofu@1.11.5
  tfstate mirror add --dir ./providers`,
		Args: cobra.ArbitraryArgs,
	}
	named := addSourceFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := named.takeMore(cmd, args); err != nil {
			return err
		}
		if named.IsEmpty() {
			return command.UsageError(cmd, "say what to add, with --lock-file, --dir, --provider or --engine")
		}
		all, err := named.list(cmd)
		if err != nil {
			return err
		}
		return command.UseClient(cmd, func(c *client.Client) error { return addAll(cmd, c, all) })
	}
	return command.AddJSONFlag(cmd)
}

func addAll(cmd *cobra.Command, c *client.Client, all []gather.Wanted) error {
	u, err := newUploader(cmd, c)
	if err != nil {
		return err
	}
	for _, wanted := range all {
		if err := u.add(wanted); err != nil {
			return err
		}
	}
	return u.finish()
}

// add downloads nothing that the mirror has. It still compares that with the lock files.
func (u *uploader) add(wanted gather.Wanted) error {
	if u.has(wanted.ArchiveID) && !wanted.IsLocal() {
		held := u.held[wanted.ArchiveID]
		if err := wanted.Check(held); err != nil {
			return err
		}
		return u.report(held)
	}
	return withArchive(u.cmd, wanted, func(file archive.File) error {
		// An archive that was made here has other bytes than the maker's, though it has the same files.
		held := u.held[file.ArchiveID]
		if wanted.IsRepacked() && u.has(file.ArchiveID) && held.H1 == file.H1 {
			return u.report(held)
		}
		content, err := os.Open(file.Path)
		if err != nil {
			return err
		}
		defer content.Close()
		return u.upload(file.Archive, io.NewSectionReader(content, 0, file.Size))
	})
}
