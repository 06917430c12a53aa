package backupcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"tfstate/internal/backup"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
)

func newSave() *cobra.Command {
	return command.AddJSONFlag(&cobra.Command{
		Use:   "save FILE",
		Short: "Download a backup of the cluster as it is now",
		Long: `Download a backup of the cluster as it is now. The file appears only once it is
whole. It is encrypted, and of no use without the key file. It needs the grant "backup".
With - for FILE, the backup goes to standard output.`,
		Args: command.ArgsFromUseLine,
		RunE: command.WithClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			path := args[0]
			if path == "-" {
				return saveToStdout(cmd, c)
			}
			if err := command.CheckDestination(cmd, path, "tfstate.backup"); err != nil {
				return err
			}
			header, size, err := download(cmd.Context(), c, path)
			if err != nil {
				return err
			}
			saved := summaryOf(header)
			return command.Report(cmd, saved,
				"Saved %s to %s. It opens only with key %s, which it does not hold; `tfstate backup verify` reads all of it back.",
				problem.Size(size), path, saved.Key)
		}),
	})
}

// saveToStdout fails if the download breaks off, since what has been written cannot be taken back.
func saveToStdout(cmd *cobra.Command, c *client.Client) error {
	out := cmd.OutOrStdout()
	file, isFile := out.(*os.File)
	if command.WantsJSON(cmd) || (isFile && command.IsTerminal(file)) {
		return command.UsageError(cmd, "with -, standard output must be a pipe or a file, and there is no --json")
	}
	var broken error
	err := c.Backup(cmd.Context(), func(body io.Reader, _ int64) error {
		_, broken = backup.CheckWhole(io.TeeReader(body, out))
		return nil // an error would have the client begin again
	})
	if broken != nil {
		return problem.New(problem.Internal, "the backup on standard output is not whole: %w", broken).Hint("discard it, and try again")
	}
	return err
}

// download writes a backup to a temporary file, and renames that to path once it is whole.
func download(ctx context.Context, c *client.Client, path string) (header backup.Header, size int64, err error) {
	dir := filepath.Dir(path)
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(0o600))
	if err != nil {
		return header, 0, fmt.Errorf("write %s: %w", path, errors.Unwrap(err)) // without the temporary name
	}
	defer func() { _ = file.Cleanup() }()

	// If a download breaks off, the client begins again, and each try writes the file from its start.
	err = c.Backup(ctx, func(body io.Reader, estimate int64) (err error) {
		writer := &progressWriter{file: file.File, estimate: estimate}
		if command.IsTerminal(os.Stderr) {
			writer.terminal = os.Stderr
		}
		defer writer.eraseBar()
		header, err = backup.CheckWhole(io.TeeReader(body, writer))
		size = writer.written
		if writer.failure != nil {
			return problem.New(problem.Internal, "write %s: %w", path, writer.failure) // no other member would do better
		}
		return err
	})
	if err != nil {
		return header, 0, err
	}
	if err := file.Truncate(size); err != nil { // an earlier try may have written more
		return header, 0, err
	}
	if err := file.CloseAtomicallyReplace(); err != nil {
		return header, 0, err
	}
	return header, size, disk.Sync(dir)
}
