package submitted

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"tfstate/internal/client"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/terraform/source/gittest"
)

func sign(key string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(body)
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

// fileModule writes a word to a file in $GATE, and cannot be destroyed while there is a file "stuck".
func fileModule(dir, word string) string {
	return fmt.Sprintf(`variable "token" { default = "" }
variable "name" { default = "file" }
resource "local_file" "f" {
  filename = "%[1]s/${var.name}"
  content  = %[2]q
}
resource "terraform_data" "guard" {
  provisioner "local-exec" { command = "echo token is ${var.token}" }
  provisioner "local-exec" {
    when    = destroy
    command = "[ ! -e %[1]s/stuck ]"
  }
}
output "word" { value = local_file.f.content }
output "token" { value = var.token }
`, dir, word)
}

// A team with narrow tokens and a private repository takes a chain through its whole life: polling, webhooks,
// approval, drift and deletion. No secret reaches a log or a disk.
func TestSubmittedChainOnThreeMembers(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		cluster := harness.StartCluster(t, "TFSTATE_NOTIFY_ALLOWED_HOSTS=127.0.0.1")
		repo := gittest.New(t)
		hooks := newReceiver(t, 1)
		a, b, c := cluster.Three()
		admin := a.API(a.AdminToken())
		ensure := func(name string) string {
			value, err := client.Call(t.Context(), admin, api.EnsureSecret, api.EnsureSecretParams{SecretParams: api.OfSecret(name), Body: api.Recipe{Prefix: "planted-"}})
			require.NoError(t, err)
			return value.Value
		}
		url, _ := repo.ServeHTTP(ensure("team/git"))
		token := a.CreateToken("team", "submit:default", "write:chains/c/*", "read:secrets/team/*")
		hookKey := ensure("team/hook")
		pushKey := ensure("webhooks/forge")
		project := harness.NewProject(t, harness.RemoteEnv(token, a, b, c)...)
		chain := project.Instance(cluster.API(token), "c")
		file := filepath.Join(project.Home, "file")
		commit := func(word string) { repo.Commit(map[string]string{"m/main.tf": fileModule(project.Home, word)}) }
		submit := func(policy string) harness.Result {
			module := fmt.Sprintf("name: m, repo: %q, ref: main, path: m, ", url) +
				"credentials: {from: team/git}, secrets: {token: {prefix: planted-}}"
			notify := fmt.Sprintf("notify: [{url: %q, secret: {from: team/hook}}]\n", hooks.url)
			project.Write("chain.yaml", harness.ChainFile(engine, module)+notify+policy+"\n")
			return project.Run("chain", "submit", ".")
		}
		commit("one")
		harness.RequireSuccess(t, submit("pollInterval: 1s"))
		chain.WaitForPhase(api.PhasePending, "no worker can take it, since pool default has none")
		require.Equal(t, 1.0, b.Metric("tfstate_chain_queue_depth"))
		require.Equal(t, 1.0, b.Metric("tfstate_chain_runs_without_worker"))
		workers := harness.RemoteEnv(a.CreateToken("worker", "work:default"), a, b, c)
		first := project.StartWorker("first", workers)
		status := chain.WaitForPhase(api.PhaseSucceeded, "applied (+2 ~0 -0)")
		require.JSONEq(t, `"one"`, string(status.Outputs["m"]["word"]))
		require.JSONEq(t, `"(sensitive)"`, string(status.Outputs["m"]["token"]))
		require.Equal(t, "True", status.Condition(api.Ready).Status)
		log := c.OK("chain", "logs", "c")
		for _, words := range []string{"From " + url, "-- init", "local_file.f will be created", "token is (sensitive)"} {
			require.Contains(t, log, words)
		}

		// The same spec starts nothing, and a bad one changes nothing.
		require.Regexp(t, `c is unchanged.*\nNo run of c was needed. The last was `+status.LastRun+`, which ended at \d`,
			project.OK("chain", "submit", ".", "--wait"))
		harness.RequireFailure(t, project.Run("chain", "submit", ".", "--timeout", "1m"), "--timeout needs --wait")
		harness.RequireFailure(t, project.Run("chain", "logs", "c", "--module", "typo"), `has no module "typo"`,
			"its modules are: m")
		harness.RequireFailure(t, submit("pollInterval: often"), "chain.yaml:7: pollInterval")
		harness.RequireFailure(t, submit("pool: other"), `does not have the grant "submit:other"`)
		harness.RequireFailure(t, submit("reads: [shared/*]"), `does not have the grant "outputs:shared/*"`)
		require.Equal(t, status.Chain, chain.Status().Chain)

		commit("two")
		chain.WaitUntil(func(s api.ChainStatus) bool {
			return s.Phase == api.PhaseSucceeded && s.LastSpecHash != status.LastSpecHash
		})
		harness.RequireSuccess(t, submit("pollInterval: 1h\napproval: manual"))
		require.EqualValues(t, 2, chain.WaitForPhase(api.PhaseSucceeded, "").ObservedGeneration)
		require.Equal(t, []string{"apply succeeded", "apply succeeded"}, chain.Runs())

		// A push is noticed at once, and its plan outlives the worker that made it.
		commit("three")
		push := []byte(`{"repository":{"clone_url":"https://elsewhere.example/team/repo.git"}}`)
		b.Client("").Want(401, "POST", "/hooks/forge", push, "X-Hub-Signature-256", sign(hookKey, push))
		b.Client("").Want(401, "POST", "/hooks/../team/hook", push, "X-Hub-Signature-256", sign(hookKey, push))
		b.Client("").Want(200, "POST", "/hooks/forge", push, "X-Hub-Signature-256", sign(pushKey, push))
		digest := chain.WaitForNewPlan("")
		first.Kill()
		harness.RequireFailure(t, c.CLI("chain", "approve", "c", "--plan", strings.Repeat("0", 64)), "has no plan")
		c.OK("chain", "approve", "c", "--plan", digest)
		second := project.StartWorker("second", workers)
		chain.WaitForPhase(api.PhaseSucceeded, "applied (+1 ~0 -1)")
		require.Equal(t, "three", string(harness.ReadFile(t, file)))
		require.NotContains(t, string(harness.ReadFile(t, filepath.Join(second.Home, "calls"))), " plan ")

		// Drift is found, and repaired only once that is approved.
		harness.RequireSuccess(t, submit("driftInterval: 1s"))
		chain.WaitForRun(func(r api.Run) bool { return r.Kind == api.RunDrift && r.Result == api.RunSucceeded })
		require.NoError(t, os.Remove(file))
		status = chain.WaitForPhase(api.PhaseAwaitingApproval, "it has drifted")
		require.Equal(t, "True", status.Condition(api.Drifted).Status)
		harness.Eventually(t, func() error {
			return harness.Check(b.Metric("tfstate_chains_drifted") == 1, "no drift is counted")
		})
		require.NoFileExists(t, file)
		project.OK("chain", "approve", "c", "--plan", status.PendingPlan[:12], "--wait")
		require.FileExists(t, file)
		require.Equal(t, "False", chain.Status().Condition(api.Drifted).Status)

		// A destroy that fails keeps the chain, until one works.
		harness.WriteFile(t, filepath.Join(project.Home, "stuck"), nil)
		deleted := project.Run("chain", "delete", "c", "--yes", "--wait")
		harness.RequireFailure(t, deleted, "the destroy failed: module m failed in destroy", "chain delete c --keep-resources")
		require.NotContains(t, deleted.Output(), "(apply) of c")
		require.Equal(t, "DestroyFailed", chain.Status().Condition(api.Destroyed).Reason)
		require.NoError(t, os.Remove(filepath.Join(project.Home, "stuck")))
		retried := project.Run("chain", "retry", "c", "--wait")
		require.Contains(t, harness.RequireSuccess(t, retried), "c is gone")
		require.Equal(t, 1, strings.Count(retried.Output(), ") of c, on worker"))
		require.NoFileExists(t, file)
		harness.RequireFailure(t, project.Run("chain", "status", "c"), "no chain named c")
		require.Equal(t, "[]\n", project.OK("chain", "list", "--json"))
		require.Contains(t, project.OK("chain", "logs", "c"), "Destruction complete")
		require.NotEmpty(t, a.History("chains/c/default/m"))

		hooks.waitForEvents(t, "succeeded", "succeeded", "approval", "succeeded", "drift", "succeeded", "failed", "succeeded")
		for i, body := range hooks.bodies {
			require.Equal(t, sign(hookKey, body), hooks.headers[i].Get("X-Tfstate-Signature"))
			require.True(t, strings.HasPrefix(hooks.notices[i].Text, "Chain c: "))
			log += string(body)
		}
		audit := a.OK("audit", "--actor", "team", "--action", "chain", "--limit", "0")
		require.Regexp(t, `(?s)chain.retry.*chain.delete.*chain.approve.*chain.submit`, audit)
		require.NotContains(t, log+audit+first.Log()+second.Log()+a.Log()+b.Log()+c.Log(), "planted-")
		for _, dir := range []string{a.DataDir(), first.Home, second.Home} {
			harness.RequireNoFileWith(t, dir, "planted-")
		}
	})
}

