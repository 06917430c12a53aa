// Package mirrortest serves signed engine releases on loopback.
package mirrortest

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"testing"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"
	"github.com/stretchr/testify/require"
)

// Release is one version of an engine, for this platform.
type Release struct {
	Name, Version string
	// Binary may be a script. Its version command must print "Terraform vVERSION" or "OpenTofu vVERSION".
	Binary []byte
	// BadChecksum signs a checksum that is not the archive's.
	BadChecksum bool
}

type productIndex struct {
	Name     string                  `json:"name"`
	Versions map[string]releaseIndex `json:"versions"`
}

type releaseIndex struct {
	Name      string  `json:"name"`
	Version   string  `json:"version"`
	Sums      string  `json:"shasums"`
	Signature string  `json:"shasums_signature"`
	Builds    []build `json:"builds"`
}

type build struct {
	OS       string `json:"os"`
	Arch     string `json:"arch"`
	Filename string `json:"filename"`
	URL      string `json:"url"`
}

var contentTypes = map[string]string{".json": "application/json", ".zip": "application/zip"}

// Serve starts a mirror for the length of the test. It returns its URL and the file of its public key.
func Serve(tb testing.TB, releases ...Release) (url, keyFile string) {
	tb.Helper()
	handler, keyFile := Handler(tb, releases...)
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL, keyFile
}

// Handler is the mirror without a server, for tests that stop it or tamper with it.
func Handler(tb testing.TB, releases ...Release) (handler http.Handler, keyFile string) {
	tb.Helper()
	signer, keyFile := NewKey(tb)
	files := map[string][]byte{}
	products := map[string]productIndex{}
	for _, release := range releases {
		if _, ok := products[release.Name]; !ok {
			products[release.Name] = productIndex{Name: release.Name, Versions: map[string]releaseIndex{}}
		}
		products[release.Name].Versions[release.Version] = release.publish(tb, signer, files)
	}
	for name, index := range products {
		files["/"+name+"/index.json"] = marshal(tb, index)
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content, ok := files[r.URL.Path]
		if !ok {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", contentTypes[path.Ext(r.URL.Path)])
		w.Header().Set("Content-Length", strconv.Itoa(len(content)))
		_, _ = w.Write(content)
	}), keyFile
}

// publish adds the release's archive, checksums, signature and index to files.
func (r Release) publish(tb testing.TB, signer *openpgp.Entity, files map[string][]byte) releaseIndex {
	var archive, signature bytes.Buffer
	zipper := zip.NewWriter(&archive)
	program, err := zipper.CreateHeader(&zip.FileHeader{Name: r.Name, Method: zip.Store})
	require.NoError(tb, err)
	_, err = program.Write(r.Binary)
	require.NoError(tb, err)
	require.NoError(tb, zipper.Close())

	folder := "/" + r.Name + "/" + r.Version + "/"
	prefix := r.Name + "_" + r.Version + "_"
	filename := prefix + runtime.GOOS + "_" + runtime.GOARCH + ".zip"
	sum := sha256.Sum256(archive.Bytes())
	if r.BadChecksum {
		sum[0]++
	}
	sums := fmt.Appendf(nil, "%x  %s\n", sum, filename)
	require.NoError(tb, openpgp.DetachSign(&signature, signer, bytes.NewReader(sums), nil))

	index := releaseIndex{
		Name: r.Name, Version: r.Version, Sums: prefix + "SHA256SUMS", Signature: prefix + "SHA256SUMS.sig",
		Builds: []build{{OS: runtime.GOOS, Arch: runtime.GOARCH, Filename: filename, URL: folder + filename}},
	}
	files[folder+"index.json"] = marshal(tb, index)
	files[folder+index.Sums] = sums
	files[folder+index.Signature] = signature.Bytes()
	files[folder+filename] = archive.Bytes()
	return index
}

// NewKey returns a signing key, and the file of its public part.
func NewKey(tb testing.TB) (signer *openpgp.Entity, keyFile string) {
	signer, err := openpgp.NewEntity("test mirror", "", "", &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA})
	require.NoError(tb, err)
	var public bytes.Buffer
	armored, err := armor.Encode(&public, openpgp.PublicKeyType, nil)
	require.NoError(tb, err)
	require.NoError(tb, signer.Serialize(armored))
	require.NoError(tb, armored.Close())
	keyFile = filepath.Join(tb.TempDir(), "mirror.asc")
	require.NoError(tb, os.WriteFile(keyFile, public.Bytes(), 0o600))
	return signer, keyFile
}

func marshal(tb testing.TB, index any) []byte {
	content, err := json.Marshal(index)
	require.NoError(tb, err)
	return content
}
