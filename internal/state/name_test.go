package state

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNames(t *testing.T) {
	long := strings.Repeat("x", MaxName)
	for text, want := range map[string]Name{
		"a": "a", "/prod/app/": "prod/app", "ä b?#%*": "ä b?#%*", "a/.../b": "a/.../b", "secrets": "secrets", "/" + long + "/": Name(long),
	} {
		got, err := ParseName(text)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, text := range []string{"", "/", "//a", "a//", "a//b", ".", "a/../b", "a\x00", "a\nb", "a\u0085", "\xff", "/secrets/x", long + "x"} {
		_, err := ParseName(text)
		require.Error(t, err, "%q", text)
	}
}

func FuzzNamesNeverShareKeys(f *testing.F) {
	f.Add("a", "a/lock")
	f.Add("a", "a\x00")
	f.Fuzz(func(t *testing.T, first, second string) {
		a, errA := ParseName(first)
		b, errB := ParseName(second)
		if errA != nil || errB != nil || a == b {
			return
		}
		require.False(t, strings.HasPrefix(b.versionKey(1), a.under(versionPrefix)))
		again, err := ParseName(string(a))
		require.NoError(t, err)
		require.Equal(t, a, again)
	})
}
