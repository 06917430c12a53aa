package client

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"

	"tfstate/internal/api"
)

const (
	keepAliveRenewal = api.KeepAliveTTL / 12
	// keepAliveTimeout limits one call about a keep-alive.
	keepAliveTimeout = 10 * time.Second
)

// KeepAlive keeps a JWT or a session good past its expiry, until end is called. With another credential it does nothing.
// A command that ends soon, with a session or with a JWT that has time left, makes no call.
func (c *Client) KeepAlive(ctx context.Context) (end func()) {
	expires, isJWT := expiryOf(c.cfg.Token)
	if !isJWT && api.SessionID(c.cfg.Token) == "" {
		return func() {}
	}
	s := &keepAlive{client: c, id: rand.Text()}
	if isJWT && time.Until(expires) < api.KeepAliveTTL {
		s.call(ctx, api.KeepAlive)
	}

	// A command that has been interrupted still has its state to save.
	// Also, a renewal that was cut short could begin a keep-alive that nothing ends.
	ctx = context.WithoutCancel(ctx)
	stop := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.renewUntil(ctx, stop)
	}()
	return sync.OnceFunc(func() {
		close(stop)
		<-stopped
		if s.begun {
			s.call(ctx, api.EndKeepAlive)
		}
	})
}

type keepAlive struct {
	client *Client
	id     string
	// begun is set once the server is known to have the keep-alive.
	begun bool
}

func (s *keepAlive) renewUntil(ctx context.Context, stop <-chan struct{}) {
	tick := time.Tick(keepAliveRenewal)
	for {
		select {
		case <-stop:
			return
		case <-tick:
			s.call(ctx, api.KeepAlive)
		}
	}
}

// call ignores a failure. The next renewal tries again, and the command's own calls say what is wrong.
func (s *keepAlive) call(ctx context.Context, op api.Operation[api.KeepAliveParams, api.Done]) {
	ctx, cancel := context.WithTimeout(ctx, keepAliveTimeout)
	defer cancel()
	if _, err := Call(ctx, s.client, op, api.KeepAliveParams{ID: s.id}); err == nil {
		s.begun = true
	}
}

// expiryOf returns when a JWT says that it expires, and false for any other token. Nothing is verified.
func expiryOf(token string) (time.Time, bool) {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return time.Time{}, false
	}
	var claims struct {
		Expiry *jwt.NumericDate `json:"exp"`
	}
	payload := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(parts[1]))
	if err := json.NewDecoder(payload).Decode(&claims); err != nil {
		return time.Time{}, false
	}
	return claims.Expiry.Time(), claims.Expiry != nil
}
