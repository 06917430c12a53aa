package client

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzServers checks that a list reads the same once a profile has saved it, and that a route can be added to each URL.
func FuzzServers(f *testing.F) {
	for _, list := range []string{"a, http://b:1/c/ ,[::1]:2", "https://u:p@h", "h/?x", "HTTP://h/%2c", "h/ %2C"} {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		servers, err := ParseServers(list)
		if err != nil {
			return
		}
		again, err := ParseServers(strings.Join(servers, ","))
		require.NoError(t, err)
		require.Equal(t, servers, again)
		for _, server := range servers {
			address, err := url.Parse(server + "/readyz")
			require.NoError(t, err)
			require.Nil(t, address.User)
			require.True(t, strings.HasSuffix(address.Path, "/readyz"), address)
		}
	})
}
