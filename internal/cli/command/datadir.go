package command

import (
	"cmp"
	"errors"
	"io/fs"

	"github.com/spf13/cobra"

	"tfstate/internal/config"
	"tfstate/internal/host/datadir"
	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
)

// DataDir returns the data directory of the local member.
func DataDir(cmd *cobra.Command) datadir.Dir {
	if usesInstalled(cmd) {
		dir, _, _ := config.InstalledPaths() // a mistake in the file must not cut the operator off from a running member
		return cmp.Or(dir, config.InstalledDataDir)
	}
	return cmp.Or(datadir.Dir(Setting(cmd, "data-dir")), datadir.Default())
}

// usesInstalled reports whether a command is about the member that was installed from a system package.
func usesInstalled(cmd *cobra.Command) bool {
	return Setting(cmd, "data-dir") == "" && config.Installed()
}

// readEndpoint reads the file in which a member says where it listens.
func readEndpoint(dir datadir.Dir) (datadir.Endpoint, error) {
	return disk.ReadJSON[datadir.Endpoint](dir.EndpointFile())
}

// noLocalMember explains a failure of readEndpoint to a user who has named no server.
func noLocalMember(dir datadir.Dir, err error) error {
	if !errors.Is(err, fs.ErrNotExist) {
		return problem.New(problem.Invalid, "%w", err).Hint("run this as the server's user, or give --server and --token")
	}
	none := problem.New(problem.Invalid, "no server was given, and none has run in data directory %s", dir)
	switch {
	case dir == config.InstalledDataDir:
		return none.Hint("start it with `systemctl start tfstate`, or give --server and --token")
	case dir == datadir.Default() && config.InstalledDataDir.Owner() >= 0:
		return none.Hint("use sudo for this machine's member, or give --server and --token")
	}
	return none.Hint("start one with `tfstate serve`, name its --data-dir, run `tfstate login URL`, or give --server and --token")
}
