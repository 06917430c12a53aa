package runner

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/chain"
)

// FuzzEnvFile checks that what is read can be written and read again, and that no line of a value sets a variable.
func FuzzEnvFile(f *testing.F) {
	for _, text := range []string{"A=1\r\nexport B=\"x=y\"\n# c\n", "KEY<<END\nB=2\n\nEND\nC=<<D", "A<<\n\n", "A<<END\n"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		entries, err := parseEnvFile(text)
		if err != nil {
			require.Regexp(t, `^line \d+ of \$TFSTATE_ENV_FILE is not NAME=VALUE$`, err.Error(), "it quotes nothing")
			return
		}
		end := strings.Repeat("E", len(text))
		var written strings.Builder
		for _, entry := range entries {
			require.True(t, chain.IsEnvName(entry.Name))
			lines := strings.ReplaceAll(entry.Value, "\n", "\r\n")
			written.WriteString(entry.Name + "<<" + end + "\r\n" + lines + "\r\n" + end + "\r\n")
		}
		again, err := parseEnvFile(written.String())
		require.NoError(t, err)
		require.Equal(t, entries, again)
	})
}
