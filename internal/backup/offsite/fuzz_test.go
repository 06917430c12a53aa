package offsite

import (
	"crypto/sha256"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/backup/target"
)

// FuzzName checks that an object's name says the same once it has been written again.
func FuzzName(f *testing.F) {
	const at = "20260102T030405.000006Z"
	f.Add("abcdefgh-1/changes/0000000000000009-7-0.s-" + at + "-" + at + "-r")
	f.Add("abcdefgh-1/full/0000000000000009-0.s-" + at + "-2end-r")
	f.Add("abcdefgh-1/proofs/" + at + "-r")
	f.Fuzz(func(t *testing.T, name string) {
		parsed, ok := parseName(target.Object{Name: name})
		if !ok {
			return
		}
		require.Equal(t, 2, strings.Count(name, "/"))
		require.NotContains(t, name, "..")
		again, ok := parseName(target.Object{Name: parsed.stem() + "-r"})
		require.True(t, ok)
		again.Name = name
		require.Equal(t, parsed, again)
	})
}

// FuzzEnvelope checks that each byte of an object is either sealed, or in the name that it is sealed under.
func FuzzEnvelope(f *testing.F) {
	f.Add([]byte("{\"format\":1}\nsealed\n"), uint(3))
	f.Add([]byte("{\"format\":99}\n"), uint(40))
	f.Fuzz(func(t *testing.T, content []byte, damageAt uint) {
		raw := append([]byte(magic), content...)
		sum := sha256.Sum256(raw)
		raw = append(raw, sum[:]...)
		if parsed, err := parseEnvelope("name", raw); err == nil {
			line := strings.TrimPrefix(parsed.sealedAs, sealedAs("name", nil))
			require.Contains(t, []string{string(content), string(content) + "\n"}, line+"\n"+string(parsed.sealed))
		}
		raw[damageAt%uint(len(raw))]++
		_, err := parseEnvelope("name", raw)
		require.ErrorContains(t, err, "checksum")
	})
}
