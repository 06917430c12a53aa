package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// session speaks HTTP to one member as Terraform does, but never retries.
type session struct {
	tb     testing.TB
	base   string
	user   string
	token  string
	client *http.Client
}

func (m *member) trust() *tls.Config {
	pool := x509.NewCertPool()
	require.True(m.tb, pool.AppendCertsFromPEM(readFile(m.tb, m.file("ca.pem"))))
	return &tls.Config{RootCAs: pool, MinVersion: tls.VersionTLS12}
}

func (m *member) session(token string) session {
	return session{tb: m.tb, base: m.url(), token: token, client: &http.Client{
		Timeout:       patience,
		Transport:     &http.Transport{TLSClientConfig: m.trust(), DisableCompression: true, IdleConnTimeout: 5 * time.Second, MaxIdleConnsPerHost: 16},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

func (m *member) admin() session { return m.session(m.adminToken()) }

func (s session) as(user, password string) session {
	s.user, s.token = user, password
	return s
}

type response struct {
	status int
	header http.Header
	body   []byte
}

// try sends a request. Headers are pairs of name and value.
func (s session) try(ctx context.Context, method, path string, body []byte, headers ...string) (response, error) {
	if len(body) > 0 {
		sum := md5.Sum(body)
		headers = append([]string{"Content-MD5", base64.StdEncoding.EncodeToString(sum[:])}, headers...)
	}
	return s.stream(ctx, method, path, bytes.NewReader(body), headers...)
}

// stream sends a body of unknown length, unless it is a bytes.Reader.
func (s session) stream(ctx context.Context, method, path string, body io.Reader, headers ...string) (response, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.base+path, body)
	if err != nil {
		return response{}, err
	}
	if s.token != "" {
		req.SetBasicAuth(cmp.Or(s.user, "anyone"), s.token)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	resp, err := s.client.Do(req)
	if err != nil {
		return response{}, err
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	return response{resp.StatusCode, resp.Header, content}, err
}

func (s session) want(status int, method, path string, body []byte, headers ...string) response {
	s.tb.Helper()
	r, err := s.try(s.tb.Context(), method, path, body, headers...)
	require.NoError(s.tb, err)
	require.Equal(s.tb, status, r.status, "%s %.100s: %.300s", method, path, r.body)
	return r
}

func (s session) holds(path string, want []byte) {
	s.tb.Helper()
	requireSameBytes(s.tb, want, s.want(200, "GET", path, nil).body)
}

func decode[T any](tb testing.TB, r response) (out T) {
	tb.Helper()
	require.NoError(tb, json.Unmarshal(r.body, &out))
	return out
}

func lockJSON(id string) []byte {
	return fmt.Appendf(nil, `{"ID":%q,"Operation":"OperationTypeApply","Info":"","Who":"ann@laptop","Version":"1.15.5",`+
		`"Created":"2026-01-02T03:04:05Z","Path":""}`, id)
}
