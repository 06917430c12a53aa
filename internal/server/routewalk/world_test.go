package routewalk

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
	registry "tfstate/internal/mirror/modules"
	"tfstate/internal/mirror/origin/origintest"
)

const (
	// planted is in the state, the secret and the logs. No refusal may hold it.
	planted   = "planted-value"
	hookKey   = "planted-key-of-the-webhook"
	chainFile = "apiVersion: tfstate/v1\nname: shop\npool: own\napproval: manual\nmodules: [{name: app, path: app}]\n"
	heldLock  = `{"ID":"held"}`
)

var (
	shop     = api.InstanceID{Chain: "shop", Instance: "prod"}
	provider = origintest.Provider("some", "1.0.0")
	state    = fixture.State(2, `"host":{"value":"db1","type":"string"}`, fixture.Resource("null_resource.web", `"attributes":{"id":"`+planted+`"}`))
)

// world is a server with one object of each kind. The test itself plays the worker.
type world struct {
	*daemontest.Server
	t *testing.T
	// emptyHost stands for a git host that has no repository.
	emptyHost string
	issuer    *federatedtest.Issuer

	archive                []byte
	module                 *registry.Package
	session, victimCreated string
	sources                string
	applied                api.AppliedModule
	speculativeRun         string
	chainRun, digest       string
	endedToken             string

	workspaceID, versionID string
	configuration          *tfe.ConfigurationVersion
	remoteRun              *tfe.Run
	logURL                 string
}

func must[Params, Reply any](w *world, c *client.Client, op api.Operation[Params, Reply], params Params) Reply {
	w.t.Helper()
	reply, err := client.Call(w.t.Context(), c, op, params)
	require.NoError(w.t, err)
	return reply
}

func (w *world) asJSON(value any) string {
	text, err := json.Marshal(value)
	require.NoError(w.t, err)
	return string(text)
}

func newWorld(t *testing.T) *world {
	t.Setenv("TFSTATE_CLUSTER_QUOTA", "256MiB") // The mirror leaves that much of the disk free.
	host := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(host.Close)
	w := &world{t: t, emptyHost: host.URL, issuer: federatedtest.NewIssuer(t)}
	caFile := filepath.Join(t.TempDir(), "issuer.pem")
	require.NoError(t, os.WriteFile(caFile, w.issuer.CA, 0o600))
	w.Server = daemontest.Start(t, "remote_termination: true", issuerSettings(w.issuer.URL, caFile))
	w.addAccess()
	w.addMirror()
	w.addChain()
	w.addWorkspace()
	w.speculativeRun = must(w, w.Admin, api.PlanRef, api.PlanRefParams{InstanceID: shop}).Name
	must(w, w.Admin, api.PutPolicy, api.PutPolicyParams{PolicyParams: api.PolicyParams{Name: "rule"}, Body: policy})
	return w
}

// policy matches no module, so that no evaluator is started.
var policy = api.PolicyRequest{
	Match: []string{"chains/other/*"}, Files: []api.PolicyFile{{Path: "main.rego", Text: "package main\ndeny contains \"no\" if input.no\n"}},
}

func (w *world) addAccess() {
	victim := w.Admin.WithToken(w.NewToken("victim", "metrics"))
	w.session = must(w, victim, api.BeginSession, api.BeginSessionParams{Body: api.SessionRequest{Client: api.CommandClient}}).ID
	w.victimCreated = must(w, w.Admin, api.ListTokens, api.Paging{}).Items[0].Created.Format(time.RFC3339Nano)
	for name, value := range map[string]string{"database": planted + "-of-the-secret", "webhooks/push": hookKey} {
		reply := w.Do(w.AdminToken, "PUT", "/api/v1/secret?name="+name, `{"value":"`+value+`"}`)
		require.Equal(w.t, 200, reply.Status, reply.Body)
	}
}

func (w *world) folderWithModule() string {
	dir := w.t.TempDir()
	require.NoError(w.t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(`variable "size" {}`), 0o600))
	return dir
}

func (w *world) addMirror() {
	w.archive = origintest.Zip(w.t, provider, nil)
	must(w, w.Admin, api.PutArchive, api.PutArchiveParams{ArchiveID: provider, SHA256: w.archiveSum(), Body: w.archive})
	var err error
	w.module, err = registry.Pack(w.folderWithModule())
	require.NoError(w.t, err)
	id := api.PublishedParams{Name: published, Version: "1.0.0"}
	must(w, w.Admin, api.PublishModule, api.PublishParams{PublishedParams: id, DocsSize: w.module.DocsSize, Body: w.module.Body})
}

func (w *world) archiveSum() string { return fmt.Sprintf("%x", sha256.Sum256(w.archive)) }

func (w *world) upload(c *client.Client, id api.InstanceID, content string) string {
	return must(w, c, api.UploadPart, api.UploadParams{InstanceID: id, Body: []byte(content)}).ID
}

