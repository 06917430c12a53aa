package worker

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzSplitMessage(f *testing.F) {
	for _, seed := range []string{"", "a", "a line\n", "\n", "€", "a😀", "\x80"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		message := strings.Repeat(text, 2*maxMessage/max(len(text), 1)+1)
		rest := message
		for _, piece := range splitMessage(message) {
			require.LessOrEqual(t, len(piece), maxMessage)
			require.True(t, utf8.ValidString(piece) || !utf8.ValidString(text), "a character is split")
			after, isNext := strings.CutPrefix(rest, piece)
			require.True(t, isNext)
			rest = strings.TrimPrefix(after, "\n")
		}
		require.Empty(t, rest)
	})
}