// A file of TfRuns can be submitted, and one whose destroy has failed can still be destroyed by hand.
func TestSubmittedTfRuns(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	cloud := harness.NewFakeCloud(t)
	repo := gittest.New(t)
	a := cluster.Members[0]
	project := a.Project()
	worker := project.StartWorker("w", append(harness.RemoteEnv(a.CreateToken("worker", "work:default"), cluster.Members...),
		"SSL_CERT_FILE="+cloud.CAFile, harness.PathVariable(t)))
	repo.Commit(map[string]string{"main.tf": fileModule(project.Home, "word")})
	project.Write("runs.yaml",
		fmt.Sprintf("kind: TfRun\nmetadata: {name: web, namespace: team}\nspec: {source: {module: %q}}\n---\n", repo.FileURL())+
			cloud.Manifest(gittest.New(t)))
	token := strings.TrimSpace(a.OK("secret", "ensure", "tfc"))
	harness.RequireFailure(t, project.Run("chain", "submit", "runs.yaml", "--wait"), "web/team has succeeded",
		"cloudy has failed: module cloudy failed in init")
	cloud.RequireAskedWith(t, token)
	harness.RequireFailure(t, project.Run("chain", "status", "web"), "chain web has no submitted instance default",
		"give --instance one of these: team")
	harness.RequireFailure(t, project.Run("chain", "destroy", "web/team"), "web/team is submitted",
		"chain delete web/team", "not approved")

	// Under release, a chain whose destroy fails is dropped, and can still be destroyed from the command line.
	stuck := harness.WriteFile(t, filepath.Join(project.Home, "stuck"), nil)
	harness.RequireFailure(t, project.Run("chain", "delete", "web/team", "--yes", "--wait"),
		"web/team is gone, but its destroy failed")
	worker.Kill()
	project.OK("chain", "delete", "cloudy", "--yes")
	require.Empty(t, project.OK("chain", "list"))
	require.NoError(t, os.Remove(stuck))
	require.Regexp(t, `(?m)^web +destroyed`, project.OK("chain", "destroy", "web", "--instance", "team", "--yes"))
}

