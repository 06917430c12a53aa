package systemd

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
)

// No message can choose its priority, or begin a line of its own in the journal.
func FuzzLogLine(f *testing.F) {
	for _, seed := range []string{"ready", "two\n<0>lines", `"quoted" level=ERROR msg=`, "\xff\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, message string) {
		const rest = " member=a"
		for level, want := range priorities {
			priority, text := splitLevel([]byte("level=" + level + " msg=" + strconv.Quote(message) + rest))
			require.Equal(t, want, priority)
			require.NotContains(t, string(text), "\n")
			logged, err := strconv.Unquote(`"` + string(text[:len(text)-len(rest)]) + `"`)
			require.NoError(t, err)
			require.Equal(t, message, logged)
		}
	})
}
