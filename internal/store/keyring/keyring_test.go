package keyring

import (
	"bytes"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
)

func generate(tb testing.TB) (*Ring, []byte) {
	tb.Helper()
	ring, err := Generate(time.Now())
	require.NoError(tb, err)
	return ring, ring.Marshal()
}

func TestKeyFileLoadsHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	ring, text := generate(t)
	for name, saved := range fixture.Encodings(bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))) {
		path := filepath.Join(t.TempDir(), name)
		require.NoError(t, os.WriteFile(path, saved, 0o600))
		loaded, err := Load(path)
		require.NoError(t, err)
		require.Equal(t, ring.ID(), loaded.ID())
		require.Equal(t, ring.ClientBundle(), loaded.ClientBundle())
		require.Equal(t, ring.MemberBundle(), loaded.MemberBundle())
	}
}

func TestBadKeyFilesNameTheCause(t *testing.T) {
	t.Parallel()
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
	t.Parallel()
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
	t.Parallel()
	ring, _ := generate(t)
	const lifetime = 30 * 24 * time.Hour
	issuer, err := NewIssuer(ring.ClientAuthority, "a", []string{"state.example.com", "fd00::1"}, lifetime)
	require.NoError(t, err)
	validAt := func(now time.Time) *x509.Certificate {
		cert, err := issuer.Certificate(now)
		require.NoError(t, err)
		for _, host := range []string{"state.example.com", "fd00::1"} {
			_, err = cert.Leaf.Verify(x509.VerifyOptions{Roots: Pool(ring.ClientBundle()), DNSName: host, CurrentTime: now})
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

	_, err = first.Verify(x509.VerifyOptions{Roots: Pool(ring.MemberBundle())})
	require.Error(t, err, "what clients are shown must not count between members")
}

func TestRotation(t *testing.T) {
	t.Parallel()
	first, _ := generate(t)
	wrapped := []WrappedKey{first.NewDataKey("store", 1)}
	keys, err := first.Unwrap("store", wrapped)
	require.NoError(t, err)
	sealed := keys.Seal("name", []byte("hunter2"))

	ring := first
	for range 3 {
		ring, err = ring.Add(Generation, time.Now())
		require.NoError(t, err)
		_, err = ring.Add(Generation, time.Now())
		require.ErrorContains(t, err, "not active yet")
		ring, err = ring.Activate(Generation)
		require.NoError(t, err)
		wrapped, err = ring.Rewrap("store", wrapped)
		require.NoError(t, err)
		ring, err = ring.Retire(Generation)
		require.NoError(t, err)
	}
	ring, err = Parse(ring.Marshal())
	require.NoError(t, err)
	require.NotContains(t, string(ring.Marshal()), base64.StdEncoding.EncodeToString(first.active.Secret))
	require.Equal(t, first.ClientBundle(), ring.ClientBundle())
	_, err = first.Unwrap("store", wrapped)
	require.ErrorContains(t, err, "wrong key file")
	keys, err = ring.Unwrap("store", wrapped)
	require.NoError(t, err)
	_, err = keys.Open(nil, "name", sealed)
	require.NoError(t, err)

	// A member whose etcd started three generations ago can still verify today's certificates.
	issuer, err := NewIssuer(ring.MemberAuthority, "a", nil, time.Hour)
	require.NoError(t, err)
	cert, err := issuer.Certificate(time.Now())
	require.NoError(t, err)
	links := x509.NewCertPool()
	for _, der := range cert.Certificate[1:] {
		link, err := x509.ParseCertificate(der)
		require.NoError(t, err)
		links.AddCert(link)
	}
	_, err = cert.Leaf.Verify(x509.VerifyOptions{Roots: Pool(first.MemberBundle()), Intermediates: links})
	require.NoError(t, err)
}

func TestClientAuthoritiesOverlapWhileTheyRotate(t *testing.T) {
	t.Parallel()
	first, _ := generate(t)
	added, err := first.Add(ClientAuthority, time.Now())
	require.NoError(t, err)
	ids, active := added.IDs(ClientAuthority)
	require.Equal(t, []string{first.ClientAuthority().id(), ids[1]}, ids)
	require.Equal(t, ids[0], active)

	activated, err := added.Activate(ClientAuthority)
	require.NoError(t, err)
	require.Equal(t, ids[1], activated.ClientAuthority().id())
	require.Equal(t, added.ClientBundle(), activated.ClientBundle())

	retired, err := activated.Retire(ClientAuthority)
	require.NoError(t, err)
	left, _ := retired.IDs(ClientAuthority)
	require.Equal(t, ids[1:], left)
	require.Equal(t, first.ID(), retired.ID())
}

func TestOnlyTheNewestLinksAreKept(t *testing.T) {
	t.Parallel()
	ring, _ := generate(t)
	var links [][]byte
	for range maxLinks + 2 {
		added, err := ring.Add(Generation, time.Now())
		require.NoError(t, err)
		links = append(links, added.file.Links[len(added.file.Links)-1])
		ring, err = added.Activate(Generation)
		require.NoError(t, err)
	}
	require.Equal(t, links[2:], ring.file.Links)
}

func TestASourceSwitchesOnlyToAnAcceptedKey(t *testing.T) {
	t.Parallel()
	first, firstText := generate(t)
	second, secondText := generate(t)
	source := NewSource("cluster.key", first)
	refuse := func(*Ring) error { return errors.New("refused") }

	changed, err := source.Take(append([]byte("\n"), firstText...), refuse)
	require.NoError(t, err)
	require.False(t, changed)
	_, err = source.Take(secondText, refuse)
	require.EqualError(t, err, "refused")
	require.Same(t, first, source.Ring())

	changed, err = source.Take(secondText, func(*Ring) error { return nil })
	require.NoError(t, err)
	require.True(t, changed)
	require.Equal(t, second.ID(), source.Ring().ID())
}

func TestACookieOpensOnlyWithItsGeneration(t *testing.T) {
	t.Parallel()
	first, _ := generate(t)
	cookie := first.Seal("cookie", []byte("login"))
	added, err := first.Add(Generation, time.Now())
	require.NoError(t, err)
	activated, err := added.Activate(Generation)
	require.NoError(t, err)
	plain, ok := activated.Open("cookie", cookie)
	require.True(t, ok)
	require.Equal(t, "login", string(plain))

	retired, err := activated.Retire(Generation)
	require.NoError(t, err)
	_, ok = retired.Open("cookie", cookie)
	require.False(t, ok)
}