// startMemberWithWorker returns a single member whose own worker can reach the project's gate.
func startMemberWithWorker(t *testing.T, env ...string) (*harness.Member, *harness.Project) {
	member := harness.NewSingleMember(t)
	project := member.Project()
	member.Env = slices.Concat(project.Env, []string{
		"HOME=" + member.Home, "TFSTATE_WORKER_PASS_ENV=GATE", "PLANTED=in the server's environment",
	}, env)
	member.Start()
	member.WaitReady()
	return member, project
}

// A wrong ref, a wrong path or an unreachable repository shows in the status, and the chain recovers when it is mended.
func TestSourceProblemsShowAndPass(t *testing.T) {
	t.Parallel()
	member, project := startMemberWithWorker(t)
	repo := gittest.New(t)
	var down atomic.Bool
	git := repo.Handler("")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			panic(http.ErrAbortHandler)
		}
		git.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	url := server.URL + "/repo"
	chain := project.Instance(member.API(member.AdminToken()), "c")
	submit := func(ref, path string) harness.Result {
		module := fmt.Sprintf("name: m, repo: %q, ref: %s, path: %s", url, ref, path)
		project.Write("chain.yaml", harness.ChainFile("tofu", module)+"pollInterval: 1s\n")
		return project.Run("chain", "submit", ".", "--wait")
	}
	harness.RequireFailure(t, submit("main", "m"), "c: module m, at path m: repository "+url+", ref main", "empty")
	repo.Commit(map[string]string{"m/main.tf": harness.Resource("r")})
	harness.RequireFailure(t, submit("mian", "m"), "c: module m, at path m: repository "+url+", ref mian")
	require.Equal(t, api.PhaseFailed, chain.Status().Phase)
	harness.RequireFailure(t, submit("main", "n"),
		"c has failed: fetch failed: chain.yaml:5: module m: repository "+url+", ref main", "path n")

	down.Store(true)
	harness.RequireFailure(t, submit("main", "m"), "the cluster keeps trying")
	require.Equal(t, "SourceUnreachable", chain.WaitForPhase(api.PhasePending, url).Condition(api.Ready).Reason)
	require.Equal(t, 1.0, member.Metric("tfstate_chains_without_source"))
	down.Store(false)
	success := chain.WaitForPhase(api.PhaseSucceeded, "").LastRunTime

	// The status names the step that failed, and keeps the time of the last success.
	for step, text := range map[string]string{
		"init":  `resource "absent_thing" "x" {}`,
		"plan":  `output "x" { value = var.missing }`,
		"apply": "resource \"terraform_data\" \"x\" {\n  provisioner \"local-exec\" { command = \"false\" }\n}",
	} {
		repo.Commit(map[string]string{"m/more.tf": text})
		status := chain.WaitForPhase(api.PhaseFailed, "module m failed in "+step)
		require.Equal(t, step, harness.At(t, status.Modules, 0).Step)
		require.Equal(t, success, status.LastRunTime)
	}
	harness.RequireFailure(t, submit("main", "m"), "c is unchanged", "no run was started, and c has failed before, in run ")
	require.Len(t, chain.Runs(), 5)
	require.Equal(t, 4.0, member.Metric(`tfstate_chain_runs_total{kind="apply",result="failed"}`))
	require.Equal(t, 1.0, member.Metric(`tfstate_chains{phase="Failed"}`))
}

