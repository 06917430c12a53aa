package pulls

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/forge"
	"tfstate/internal/chain/forge/forgetest"
	"tfstate/internal/client"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/terraform/source/gittest"
)

// BenchmarkPushToComment measures from the end of `git push` to the finished comment on a real Gitea, in three parts:
// until Gitea sends its webhook, the run itself, and the rest. Only that last part is up to tfstate,
// but the target is for the first and the last together.
func BenchmarkPushToComment(b *testing.B) {
	const rounds, target = 9, 2 * time.Second
	tm := newTeam(b, "gitea", "1h", true)
	tm.addWebhook("json", tm.member.URL()+"/hooks/forge")
	var firstCall atomic.Pointer[time.Time]
	witness := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Gitea-Event") != "issue_comment" {
			firstCall.CompareAndSwap(nil, new(time.Now()))
		}
	}))
	defer witness.Close()
	tm.addWebhook("json", witness.URL)
	tm.push("topic", map[string]string{"db/prod.tfvars": "size = 19"})
	must(b)(tm.ann.CreatePullRequest("ann", "infra", gitea.CreatePullRequestOption{Head: "topic", Base: "main", Title: "Grow"}))
	tm.waitForComment(1, "10 -> 19")
	var delays, plans, ours, extras []time.Duration
	for i := range rounds {
		time.Sleep(3 * time.Second) // Gitea's queues come to rest, as they would between a person's pushes.
		firstCall.Store(nil)
		tm.push("topic", map[string]string{"db/prod.tfvars": fmt.Sprint("size = ", 20+i)})
		pushed := time.Now()
		tm.waitForComment(1, fmt.Sprint("10 -> ", 20+i))
		took := time.Since(*firstCall.Load())
		delays = append(delays, firstCall.Load().Sub(pushed))
		runs, err := client.List(b.Context(), tm.prod.API, api.ListRuns, tm.prod.ID, 0)
		require.NoError(b, err)
		plan := runs[0].Finished.Sub(runs[0].Started)
		plans = append(plans, plan)
		ours = append(ours, took-plan)
		extras = append(extras, delays[i]+took-plan)
	}
	slices.Sort(delays)
	slices.Sort(plans)
	slices.Sort(ours)
	slices.Sort(extras)
	b.ReportMetric(ours[rounds/2].Seconds(), "s/tfstate")
	b.ReportMetric(delays[rounds/2].Seconds(), "s/gitea")
	b.ReportMetric(plans[rounds/2].Seconds(), "s/plan")
	b.ReportMetric(extras[rounds/2].Seconds(), "s/more")
	b.ReportMetric(extras[rounds-1].Seconds(), "s/more-at-worst")
	require.LessOrEqual(b, extras[rounds/2], target)
}

// BenchmarkSharedPolls counts the requests that 200 followed chains of one repository make in each interval.
func BenchmarkSharedPolls(b *testing.B) {
	const chains, intervals = 200, 10
	member := harness.StartMember(b, "TFSTATE_WORKER_ENABLED=false")
	repo := gittest.New(b)
	files := map[string]string{}
	for i := range chains {
		text, _, _ := strings.Cut(fmt.Sprintf(chainFile, forge.GitHub, "1s"), "    varFiles:")
		files[fmt.Sprint(i, ".yaml")] = strings.Replace(text, "shop", fmt.Sprint("c", i), 1)
	}
	repo.Commit(files)
	var gitRequests atomic.Int64
	server := forgetest.Start(b, forge.GitHub, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		gitRequests.Add(1)
		repo.Handler("").ServeHTTP(w, r)
	}))
	setSecret(member.Project(), "forge/token", forgetest.Token)
	admin := member.API(member.AdminToken())
	for file := range files {
		_, err := client.Call(b.Context(), admin, api.FollowFile, api.FollowParams{Body: api.FollowRequest{GitFile: api.GitFile{Repo: server.CloneURL(), File: file}}})
		require.NoError(b, err)
	}
	time.Sleep(3 * time.Second)
	gitRequests.Store(0)
	server.With(func(data *forgetest.Data) { clear(data.Requests) })
	time.Sleep(intervals * time.Second)
	apiRequests := 0
	server.With(func(data *forgetest.Data) {
		for _, count := range data.Requests {
			apiRequests += count
		}
	})
	b.ReportMetric(float64(gitRequests.Load())/intervals, "git-requests/interval")
	b.ReportMetric(float64(apiRequests)/intervals, "api-requests/interval")
	require.InDelta(b, intervals, gitRequests.Load(), intervals/2)
	require.InDelta(b, intervals, apiRequests, intervals/2)
}
