// Package origintest stands in for the internet: provider registries with signed releases, on loopback.
// Programs reach them through a proxy, since a provider's address can have no port. The proxy leads nowhere else.
package origintest

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/store/keyring"
	"tfstate/internal/terraform/install/mirrortest"
)

// The hosts that every Internet has. A registry keeps its files on another host, as the public ones do.
const (
	Registry = "registry.example.test"
	Files    = "files.example.test"
)

// Internet is some hosts, and the proxy that leads to them.
type Internet struct {
	// ProxyURL is for HTTPS_PROXY, and CAFile for SSL_CERT_FILE. KeyFile has the key that signs all releases.
	ProxyURL, CAFile, KeyFile string
	// Transport reaches the hosts without the proxy.
	Transport *http.Transport

	tb     testing.TB
	hosts  []string
	signer *openpgp.Entity
	server *httptest.Server

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc // by host and path
	requests map[string]int
	versions map[string][]release // by provider
	cut      bool
}

type release struct {
	Version   string     `json:"version"`
	Platforms []platform `json:"platforms"`
}

type platform struct {
	OS   string `json:"os"`
	Arch string `json:"arch"`
}

// Start serves Registry, Files and any more hosts, until the test ends.
func Start(tb testing.TB, more ...string) *Internet {
	tb.Helper()
	n := &Internet{
		tb: tb, hosts: append(more, Registry, Files),
		handlers: map[string]http.HandlerFunc{}, requests: map[string]int{}, versions: map[string][]release{},
	}
	n.signer, n.KeyFile = mirrortest.NewKey(tb)
	ring, err := keyring.Generate(time.Now())
	require.NoError(tb, err)
	issuer, err := keyring.NewIssuer(ring.ClientAuthority, "origins", n.hosts, time.Hour)
	require.NoError(tb, err)
	certificate, err := issuer.Certificate(time.Now())
	require.NoError(tb, err)
	n.CAFile = filepath.Join(tb.TempDir(), "origins.pem")
	require.NoError(tb, os.WriteFile(n.CAFile, ring.ClientBundle(), 0o600))

	n.server = httptest.NewUnstartedServer(http.HandlerFunc(n.serve))
	n.server.TLS = &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*certificate}}
	n.server.Config.ErrorLog = log.New(io.Discard, "", 0)
	n.server.StartTLS()
	tb.Cleanup(n.server.Close)
	proxy := httptest.NewServer(http.HandlerFunc(n.tunnel))
	tb.Cleanup(proxy.Close)
	n.ProxyURL = proxy.URL
	n.Transport = &http.Transport{
		DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return n.dial(ctx, address) },
		TLSClientConfig:   &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: keyring.Pool(ring.ClientBundle())},
		DisableKeepAlives: true,
	}
	for _, host := range n.hosts {
		n.Put(host+"/.well-known/terraform.json", []byte(`{"providers.v1":"/v1/providers/"}`))
	}
	return n
}

// Env is the environment of a program whose only way out is the proxy.
func (n *Internet) Env() []string {
	return []string{"HTTPS_PROXY=" + n.ProxyURL, "SSL_CERT_FILE=" + n.CAFile}
}

// Cut makes all hosts unreachable for new connections.
func (n *Internet) Cut() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut = true
}

func (n *Internet) dial(ctx context.Context, address string) (net.Conn, error) {
	n.mu.Lock()
	cut := n.cut
	n.mu.Unlock()
	if cut || !slices.Contains(n.hosts, strings.TrimSuffix(address, ":443")) {
		return nil, fmt.Errorf("no route to %s", address)
	}
	return new(net.Dialer).DialContext(ctx, "tcp", n.server.Listener.Addr().String())
}

func (n *Internet) tunnel(w http.ResponseWriter, r *http.Request) {
	host, err := n.dial(r.Context(), r.Host)
	if err != nil {
		w.WriteHeader(http.StatusBadGateway)
		return
	}
	defer host.Close()
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer caller.Close()
	_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		_, _ = io.Copy(host, caller)
		_ = host.Close()
	}()
	_, _ = io.Copy(caller, host)
}

func (n *Internet) serve(w http.ResponseWriter, r *http.Request) {
	n.mu.Lock()
	if r.Method == http.MethodGet {
		n.requests[r.Host+r.URL.Path]++
	}
	handler := n.handlers[r.Host+r.URL.Path]
	n.mu.Unlock()
	if handler == nil {
		handler = http.NotFound
	}
	handler(w, r)
}

// Handle answers at an address, which is a host and a path. It returns the handler that it replaces.
func (n *Internet) Handle(address string, handler http.HandlerFunc) http.HandlerFunc {
	n.mu.Lock()
	defer n.mu.Unlock()
	replaced := n.handlers[address]
	n.handlers[address] = handler
	return replaced
}

