package credentials

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzFile checks that a login keeps the tokens of other hosts.
func FuzzFile(f *testing.F) {
	for _, text := range []string{`{"credentials":{"a.invalid":{"token":"t","x":1},"OWN.invalid:443":null},"b":[]}`, "null", `{"credentials":null}`, ""} {
		f.Add([]byte(text))
	}
	type tokens struct {
		Credentials map[string]struct{ Token string }
	}
	path := filepath.Join(f.TempDir(), fileName)
	f.Fuzz(func(t *testing.T, text []byte) {
		require.NoError(t, os.WriteFile(path, text, 0o600))
		file, err := Read(path)
		if err != nil {
			return
		}
		file.Set("own.invalid", "new")
		require.NoError(t, file.Save())
		saved, err := Read(path)
		require.NoError(t, err)
		require.True(t, saved.Forget("own.invalid", "new"))

		var before, after tokens
		if json.Unmarshal(text, &before) != nil {
			return
		}
		written, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(written, &after))
		for host := range before.Credentials {
			if normalHost(host) != "own.invalid" {
				require.Contains(t, after.Credentials, host)
			}
		}
		for host, entry := range saved.hosts {
			require.Len(t, entry, len(file.hosts[host]), host)
		}
	})
}
