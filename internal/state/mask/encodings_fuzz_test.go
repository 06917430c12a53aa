package mask

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

// FuzzEncodings checks that a secret is found again in what the usual encoders make of it.
func FuzzEncodings(f *testing.F) {
	for _, secret := range []string{`pass"word\`, "a<b>&\n\x01", "100% é/😀", `\u12`} {
		f.Add(secret)
	}
	f.Fuzz(func(t *testing.T, secret string) {
		require.Equal(t, secret, unescapePercents(url.PathEscape(secret)))
		if !utf8.ValidString(secret) {
			return
		}
		quoted, err := json.Marshal(secret)
		require.NoError(t, err)
		require.Equal(t, `"`+secret+`"`, unescapeBackslashes(string(quoted)))
		if len(secret) >= minBase64Len && !strings.ContainsFunc(secret, isUnprintable) {
			decoded, ok := DecodeBase64(base64.StdEncoding.EncodeToString([]byte(secret)))
			require.True(t, ok)
			require.Equal(t, secret, decoded)
		}
	})
}
