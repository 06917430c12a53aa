package access

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// expiringJWT signs a JWT that is about to expire. The test holds a keep-alive for it, which keeps it valid until expire is called.
// So a client may take as long as it likes to begin something.
func expiringJWT(member harness.FederatedMember) (jwt string, expire func()) {
	const path = "/api/v1/session?id=test"
	claims := harness.JobClaims("main")
	lifetime := time.Second
	var expires time.Time
	harness.Eventually(member.TB, func() error {
		// On a busy machine the JWT may expire before the keep-alive begins, so each try gets longer.
		lifetime += time.Second
		expires = time.Now().Add(lifetime).Truncate(time.Second)
		claims["exp"] = expires.Unix()
		jwt = member.Issuer.Sign(claims)
		reply, err := member.Client(jwt).Try(member.TB.Context(), "PUT", path, nil)
		return harness.Check(err == nil && reply.Status == 200, "%d: %v", reply.Status, err)
	})
	return jwt, func() {
		time.Sleep(time.Until(expires))
		member.Client(jwt).Want(200, "DELETE", path, nil)
	}
}

// remoteWorkspace is a folder on a machine that has the command line, and no data directory.
func remoteWorkspace(member harness.FederatedMember, main string, env ...string) *harness.Workspace {
	workspace := harness.NewWorkspace(member.TB, "tofu", "", harness.EmptyBackend, main)
	workspace.Program = harness.Binary(member.TB)
	workspace.Env = slices.Concat(workspace.Env, env, []string{
		"TFSTATE_SERVER=" + member.URL(),
		"TFSTATE_CA_FILE=" + member.DataFile("ca.pem"),
	})
	return workspace
}

// A CI job's JWT gets the grants of the rule that its claims match, and a JWT that is refused is told why.
func TestJWTsGetTheGrantsOfTheirRules(t *testing.T) {
	t.Parallel()
	member := harness.StartFederatedMember(t)
	onMain := member.Issuer.Sign(harness.JobClaims("main"))
	onBranch := member.Issuer.Sign(harness.JobClaims("fix"))
	require.NotEmpty(t, member.Client(onMain).Want(503, "GET", "/states/prod/net/core", nil).Header.Get("Retry-After"))
	member.Admin().Want(404, "GET", "/states/prod/net/core", nil)
	member.Issuer.Down.Store(false)

	member.Workspace("tofu", onMain, "prod/net/core", harness.Resource("a")).Apply()
	require.Equal(t, "oidc:gitlab:project_path:infra/net:ref:main", member.NewestVersion("prod/net/core").Actor)

	workspace := member.Workspace("tofu", onBranch, "prod/net/core", harness.Resource("a")+harness.Resource("b"))
	require.Contains(t, workspace.OK("plan"), "1 to add")
	harness.RequireFailure(t, workspace.Run("apply", "-auto-approve"), "403")
	require.Len(t, member.History("prod/net/core"), 1)
	require.Empty(t, member.Locks())
	member.Client(onMain).Want(403, "GET", "/states/prod/network/core", nil)

	// A job that can only plan cannot break the lock of an apply, even under the same name.
	unprotected := harness.JobClaims("main")
	unprotected["ref_protected"] = "false"
	member.Client(onMain).Want(200, "LOCK", "/states/prod/net/core", harness.LockJSON("apply"))
	member.Client(member.Issuer.Sign(unprotected)).Want(403, "UNLOCK", "/states/prod/net/core", nil)
	member.Client(member.Issuer.Sign(harness.JobClaims("main"))).Want(200, "UNLOCK", "/states/prod/net/core", nil)

	shown := remoteWorkspace(member, "", "TFSTATE_TOKEN="+onBranch).OK("whoami")
	for _, line := range []string{
		"oidc:gitlab:project_path:infra/net:ref:fix", "plan:prod/net/*", `rule 1: ref is "fix"`, "ref_protected: false",
	} {
		require.Contains(t, shown, line)
	}
	require.Equal(t, api.Identity{Name: "admin@a", Grants: []string{"admin:*"}},
		harness.CLIJSON[api.Identity](member.Member, "whoami"))

	withClaim := func(name string, value any) string {
		claims := harness.JobClaims("main")
		claims[name] = value
		return member.Issuer.Sign(claims)
	}
	for jwt, cause := range map[string]string{
		withClaim("exp", time.Now().Add(-time.Minute).Unix()):       "expired at",
		withClaim("aud", "vault"):                                   `for the audience "vault"`,
		withClaim("iss", member.Issuer.URL+"/other"):                "not a configured issuer",
		member.Issuer.SignWithAnotherKey(harness.JobClaims("main")): "not signed with a key of issuer gitlab",
	} {
		workspace.Env = append(workspace.Env, "TF_HTTP_PASSWORD="+jwt)
		harness.RequireFailure(t, workspace.Run("plan"), "requires auth")
		harness.RequireFailure(t, remoteWorkspace(member, "", "TFSTATE_TOKEN="+jwt).Run("whoami"), cause, "hint: ")
		require.NotContains(t, member.Log(), strings.Split(jwt, ".")[2])
	}
}

