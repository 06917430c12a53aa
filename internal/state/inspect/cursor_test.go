package inspect

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzSearchCursor checks that a cursor names the same place once it has been written again.
func FuzzSearchCursor(f *testing.F) {
	for _, after := range []string{"", "1.20:a:b.c", "01.-1:a", "255.0:"} {
		f.Add(after)
	}
	f.Fuzz(func(t *testing.T, after string) {
		cursor, err := parseSearchCursor(after)
		if err != nil {
			return
		}
		require.GreaterOrEqual(t, cursor.entry, 0)
		again, err := parseSearchCursor(cursor.String())
		require.NoError(t, err)
		require.Equal(t, cursor, again)
	})
}
