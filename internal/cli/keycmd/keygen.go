package keycmd

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/store/keyring"
)

// Keygen returns `tfstate keygen`.
func Keygen() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen",
		Short: "Print a new cluster key",
		Long: `Print a new cluster key. It encrypts all data and signs all certificates, so every
member needs the same one, and nothing stored can be read without it.`,
		Example: "  tfstate keygen > cluster.key",
		Args:    command.ArgsFromUseLine,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ring, err := keyring.Generate(time.Now())
			if err != nil {
				return err
			}
			makePrivate(cmd.OutOrStdout())
			if _, err := cmd.OutOrStdout().Write(ring.Marshal()); err != nil {
				return fmt.Errorf("write the key: %w", err)
			}
			const made = "Made key %s. Keep a copy away from the members: neither their data nor its backups can be read without it."
			command.Say(cmd, made, ring.ID())
			return nil
		},
	}
}

// makePrivate restricts a file that stdout is redirected to. The shell has made it, and most likely for all to read.
func makePrivate(stdout io.Writer) {
	file, ok := stdout.(*os.File)
	if !ok {
		return
	}
	info, err := file.Stat()
	if err == nil && info.Mode().IsRegular() {
		_ = file.Chmod(0o600)
	}
}
