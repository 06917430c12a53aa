package console

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// visitorWithCertificate is a visitor whose browser has a client certificate.
func visitorWithCertificate(member harness.FederatedMember, name, unit string) *visitor {
	issued := member.ClientCA.Issue(federatedtest.Client(name, unit))
	return &visitor{HTTPClient: member.ClientWithCertificate(issued.Certificate)}
}

// The console lets in a client certificate, a token, a JWT or a password, and limits failed logins.
func TestConsoleTakesEveryKindOfLogin(t *testing.T) {
	t.Parallel()
	member := harness.StartFederatedMember(t)
	member.Issuer.Down.Store(false)
	token := member.CreateToken("root", "admin:*")

	ann := visitorWithCertificate(member, "ann", "ops")
	ann.waitForText("/", "cert:ann")
	ann.waitForText("/ui/states", "Use a token")
	ann.waitForText("/ui/login", "You need no token")

	// A session that a certificate has begun needs no certificate, and ends with it.
	issued := member.ClientCA.Issue(federatedtest.Client("carl", "ops"))
	session := harness.Decode[api.NewSession](t,
		member.ClientWithCertificate(issued.Certificate).Want(200, "POST", "/api/v1/sessions", []byte(`{"client":"tfstate-cli"}`)))
	member.Client(session.Token).Want(404, "GET", "/states/people/carl/app", nil)
	member.WriteFile("revoked", member.ClientCA.Revoke(issued))
	harness.Eventually(t, func() error {
		_, err := harness.Get[api.Identity](member.Client(session.Token), "/api/v1/whoami")
		return harness.Check(err != nil && strings.Contains(err.Error(), "revoked"), "the session is not refused as revoked: %v", err)
	})

	// A certificate that no rule matches still leads to the login page.
	bob := visitorWithCertificate(member, "bob", "sales")
	bob.waitForText("/", "rule gives cert:bob a grant")
	require.Equal(t, "/ui/login?next=/ui/states", bob.send(303, "GET", "/ui/states", "").Header.Get("Location"))
	bob.logIn(token, "")
	bob.waitForText("/", "Audit log")

	user := &visitor{HTTPClient: member.Client("")}
	user.waitForText("/", "USER:PASSWORD")
	outsideJob := harness.JobClaims("main")
	outsideJob["project_path"] = "elsewhere/net"
	require.Contains(t, string(user.send(403, "POST", "/ui/login", user.csrf+"&token="+member.Issuer.Sign(outsideJob)).Body),
		"rule gives")
	user.logIn(member.Issuer.Sign(harness.JobClaims("main")), "")
	user.waitForText("/", "oidc:gitlab")

	harness.Eventually(t, func() error {
		reply, err := user.Try(t.Context(), "POST", "/ui/login", []byte(user.csrf+"&token=tfs_wrong"),
			"Content-Type", "application/x-www-form-urlencoded", "Cookie", user.cookie.Name+"="+user.cookie.Value)
		return harness.Check(err == nil && reply.Status == 429 && reply.Header.Get("Retry-After") != "",
			"%d %v: %v", reply.Status, reply.Header, err)
	})
	user.logIn("ann:right", "")
	user.waitForText("/", "user:ann")
}

// The console has a sensible page for a chain that was applied by hand, a deleted state and a version that is not refused.
func TestConsoleCopesWithUnusualStates(t *testing.T) {
	t.Parallel()
	member := harness.NewSingleMember(t)
	member.Args = append(member.Args, "--no-auth")
	member.Start()
	member.WaitReady()
	addSampleStates(member)
	user := &visitor{HTTPClient: member.Client("")}

	// A chain that is applied by hand has a lock and states, and no page.
	user.Want(200, "LOCK", "/states/chains/hand/default", harness.LockJSON("whole"))
	user.Want(200, "POST", "/states/chains/hand/default/m", fixture.Small("L", 1, ""))
	user.waitForText("/ui/locks", `href="/ui/state?name=chains/hand/default"`)
	require.Contains(t, string(user.waitForText("/ui/state?name=chains/hand/default", "Unlock").Body),
		"There is no current version")
	require.Equal(t, "/ui/states?q=chains/hand/default/",
		user.send(303, "GET", "/ui/chain?chain=hand", "").Header.Get("Location"))
	user.send(404, "GET", "/ui/chain?chain=none", "")

	user.waitForText("/ui/state/rollback?name=old/mail&version=1", "The state is deleted")
	user.send(409, "GET", "/ui/state/dismiss?name=staging/servers&version=1", "")
	user.send(400, "POST", "/ui/state/dismiss?name=staging/servers&version=", user.csrf)
	require.Empty(t, member.NewestVersion("staging/servers").Resolution)
}

// On an external etcd the console shows states and chains, and says nothing about members.
func TestConsoleWorksOnAnExternalEtcd(t *testing.T) {
	t.Parallel()
	user := &visitor{HTTPClient: harness.StartExternalEtcd(t).StartServer("", "").HTTPClient}
	user.Want(200, "POST", "/states/app", serversState(1, 1, 1024, "plain"))
	require.NotContains(t, string(user.waitForText("/", "Nothing needs your attention").Body), "Can survive")
	user.waitForText("/ui/state?name=app", "proxmox_vm.db")
	user.waitForText("/ui/chains", "No chains yet")
}
