package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	etcdversion "go.etcd.io/etcd/api/v3/version"
)

// release is set by the linker: -X tfstate/internal/cli.release=1.2.3
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "dev"
}

func newVersion() *cobra.Command {
	return addJSONFlag(&cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  argsAsInUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			v := struct {
				Version  string `json:"version"`
				Etcd     string `json:"etcd"`
				Go       string `json:"go"`
				Platform string `json:"platform"`
			}{version(), etcdversion.Version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return report(cmd, v, "tfstate %s (etcd %s, %s, %s)", v.Version, v.Etcd, v.Go, v.Platform)
		},
	})
}
