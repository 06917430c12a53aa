package keyring

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/fixture"
	"tfstate/internal/problem"
)

func generate(tb testing.TB) (*Ring, []byte) {
	tb.Helper()
	ring, err := Generate(time.Now())
	require.NoError(tb, err)
	text, err := ring.Marshal()
	require.NoError(tb, err)
	return ring, text
}

func TestKeyFileLoadsHoweverItWasSaved(t *testing.T) {
	ring, text := generate(t)
	for name, saved := range fixture.Encodings(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))) {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, saved, 0o600))
		loaded, err := Load(path)
		require.NoError(t, err)
		require.Equal(t, ring.ID(), loaded.ID())
		require.Equal(t, ring.ClientBundle(), loaded.ClientBundle())
		require.Equal(t, ring.MemberAuthority().PEM(), loaded.MemberAuthority().PEM())
	}
}

func TestBadKeyFilesNameTheCause(t *testing.T) {
	ring, text := generate(t)
	secret := base64.StdEncoding.EncodeToString(ring.active.Secret)
	replace := func(old, with string) []byte { return bytes.Replace(text, []byte(old), []byte(with), 1) }
	for cause, bad := range map[string][]byte{
		"it is empty":           []byte("\n"),
		"is cut off":            text[:len(text)/2],
		"not a tfstate key":     []byte(`{"version":4}`),
		"needs a newer tfstate": replace(`_format": 1`, `_format": 2`),
		"does not match its ID": replace(secret, base64.StdEncoding.EncodeToString(make([]byte, secretSize))),
		"names as active":       replace(ring.ID(), "other"),
	} {
		_, err := Parse(bad)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), secret)
	}
}

func FuzzParse(f *testing.F) {
	_, text := generate(f)
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		if ring, err := Parse(text); err == nil {
			_, err := ring.Unwrap("s", []WrappedKey{ring.NewDataKey("s", 1)})
			require.NoError(t, err)
		}
	})
}

func TestSealing(t *testing.T) {
	ring, _ := generate(t)
	first := ring.NewDataKey("store", 1)
	keys, err := ring.Unwrap("store", []WrappedKey{first})
	require.NoError(t, err)
	sealed := keys.Seal("name", []byte("hunter2"))
	require.NotContains(t, string(sealed), "hunter2")
	require.NotEqual(t, sealed, keys.Seal("name", []byte("hunter2")))

	later, err := ring.Unwrap("store", []WrappedKey{first, ring.NewDataKey("store", 2)})
	require.NoError(t, err)
	plain, err := later.Open(nil, "name", sealed)
	require.NoError(t, err)
	require.Equal(t, "hunter2", string(plain))
	require.NotEqual(t, keys.Name("a", plain), keys.Name("b", plain))
	require.NotEqual(t, keys.Name("a", plain), later.Name("a", plain))

	_, err = keys.Open(nil, "other name", sealed)
	require.Equal(t, problem.Damaged, problem.KindOf(err))
	for i := range sealed {
		altered := bytes.Clone(sealed)
		altered[i] ^= 1
		_, err = keys.Open(nil, "name", altered)
		require.Error(t, err, "byte %d", i)
	}
	sealed[0] = sealFormat + 1
	_, err = keys.Open(nil, "name", sealed)
	require.ErrorContains(t, err, "has format 2")
	_, err = ring.Unwrap("another store", []WrappedKey{first})
	require.Error(t, err)
}

func TestCertificatesRenewAndStayWithTheirAuthority(t *testing.T) {
	ring, _ := generate(t)
	const lifetime = 30 * 24 * time.Hour
	issuer, err := ring.ClientAuthority().NewIssuer("a", []string{"state.example.com", "fd00::1"}, lifetime)
	require.NoError(t, err)
	validAt := func(now time.Time) *x509.Certificate {
		cert, err := issuer.Certificate(now)
		require.NoError(t, err)
		for _, host := range []string{"state.example.com", "fd00::1"} {
			_, err = cert.Leaf.Verify(x509.VerifyOptions{Roots: ring.ClientAuthority().Pool(), DNSName: host, CurrentTime: now})
			require.NoError(t, err)
		}
		return cert.Leaf
	}
	now := time.Now()
	first := validAt(now)
	require.Same(t, first, validAt(now.Add(lifetime/4)))
	require.NotSame(t, first, validAt(now.Add(lifetime/2)))
	validAt(now.AddDate(40, 0, 0))
	validAt(now.AddDate(-1, 0, 0))

	_, err = first.Verify(x509.VerifyOptions{Roots: ring.MemberAuthority().Pool()})
	require.Error(t, err, "what clients are shown must not count between members")
}
