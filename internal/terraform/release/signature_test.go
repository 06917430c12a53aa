package release

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzSumOf checks that a checksum comes only from a line that has nothing but it and the file's whole name.
func FuzzSumOf(f *testing.F) {
	sum := strings.Repeat("aB", 32)
	f.Add(sum + "  a.zip.sig\n" + sum + " *a.zip\r\n")
	f.Add(sum + "  x a.zip\n" + sum + "0  a.zip")
	const space = `[\t\v\f\r\x{85}\pZ]`
	line := regexp.MustCompile(`(?m)^` + space + `*([0-9a-fA-F]{64})` + space + `+\*?a\.zip` + space + `*$`)
	f.Fuzz(func(t *testing.T, sums string) {
		want := ""
		if found := line.FindStringSubmatch(sums); found != nil {
			want = strings.ToLower(found[1])
		}
		require.Equal(t, want, SumOf([]byte(sums), "a.zip"))
	})
}