// Put serves a file at an address.
func (n *Internet) Put(address string, content []byte) {
	n.Handle(address, func(w http.ResponseWriter, r *http.Request) {
		if json.Valid(content) {
			w.Header().Set("Content-Type", "application/json")
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	})
}

// Requests counts the GETs of an address.
func (n *Internet) Requests(address string) int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.requests[address]
}

// Sign returns a detached signature by the key in KeyFile.
func (n *Internet) Sign(content []byte) []byte {
	var signature bytes.Buffer
	require.NoError(n.tb, openpgp.DetachSign(&signature, n.signer, bytes.NewReader(content), nil))
	return signature.Bytes()
}

// AddressOf is where a provider's archive is. Its checksums have the further ending .sums, and their signature .sig.
func AddressOf(id api.ArchiveID) string { return Files + "/" + id.Name + "/" + id.FileName() }

// PackageAddressOf is where a provider's registry describes its archive.
func PackageAddressOf(id api.ArchiveID) string {
	return registryAddressOf(id) + "/" + id.Version + "/download/" + strings.Replace(id.Platform, "_", "/", 1)
}

func registryAddressOf(id api.ArchiveID) string {
	return strings.Replace(id.Name, "/", "/v1/providers/", 1)
}

// Release publishes a provider's archive in the registry that its name begins with.
func (n *Internet) Release(id api.ArchiveID, archive []byte) {
	address := AddressOf(id)
	sum := fmt.Sprintf("%x", sha256.Sum256(archive))
	sums := []byte(sum + "  " + id.FileName() + "\n")
	n.Put(address, archive)
	n.Put(address+".sums", sums)
	n.Put(address+".sig", n.Sign(sums))

	key, err := os.ReadFile(n.KeyFile)
	require.NoError(n.tb, err)
	system, arch, _ := strings.Cut(id.Platform, "_")
	const offer = `{"protocols":["5.0"],"os":%q,"arch":%q,"filename":%q,"shasum":%q,"download_url":"https://%s",` +
		`"shasums_url":"https://%[5]s.sums","shasums_signature_url":"https://%[5]s.sig","signing_keys":{"gpg_public_keys":[{"ascii_armor":%q}]}}`
	n.Put(PackageAddressOf(id), fmt.Appendf(nil, offer, system, arch, id.FileName(), sum, address, key))

	versions := n.versions[id.Name]
	i := slices.IndexFunc(versions, func(r release) bool { return r.Version == id.Version })
	if i < 0 {
		i = len(versions)
		versions = append(versions, release{Version: id.Version})
	}
	versions[i].Platforms = append(versions[i].Platforms, platform{OS: system, Arch: arch})
	n.versions[id.Name] = versions
	listed, err := json.Marshal(map[string][]release{"versions": versions})
	require.NoError(n.tb, err)
	n.Put(registryAddressOf(id)+"/versions", listed)
}

// Provider names an archive of Registry/acme/KIND, for this platform.
func Provider(kind, version string) api.ArchiveID {
	return api.ArchiveID{Name: Registry + "/acme/" + kind, Version: version, Platform: api.ThisPlatform}
}

// Zip returns an archive whose program has this content. An init never runs a provider, so any content will do for that.
func Zip(tb testing.TB, id api.ArchiveID, program []byte) []byte {
	var archive bytes.Buffer
	zipper := zip.NewWriter(&archive)
	header := &zip.FileHeader{Name: id.Program(), Method: zip.Store}
	header.SetMode(0o755)
	entry, err := zipper.CreateHeader(header)
	require.NoError(tb, err)
	_, err = entry.Write(program)
	require.NoError(tb, err)
	require.NoError(tb, zipper.Close())
	return archive.Bytes()
}

// ReleaseStub publishes a provider that can be installed and not run, and returns its archive.
func (n *Internet) ReleaseStub(id api.ArchiveID) []byte {
	archive := Zip(n.tb, id, []byte(id.String()))
	n.Release(id, archive)
	return archive
}

// TofuHosts are those that ReleaseTofu needs.
var TofuHosts = []string{"get.opentofu.org", "github.com"}

// ReleaseTofu publishes the only release of OpenTofu, in the layout of its own site.
func (n *Internet) ReleaseTofu(id api.ArchiveID, archive []byte) {
	folder := "github.com/opentofu/opentofu/releases/download/v" + id.Version + "/"
	sumsName := "tofu_" + id.Version + "_SHA256SUMS"
	sums := fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(archive), id.FileName())
	n.Put(folder+id.FileName(), archive)
	n.Put(folder+sumsName, sums)
	n.Put(folder+sumsName+".gpgsig", n.Sign(sums))
	n.Put("get.opentofu.org/tofu/api.json", fmt.Appendf(nil, `{"versions":[{"id":%q,"files":[%q,%q]}]}`, id.Version, sumsName, id.FileName()))
}