// A drift check gives way to someone else's lock, and failed checks neither fail the chain nor push its apply out
// of the history.
func TestDriftChecksGiveWay(t *testing.T) {
	t.Parallel()
	member, project := startMemberWithWorker(t)
	word := harness.WriteFile(t, filepath.Join(project.Home, "word"), nil)
	project.Write("chain.yaml", harness.ChainFile("terraform", "name: m, path: m")+"driftInterval: 1s\n",
		"m/main.tf", fmt.Sprintf(`output "word" { value = file(%q) }`, word))
	project.OK("chain", "submit", ".", "--wait")
	chain := project.Instance(member.API(member.AdminToken()), "c")
	member.Admin().Want(200, "LOCK", "/states/chains/c/default/m", harness.LockJSON("mine"))
	chain.WaitForRun(func(r api.Run) bool {
		return r.Result == api.RunDeferred && strings.Contains(r.Message, "locked by ann@laptop")
	})
	require.Equal(t, api.PhaseSucceeded, chain.Status().Phase)

	require.NoError(t, os.Remove(word))
	member.Admin().Want(200, "UNLOCK", "/states/chains/c/default/m", harness.LockJSON("mine"))
	status := chain.WaitForPhase(api.PhaseSucceeded, "the last drift check failed")
	require.Equal(t, "CheckFailed", status.Condition(api.Drifted).Reason)
	require.Equal(t, "True", status.Condition(api.Drifted).Status)

	// However many checks there are, the history keeps the apply.
	chain.WaitForRun(func(r api.Run) bool { return r.Number > 6 && r.Result == api.RunFailed })
	harness.Eventually(t, func() error {
		runs, err := client.List(t.Context(), chain.API, api.ListRuns, chain.ID, 0)
		if err != nil {
			return err
		}
		return harness.Check(len(runs) <= 4, "%d runs are kept", len(runs))
	})
	require.Equal(t, []string{"apply succeeded"}, chain.Runs())
}

// After a restore no chain runs, and none is destroyed, until someone resumes it.
func TestRestoredChainsStartPaused(t *testing.T) {
	t.Parallel()
	member, project := startMemberWithWorker(t, "TFSTATE_WORKER_ENABLED=false")
	project.Write("chain.yaml", harness.ChainFile("terraform", "name: m, path: m"), "m/main.tf", harness.Resource("r"))
	project.OK("chain", "submit", ".")
	project.Instance(member.API(member.AdminToken()), "c").WaitForPhase(api.PhasePending, "no worker")

	restored := harness.NewSingleMember(t)
	key := member.DataFile("cluster.key")
	advice := restored.CLI("backup", "restore", member.SaveBackup(), "--key-file", key).Stderr
	require.Contains(t, advice, "Submitted chains are paused")
	require.Contains(t, advice, "A token that was revoked after that time works again")
	restored.Args = append(restored.Args, "--key-file", key)
	restored.Start()
	restored.WaitReady()
	again := restored.Project().Write("chain.yaml", harness.ChainFile("terraform", "name: m, path: m"),
		"m/main.tf", harness.Resource("r"))
	harness.RequireFailure(t, again.Run("chain", "submit", ".", "--wait"), "c is paused")
	require.Empty(t, restored.OK("chain", "runs", "c"))
	require.Contains(t, restored.OK("chain", "resume", "c", "--wait"), "c has succeeded")

	// A pause holds back a destroy too, but not what takes no run.
	restored.OK("chain", "pause", "c")
	harness.RequireFailure(t, restored.CLI("chain", "delete", "c", "--yes", "--wait"), "c is paused", "chain resume c")
	require.Contains(t, restored.CLI("chain", "retry", "c").Stderr, "nothing is destroyed until `tfstate chain resume c`")
	require.Contains(t, again.OK("chain", "submit", "."), "The deletion of c is called off")
	require.Contains(t, restored.OK("chain", "delete", "c", "--yes", "--keep-resources", "--wait"), "c is gone")
	require.NotContains(t, restored.OK("chain", "runs", "c"), "destroy")
}
