package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzOffsiteURL checks that a URL names the same place as messages show it, and holds no password.
func FuzzOffsiteURL(f *testing.F) {
	for _, text := range []string{"s3://b/p/../q?endpoint=http://h:1&region=r", "sftp://u@h:22/~/a b", "file:///a/%3F/", "sftp://u:p/w@h/a"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseOffsiteURL(text)
		if err != nil || len(parsed.String()) > maxText {
			return
		}
		_, hasPassword := parsed.User.Password()
		require.False(t, hasPassword)
		require.NotContains(t, strings.Split(parsed.Path, "/"), "..")
		again, err := ParseOffsiteURL(parsed.String())
		require.NoError(t, err)
		require.Equal(t, parsed.String(), again.String())
		require.Equal(t, parsed.Path, again.Path)
	})
}
