package external

import (
	"fmt"
	"net/http/cookiejar"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/chain/forge"
	"tfstate/internal/chain/forge/forgetest"
	"tfstate/internal/chain/notify"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/terraform/source/gittest"
)

// fullSettings takes etcd's address, the key file, the off-site folder and the provider of single sign-on.
const fullSettings = `etcd_client: {endpoints: [%q]}
key_file: %q
tls: {disabled: false}
backup: {offsite: [{url: "file://%s"}]}
auth:
  sso: {issuer: %q, client_id: tfstate, client_secret_file: secret, ca_file: provider.pem, rules: [{when: {groups: ops}, grants: ["read:*"]}]}
`

// followedFile takes the file that its hook writes. It is polled so rarely that only a webhook brings news.
const followedFile = `apiVersion: tfstate/v1
name: shop
engine: tofu
pullRequests: {forge: github, token: {from: forge/token}}
pollInterval: 1h
modules:
  - {name: db, path: db, hooks: {beforePlan: touch %s}}
instances:
  prod: {approval: manual, protected: true}
`

// fullServer is a server on an external etcd, with all the settings that the features need.
type fullServer struct {
	*harness.Member
	project          *harness.Project
	provider         *federatedtest.Issuer
	keyFile, offsite string
}

func startFullServer(t *testing.T) fullServer {
	etcd := harness.NewExternalEtcd(t)
	etcd.Start("http", nil)
	s := fullServer{Member: harness.NewSingleMember(t), provider: federatedtest.NewIssuer(t), keyFile: harness.NewKeyFile(t), offsite: t.TempDir()}
	etcd.Write("secret", federatedtest.ClientSecret)
	etcd.Write("provider.pem", string(s.provider.CA))
	s.Args = append(s.Args, "--config", etcd.Write("tfstate.yaml", fmt.Sprintf(fullSettings, etcd.Address, s.keyFile, s.offsite, s.provider.URL)))
	s.Start()
	s.WaitReady()
	s.project = s.Project()
	return s
}

// The table in docs/operate/external-etcd.md says the same. The steps share a server, and each may use what those before have left.
func TestEveryFeatureWorksOrIsRefusedByName(t *testing.T) {
	t.Parallel()
	s := startFullServer(t)
	s.refusesWhatNeedsMembers()
	s.logsInWithSingleSignOn()
	s.publishesAModule()
	s.runsRemotely()
	s.followsAFileAndItsPullRequests()
	s.copiesOffSite()
}

func (s fullServer) refusesWhatNeedsMembers() {
	for command, feature := range map[string]string{
		"cluster status": "no members",
		"cluster check":  "no check for damage",
		"cluster space":  "no shares of space",
		"mirror list":    "no mirror",
	} {
		harness.RequireFailure(s.TB, s.CLI(strings.Fields(command)...), feature+" on an external etcd")
	}
	require.Empty(s.TB, harness.CLIJSON[[]api.Kept](s.Member, "cluster", "fork", "list"))
}

func (s fullServer) logsInWithSingleSignOn() {
	browser := s.Client("")
	browser.HTTP.Jar, _ = cookiejar.New(nil) // it never fails
	begun := browser.Want(303, "GET", "/ui/login/sso", nil)
	ann := federatedtest.Person{InToken: federatedtest.Claims{"preferred_username": "ann", "groups": "ops"}}
	browser.Want(303, "GET", s.provider.LogIn(begun.Header.Get("Location"), ann).RequestURI(), nil)
	require.Contains(s.TB, string(browser.Want(200, "GET", "/ui/states", nil).Body), "sso:ann")
}

func (s fullServer) publishesAModule() {
	s.project.Write("net/main.tf", "# net").OK("module", "publish", "net", "acme/net/any", "1.0.0")
	require.Contains(s.TB, string(s.Admin().Want(200, "GET", "/registry/modules/acme/net/any/versions", nil).Body), "1.0.0")
}

// runsRemotely has the run wait for its worker, which the later steps need too.
func (s fullServer) runsRemotely() {
	s.OK("workspace", "set", "acme/app", "--execution", "remote")
	token := s.CreateToken("bob", "write:acme/*", "submit:default")
	laptop := s.CloudWorkspace("tofu", token, harness.CloudBlock, `name = "app"`, harness.Resource("r"))
	laptop.OK("init")
	apply := exec.CommandContext(s.TB.Context(), laptop.Program, "apply", "-auto-approve")
	apply.Dir = laptop.Dir
	apply.Env = laptop.Env
	wait := harness.Start(s.TB, apply)
	s.waitForMetric("tfstate_chain_runs_without_worker")
	require.Regexp(s.TB, `warn +workers +run \S+ of workspace acme/app is queued: .*pool default has none`, s.doctor())

	s.project.StartWorker("worker-1", harness.RemoteEnv(s.CreateToken("worker", "work:default"), s.Member))
	harness.RequireSuccess(s.TB, wait())
	require.NotEmpty(s.TB, s.History("acme/app"))
}

