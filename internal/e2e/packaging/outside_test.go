//go:build dist && linux

package packaging

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/backup/target/targettest"
	"tfstate/internal/config"
	"tfstate/internal/e2e/guides/makers"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/store/keyring"
	"tfstate/internal/terraform/providers"
)

// The manual's names for the team's other servers.
const (
	forgeName = "git.example.com"
	s3Name    = "s3.example.com"
	sftpName  = "nas.example.com"
)

var makersNames = slices.Concat(origintest.TofuHosts, []string{providers.TofuHost, origintest.Files})

// outside is the servers that outlast the site. They listen on the test's loopback, and hosts reach them at hubAddress.
type outside struct {
	forge  *harness.Gitea
	sftp   config.OffsiteTarget
	makers makers.Sites
	// authority is the private one that has signed their certificate.
	authority []byte
}

func startOutside(t *testing.T) outside {
	o := outside{
		forge:  harness.StartGitea(t, "[server]\nROOT_URL = https://"+forgeName+"/\n"),
		sftp:   targettest.StartSFTP(t),
		makers: makers.Start(t),
	}
	routes := http.NewServeMux()
	routes.Handle(forgeName+"/", proxyTo(t, o.forge.URL, http.DefaultTransport))
	routes.Handle(s3Name+"/", proxyTo(t, targettest.StartS3(t).Endpoint, http.DefaultTransport))
	for _, name := range makersNames {
		routes.Handle(name+"/", proxyTo(t, "https://"+name, o.makers.Transport))
	}
	o.authority = serveHTTPS(t, routes, append([]string{forgeName, s3Name}, makersNames...))
	forward(t, listenOnHub(t, "22"), o.sftp.URL.Host)
	return o
}

// proxyTo keeps the header Host, which S3 signs.
func proxyTo(t *testing.T, address string, transport http.RoundTripper) http.Handler {
	target, err := url.Parse(address)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = transport
	return proxy
}

func listenOnHub(t *testing.T, port string) net.Listener {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", net.JoinHostPort(hubAddress, port))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func serveHTTPS(t *testing.T, routes http.Handler, names []string) (authority []byte) {
	ring, err := keyring.Generate(time.Now())
	require.NoError(t, err)
	issuer, err := keyring.NewIssuer(ring.ClientAuthority, "outside", names, 24*time.Hour)
	require.NoError(t, err)
	certificate, err := issuer.Certificate(time.Now())
	require.NoError(t, err)
	server := &httptest.Server{
		Listener: listenOnHub(t, "443"),
		Config:   &http.Server{Handler: routes},
		TLS:      &tls.Config{Certificates: []tls.Certificate{*certificate}},
	}
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections() // A host that has lost its power closes none.
		server.Close()
	})
	return ring.ClientBundle()
}

// forward joins each connection to a new one to address.
func forward(t *testing.T, listener net.Listener, address string) {
	join := func(caller net.Conn) {
		defer caller.Close()
		server, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		if err != nil {
			return
		}
		go func() {
			_, _ = io.Copy(server, caller)
			_ = server.Close()
		}()
		_, _ = io.Copy(caller, server)
	}
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			go join(caller)
		}
	}()
}

// connect has a host find the team's servers, and any more of these names, and trust their authority.
func (o outside) connect(machine *host, more ...string) {
	names := append([]string{forgeName, s3Name, sftpName}, more...)
	machine.put("example.pem", o.authority)
	machine.ok("echo " + hubAddress + " " + strings.Join(names, " ") + " | sudo tee -a /etc/hosts; sudo install -m 644 example.pem /etc/ssl/certs/")
}
