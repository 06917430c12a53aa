package bench

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/store/keyring"
)

var (
	peerURL = flag.String("peer", "", "`URL` of a terraform-backend-etcd to measure against, with any user and password")
	peerCA  = flag.String("peer.ca", "", "PEM `file` of the authority that signed its certificate")
)

// target is a backend under measurement. It is asked at terraform-backend-etcd's routes, which tfstate has too,
// so that both get the same requests.
type target struct {
	harness.HTTPClient
	// prefix keeps this run's states apart from those of earlier ones.
	prefix string
}

func newTarget(b *testing.B, address string, trust *tls.Config) target {
	b.Helper()
	parsed, err := url.Parse(address)
	require.NoError(b, err)
	password, _ := parsed.User.Password()
	transport := &http.Transport{TLSClientConfig: trust, MaxIdleConnsPerHost: 64}
	client := harness.HTTPClient{
		TB:      b,
		BaseURL: parsed.Scheme + "://" + parsed.Host,
		User:    parsed.User.Username(),
		Token:   password,
		HTTP:    &http.Client{Timeout: harness.Timeout, Transport: transport},
	}
	return target{HTTPClient: client, prefix: "/bench/" + rand.Text()[:8] + "/"}
}

func ourTarget(b *testing.B, member *harness.Member, token string) target {
	return newTarget(b, "https://bench:"+token+"@"+member.Address(), member.TLSConfig())
}

// startTargets returns tfstate and the other backend: the peer if one was named, and otherwise the baseline.
func startTargets(b *testing.B) (*harness.Cluster, [2]target) {
	b.Helper()
	cluster, follower, token := startDefaultCluster(b)
	own := ourTarget(b, follower, token)
	if *peerURL == "" {
		fmt.Println("The other is the baseline: plain 1 MiB chunks in three etcd members.")
		address, trust := startBaseline(b)
		return cluster, [2]target{own, newTarget(b, address, trust)}
	}
	trust := &tls.Config{MinVersion: tls.VersionTLS12}
	if *peerCA != "" {
		trust.RootCAs = keyring.Pool(harness.ReadFile(b, *peerCA))
	}
	return cluster, [2]target{own, newTarget(b, *peerURL, trust)}
}

// goalFunc returns the speed-up that is required, given the target against terraform-backend-etcd.
type goalFunc func(speedup float64) float64

// goalAgainstPeer is a speed-up that is required only against the real peer.
// The baseline does less, and has no TLS to its etcd, so the figure against it is only reported.
func goalAgainstPeer(speedup float64) float64 {
	if *peerURL == "" {
		return 0
	}
	return speedup
}

// version is a state with its checksum, which is worked out before the clock starts.
type version struct {
	doc []byte
	md5 string
}

func versionOf(estate *fixture.Estate) version {
	doc := estate.Bytes()
	return version{doc: doc, md5: harness.ContentMD5(doc)}
}

func (c target) send(method, route, name, id string, body []byte, headers ...string) error {
	path := route + "?state=" + c.prefix + name + "&ID=" + id
	reply, err := c.Stream(c.TB.Context(), method, path, bytes.NewReader(body), headers...)
	if err != nil {
		return err
	}
	return harness.Check(reply.Status == 200, "%s %s at %s: %d %.200s", method, route, c.BaseURL, reply.Status, reply.Body)
}

func (c target) lock(name, id string) error {
	return c.send("PUT", "/lock", name, id, harness.LockJSON(id))
}

func (c target) unlock(name, id string) error {
	return c.send("DELETE", "/lock", name, id, harness.LockJSON(id))
}

func (c target) write(name, id string, next version) error {
	return c.send("PUT", "/state", name, id, next.doc, "Content-MD5", next.md5)
}

// read compares every byte as it arrives, so that the client's own buffers take none of the time.
func (c target) read(name string, want []byte) error {
	req, err := http.NewRequestWithContext(c.TB.Context(), "GET", c.BaseURL+"/state?state="+c.prefix+name, nil)
	if err != nil {
		return err
	}
	req.SetBasicAuth(c.User, c.Token)
	resp, err := c.HTTP.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != 200 {
		return fmt.Errorf("read at %s: %s", c.BaseURL, resp.Status)
	}
	rest := comparingWriter(want)
	if _, err := io.Copy(&rest, resp.Body); err != nil {
		return err
	}
	return harness.Check(len(rest) == 0, "%d bytes are missing", len(rest))
}

func (c target) lockAndUnlock(name, id string) error {
	if err := c.lock(name, id); err != nil {
		return err
	}
	return c.unlock(name, id)
}

// update is what an apply does: it locks, reads the current version, writes the next and unlocks.
func (c target) update(name, id string, current, next version) error {
	if err := c.lock(name, id); err != nil {
		return err
	}
	if err := c.read(name, current.doc); err != nil {
		return err
	}
	if err := c.write(name, id, next); err != nil {
		return err
	}
	return c.unlock(name, id)
}

// comparingWriter is the bytes that are still expected. It fails a write of any others.
type comparingWriter []byte

func (e *comparingWriter) Write(p []byte) (int, error) {
	rest, same := bytes.CutPrefix(*e, p)
	*e = rest
	return len(p), harness.Check(same, "read other bytes than were written, %d from the end", len(rest))
}

func (c target) timed(work func() error) time.Duration {
	return timed(func() { require.NoError(c.TB, work()) })
}
