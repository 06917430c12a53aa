package relay

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/mirror/protocol"
	"tfstate/internal/problem"
)

// relay answers the engine of one init, on loopback.
type relay struct {
	client *client.Client
	// scratch takes an archive on its way through.
	scratch string
	servers []*http.Server

	mu sync.Mutex
	// failure is the first that the engine was answered with. It shows its user only a status.
	failure error
	// upstreamProblems says, by a provider's address, why the mirror could not look further.
	upstreamProblems map[string]string
}

// handler answers a request for a path.
type handler func(w http.ResponseWriter, r *http.Request, path string) error

// listen returns the address under which handle answers. A random part of it keeps out the other users of this machine.
func (y *relay) listen(ctx context.Context, certificate *tls.Certificate, handle handler) (string, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	scheme := "http://"
	if certificate != nil {
		scheme = "https://"
		listener = tls.NewListener(listener, &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{*certificate}})
	}
	prefix := "/" + rand.Text() + "/"
	serve := func(w http.ResponseWriter, r *http.Request) {
		// The engines send HEAD before they download an archive, only to learn whether it may come in parts.
		if r.Method == http.MethodHead {
			return
		}
		err := handle(w, r, r.URL.Path)
		if err != nil && r.Context().Err() != nil {
			err = problem.New(problem.Unavailable, "the cluster did not answer before the engine gave up").
				Hint("check `tfstate cluster status`, and run it again")
		}
		if err != nil {
			y.fail(w, err)
		}
	}
	server := &http.Server{
		Handler:           http.StripPrefix(prefix, http.HandlerFunc(serve)),
		ReadHeaderTimeout: time.Minute,
		ErrorLog:          log.New(io.Discard, "", 0),
	}
	y.servers = append(y.servers, server)
	go func() { _ = server.Serve(listener) }()
	return scheme + listener.Addr().String() + prefix, nil
}

func (y *relay) close() {
	for _, server := range y.servers {
		_ = server.Close()
	}
}

func (y *relay) fail(w http.ResponseWriter, err error) {
	y.mu.Lock()
	defer y.mu.Unlock()
	y.failure = cmp.Or(y.failure, err)
	// The engine would retry a 5xx, but the client has already tried for as long as it should.
	w.WriteHeader(http.StatusFailedDependency)
}

func (y *relay) firstFailure() error {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.failure
}

func (y *relay) upstreamProblem(provider string) string {
	y.mu.Lock()
	defer y.mu.Unlock()
	return y.upstreamProblems[provider]
}

func reply[T any](w http.ResponseWriter, document T) error {
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(document)
}

func (y *relay) serveProvider(w http.ResponseWriter, r *http.Request, path string) error {
	asked, err := protocol.ParseProviderPath(path)
	if err != nil {
		http.NotFound(w, r)
		return nil //nolint:nilerr // the engine reports the provider as not found, and it is then looked for elsewhere
	}
	if asked.Platform != "" {
		return WithDownload(r.Context(), y.client, asked, y.scratch, func(file *os.File) error {
			http.ServeContent(w, r, asked.FileName(), time.Time{}, file)
			return nil
		})
	}
	archives, err := y.archivesOf(r.Context(), asked.Name)
	switch {
	case err != nil:
		return err
	case len(archives) == 0:
		http.NotFound(w, r)
		return nil
	case asked.Version == "":
		return reply(w, protocol.IndexOf(archives))
	}
	return reply(w, protocol.ReleaseOf(archives, asked.Version, api.ArchiveID.FileName))
}

// archivesOf leaves out other platforms, so that the engine chooses no version that it could not then install.
func (y *relay) archivesOf(ctx context.Context, provider string) ([]api.Archive, error) {
	versions, err := client.Call(ctx, y.client, api.GetMirrorVersions, api.MirrorNameParams{Name: provider})
	y.mu.Lock()
	defer y.mu.Unlock()
	y.upstreamProblems[provider] = versions.UpstreamProblem
	return slices.DeleteFunc(versions.Archives, func(a api.Archive) bool { return a.Platform != api.ThisPlatform }), err
}

func (y *relay) serveModule(w http.ResponseWriter, r *http.Request, path string) error {
	asked, err := protocol.ParseModulePath(path)
	if err != nil {
		return err
	}
	switch asked.Part {
	case protocol.ModuleVersions:
		return y.serveModuleVersions(w, r, asked.Name)
	case protocol.ModuleDownload:
		w.Header().Set(protocol.LocationHeader, "./"+protocol.ModuleArchive)
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	content, err := client.Download(r.Context(), y.client, api.PullPublished, asked.PublishedParams)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/gzip")
	_, err = w.Write(content)
	return err
}

func (y *relay) serveModuleVersions(w http.ResponseWriter, r *http.Request, name string) error {
	versions, err := client.List(r.Context(), y.client, api.ListPublished, api.ListPublishedParams{Name: name}, 0)
	if err != nil {
		return problem.New(problem.KindOf(err), "cannot get the module %s: %w", name, err)
	}
	index, err := protocol.ModuleIndexOf(name, versions)
	if err != nil {
		return err
	}
	return reply(w, index)
}

// newCertificate makes one for 127.0.0.1, since the engines take a provider mirror only over TLS. It can sign no other.
func newCertificate() (certificate *tls.Certificate, asPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "tfstate relay"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), nil
}
