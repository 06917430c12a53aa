package mirrorcmd

import (
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/host/textfile"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/mirror/bundle"
	"tfstate/internal/problem"
)

func newImport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Add the providers and the engines in a file that export has made",
		Long: `Add the providers and the engines in a file that export has made.

The whole file is verified before anything is added. That finds damage. To also find a file that someone
has replaced, give the SHA-256 that export has printed. It needs the grant "admin:*".`,
		Args: command.ArgsFromUseLine,
	}
	expected := cmd.Flags().String("sha256", "", "refuse the file unless it has this `checksum`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := command.RequireFilled(cmd, "sha256"); err != nil {
			return err
		}
		file, err := os.Open(args[0])
		if err != nil {
			return textfile.Failure("file", args[0], err)
		}
		defer file.Close()
		entries, err := readBundle(file, *expected)
		if err != nil {
			return err
		}
		return command.UseClient(cmd, func(c *client.Client) error { return importAll(cmd, c, entries) })
	}
	return command.AddJSONFlag(cmd)
}

func readBundle(file *os.File, expected string) ([]bundle.Entry, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, problem.New(problem.Invalid, "%s is not a file", file.Name()).Hint("`tfstate mirror add --dir` takes a folder")
	}
	if expected != "" {
		sum, _, err := archive.Sum(io.NewSectionReader(file, 0, info.Size()))
		if err != nil {
			return nil, err
		}
		if !strings.EqualFold(sum, strings.TrimSpace(expected)) {
			return nil, problem.New(problem.Invalid, "the SHA-256 of %s is %s, and not the one that was given", file.Name(), sum).
				Hint("it is damaged, or it is another file; nothing was added")
		}
	}
	return bundle.Read(file.Name(), file, info.Size())
}

func importAll(cmd *cobra.Command, c *client.Client, entries []bundle.Entry) error {
	u, err := newUploader(cmd, c)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := u.checkSame(entry.Archive); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if err := u.upload(entry.Archive, entry.Content); err != nil {
			return err
		}
	}
	return u.finish()
}
