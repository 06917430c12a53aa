package cloud

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// sharedAddress stands for a load balancer. It passes each request to the first member that it can reach.
type sharedAddress struct {
	address, caFile string

	mu sync.Mutex
	// beforeAnswer is called with the last segment of a request's path, once a member has served it.
	// If it returns false, the answer is lost.
	beforeAnswer func(action string) bool
}

func newSharedAddress(t *testing.T, members []*harness.Member) *sharedAddress {
	t.Helper()
	shared := &sharedAddress{beforeAnswer: func(string) bool { return true }}
	dialer := tls.Dialer{Config: members[0].TLSConfig()}
	dialAny := func(ctx context.Context, network, _ string) (conn net.Conn, err error) {
		for _, member := range members {
			conn, err = dialer.DialContext(ctx, network, member.Address())
			if err == nil {
				break
			}
		}
		return conn, err
	}
	server := httptest.NewTLSServer(&httputil.ReverseProxy{
		Rewrite:        func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "https", Host: members[0].Address()}) },
		Transport:      &http.Transport{DialTLSContext: dialAny, DisableKeepAlives: true},
		ModifyResponse: shared.pass,
		ErrorHandler:   func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	t.Cleanup(server.Close)
	shared.address = server.Listener.Addr().String()
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	shared.caFile = harness.WriteFile(t, filepath.Join(t.TempDir(), "ca.pem"), certificate)
	return shared
}

func (s *sharedAddress) pass(answer *http.Response) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	changedSomething := answer.Request.Method != http.MethodGet && answer.StatusCode < 300
	if changedSomething && !s.beforeAnswer(path.Base(answer.Request.URL.Path)) {
		return errors.New("the answer is lost")
	}
	return nil
}

// loseFirstAnswers loses the first answer to each kind of change. It returns a function that lists those kinds.
func (s *sharedAddress) loseFirstAnswers() (lost func() []string) {
	var actions []string
	s.beforeAnswer = func(action string) bool {
		isRepeat := slices.Contains(actions, action)
		if !isRepeat {
			actions = append(actions, action)
		}
		return isRepeat
	}
	return func() []string {
		s.mu.Lock()
		defer s.mu.Unlock()
		return actions
	}
}

// The member that an apply is using dies in the middle, and it is the leader. On top of that, every change is made
// but its answer is lost, as when a member dies just after the commit. The apply succeeds, once, and leaves no lock.
func TestAnApplyOutlivesItsMember(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	leader := cluster.WaitHealthy()
	survivors := cluster.Without(leader)
	token := leader.CreateToken("ci", "write:acme/*")

	type client struct {
		name  string
		apply harness.PausedApply
		lost  func() []string
	}
	var clients []client
	for _, engine := range []string{"terraform", "tofu"} {
		for kind, block := range map[string]string{"cloud": harness.CloudBlock, "remote": harness.RemoteBlock} {
			name := engine + "-" + kind
			shared := newSharedAddress(t, append([]*harness.Member{leader}, survivors...))
			lost := shared.loseFirstAnswers()
			w := harness.NewWorkspace(t, engine, "", harness.BlockFor(block, shared.address, `name = "`+name+`"`), harness.GatedResource("slow"))
			w.Env = append(w.Env, harness.TokenFor(shared.address, token), "SSL_CERT_FILE="+shared.caFile)
			w.OK("init")
			clients = append(clients, client{name: "acme/" + name, apply: w.ApplyUpToGate(), lost: lost})
		}
	}
	require.Len(t, leader.Locks(), len(clients))

	leader.Kill()
	for _, c := range clients {
		c.apply.Write("proceed", "") // The writes meet the election.
	}
	for _, c := range clients {
		harness.RequireSuccess(t, c.apply.Finish())
		require.Subset(t, c.lost(), []string{"workspaces", "lock", "state-versions", "unlock"})
		c.apply.RequireNoChanges()
		// A slow machine may have taken a snapshot as well.
		for _, version := range survivors[0].History(c.name) {
			require.Empty(t, version.Flags, "no write was repeated, and the lock has outlived the leader")
			require.Empty(t, version.Reason)
		}
	}
	require.Empty(t, survivors[1].Locks())
}

// Without a quorum, a member knows nothing of any workspace, and says so with a status that clients retry.
func TestAMinorityNeverSaysThatAWorkspaceIsMissing(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, harness.QuickElections, "TFSTATE_CLUSTER_HOLD=1s")
	lone := cluster.WaitHealthy()
	stored := lone.Client(lone.CreateToken("ci", "write:acme/*"))
	for _, member := range cluster.Without(lone) {
		member.Kill()
	}
	const id = "ws-YWNtZS9hcHA" // acme/app
	admin := lone.Admin()
	var requests sync.WaitGroup
	for _, route := range []string{
		"organizations/acme/workspaces/app", "organizations/acme/workspaces", "workspaces/" + id + "/current-state-version",
		"workspaces/" + id + "/current-state-version-outputs", "workspaces/" + id + "/tag-bindings",
	} {
		requests.Go(func() {
			answer, err := admin.Try(t.Context(), "GET", "/api/v2/"+route, nil)
			assert.NoError(t, err)
			assert.Contains(t, string(answer.Body), `{"errors":[{"status":"503"`, route)
		})
	}
	requests.Wait()
	// Clients do not repeat these two.
	admin.Want(204, "GET", "/api/v2/ping", nil)
	stored.Want(200, "GET", "/api/v2/organizations/acme/entitlement-set", nil)
}
