package controller

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

func TestSignaturesOfGitHosts(t *testing.T) {
	t.Parallel()
	// This is test case 2 of RFC 4231.
	const (
		key  = "Jefe"
		body = "what do ya want for nothing?"
		mac  = "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
	)
	for name, value := range map[string]string{
		"X-Hub-Signature-256": "sha256=" + mac,
		"X-Hub-Signature":     "sha256=" + mac,
		"X-Tfstate-Signature": "sha256=" + mac,
		"X-Forgejo-Signature": mac,
		"X-Gitea-Signature":   mac,
		"X-Gitlab-Token":      key,
	} {
		require.True(t, isSigned(http.Header{name: {value}}, []byte(body), key), name)
		require.False(t, isSigned(http.Header{name: {value}}, []byte(body), "other"), name)
	}
	require.False(t, isSigned(http.Header{"X-Gitea-Signature": {mac}}, []byte(body+"!"), key))
	require.False(t, isSigned(http.Header{}, []byte(body), key))
}

// The values are those with which the libraries of Standard Webhooks test themselves.
func TestGitLabsSigningToken(t *testing.T) {
	t.Parallel()
	const key, body = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", `{"test": 2432232314}`
	header := http.Header{
		"Webhook-Id":        {"msg_p5jXN8AQM9LWM0D4loKWxJek"},
		"Webhook-Timestamp": {"1614265330"},
		"Webhook-Signature": {"v1,b2xkZXI= v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="},
	}
	require.True(t, isSigned(header, []byte(body), key))
	require.False(t, isSigned(header, []byte(body+" "), key))
}

func TestANotificationsAddressMayBeASecret(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	submission := api.Submission{Text: shopFile + "notify: [{url: {from: chat}, format: teams}]"}
	require.ErrorContains(t, errorOf(h.Submit(h.ctx, admin, shop, submission)), "there is no secret named chat")
	h.setSecret("chat", "https://elsewhere.example.com/planted")
	require.EqualError(t, errorOf(h.Submit(h.ctx, admin, shop, submission)), "notifications may not go to the address in the secret chat")
	h.setSecret("chat", "https://chat.example.com/planted")
	require.ErrorContains(t, errorOf(h.Submit(h.ctx, developer(), shop, submission)), "secrets/chat")
	h.submitAs(admin, shop, submission)
	require.False(t, h.claim(api.RunApply).Can(acl.Read, "secrets/chat"))
}

func TestOneRepositoryHasManyAddresses(t *testing.T) {
	t.Parallel()
	for _, address := range []string{
		"https://git.example.com/infra/Modules.git",
		"git@git:modules.git",
		"ssh://git@git:2222/infra/modules/",
		"infra/modules",
		"file:///srv/modules/.git",
	} {
		require.Equal(t, "modules", repositoryName(address), address)
	}
}

func TestWhichRepositoryAPushNames(t *testing.T) {
	t.Parallel()
	for body, want := range map[string]string{
		`{"repository": {"clone_url": "https://git.example.com/a.git"}}`:        "a",
		`{"repository": {"git_http_url": "https://git.example.com/b.git"}}`:     "b",
		"payload=" + url.QueryEscape(`{"repository": {"full_name": "team/c"}}`): "c",
		`{"project": {"git_http_url": "https://git.example.com/d.git"}}`:        "d",
		"not JSON": everyRepository,
	} {
		require.Equal(t, want, pushedRepository([]byte(body)), body)
	}
}

func TestAPushCausesAPoll(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.setSecret("webhooks/git", "key")
	h.setSecret("other", "key")
	push := func(hook, key, repository string) (api.Done, error) {
		body := fmt.Appendf(nil, `{"repository": {"full_name": %q}}`, repository)
		return h.Push(h.ctx, hook, http.Header{"X-Gitlab-Token": {key}}, body)
	}
	h.submit(shopFile + "pollInterval: 1h")
	h.run(api.RunApply, succeeded)
	h.repository.answer("c2", nil)

	require.Equal(t, problem.Unauthenticated, kindOf(push("git", "wrong", "team/infra")))
	require.Equal(t, problem.Unauthenticated, kindOf(push("other", "key", "team/infra")), "it is no secret for webhooks")
	h.unchanged(push("git", "key", "team/unused"))
	h.requireNoRunDue()

	h.changed(push("git", "key", "team/infra"))
	require.Equal(t, "c2", h.offer(freeWorker).Commits["app"])
	require.Empty(t, h.keys(pushPrefix))
}
