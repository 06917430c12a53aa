package gateway_test

import (
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/gateway"
)

const ourLock = `{"ID": "ours"}`

// testRun is a gateway in front of a member, and what Terraform would be told about it.
type testRun struct {
	*gateway.Gateway
	t                 *testing.T
	member            *member
	address, password string
	reports           chan error
	closeOnce         func()
}

func open(t *testing.T, token string) *testRun { return openWith(t, token, false) }

func openWith(t *testing.T, token string, guarded bool) *testRun {
	run := &testRun{t: t, member: newMember(t), reports: make(chan error, 100)}
	var err error
	run.Gateway, err = gateway.Open(t.Context(), gateway.Config{
		Client: client.New(run.member.clientConfig(token)),
		Name:   stateName,
		Report: func(err error) { run.reports <- err },
		Lost:   func(err error) { t.Errorf("unexpected: %v", err) },

		Guarded: guarded,
	})
	require.NoError(t, err)
	run.closeOnce = sync.OnceFunc(run.Close)
	t.Cleanup(run.closeOnce)
	settings := backendSettings(run.Env())
	run.address = settings["ADDRESS"]
	run.password = settings["PASSWORD"]
	return run
}

// backendSettings returns environment entries by their names without TF_HTTP_.
func backendSettings(env []string) map[string]string {
	settings := map[string]string{}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		settings[strings.TrimPrefix(name, gateway.EnvPrefix)] = value
	}
	return settings
}

