package notify

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/host/allowlist"
	"tfstate/internal/store"
	"tfstate/internal/store/storetest"
)

// webhook is a server that notes its calls, and answers them all with one status.
type webhook struct {
	*httptest.Server
	mu     sync.Mutex
	status int
	calls  []call
}

type call struct {
	body      []byte
	signature string
}

func newWebhook(t *testing.T, status int) *webhook {
	t.Helper()
	hook := &webhook{status: status}
	hook.Server = httptest.NewServer(hook)
	t.Cleanup(hook.Close)
	return hook
}

func (h *webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a body that is cut short fails the test later
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, call{body: body, signature: r.Header.Get(SignatureHeader)})
	w.Header().Set("Location", "/elsewhere")
	w.WriteHeader(h.status)
}

func (h *webhook) answerWith(status int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.status = status
}

func (h *webhook) received(t *testing.T) []api.Notification {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]api.Notification, len(h.calls))
	for i, call := range h.calls {
		require.NoError(t, json.Unmarshal(call.body, &all[i]))
	}
	return all
}

func newSender(kv *store.Store) *Sender {
	return &Sender{
		Store:   kv,
		Allowed: allowlist.Hosts{"127.0.0.1"},
		Secret: func(_ context.Context, name string) (string, error) {
			if name != "key" {
				return "", errors.New("there is no such secret")
			}
			return "value", nil
		},
		Count: func(string) {},
		Log:   slog.New(slog.DiscardHandler),
	}
}

func add(t *testing.T, s *Sender, address, secret, text string) {
	t.Helper()
	change := s.Store.Change()
	Add(change, chain.Notification{URL: address, Secret: secret}, api.Notification{Text: text, Time: time.Now()})
	require.NoError(t, store.Committed(change.Commit(t.Context())))
}

// sendAfter acts as if that much time had passed: it makes the tries that are then due, and waits for them.
func sendAfter(t *testing.T, s *Sender, passed time.Duration) {
	t.Helper()
	for _, state := range s.receivers {
		state.nextTry = state.nextTry.Add(-passed)
	}
	require.NoError(t, s.SendDue(t.Context()))
	s.Wait()
}

func TestANotificationIsEscapedSignedAndSentOnce(t *testing.T) {
	t.Parallel()
	s := newSender(storetest.New(t))
	var results []string
	s.Count = func(result string) { results = append(results, result) }
	hook := newWebhook(t, http.StatusOK)
	add(t, s, hook.URL, "key", "<a> & @all")
	sendAfter(t, s, 0)
	sendAfter(t, s, maxBackoff)

	require.Equal(t, []string{Delivered}, results)
	require.Equal(t, "&lt;a&gt; &amp; @\u200ball", hook.received(t)[0].Text)
	require.Equal(t, Signature("value", hook.calls[0].body), hook.calls[0].signature)
	require.Empty(t, storetest.Keys(t, s.Store, KeyPrefix))
}

func TestTheFormatsOfTeamsAndGoogleChat(t *testing.T) {
	t.Parallel()
	s := newSender(storetest.New(t))
	for format, want := range map[string]string{
		chain.FormatGoogleChat: `{"text": "&lt;users/all&gt;"}`,
		chain.FormatTeams: `{"type": "message", "attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content":
			{"type": "AdaptiveCard", "version": "1.2", "body": [{"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "<users/all>"}]}]}}]}`,
	} {
		hook := newWebhook(t, http.StatusAccepted)
		s.Secret = func(context.Context, string) (string, error) { return hook.URL + "\n", nil }
		change := s.Store.Change()
		Add(change, chain.Notification{URLFrom: format, Format: format}, api.Notification{Text: "<users/all>", Time: time.Now()})
		require.NoError(t, store.Committed(change.Commit(t.Context())))
		sendAfter(t, s, 0)
		require.Len(t, hook.calls, 1)
		require.JSONEq(t, want, string(hook.calls[0].body))
	}
}

func TestAFailingReceiverKeepsItsOrderAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	s := newSender(storetest.New(t))
	failing := newWebhook(t, http.StatusBadGateway)
	working := newWebhook(t, http.StatusOK)
	add(t, s, failing.URL, "", "first")
	add(t, s, failing.URL, "", "second")
	add(t, s, working.URL, "removed", "cannot be signed")
	add(t, s, working.URL, "", "unsigned")
	sendAfter(t, s, 0)
	require.Len(t, working.received(t), 1)
	require.Equal(t, "unsigned", working.received(t)[0].Text)

	// No test takes an hour, so the receiver is still to be left alone.
	sendAfter(t, s, -time.Hour)
	require.Len(t, failing.received(t), 1)

	failing.answerWith(http.StatusOK)
	sendAfter(t, s, time.Hour+maxBackoff)
	sendAfter(t, s, 0)
	got := failing.received(t)
	require.Len(t, got, 3)
	require.Equal(t, got[0], got[1], "a repeat has the same ID")
	require.Equal(t, "second", got[2].Text)
}

func TestARejectedNotificationIsDroppedInTheEnd(t *testing.T) {
	t.Parallel()
	s := newSender(storetest.New(t))
	hook := newWebhook(t, http.StatusNotFound)
	add(t, s, hook.URL, "", "text")
	for range maxRejections + 1 {
		sendAfter(t, s, maxBackoff)
	}
	require.Len(t, hook.received(t), maxRejections)
	require.Empty(t, storetest.Keys(t, s.Store, KeyPrefix))
}

func TestTheResultOfATry(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		status int
		age    time.Duration
		want   string
	}{
		"accepted":        {http.StatusNoContent, 0, Delivered},
		"accepted late":   {http.StatusOK, 2 * maxAge, Delivered},
		"a server error":  {http.StatusInternalServerError, 0, Failed},
		"failed too long": {http.StatusInternalServerError, 2 * maxAge, Dropped},
		"throttled":       {http.StatusTooManyRequests, 0, Failed},
		"timed out":       {http.StatusRequestTimeout, 0, Failed},
		"rejected":        {http.StatusForbidden, 0, Dropped},
		"redirected":      {http.StatusTemporaryRedirect, 0, Failed},
	} {
		hook := newWebhook(t, test.status)
		item := delivery{URL: hook.URL, Notification: notification{Time: time.Now().Add(-test.age)}}
		result, err := newSender(nil).send(t.Context(), item, maxRejections)
		require.Equal(t, test.want, result, name)
		require.Equal(t, test.want == Delivered, err == nil, name)
		require.Len(t, hook.received(t), 1, name)
	}
}

func TestAHostThatIsNoLongerAllowedIsNotCalled(t *testing.T) {
	t.Parallel()
	s := newSender(nil)
	s.Allowed = nil
	hook := newWebhook(t, http.StatusOK)
	result, err := s.send(t.Context(), delivery{URL: hook.URL}, 0)
	require.ErrorContains(t, err, "may not go to")
	require.Equal(t, Dropped, result)
	require.Empty(t, hook.received(t))
}

func TestErrorsDoNotShowThePath(t *testing.T) {
	t.Parallel()
	hangingUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangingUp.Close()
	for _, address := range []string{hangingUp.URL, newWebhook(t, http.StatusNotFound).URL} {
		_, err := newSender(nil).post(t.Context(), delivery{URL: address + "/hunter2"})
		require.ErrorContains(t, err, "127.0.0.1")
		require.NotContains(t, err.Error(), "hunter2")
	}
}
