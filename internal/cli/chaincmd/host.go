package chaincmd

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"tfstate/internal/chain/runner"
	"tfstate/internal/cli/command"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/install"
	"tfstate/internal/terraform/providers"
)

func addWorkDirFlag(cmd *cobra.Command) {
	cmd.Flags().String("work-dir", "",
		"`directory` for copies of modules, and for caches ($TFSTATE_WORK_DIR, default ~/.local/state/tfstate)")
}

func addMirrorFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("engine-mirror", "", "install terraform and tofu from this `URL` ($TFSTATE_ENGINE_MIRROR)")
	flags.String("engine-mirror-key", "", "`file` with the OpenPGP key that signs --engine-mirror ($TFSTATE_ENGINE_MIRROR_KEY)")
	flags.String("provider-mirror", "", "install providers from this `folder or URL` ($TFSTATE_PROVIDER_MIRROR)")
}

// hostOf describes this machine to the runner. Modules get the user's environment and git credentials.
func hostOf(cmd *cobra.Command) (runner.Host, error) {
	workDir := cmp.Or(command.Setting(cmd, "work-dir"), runner.DefaultWorkDir())
	if workDir == "" {
		return runner.Host{}, problem.New(problem.Invalid, "there is no home directory to work in").Hint("give --work-dir")
	}
	workDir, err := filepath.Abs(workDir)
	if err != nil {
		return runner.Host{}, err
	}
	host := runner.Host{WorkDir: workDir, Environ: os.Environ(), Ambient: true}
	if cmd.Flag("engine-mirror") != nil { // only commands that run modules have these flags
		host.EngineMirror = command.Setting(cmd, "engine-mirror")
		host.EngineMirrorKey = command.Setting(cmd, "engine-mirror-key")
		host.ProviderMirror = command.Setting(cmd, "provider-mirror")
	}
	if err := install.CheckMirror(host.EngineMirror); err != nil {
		return runner.Host{}, err
	}
	if err := providers.CheckMirror(host.ProviderMirror); err != nil {
		return runner.Host{}, err
	}
	return host, nil
}
