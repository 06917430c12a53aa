package backupcmd

import (
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/daemon"
	"tfstate/internal/host/datadir"
	"tfstate/internal/host/disk"
	"tfstate/internal/store/cluster"
	"tfstate/internal/store/keyring"
)

func newRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE|URL",
		Short: "Restore a backup into an empty data directory",
		Long: `Restore a backup into an empty data directory. Locks, sessions and the mirror's archives
are not restored. The next serve gives the member its name and address. It serves as a
cluster of one, which empty members then join. Nothing is ever overwritten.

With the URL of an off-site copy, it restores the newest moment, or that of --at.
If an object that it needs is missing or damaged, it restores nothing, and names
the last moment that it can reach.`,
		Example: "  tfstate backup restore tfstate.backup --key-file cluster.key --data-dir /var/lib/tfstate\n" +
			"  tfstate backup restore file:///mnt/nas/tfstate --key-file cluster.key --at '2026-03-02 09:14:05'",
	}
	return withKey(addSourceFlags(cmd), func(ring *keyring.Ring, args []string) error {
		dir := command.DataDir(cmd)
		// This comes first, since opening a large backup takes a while.
		if err := cluster.RequireEmpty(dir); err != nil {
			return err
		}
		// What is fetched goes to the disk of the data directory, since the temporary one is often small.
		archive, err := openSource(cmd, args[0], ring, disk.NearestExisting(string(dir)))
		if err != nil {
			return err
		}
		defer archive.close()
		restored, err := daemon.Restore(cmd.Context(), archive.Archive, ring, dir, cmd.ErrOrStderr())
		if err != nil {
			return err
		}
		return reportRestore(cmd, restored, archive.Header.Created, dir)
	})
}

func reportRestore(cmd *cobra.Command, restored daemon.Rebuilt, asOf time.Time, dir datadir.Dir) error {
	command.SayDamage(cmd, restored.Inventory)
	err := command.Report(cmd, restored, "Restored %s, as of %s, into %s.",
		command.DescribeInventory(restored.Inventory), command.LocalTime(asOf), dir)
	if err != nil {
		return err
	}
	command.SayTokensAreBack(cmd)
	if restored.PausedChains > 0 {
		command.Say(cmd,
			"Submitted chains are paused, since their states may be older than what exists. Check each, and run `tfstate chain resume`.")
	}
	command.Say(cmd,
		"Next, start `tfstate serve` on it with the same --key-file. Do not run `cluster init`: other members join when they are started empty.")
	return nil
}
