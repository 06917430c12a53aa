package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"tfstate/internal/host/allowlist"
	"tfstate/internal/host/wait"
	"tfstate/internal/store"
)

// SignatureHeader carries the Signature of a notification's body.
const SignatureHeader = "X-Tfstate-Signature"

// Signature is "sha256=" and the HMAC of the body in hexadecimal.
func Signature(key string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(body)
	return "sha256=" + hex.EncodeToString(mac.Sum(nil))
}

// The results of a try at a delivery.
const (
	Delivered = "delivered"
	// Failed is tried again later.
	Failed = "failed"
	// Dropped is given up.
	Dropped = "dropped"
)

const (
	requestTimeout = 10 * time.Second
	maxBackoff     = 10 * time.Minute
	// maxAge is the age after which a notification is dropped at its next failure.
	maxAge = 24 * time.Hour
	// maxRejections is the number of tries after which a receiver is believed when it says that the request is wrong.
	maxRejections = 5
)

// Sender delivers the notifications in the outbox. Each receiver gets its own in order, and holds up no other receiver.
type Sender struct {
	Store   *store.Store
	Allowed allowlist.Hosts
	// Secret returns the value of a signing key, or of an address.
	Secret func(ctx context.Context, name string) (string, error)
	// Count is told the result of each try.
	Count func(result string)
	Log   *slog.Logger

	outbox    *store.Cache[delivery]
	mu        sync.Mutex
	receivers map[receiver]*receiverState
	sending   sync.WaitGroup
}

// receiver includes the name of the secret, so that a secret which is gone holds up only what is to be signed with it.
type receiver struct{ url, urlFrom, secret string }

type receiverState struct {
	// busy is set while a try is under way.
	busy bool
	// failures counts the failed tries in a row, and nextTry is when the wait after the last of them ends.
	failures int
	nextTry  time.Time
	// doneKey is that of the last delivery that was deleted. The cache of the outbox may still show it.
	doneKey string
}

// SendDue starts the oldest delivery of each receiver, if that is due. It does not wait for them.
func (s *Sender) SendDue(ctx context.Context) error {
	if s.outbox == nil {
		s.outbox = store.NewCache[delivery](s.Store, KeyPrefix)
		s.receivers = map[receiver]*receiverState{}
	}
	deliveries, err := s.outbox.Local(ctx)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	seen := map[receiver]bool{}
	for _, key := range slices.Sorted(maps.Keys(deliveries)) {
		item := deliveries[key].Value
		to := receiver{url: item.URL, urlFrom: item.URLFrom, secret: item.Secret}
		if seen[to] {
			continue
		}
		seen[to] = true
		if s.receivers[to] == nil {
			s.receivers[to] = &receiverState{}
		}
		state := s.receivers[to]
		if state.busy || state.doneKey == key || time.Now().Before(state.nextTry) {
			continue
		}
		state.busy = true
		s.sending.Go(func() { s.try(ctx, key, item, state) })
	}
	maps.DeleteFunc(s.receivers, func(to receiver, state *receiverState) bool { return !seen[to] && !state.busy })
	return nil
}

// Wait waits for the tries that are under way.
func (s *Sender) Wait() { s.sending.Wait() }

// try sends a delivery once, and deletes it unless it is to be tried again.
func (s *Sender) try(ctx context.Context, key string, item delivery, state *receiverState) {
	result, err := s.send(ctx, item, state.failures)
	if err != nil {
		s.Log.Warn("a notification was not delivered",
			"chain", item.Notification.Chain, "instance", item.Notification.Instance, "error", err, "given_up", result == Dropped)
	}
	s.Count(result)
	if result != Failed {
		change := s.Store.Change()
		change.Delete(KeyPrefix + key)
		_, err = change.Commit(ctx)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		backoff := wait.Backoff(time.Second, maxBackoff, state.failures)
		*state = receiverState{failures: state.failures + 1, nextTry: time.Now().Add(backoff)}
		return
	}
	*state = receiverState{doneKey: key}
}

// send returns the result of one try, and the reason if that is not Delivered.
func (s *Sender) send(ctx context.Context, item delivery, earlierFailures int) (string, error) {
	var status int
	var err error
	if item.URLFrom != "" {
		item.URL, err = s.Secret(ctx, item.URLFrom)
		item.URL = strings.TrimSpace(item.URL)
	}
	if err == nil {
		// The allowed hosts may have changed since the chain was submitted.
		if err := CheckAddress(s.Allowed, item.URL); err != nil {
			return Dropped, err
		}
		status, err = s.post(ctx, item)
	}
	switch {
	case err == nil:
		return Delivered, nil
	case time.Since(item.Notification.Time) > maxAge:
		return Dropped, err
	case isRejection(status) && earlierFailures+1 >= maxRejections:
		return Dropped, err
	}
	return Failed, err
}

// isRejection reports whether a status says that the request itself is wrong, so that sending it again will not help.
func isRejection(status int) bool {
	return status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}

// httpClient follows no redirect, since that could lead to a host that is not allowed.
var httpClient = &http.Client{
	Timeout:       requestTimeout,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// post returns the status of the answer, or 0 if there was none.
// Its errors name only the host, since the path of a chat's webhook is a secret.
func (s *Sender) post(ctx context.Context, item delivery) (status int, err error) {
	request, err := s.newRequest(ctx, item)
	if err != nil {
		return 0, err
	}
	response, err := httpClient.Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		return 0, fmt.Errorf("%s: %w", request.URL.Host, urlErr.Err)
	}
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, _ = io.Copy(io.Discard, io.LimitReader(response.Body, 64<<10)) // so that the connection can be used again
	if response.StatusCode/100 != 2 {
		return response.StatusCode, fmt.Errorf("%s answered %d", request.URL.Host, response.StatusCode)
	}
	return response.StatusCode, nil
}

func (s *Sender) newRequest(ctx context.Context, item delivery) (*http.Request, error) {
	body, err := item.body()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, item.URL, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("its url cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "tfstate")
	if item.Secret != "" {
		key, err := s.Secret(ctx, item.Secret)
		if err != nil {
			return nil, err
		}
		request.Header.Set(SignatureHeader, Signature(key, body))
	}
	return request, nil
}
