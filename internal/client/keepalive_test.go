package client

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

// keepAliveServer takes half a second to answer about a keep-alive, and notes each call as METHOD@SECOND.
type keepAliveServer struct {
	began time.Time
	// down is the second at which it fails.
	down  int
	calls []string
	ids   map[string]bool
}

func (s *keepAliveServer) RoundTrip(r *http.Request) (*http.Response, error) {
	second := int(time.Since(s.began).Seconds())
	s.calls, s.ids[r.URL.RequestURI()] = append(s.calls, fmt.Sprintf("%s@%d", r.Method, second)), true
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(time.Second / 2):
	}
	if second == s.down {
		return nil, io.EOF
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}")), Request: r}, nil
}

func TestAKeepAliveLastsAsLongAsItsCommand(t *testing.T) {
	for name, c := range map[string]struct {
		left, runs time.Duration
		want       string
	}{
		"a short command":         {time.Hour, 5 * time.Second, ""},
		"a JWT that is near over": {time.Minute, 5 * time.Second, "PUT@0 DELETE@5"},
		"a beat that fails":       {time.Hour, 35 * time.Second, "PUT@10 PUT@20 PUT@30 DELETE@35"},
		"a session":               {0, 15 * time.Second, "PUT@10 DELETE@15"},
		"an end during a beat":    {time.Hour, 10*time.Second + time.Second/4, "PUT@10 DELETE@10"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				encode := base64.RawURLEncoding.EncodeToString
				jwt := encode([]byte(`{"alg":"ES256"}`)) + "." + encode(fmt.Appendf(nil, `{"exp":%d}`, time.Now().Add(c.left).Unix())) + ".c2ln"
				token := jwt
				if name == "a session" {
					token = api.SessionPrefix + strings.Repeat("a", 20) + "_" + strings.Repeat("a", 52)
				}
				server := &keepAliveServer{began: time.Now(), down: 20, ids: map[string]bool{}}
				client := New(Config{Servers: []string{"https://127.0.0.1"}, Token: token})
				client.http.Transport = server

				ctx, interrupt := context.WithCancel(t.Context())
				end := client.KeepAlive(ctx)
				interrupt() // the command still has its state to save
				time.Sleep(c.runs)
				end()
				time.Sleep(time.Minute)
				require.Equal(t, c.want, strings.Join(server.calls, " "))
				require.LessOrEqual(t, len(server.ids), 1)
			})
		})
	}
}
