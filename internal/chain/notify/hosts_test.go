package notify

import (
	"testing"

	"tfstate/internal/host/allowlist"

	"github.com/stretchr/testify/require"
)

func TestHosts(t *testing.T) {
	t.Parallel()
	hosts := allowlist.Hosts{"Chat.example.com", "*.hooks.example", "10.0.0.5:443", "[fd00::1]"}
	for _, address := range []string{
		"https://chat.example.com/x",
		"http://CHAT.example.com:8065",
		"https://a.b.hooks.example",
		"https://10.0.0.5/",
		"http://[fd00::1]:80/",
	} {
		require.NoError(t, CheckAddress(hosts, address), address)
	}
	for _, address := range []string{
		"https://chat.example.com.other.example/path",
		"https://chat.example.com@other.example/path",
		"https://evilhooks.example/path",
		"http://10.0.0.5/path",
	} {
		err := CheckAddress(hosts, address)
		require.ErrorContains(t, err, "may not go to", address)
		require.NotContains(t, err.Error(), "path")
	}
	require.Error(t, CheckAddress(nil, "https://chat.example.com"))
}
