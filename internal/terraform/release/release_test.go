package release

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/problem"
)

// Every site here has the stand-in's transport, which dials nothing but loopback, whatever the host.

const (
	base    = origintest.Files + "/engines"
	folder  = base + "/terraform/1.9.0/"
	content = "the archive"
)

var some = api.ArchiveID{Name: "terraform", Version: "1.9.0", Platform: api.ThisPlatform}

func sumsOf(id api.ArchiveID) []byte {
	return fmt.Appendf(nil, "%x  %s\n", sha256.Sum256([]byte(content)), id.FileName())
}

// startMirror serves one release, with indexes that say as little as they can.
func startMirror(t *testing.T) (*origintest.Internet, Site) {
	internet := origintest.Start(t)
	internet.Put(base+"/terraform/index.json", []byte(`{"versions":{"1.9.0":{},"1.9.0+ent":{},"latest":{}}}`))
	internet.Put(folder+"index.json", []byte(`{}`))
	internet.Put(folder+sumsName(some), sumsOf(some))
	internet.Put(folder+sumsName(some)+".sig", internet.Sign(sumsOf(some)))
	internet.Put(folder+some.FileName(), []byte(content))
	site, err := NewSite(Web{Transport: internet.Transport}, some.Name, "https://ci:s3cret@"+base, internet.KeyFile)
	require.NoError(t, err)
	return internet, site
}

func fetch(t *testing.T, site Site) error {
	download, err := site.Locate(t.Context(), some.Version, some.Platform)
	if err != nil {
		return err
	}
	body, err := site.Open(t.Context(), download)
	if err != nil {
		return err
	}
	defer body.Close()
	got, err := io.ReadAll(body)
	require.Equal(t, content, string(got))
	return err
}

func TestAMirrorNeedsOnlyTheDocumentedFiles(t *testing.T) {
	t.Parallel()
	_, site := startMirror(t)
	require.Equal(t, "https://"+base, site.String())
	listed, err := site.Versions(t.Context())
	require.NoError(t, err)
	require.Equal(t, []api.ArchiveID{some}, listed)
	require.NoError(t, fetch(t, site))
}

func TestAnIndexSaysWhereTheFilesAre(t *testing.T) {
	t.Parallel()
	internet, site := startMirror(t)
	ours := sumsName(some) + "." + site.keys[0].PrimaryKey.KeyIdShortString() + ".sig"
	internet.Handle(folder+ours, internet.Handle(folder+sumsName(some)+".sig", nil))
	internet.Handle(base+"/pool/"+some.FileName(), internet.Handle(folder+some.FileName(), nil))
	const index = `{"shasums_signatures":["x.348FFC4C.sig",%q],"builds":[{"url":"https://maker.test/pool/%s"}]}`
	internet.Put(folder+"index.json", fmt.Appendf(nil, index, ours, some.FileName()))
	require.NoError(t, fetch(t, site))
}

func TestAnotherReleasesChecksumsAreRefused(t *testing.T) {
	t.Parallel()
	internet, site := startMirror(t)
	older := some
	older.Version = "1.8.0"
	internet.Put(folder+sumsName(some), sumsOf(older))
	internet.Put(folder+sumsName(some)+".sig", internet.Sign(sumsOf(older)))
	require.ErrorContains(t, fetch(t, site), "was not released for")
}

func TestAPasswordFollowsARedirectOnlyWithinTheMirror(t *testing.T) {
	t.Parallel()
	internet, site := startMirror(t)
	for host, want := range map[string]string{origintest.Files: "s3cret", origintest.Registry: ""} {
		passwords := make(chan string, 1)
		internet.Handle(folder+some.FileName(), http.RedirectHandler("https://"+host+"/moved", http.StatusFound).ServeHTTP)
		internet.Handle(host+"/moved", func(w http.ResponseWriter, r *http.Request) {
			_, password, _ := r.BasicAuth()
			passwords <- password
			_, _ = io.WriteString(w, content)
		})
		require.NoError(t, fetch(t, site))
		require.Equal(t, want, <-passwords)
	}
}

func TestBadAnswersAreRefused(t *testing.T) {
	t.Parallel()
	internet, site := startMirror(t)
	archive := folder + some.FileName()
	for cause, handler := range map[string]http.HandlerFunc{
		"an address without TLS": http.RedirectHandler("http://"+archive, http.StatusFound).ServeHTTP,
		"redirects without end":  http.RedirectHandler("https://"+archive, http.StatusFound).ServeHTTP,
		"answers 404 Not Found":  http.NotFound,
		"sends more than 2": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", strconv.Itoa(api.MaxArchive+1))
		},
	} {
		internet.Handle(archive, handler)
		err := fetch(t, site)
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error()+problem.HintOf(err), "s3cret")
	}
}

func TestAKeyMayHaveExpiredButNotBeRevoked(t *testing.T) {
	t.Parallel()
	internet, site := startMirror(t)
	lastYear := &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, KeyLifetimeSecs: 3600, Time: func() time.Time { return time.Now().AddDate(-1, 0, 0) }}
	key, err := openpgp.NewEntity("expired", "", "", lastYear)
	require.NoError(t, err)
	var signature bytes.Buffer
	require.NoError(t, openpgp.DetachSign(&signature, key, bytes.NewReader(sumsOf(some)), lastYear))
	internet.Put(folder+sumsName(some)+".sig", signature.Bytes())
	require.ErrorIs(t, fetch(t, site), ErrSignature)

	site.keys = openpgp.EntityList{key}
	require.NoError(t, fetch(t, site))
	_, err = Signer(site.keys, []byte("altered"), signature.Bytes())
	require.Error(t, err)

	require.NoError(t, key.RevokeKey(packet.KeyCompromised, "", lastYear))
	require.ErrorIs(t, fetch(t, site), ErrSignature)
}

func TestAKeyFileAsSavedOnWindows(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "key.asc")
	require.NoError(t, os.WriteFile(path, []byte("\uFEFF"+strings.ReplaceAll(tofuKey, "\n", "\r\n")), 0o600))
	keys, err := trustedKeys("terraform", path)
	require.NoError(t, err)
	require.Equal(t, "0C0AF313E5FD9F80", keys[0].PrimaryKey.KeyIdString())
}

func TestTheMakersKeys(t *testing.T) {
	t.Parallel()
	for engine, want := range map[string]string{
		"terraform": "C874011F0AB405110D02105534365D9472D7468F",
		"tofu":      "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80",
	} {
		keys, err := trustedKeys(engine, "")
		require.NoError(t, err)
		require.NotEmpty(t, keys)
		for _, key := range keys {
			require.Equal(t, want, fmt.Sprintf("%X", key.PrimaryKey.Fingerprint))
		}
	}
}
