package page

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestComparingOutput(t *testing.T) {
	for _, test := range []struct {
		shown, printed string
		want           bool
	}{
		{"a   2026-03-02 09:14:05  846 B  0.3s", "a 2030-01-01 00:00:00 1.2 KiB 1m2s\n", true},
		{"…\nError: no\n…", "╷\n\x1b[31m│\x1b[0m Error: no\n╵\n", true},
		{"…\nb", "a\na\nb\n", true},
		{"tfs_…", "tfs_abc\n", true},
		{"tfs_…", "tfs_abc\nmore\n", false},
		{"", "a warning\n", false},
		{"version 1", "version 2\n", false},
		{"…\nb\n…", "ab\n", false},
		{"a\nb", "b\na\n", false},
	} {
		require.Equal(t, test.want, Matches(test.shown, test.printed), "%q and %q", test.shown, test.printed)
	}
}
