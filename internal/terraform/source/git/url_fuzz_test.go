package git

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzURL checks that an accepted URL holds no password, and no part that a program would take for an option.
func FuzzURL(f *testing.F) {
	for _, raw := range []string{"https://u@h.invalid/a.git", "git@h.invalid:a/b", "u:p@h:a", "ssh://-oX/a", "file:///a", "ext::sh", "ssh://h/%0a"} {
		f.Add(raw)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		parsed, err := ParseURL(raw)
		if err != nil {
			return
		}
		_, hasPassword := parsed.User.Password()
		require.False(t, hasPassword)
		require.Equal(t, parsed.Scheme == "file", IsFileURL(raw), "that decides whether admin:* is needed")
		for _, part := range []string{parsed.User.Username(), parsed.Host, parsed.Path} {
			require.False(t, strings.HasPrefix(part, "-"), part)
			require.False(t, strings.ContainsAny(part, "\x00\r\n"), part)
		}
	})
}
