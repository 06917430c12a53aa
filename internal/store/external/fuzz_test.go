package external

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzEndpoints(f *testing.F) {
	for _, seed := range []string{"10.0.0.1:2379", "https://[::1]:2379/", "http://etcd", "https://root:hunter2@etcd:2379", "unix:///etcd:1"} {
		f.Add(seed)
	}
	_, refusal := parseEndpoints([]string{""})
	f.Fuzz(func(t *testing.T, endpoint string) {
		addresses, err := parseEndpoints([]string{endpoint})
		if err != nil {
			require.EqualError(t, err, refusal.Error(), "the error quotes nothing, since that may be a password")
			return
		}
		_, _, err = net.SplitHostPort(addresses[0])
		require.NoError(t, err)
		require.NotContains(t, addresses[0], "@")
		again, err := parseEndpoints([]string{"https://" + addresses[0]})
		require.NoError(t, err)
		require.Equal(t, addresses, again)
	})
}