// send makes a request as Terraform would. The suffix is added to the state's address.
func (run *testRun) send(ctx context.Context, method, suffix, body string) (status int, answer string, err error) {
	request, err := http.NewRequestWithContext(ctx, method, run.address+suffix, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	request.SetBasicAuth("tfstate", run.password)
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

// expect makes a request that must be answered with this status, and returns the answer.
func (run *testRun) expect(want int, method, suffix, body string) string {
	run.t.Helper()
	status, answer, err := run.send(run.t.Context(), method, suffix, body)
	require.NoError(run.t, err)
	require.Equal(run.t, want, status, answer)
	return answer
}

func TestAGuardedGatewayTakesChangesOnlyDuringTheApply(t *testing.T) {
	t.Parallel()
	const applyLock, planLock = `{"ID": "ours", "Operation": "OperationTypeApply"}`, `{"ID": "plan", "Operation": "OperationTypePlan"}`
	run := openWith(t, "token", true)
	requireOnlyPlans := func() {
		t.Helper()
		require.Contains(t, run.expect(403, "LOCK", "", applyLock), "only while its plan is applied")
		run.expect(403, "POST", "", "without a lock")
		run.expect(200, "LOCK", "", planLock)
		run.expect(403, "POST", "?ID=plan", "under another lock")
		run.expect(200, "UNLOCK", "", planLock)
	}
	requireOnlyPlans()
	run.SetApplying(true)
	run.expect(200, "LOCK", "", applyLock)
	run.expect(200, "POST", "?ID=ours", "applied")
	run.expect(200, "UNLOCK", "", applyLock)
	run.SetApplying(false)
	requireOnlyPlans()
	require.Equal(t, "applied", run.expect(200, "GET", "", ""))
}

func TestAnApply(t *testing.T) {
	t.Parallel()
	run := open(t, "token")
	run.expect(200, "LOCK", "", ourLock)
	run.expect(200, "LOCK", "", ourLock)
	require.Equal(t, stored{holder: api.LockInfo{ID: "ours"}, lockTTL: "20"}, run.member.state())
	run.expect(404, "GET", "", "")
	run.expect(200, "POST", "?ID=ours", `{"serial": 1}`)
	require.Equal(t, `{"serial": 1}`, run.expect(200, "GET", "", ""))
	run.expect(200, "UNLOCK", "", ourLock)

	require.Zero(t, run.member.state().holder)
	require.Equal(t, gateway.Writes{Version: &api.Version{}}, run.Writes())
	require.NoError(t, run.Failure())
	require.Empty(t, run.reports)
}

func TestEnv(t *testing.T) {
	t.Parallel()
	run := open(t, "token")
	require.Regexp(t, `^http://127\.0\.0\.1:\d+/states/prod/network$`, run.address)
	require.Equal(t, map[string]string{
		"ADDRESS": run.address, "LOCK_ADDRESS": run.address, "UNLOCK_ADDRESS": run.address,
		"USERNAME": "tfstate", "PASSWORD": "token",
		"RETRY_WAIT_MIN": "0", "RETRY_WAIT_MAX": "0",
	}, backendSettings(run.Env()))
}

func TestAPasswordIsNeededEvenWithoutAToken(t *testing.T) {
	t.Parallel()
	run := open(t, "")
	run.expect(404, "GET", "", "")
	for _, wrong := range []string{"", open(t, "").password} {
		run.password = wrong
		run.expect(401, "POST", "", "{}")
	}
	require.Zero(t, run.member.state())
}

func TestBadRequestsAreNotPassedOn(t *testing.T) {
	t.Parallel()
	run := open(t, "token")
	require.Contains(t, run.expect(400, "POST", "/other", "{}"), "serves only prod/network")
	require.Contains(t, run.expect(400, "DELETE", "", ""), `does not take "DELETE"`)
	run.expect(400, "LOCK", "", "")
	run.expect(400, "UNLOCK", "", "not JSON")
	run.expect(413, "LOCK", "", strings.Repeat(" ", api.MaxLockInfo+1))
	require.Zero(t, run.member.state())
}

func TestAFailedReadIsNeverAnEmptyState(t *testing.T) {
	t.Parallel()
	run := open(t, "token")
	for kind, status := range map[problem.Kind]int{
		problem.Unauthenticated: 401, problem.Forbidden: 403,
		problem.Unavailable: 424, problem.Damaged: 424, problem.Internal: 424,
	} {
		run.member.refuseAll(kind)
		run.expect(status, "GET", "", "")
		require.EqualError(t, <-run.reports, "cannot read prod/network: the member says "+string(kind))
		require.Equal(t, kind, problem.KindOf(run.Failure()))
	}
	run.member.server.Close()
	run.expect(424, "GET", "", "")
}

func TestWritesTellsARefusedWriteFromALostOne(t *testing.T) {
	t.Parallel()
	run := open(t, "token")
	run.expect(409, "POST", "?ID=expired", "{}")
	require.Equal(t, gateway.Writes{Failed: true, Kept: true}, run.Writes())

	run.expect(200, "POST", "", "{}")
	require.Equal(t, gateway.Writes{Version: &api.Version{}}, run.Writes())
	require.NoError(t, run.Failure())

	run.member.refuseAll(problem.Unavailable)
	run.expect(424, "POST", "", "{}")
	run.expect(424, "GET", "", "")
	require.Equal(t, gateway.Writes{Version: &api.Version{}, Failed: true}, run.Writes())
	require.ErrorContains(t, run.Failure(), "cannot save prod/network", "a write matters more than a later read")
}

func TestAHeldLockIsExplainedOnce(t *testing.T) {
	t.Parallel()
	run := open(t, "token")
	since := time.Date(2026, 3, 4, 5, 6, 7, 0, time.Local)
	run.member.setHolder(api.LockInfo{ID: "theirs", Who: "deploy@ci-2", Operation: "OperationTypeApply", Created: since})
	for range 3 {
		require.Contains(t, run.expect(423, "LOCK", "", ourLock), `"ID":"theirs"`)
	}
	require.Len(t, run.reports, 1)
	err := <-run.reports
	require.EqualError(t, err, "prod/network is locked by deploy@ci-2, for apply since 2026-03-04 05:06:07")
	require.Contains(t, problem.HintOf(err), "tfstate state unlock prod/network")

	run.expect(200, "UNLOCK", "", "") // This is what force-unlock sends.
	run.expect(200, "LOCK", "", ourLock)
	require.NoError(t, run.Failure())
}

func TestARefusalWithoutAHolderGivesItsReason(t *testing.T) {
	t.Parallel()
	run := open(t, "token")
	run.member.setHolder(api.LockInfo{Info: "the store is full\nhint: make room"})
	run.expect(423, "LOCK", "", ourLock)
	err := <-run.reports
	require.EqualError(t, err, "the store is full")
	require.Equal(t, "make room", problem.HintOf(err))
	require.Equal(t, problem.NoSpace, problem.KindOf(err))
}

func TestAFailedUnlockDoesNotFailTheRun(t *testing.T) {
	t.Parallel()
	run := open(t, "token")
	run.expect(200, "LOCK", "", ourLock)
	run.member.refuseAll(problem.Unavailable)
	run.expect(200, "UNLOCK", "", ourLock)
	require.ErrorContains(t, <-run.reports, "will free itself within 20s")
	require.NoError(t, run.Failure())
}

func TestTheLastWriteOfADeadTerraformIsSavedBeforeItsLockIsReleased(t *testing.T) {
	t.Parallel()
	run := open(t, "token")
	ctx, die := context.WithCancel(t.Context())
	closing := make(chan struct{})
	run.member.beforeWrite = func() {
		die()
		<-closing
	}
	run.expect(200, "LOCK", "", ourLock)
	_, _, err := run.send(ctx, "POST", "?ID=ours", "the only copy")
	require.ErrorIs(t, err, context.Canceled)

	close(closing)
	run.closeOnce()
	require.Equal(t, "the only copy", run.member.state().content)
	require.Zero(t, run.member.state().holder)
	require.False(t, run.Writes().Failed)
}

func TestAKeyIsHandedOnOnlyIfItIsTheCredential(t *testing.T) {
	t.Parallel()
	cluster := newMember(t)
	certificate := cluster.server.TLS.Certificates[0]
	config := cluster.clientConfig("")
	config.Certificate = func() (*tls.Certificate, error) { return &certificate, nil }

	env, err := gateway.Credentials(client.New(config))
	require.NoError(t, err)
	settings := backendSettings(env)
	handed, err := tls.X509KeyPair([]byte(settings["CLIENT_CERTIFICATE_PEM"]), []byte(settings["CLIENT_PRIVATE_KEY_PEM"]))
	require.NoError(t, err)
	require.Equal(t, certificate.Certificate, handed.Certificate)

	config.Token = "token"
	env, err = gateway.Credentials(client.New(config))
	require.NoError(t, err)
	require.Equal(t, []string{"TF_HTTP_USERNAME=tfstate", "TF_HTTP_PASSWORD=token"}, env)
}
