package logincmd

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func FuzzFingerprint(f *testing.F) {
	for _, seed := range []string{"", " ", "sha256:", strings.Repeat("a", 63), "SHA256:" + strings.Repeat("aB", 32) + "\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		// An empty result would turn the check of the certificate off.
		got, err := parseFingerprint(text)
		if err == nil && text != "" {
			sum, err := hex.DecodeString(got)
			require.NoError(t, err)
			require.Len(t, sum, sha256.Size)
		}

		sum := sha256.Sum256([]byte(text))
		want, inBrowser := hex.EncodeToString(sum[:]), fmt.Sprintf("% X", sum)
		for _, form := range []string{want, "sha256:" + want, inBrowser, "sha256 Fingerprint=" + strings.ReplaceAll(inBrowser, " ", ":")} {
			got, err := parseFingerprint(form)
			require.NoError(t, err)
			require.Equal(t, want, got)
		}
	})
}
