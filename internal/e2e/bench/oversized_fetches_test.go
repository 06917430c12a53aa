package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/chain/forge"
	"tfstate/internal/chain/forge/forgetest"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/source/gittest"
)

// BenchmarkOversizedFetches is for what a member that has 1 GiB, or its worker, reads of its own accord.
// No request fails for those, so the refusal is in a status or in the log. Each figure is the member's peak so far.
func BenchmarkOversizedFetches(b *testing.B) {
	limit := memoryLimitCommand(b, oversizedCap)
	internet := origintest.Start(b)
	const issuer = origintest.Registry + "/issuer"
	internet.Handle(issuer+"/.well-known/openid-configuration", answerEndlessly)
	internet.Handle(issuer+"/keys", answerEndlessly)
	const issuers = `TFSTATE_AUTH_OIDC=[{name: discovery, issuer: "https://%[1]s", %[2]s},` +
		`{name: keys, issuer: "https://%[1]s/keys", jwks_url: "https://%[1]s/keys", %[2]s}]`
	const rules = `audience: tfstate, rules: [{when: {sub: job}, grants: [metrics]}]`
	member := harness.NewSingleMember(b, append(internet.Env(), "TFSTATE_CLUSTER_QUOTA=64MiB", fmt.Sprintf(issuers, issuer, rules))...)
	member.Program = append(limit, member.Program...)
	member.Start()
	member.WaitReady()

	signer := federatedtest.NewIssuer(b)
	for name, url := range map[string]string{"discovery": issuer, "keys": issuer + "/keys"} {
		reply, err := member.Client(signer.Sign(federatedtest.Claims{"iss": "https://" + url})).Try(b.Context(), "GET", "/metrics", nil)
		require.NoError(b, err)
		require.NotEqual(b, 200, reply.Status)
		require.Regexp(b, "issuer="+name+" .*larger than the limit of 1.0 MiB", member.Log())
	}
	report(b, peakMemoryOf(member), "peak-MiB-after-issuer")
	runArchiveThatIsLargeWhenUnpacked(b, member)
	report(b, peakMemoryOf(member), "peak-MiB-after-unpacking")
	followOversizedForge(b, member)
	report(b, peakMemoryOf(member), "peak-MiB-after-forge")
	member.Admin().Want(200, "GET", "/readyz", nil)
}

// configuration is where the upload for one remote run goes.
type configuration struct{ id, uploadPath string }

// cloudReply has the fields of a JSON:API resource that are needed here.
type cloudReply struct {
	Data struct {
		ID         string
		Attributes struct {
			UploadURL string `json:"upload-url"`
		}
	}
}

func newConfiguration(b *testing.B, admin harness.HTTPClient) configuration {
	const create = `{"data":{"attributes":{"name":"remote","execution-mode":"remote"}}}`
	workspace := harness.Decode[cloudReply](b, admin.Want(201, "POST", "/api/v2/organizations/acme/workspaces", []byte(create))).Data
	made := harness.Decode[cloudReply](b, admin.Want(201, "POST", "/api/v2/workspaces/"+workspace.ID+"/configuration-versions", nil)).Data
	_, ticket, _ := strings.Cut(made.Attributes.UploadURL, "/uploads/")
	return configuration{id: made.ID, uploadPath: "/api/v2/uploads/" + ticket}
}

func runArchiveThatIsLargeWhenUnpacked(b *testing.B, member *harness.Member) {
	admin := member.Admin()
	made := newConfiguration(b, admin)
	admin.Want(200, "PUT", made.uploadPath, largeWhenUnpacked(b))
	admin.Want(201, "POST", "/api/v2/runs", fmt.Appendf(nil, `{"data":{"relationships":{"configuration-version":{"data":{"id":%q}}}}}`, made.id))
	harness.Eventually(b, func() error {
		runs := admin.Want(200, "GET", api.Prefix+api.ListRuns.Path+"?chain=workspaces&instance=acme/remote", nil).Body
		return harness.Check(strings.Contains(string(runs), "limit of 1.0 GiB"), "%s", runs)
	})
}

func followOversizedForge(b *testing.B, member *harness.Member) {
	repo := gittest.New(b)
	repo.Commit(map[string]string{"app/main.tf": "", "chain.yaml": `apiVersion: tfstate/v1
name: shop
engine: tofu
pullRequests: {forge: github, token: {from: forge/token}}
pollInterval: 1s
modules: [{name: app, path: app}]
`})
	standIn := forgetest.Start(b, forge.GitHub, repo.Handler(forgetest.Token))
	standIn.With(func(data *forgetest.Data) { data.Instead = answerEndlessly })
	member.Admin().Want(200, "PUT", "/api/v1/secret?name=forge/token", []byte(`{"value":"`+forgetest.Token+`"}`))
	project := member.Project()
	project.OK("chain", "submit", "--repo", standIn.CloneURL(), "--credentials", "forge/token")
	shop := project.Instance(member.API(member.AdminToken()), "shop/default")
	waitForProblem := func(text string) {
		shop.WaitUntil(func(status api.ChainStatus) bool { return strings.Contains(status.Following.ForgeProblem, text) })
	}
	waitForProblem("limit of 16 MiB")
	values := manyValues("pulls", 16<<20)
	standIn.With(func(data *forgetest.Data) {
		data.Instead = func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(values) }
	})
	waitForProblem("200,000 JSON values")
}
