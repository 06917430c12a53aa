package mirrorcmd

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/mirror/gather"
	"tfstate/internal/mirror/origin"
	"tfstate/internal/terraform/providers"
	"tfstate/internal/terraform/tfconfig"
)

// sources are the flags with which add and export name archives.
type sources struct{ gather.Request }

func addSourceFlags(cmd *cobra.Command) *sources {
	s := &sources{}
	flags := cmd.Flags()
	flags.StringArrayVar(&s.LockFiles, "lock-file", nil, "the providers in this .terraform.lock.hcl `file`; more files may follow it")
	flags.StringArrayVar(&s.Folders, "dir", nil, "the providers in this `folder`, as made by the command \"providers mirror\"; may be repeated")
	flags.StringArrayVar(&s.Providers, "provider", nil, "a provider, as `HOST/NAMESPACE/TYPE@VERSION`; may be repeated")
	flags.StringArrayVar(&s.Engines, "engine", nil, "terraform or tofu, as `NAME@VERSION`; may be repeated")
	flags.StringSliceVar(&s.Platforms, "platform", nil, "take the archives for this `OS_ARCH`; may be repeated (default this machine's, or all in a folder)")
	flags.String("engine-mirror", "", "fetch terraform and tofu from this `URL` ($TFSTATE_ENGINE_MIRROR)")
	flags.String("engine-mirror-key", "", "`file` with the OpenPGP key that signs --engine-mirror ($TFSTATE_ENGINE_MIRROR_KEY)")
	return s
}

// takeMore takes the arguments that follow a flag: a shell's pattern gives several lock files, and people list platforms.
func (s *sources) takeMore(cmd *cobra.Command, args []string) error {
	for _, arg := range args {
		_, statErr := os.Stat(arg)
		switch {
		case len(s.Platforms) > 0 && statErr != nil && api.CheckPlatform(arg) == nil:
			s.Platforms = append(s.Platforms, arg)
		case len(s.LockFiles) > 0:
			s.LockFiles = append(s.LockFiles, arg)
		default:
			return command.UsageError(cmd, "%.80q follows no --lock-file", arg)
		}
	}
	return nil
}

func (s *sources) list(cmd *cobra.Command) ([]gather.Wanted, error) {
	s.Origins = &origin.Client{
		Token:        registryToken,
		EngineMirror: command.Setting(cmd, "engine-mirror"), EngineKey: command.Setting(cmd, "engine-mirror-key"),
	}
	if len(s.Platforms) == 0 && len(s.Folders) == 0 && !strings.HasPrefix(api.ThisPlatform, "linux_") {
		command.Say(cmd, "This takes the archives for %s. For workers on Linux, add --platform linux_amd64.", api.ThisPlatform)
	}
	return s.List(cmd.Context())
}

// registryToken returns the token that either engine would send to a host.
func registryToken(host string) string {
	for _, engine := range []string{tfconfig.Terraform, tfconfig.Tofu} {
		config, _ := providers.ReadCLIConfig(providers.Module{Engine: engine, Env: os.Environ()}) // A public registry needs none.
		if token := config.Token(host); token != "" {
			return token
		}
	}
	return ""
}

// withScratch passes use the path of a file that it may make. Only one archive is on this disk at a time.
func withScratch(use func(path string) error) error {
	dir, err := os.MkdirTemp("", "tfstate-mirror-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	return use(filepath.Join(dir, "archive.zip"))
}

// withArchive fetches and verifies an archive, and passes it to use.
func withArchive(cmd *cobra.Command, wanted gather.Wanted, use func(archive.File) error) error {
	if wanted.IsRepacked() {
		command.Say(cmd, "%s is unpacked, so it is zipped anew. A lock file takes it only by its h1 hash.", wanted.ArchiveID)
	}
	return withScratch(func(path string) error {
		file, err := wanted.Get(cmd.Context(), path)
		if err != nil {
			return err
		}
		return use(file)
	})
}
