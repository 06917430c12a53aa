package protocol

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

func TestProviderPaths(t *testing.T) {
	const name = "example.test/acme/my-db"
	for file, want := range map[string]api.ArchiveID{
		"index.json":      {Name: name},
		"1.0.0-rc.1.json": {Name: name, Version: "1.0.0-rc.1"},
		"terraform-provider-my-db_1.0.0_linux_amd64.zip": {Name: name, Version: "1.0.0", Platform: "linux_amd64"},
		"terraform-provider-other_1.0.0_linux_amd64.zip": {},
		"1.0.json": {},
		"":         {},
	} {
		got, err := ParseProviderPath("Example.test/Acme/my-db/" + file)
		require.Equal(t, want, got, file)
		require.Equal(t, want.Name == "", err != nil, file)
	}
}

// Names become parts of keys and of addresses, so none that is accepted may hold a space or lead upwards.
func FuzzPaths(f *testing.F) {
	f.Add("example.test/acme/db/terraform-provider-db_1.0.0_linux_amd64.zip")
	f.Add("acme/net/any/1.0.0/download")
	f.Fuzz(func(t *testing.T, path string) {
		provider, _ := ParseProviderPath(path)
		module, _ := ParseModulePath(path)
		require.NotContains(t, provider.Name+provider.Version+provider.Platform+module.Name, " ")
		require.NotContains(t, strings.Split(provider.Name+"/"+module.Name, "/"), "..")
	})
}
