package bench

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/forge"
	"tfstate/internal/chain/forge/forgetest"
	"tfstate/internal/client"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/terraform/source/gittest"
)

// cloudDocument is as much of an answer to the cloud block as it takes to queue a run.
type cloudDocument struct {
	Data struct {
		ID         string `json:"id"`
		Attributes struct {
			UploadURL string `json:"upload-url"`
		} `json:"attributes"`
	} `json:"data"`
}

// queueRun asks for a remote apply as the cloud block does, and returns the run's ID.
func (m tenfold) queueRun(name api.StateName) string {
	ask := func(status int, method, path, body string) cloudDocument {
		return harness.Decode[cloudDocument](m.b, m.http.Want(status, method, "/api/v2/"+path, []byte(body)))
	}
	org, workspace := name.Workspace()
	id := ask(200, "GET", "organizations/"+org+"/workspaces/"+workspace, "").Data.ID
	configuration := ask(201, "POST", "workspaces/"+id+"/configuration-versions", "").Data
	upload, err := url.Parse(configuration.Attributes.UploadURL)
	require.NoError(m.b, err)
	m.http.Want(200, "PUT", upload.Path, []byte("no worker unpacks this"))
	const run = `{"data":{"relationships":{"configuration-version":{"data":{"id":%q}}}}}`
	return ask(201, "POST", "runs", fmt.Sprintf(run, configuration.ID)).Data.ID
}

// measureRuns has a remote run wait in each of that many workspaces. In the end it acts as a worker that has nothing to apply.
func measureRuns(m tenfold, amount int) {
	m.fill(amount, func(i int) error { return m.setWorkspace(i, api.WorkspaceChange{Execution: api.ExecutionRemote}) })
	var runs []string
	// This takes in the controller, which makes a pass over all that wait whenever one is added.
	m.repeat("queue-one-ms", linear, amount, func(i int) { runs = append(runs, m.queueRun(workspaceName(i))) })
	time.Sleep(2 * time.Second) // The controller comes to rest.
	m.repeatRead("get-ms", flat, func(i int) { m.http.Want(200, "GET", "/api/v2/runs/"+runs[i], nil) })
	m.repeatRead("list-one-ms", flat, func(i int) {
		require.Len(m.b, call(m, api.ListRuns, api.InstanceOfWorkspace(workspaceName(i))).Items, 1)
	})
	worker := api.ClaimParams{Staged: true, Remote: true, Body: api.ClaimRequest{ID: "w", Name: "w", Pool: chain.DefaultPool, Free: true}}
	m.repeat("claim-and-end-ms", linear, 20, func(int) {
		claimed := call(m, api.ClaimRun, worker)
		require.NotEmpty(m.b, claimed.Run)
		_, err := client.Call(m.b.Context(), m.API(claimed.Token), api.FinishRun, api.FinishParams{Body: api.RunOutcome{Result: api.RunSucceeded}})
		require.NoError(m.b, err)
	})
}

const chainWithPulls = `apiVersion: tfstate/v1
name: shop
pullRequests: {forge: github, token: {from: forge/token}}
pollInterval: 1s
modules: [{name: db, path: db}]
`

// measurePullRequests opens them all at once on a stand-in for GitHub. Each gets a queued plan, a status and a comment.
func measurePullRequests(m tenfold, amount int) {
	repo := gittest.New(m.b)
	repo.Commit(map[string]string{"chain.yaml": chainWithPulls, "db/main.tf": ""})
	repo.Git("checkout", "-q", "--detach")
	var pulls []*forgetest.Pull
	for i := range amount {
		head := repo.Commit(map[string]string{"db/main.tf": fmt.Sprint("# ", i)})
		repo.Git("update-ref", forge.Repo{Kind: forge.GitHub}.HeadRef(int64(i+1)), head)
		pulls = append(pulls, &forgetest.Pull{Head: head, Base: "main", Files: []string{"db/main.tf"}})
	}
	repo.Git("checkout", "-q", "main")
	server := forgetest.Start(m.b, forge.GitHub, repo.Handler(""))
	m.http.Want(200, "PUT", "/api/v1/secret?name=forge/token", fmt.Appendf(nil, `{"value":%q}`, forgetest.Token))
	call(m, api.FollowFile, api.FollowParams{Body: api.FollowRequest{GitFile: api.GitFile{Repo: server.CloneURL(), File: "chain.yaml"}}})

	shop := api.InstanceID{Chain: "shop", Instance: api.DefaultInstance}
	m.repeat("fill-ms", linear, 1, func(int) {
		server.With(func(data *forgetest.Data) { data.Pulls = pulls })
		for _, pull := range pulls {
			harness.Eventually(m.b, func() (err error) {
				server.With(func(*forgetest.Data) {
					isTold := len(pull.Comments) == 1 && strings.Contains(pull.Comments[0].Body, "being planned")
					err = harness.Check(isTold, "the comments are %v", pull.Comments)
				})
				return err
			})
		}
	})
	m.repeatRead("list-runs-ms", linear, func(int) { require.Len(m.b, call(m, api.ListRuns, shop).Items, amount) })
}