func (s fullServer) followsAFileAndItsPullRequests() {
	hooked := s.project.Home + "/hooked"
	repo := gittest.New(s.TB)
	repo.Commit(map[string]string{"chain.yaml": fmt.Sprintf(followedFile, hooked), "db/main.tf": harness.Resource("r")})
	host := forgetest.Start(s.TB, forge.GitHub, repo.Handler(forgetest.Token))
	setToken := s.project.Command("secret", "set", "forge/token")
	setToken.Stdin = strings.NewReader(forgetest.Token)
	harness.RequireSuccess(s.TB, harness.Run(s.TB, setToken))

	prod := s.project.Instance(s.API(s.AdminToken()), "shop/prod")
	s.project.OK("chain", "submit", "--repo", host.CloneURL(), "--credentials", "forge/token")
	s.project.OK("chain", "approve", "shop/prod", "--plan", prod.WaitForNewPlan(""), "--wait")
	require.FileExists(s.TB, hooked)
	writer := s.Client(s.CreateToken("writer", "write:*"))
	writer.WantError(403, "protected", "POST", "/states/chains/shop/prod/db", fixture.Small("L", 9, ""))

	s.project.Write("policy/p.rego", "package main\ndeny contains \"nothing new\"").OK("policy", "put", "frozen", "policy")
	repo.Git("checkout", "-q", "--detach")
	head := repo.Commit(map[string]string{"db/more.tf": harness.Resource("more")})
	repo.Git("update-ref", forge.Repo{Kind: forge.GitHub}.HeadRef(1), head)
	repo.Git("checkout", "-q", "main")
	host.With(func(data *forgetest.Data) {
		data.Pulls = []*forgetest.Pull{{Base: "main", Head: head, Files: []string{"db/more.tf"}}}
	})
	s.sendWebhook()
	harness.Eventually(s.TB, func() (err error) {
		host.With(func(data *forgetest.Data) {
			comments := fmt.Sprint(data.Pulls[0].Comments)
			err = harness.Check(strings.Contains(comments, "nothing new"), "the comments are %s", comments)
		})
		return err
	})
	require.EqualValues(s.TB, 1, s.Metric(`tfstate_policy_evaluations_total{result="denied"}`))

	host.With(func(data *forgetest.Data) { data.Failure = 401 })
	s.sendWebhook()
	s.waitForMetric("tfstate_chains_without_forge")
	require.Regexp(s.TB, `warn +chains +shop/prod: .*pull requests are held up`, s.doctor())
}

func (s fullServer) sendWebhook() {
	key := strings.TrimSpace(s.OK("secret", "ensure", "webhooks/forge"))
	body := []byte("{}")
	s.Client("").Want(200, "POST", "/hooks/forge", body, notify.SignatureHeader, notify.Signature(key, body))
}

func (s fullServer) copiesOffSite() {
	s.waitForMetric("tfstate_offsite_last_proof_timestamp_seconds")
	source := url.URL{Scheme: "file", Path: s.offsite}
	harness.Eventually(s.TB, func() error {
		said := s.CLI("backup", "verify", source.String(), "--key-file", s.keyFile).Output()
		return harness.Check(strings.Contains(said, "holds 2 states"), "%s", said)
	})
	require.Contains(s.TB, s.OK("backup", "verify", s.SaveBackup(), "--key-file", s.keyFile), "holds 2 states")
}

func (s fullServer) waitForMetric(series string) {
	s.TB.Helper()
	harness.Eventually(s.TB, func() error { return harness.Check(s.Metric(series) > 0, "%s is 0", series) })
}

func (s fullServer) doctor() string { return s.CLI(s.WithServeFlags("doctor")...).Output() }

// A server with terraform-backend-etcd's settings has no data directory, and the doctor looks for none.
func TestTheDoctorChecksAnExternalEtcd(t *testing.T) {
	t.Parallel()
	etcd := harness.NewExternalEtcd(t)
	server := etcd.NewServer("", "")
	harness.RequireFailure(t, server.Project().Run("doctor", "--config", server.ConfigFile), "cannot reach etcd at "+etcd.Address, "1 check failed")

	etcd.Start("http", nil)
	report := server.Project().OK("doctor", "--config", server.ConfigFile)
	require.Regexp(t, `ok +etcd +etcd answers`, report)
	require.Regexp(t, `warn +configuration +whoever can read the etcd`, report)
	require.Regexp(t, `skip +members +on an external etcd`, report)
}