// addChain leaves a module that has been applied, and a plan for it that awaits approval.
func (w *world) addChain() {
	lockPath := "/states/" + string(shop.Name())
	require.Equal(w.t, 200, w.Do(w.AdminToken, "LOCK", lockPath, heldLock).Status)
	parts := map[string]string{"source": w.upload(w.Admin, shop, planted), "inputs": w.upload(w.Admin, shop, "{}")}
	w.applied = api.AppliedModule{Name: "app", Progress: api.ProgressDone, Engine: "tofu", Fingerprint: "f", SourceDigest: "tree:d", Parts: parts}
	must(w, w.Admin, api.RecordModule, api.RecordModuleParams{InstanceID: shop, Lock: "held", Body: w.applied})
	require.Equal(w.t, 200, w.Do(w.AdminToken, "UNLOCK", lockPath, heldLock).Status)

	w.sources = w.upload(w.Admin, shop, "sources")
	must(w, w.Admin, api.SubmitChain, api.SubmitParams{InstanceID: shop, Body: api.Submission{Text: chainFile, Sources: w.sources}})
	w.endedToken = w.plan(shop, "app")
	plan := must(w, w.Admin, api.GetPlan, api.GetPlanParams{InstanceID: shop})
	w.chainRun = must(w, w.Admin, api.ListRuns, shop).Items[0].Name
	w.digest = plan.Digest
}

// claim takes the next run.
func (w *world) claim(speculative bool) (claimed api.ClaimedRun) {
	request := api.ClaimRequest{ID: "1", Name: "the-worker", Pool: pool, Free: !speculative}
	params := api.ClaimParams{Staged: true, Remote: true, Speculative: speculative, Body: request}
	require.Eventually(w.t, func() bool {
		claimed, _ = client.Call(w.t.Context(), w.Admin, api.ClaimRun, params)
		return claimed.Token != ""
	}, time.Minute, 10*time.Millisecond)
	return claimed
}

// plan takes the next run, and ends it with a plan that awaits approval. It returns the token that the run had.
func (w *world) plan(id api.InstanceID, module string) (token string) {
	token = w.claim(false).Token
	worker := w.Admin.WithToken(token)
	must(w, worker, api.AppendLog, api.AppendLogParams{Body: []api.Event{{Type: api.EventLog, Module: module, Message: planted}}})
	must(w, worker, api.CheckPlan, api.CheckParams{Module: module, Digest: "d", Changes: 1})
	outcome := api.RunOutcome{
		Result: api.RunAwaiting, Plans: w.upload(worker, id, "plan"),
		Modules: []api.ModuleResult{{Name: module, Status: api.ModuleAwaiting, Changes: api.Changes{Add: 1}}},
	}
	if id.IsWorkspace() {
		outcome.PlanJSON = w.upload(worker, id, planted)
		outcome.PlanForShow = w.upload(worker, id, planted+" to show")
	}
	must(w, worker, api.FinishRun, api.FinishParams{Body: outcome})
	return token
}

// addWorkspace leaves a state with two versions and a refused write, a saved plan, and a lock.
func (w *world) addWorkspace() {
	ctx := w.t.Context()
	w.Push(workspace, fixture.State(1, ""))
	w.Push(workspace, state)
	require.Equal(w.t, 409, w.Do(w.AdminToken, "POST", "/states/"+workspace, string(fixture.Small("another", 1, ""))).Status)
	change := api.WorkspaceChange{Execution: api.ExecutionRemote, Pool: pool}
	must(w, w.Admin, api.SetWorkspace, api.SetWorkspaceParams{StateParams: api.OfState(workspace), Body: change})

	cloud, err := tfe.NewClient(&tfe.Config{Address: w.URL, Token: w.AdminToken})
	require.NoError(w.t, err)
	found, err := cloud.Workspaces.Read(ctx, "acme", "app")
	require.NoError(w.t, err)
	version, err := cloud.StateVersions.ReadCurrent(ctx, found.ID)
	require.NoError(w.t, err)
	require.NoError(w.t, cloud.Workspaces.AddTags(ctx, found.ID, tfe.WorkspaceAddTagsOptions{Tags: []*tfe.Tag{{Name: "old"}}}))
	w.workspaceID = found.ID
	w.versionID = version.ID
	w.configuration, err = cloud.ConfigurationVersions.Create(ctx, found.ID, tfe.ConfigurationVersionCreateOptions{})
	require.NoError(w.t, err)
	require.NoError(w.t, cloud.ConfigurationVersions.Upload(ctx, w.configuration.UploadURL, w.folderWithModule()))
	w.remoteRun, err = cloud.Runs.Create(ctx, tfe.RunCreateOptions{Workspace: found, ConfigurationVersion: w.configuration, SavePlan: new(true)})
	require.NoError(w.t, err)
	w.plan(api.InstanceOfWorkspace(workspace), api.RootModule)
	plan, err := cloud.Plans.Read(ctx, w.remoteRun.Plan.ID)
	require.NoError(w.t, err)
	w.logURL = plan.LogReadURL
	require.Equal(w.t, 200, w.Do(w.AdminToken, "LOCK", "/states/"+workspace, heldLock).Status)
}

func (w *world) remoteRunName() string {
	_, name, _ := strings.Cut(w.remoteRun.ID, ".")
	return name
}