// An apply or a chain whose JWT expires can still save its state and release its lock, and can do nothing else.
func TestAJWTThatExpiresInTheMiddle(t *testing.T) {
	t.Parallel()
	member := harness.StartFederatedMember(t)
	member.Issuer.Down.Store(false)
	plain := member.Workspace("tofu", member.Issuer.Sign(harness.JobClaims("main")), "prod/net/plain", harness.GatedResource("a"))
	chained := remoteWorkspace(member, "")
	// The gate's files must be in the workspace, and not in the copy of the module that the chain runs.
	chained.Write("first/main.tf", strings.Replace(harness.GatedResource("a"), "touch", "cd "+chained.Dir+"; touch", 1))
	chained.Write("second/main.tf", harness.Resource("b"))
	chained.Write("chain.yaml", `apiVersion: tfstate/v1
name: net
engine: tofu
modules:
  - {name: first, path: first}
  - {name: second, path: second, needs: [first]}
`)

	plainJWT, expirePlain := expiringJWT(member)
	plain.Env = append(plain.Env, "TF_HTTP_PASSWORD="+plainJWT)
	applying := plain.ApplyUpToGate()
	brokenJWT, expireBroken := expiringJWT(member)
	broken := member.Client(brokenJWT)
	broken.Want(200, "LOCK", "/states/prod/net/broken", harness.LockJSON("mine"))
	chainJWT, expireChain := expiringJWT(member)
	chained.Env = append(chained.Env, "TFSTATE_TOKEN="+chainJWT)
	chaining := chained.StartUpToGate("chain", "apply", "chain.yaml", "--auto-approve")
	expirePlain()
	expireBroken()
	expireChain()

	// The expired JWT is good for its own lock, and for nothing else.
	body := fixture.Small("L", 1, "")
	broken.Want(200, "POST", "/states/prod/net/broken?ID=mine", body)
	broken.WantBody("/states/prod/net/broken", body)
	broken.Want(200, "LOCK", "/states/prod/net/broken", harness.LockJSON("mine"))
	broken.Want(401, "POST", "/states/prod/net/broken", body)
	broken.Want(401, "DELETE", "/states/prod/net/broken", nil)
	broken.Want(401, "UNLOCK", "/states/prod/net/broken", nil)
	broken.Want(401, "LOCK", "/states/prod/net/other", harness.LockJSON("new"))
	broken.Want(401, "GET", "/states/prod/net/plain", nil)
	broken.Want(401, "GET", "/api/v1/state/history?name=prod/net/broken", nil)
	broken.Want(401, "PUT", "/api/v1/session?id=late", nil)
	member.Client(plainJWT).Want(401, "POST", "/states/prod/net/broken?ID=mine", body)
	// Once someone has broken that lock, what it writes is kept aside.
	member.OK("state", "unlock", "prod/net/broken", "--yes")
	broken.Want(401, "GET", "/states/prod/net/broken", nil)
	broken.Want(401, "LOCK", "/states/prod/net/broken", harness.LockJSON("mine"))
	broken.Want(409, "POST", "/states/prod/net/broken?ID=mine", fixture.Small("L", 2, ""))
	broken.Want(200, "UNLOCK", "/states/prod/net/broken", harness.LockJSON("mine"))
	require.Equal(t, api.StatusRefused, member.NewestVersion("prod/net/broken").Status)

	harness.RequireSuccess(t, applying.Finish())
	harness.RequireSuccess(t, chaining.Finish())
	for _, name := range []string{"prod/net/plain", "chains/net/default/first", "chains/net/default/second"} {
		require.Equal(t, new(1), member.NewestVersion(name).Resources, name)
	}
	require.Empty(t, member.Locks())
	member.Client(plainJWT).Want(401, "GET", "/states/prod/net/plain", nil)
	member.Client(chainJWT).Want(401, "GET", "/states/chains/net/default/first", nil)
}
