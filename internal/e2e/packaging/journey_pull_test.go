//go:build dist && linux

package packaging

import (
	"fmt"
	"path/filepath"
	"strings"

	"code.gitea.io/sdk/gitea"
	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
	"tfstate/internal/terraform/source/gittest"
)

const (
	pullsPage    = "guide/pull-requests.md"
	policiesPage = "guide/policies.md"
)

// repository is ann/infra on the forge, and a clone of it.
type repository struct {
	*journey
	api   *gitea.Client
	clone *gittest.Repo
}

// newRepository makes a private one with the example of guide/git.md, and returns the token of tfstate's own user too.
func (j *journey) newRepository() (repo repository, token string) {
	t := j.t
	repo = repository{journey: j, api: j.outside.forge.As("ann"), clone: gittest.New(t)}
	_, _, err := repo.api.CreateRepo(gitea.CreateRepoOption{Name: "infra", Private: true, DefaultBranch: "main"})
	require.NoError(t, err)
	files := map[string]string{}
	for _, name := range []string{"chain.yaml", "app/main.tf", "db/main.tf", "db/prod.tfvars", "db/stage.tfvars"} {
		files[name] = string(harness.ReadFile(t, filepath.Join(harness.RepoPath("docs/examples/environments"), name)))
	}
	files["chain.yaml"] = blockOf(t, pullsPage, "pullRequests:") + "pollInterval: 2s\n" + files["chain.yaml"]
	repo.push("main", files)

	bot := j.outside.forge.AddUser("tfstate")
	_, err = repo.api.AddCollaborator("ann", "infra", "tfstate", gitea.AddCollaboratorOption{Permission: new(gitea.AccessModeWrite)})
	require.NoError(t, err)
	var scopes []gitea.AccessTokenScope
	listed := find(t, `\| Gitea, Forgejo \|.*scopes (.*) \|`, string(harness.ReadFile(t, harness.RepoPath("docs", pullsPage))))
	for scope := range strings.SplitSeq(listed, ", ") {
		scopes = append(scopes, gitea.AccessTokenScope(strings.Trim(scope, "`")))
	}
	created, _, err := bot.CreateAccessToken(gitea.CreateAccessTokenOption{Name: "tfstate", Scopes: scopes})
	require.NoError(t, err)
	return repo, created.Token
}

// push also changes Ann's copy on the laptop, which has no git.
func (r repository) push(branch string, files map[string]string) (commit string) {
	for name, content := range files {
		r.laptop.put("ann/infra/"+name, []byte(content))
	}
	commit = r.clone.Commit(files)
	r.clone.Git("push", "-q", r.outside.forge.PushURL("ann", "ann/infra"), "HEAD:refs/heads/"+branch)
	return commit
}

// waitForStatus waits until a ref has a status that begins with these words.
func (r repository) waitForStatus(ref, words string) {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		combined, _, err := r.api.GetCombinedStatus("ann", "infra", ref)
		require.NoError(r.t, err)
		var got string
		for _, status := range combined.Statuses {
			got += fmt.Sprintln(status.Context, status.State, status.Description)
		}
		return harness.Check(strings.Contains(got, words), "the statuses are %q, without %q", got, words)
	})
}

func (r repository) waitForComment(words string) {
	r.t.Helper()
	harness.Eventually(r.t, func() error {
		comments, _, err := r.api.ListIssueComments("ann", "infra", 1, gitea.ListIssueCommentOptions{})
		require.NoError(r.t, err)
		if len(comments) != 1 {
			return fmt.Errorf("the pull request has %d comments", len(comments))
		}
		return harness.Check(strings.Contains(comments[0].Body, words), "the comment lacks %q: %s", words, comments[0].Body)
	})
}

// planPullRequest opens one that the policy denies, mends it, and merges it.
func (j *journey) planPullRequest() {
	repo, token := j.newRepository()
	j.ann.with("the token", token).follow(pullsPage, "secret set")
	// Following a file is refused while a worker of the first release is listed, which lasts until its lease expires.
	harness.Eventually(j.t, func() error {
		printed, err := j.ann.with("/infra.git", "/ann/infra.git --credentials forge/token").try("guide/git.md", "chain submit --repo")
		if !strings.Contains(printed, "has not been upgraded") {
			require.NoError(j.t, err)
		}
		return err
	})
	j.ann.save(policiesPage, "deny contains", "no-destroy/main.rego")
	j.ann.with("quick-start", "shop").follow(policiesPage, "policy put")

	app := string(harness.ReadFile(j.t, harness.RepoPath("docs/examples/environments/app/main.tf")))
	head := repo.push("topic", map[string]string{"app/main.tf": strings.Replace(app, `"service"`, `"renamed"`, 1)})
	_, _, err := repo.api.CreatePullRequest("ann", "infra", gitea.CreatePullRequestOption{Head: "topic", Base: "main", Title: "Grow"})
	require.NoError(j.t, err)
	repo.waitForStatus(head, "tfstate/plan/shop failure stage: denied by a policy; prod: denied by a policy")
	repo.waitForComment("may not be destroyed")

	head = repo.push("topic", map[string]string{"app/main.tf": app, "db/prod.tfvars": "disk_gb = 800\n"})
	repo.waitForStatus(head, "tfstate/plan/shop success prod: +0 ~")
	// Gitea refuses while it is still checking for conflicts.
	harness.Eventually(j.t, func() error {
		merged, _, err := repo.api.MergePullRequest("ann", "infra", 1, gitea.MergePullRequestOption{Style: gitea.MergeStyleMerge})
		return harness.Check(merged, "it is not merged: %v", err)
	})
	repo.waitForStatus("main", "tfstate/apply/shop success")
	require.Regexp(j.t, `"disk_gb": ?800`, j.ann.ok("tfstate state pull chains/shop/prod/db"))
}
