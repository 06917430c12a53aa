package auth

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

// FuzzBasicFile checks that whatever the YAML library reads as users with plain passwords is read the same, or refused.
func FuzzBasicFile(f *testing.F) {
	for _, text := range []string{"ann: 007\nbob: 'a: b'\n", "ann: &p x\nbob: *p\n", "ann: {password: p, grants: ['read:*']}", "ann:\n", "- a", "---\n"} {
		f.Add([]byte(text))
	}
	file := filepath.Join(f.TempDir(), "users.yaml")
	f.Fuzz(func(t *testing.T, text []byte) {
		require.NoError(t, os.WriteFile(file, text, 0o600))
		users, err := readUsers(file)
		if err != nil {
			return
		}
		for name, user := range users {
			require.NotEmpty(t, user.password, name)
		}
		var plain map[string]string
		if yaml.Unmarshal(text, &plain) != nil {
			return
		}
		for name, password := range plain {
			require.Contains(t, users, name)
			require.Equal(t, password, users[name].password)
		}
	})
}
