package relay

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/terraform/providers"
)

// configured returns the CLI configuration that an init gets, or "" if it is left alone.
func configured(t *testing.T, i Init, offer api.MirrorOffer, own string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "own.tfrc")
	require.NoError(t, os.WriteFile(file, []byte(own), 0o600))
	i.Client = client.New(client.Config{Servers: []string{"https://LB.example.test:443", "https://localhost:1", "https://[::1]:1"}})
	i.Module = providers.Module{Engine: "tofu", Scratch: t.TempDir(), Env: append(i.Module.Env, "TF_CLI_CONFIG_FILE="+file)}
	y := &relay{}
	defer y.close()
	s, err := i.setUp(t.Context(), y, offer)
	require.NoError(t, err)
	if s.mirrorURL+s.hostBlocks == "" {
		return ""
	}
	env, err := s.environment(i.Module, nil, nil)
	require.NoError(t, err)
	text, err := os.ReadFile(providers.Module{Env: env}.Getenv("TF_CLI_CONFIG_FILE"))
	require.NoError(t, err)
	return string(text)
}

func TestTheUsersOwnChoicesStand(t *testing.T) {
	hasProvider := api.MirrorOffer{Names: []string{"tofu", "example.test/a/b"}}
	require.Regexp(t, `(?s)"kept".*network_mirror`, configured(t, Init{}, hasProvider, `credentials "example.test" { token = "kept" }`))
	require.Empty(t, configured(t, Init{}, api.MirrorOffer{Names: []string{"tofu"}}, ""))
	require.Empty(t, configured(t, Init{}, hasProvider, "provider_installation {\n direct {}\n}"))
	require.Empty(t, configured(t, Init{}, hasProvider, `{"provider_installation": [{"direct": [{}]}]}`))
	require.Empty(t, configured(t, Init{Cache: providers.Cache{Mirror: "/srv"}}, hasProvider, ""))
	require.Empty(t, configured(t, Init{Module: providers.Module{Env: []string{"TF_CLI_ARGS_init=-plugin-dir=x"}}}, hasProvider, ""))

	hasModules := api.MirrorOffer{HasModules: true, Hosts: []string{"10.0.0.1:14443", "own.example.test", "*.example.test:14443"}}
	text := configured(t, Init{}, hasModules, "host \"own.example.test\" {}\nprovider_installation {\n direct {}\n}")
	require.Contains(t, text, "direct")
	for _, host := range []string{"10.0.0.1:14443", "own.example.test", "lb.example.test", api.AnyClusterHost} {
		require.Equal(t, 1, strings.Count(text, `host "`+host+`"`), host)
	}
	require.Equal(t, 4, strings.Count(text, `host "`))
	require.Empty(t, configured(t, Init{HasCloudBackend: true}, hasModules, ""))
}
