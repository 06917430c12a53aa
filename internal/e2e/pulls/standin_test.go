package pulls

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain/forge"
	"tfstate/internal/chain/forge/forgetest"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/terraform/source/gittest"
)

// standIn is a followed repository on a stand-in for GitHub or GitLab.
type standIn struct {
	*forgetest.Forge
	t       *testing.T
	repo    *gittest.Repo
	project *harness.Project
	prod    harness.Instance
}

func newStandIn(t *testing.T, kind string, project *harness.Project, prod harness.Instance) *standIn {
	repo := gittest.New(t)
	repo.Commit(firstFiles(kind, "1s"))
	s := &standIn{Forge: forgetest.Start(t, kind, repo.Handler(forgetest.Token)), t: t, repo: repo, project: project, prod: prod}
	follow(project, prod, s.CloneURL(), forgetest.Token)
	return s
}

// pushToPull makes the head of pull request 1 a commit on top of base, and merges that into main as the forge would.
func (s *standIn) pushToPull(base string, files map[string]string) (head, merge string) {
	s.repo.Git("checkout", "-q", "--detach", base)
	head = s.repo.Commit(files)
	merge = s.repo.Git("commit-tree", "-p", "main", "-p", head, "-m", "Merge", s.repo.Git("merge-tree", "--write-tree", "main", head))
	headRef := forge.Repo{Kind: s.Kind}.HeadRef(1)
	s.repo.Git("update-ref", headRef, head)
	s.repo.Git("update-ref", strings.TrimSuffix(headRef, "head")+"merge", merge)
	s.With(func(data *forgetest.Data) {
		if data.Pulls == nil {
			data.Pulls = []*forgetest.Pull{{Base: "main"}}
		}
		data.Pulls[0].Head = head
		data.Pulls[0].Merge = merge
		data.Pulls[0].Files = strings.Fields(s.repo.Git("diff", "--name-only", "main..."+head))
	})
	return head, merge
}

// waitForComment requires that there is one comment at the most, and waits until that has the text.
func (s *standIn) waitForComment(text string) (body string) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		var comments []forgetest.Comment
		s.With(func(data *forgetest.Data) { comments = append(comments, data.Pulls[0].Comments...) })
		require.LessOrEqual(s.t, len(comments), 1)
		for _, comment := range comments {
			body = comment.Body
		}
		return harness.Check(strings.Contains(body, text), "the comment lacks %q: %.2000s", text, body)
	})
	return body
}

func (s *standIn) waitForSuccess(commit, context string) {
	s.t.Helper()
	harness.Eventually(s.t, func() (err error) {
		s.With(func(data *forgetest.Data) {
			err = harness.Check(data.Statuses[commit+" "+context].State == "success", "the statuses are %v", data.Statuses)
		})
		return err
	})
}

func TestGitHubAndGitLab(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{forge.GitHub, forge.GitLab} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			member := harness.StartMember(t)
			project := member.ProjectWithWorker()
			s := newStandIn(t, kind, project, project.Instance(member.API(member.AdminToken()), "shop/prod"))
			base := s.repo.Git("rev-parse", "main")
			s.overtakeAPlan(base)
			s.planTheMergeWhileLimited(base)
		})
	}
}

func (s *standIn) overtakeAPlan(base string) {
	begun := filepath.Join(s.project.Home, "begun")
	hook := fmt.Sprintf("{approval: manual, modules: {db: {hooks: {beforePlan: touch %s; sleep 600}}}}", begun)
	s.pushToPull(base, map[string]string{"chain.yaml": strings.Replace(firstFiles(s.Kind, "1s")["chain.yaml"], "{approval: manual}", hook, 1)})
	harness.WaitForFile(s.t, begun)
	s.waitForComment("being planned")
	s.project.OK("chain", "retry", "shop/prod", "--wait") // A real run is not held up.

	long := `resource "terraform_data" "many" {
  count = 400
  input = "@ann ${format("%0300d", count.index)}"
}`
	head, _ := s.pushToPull(base, map[string]string{"db/many.tf": long})
	s.prod.WaitForRun(func(run api.Run) bool { return run.Message == "cancelled by a newer push" })
	s.waitForSuccess(head, "tfstate/plan/shop")
	require.NotContains(s.t, s.waitForComment("… the rest is in the console"), "@ann")
}

func (s *standIn) planTheMergeWhileLimited(base string) {
	s.repo.Git("checkout", "-q", "main")
	s.repo.Commit(map[string]string{"db/stage.tfvars": "size = 2"})
	s.With(func(data *forgetest.Data) { data.LimitedUntil = time.Now().Add(4 * time.Second) })
	s.prod.WaitUntil(func(status api.ChainStatus) bool {
		return strings.Contains(status.Message, "the forge limits the rate")
	})

	// The branch is behind main. By itself, it would take stage back to its former size.
	head, merge := s.pushToPull(base, map[string]string{"db/main.tf": dbFile + `output "size" { value = var.size }`})
	s.waitForSuccess(head, "tfstate/plan/shop")
	comment := s.waitForComment("as merged into its target")
	require.Contains(s.t, comment, "Nothing would be destroyed")
	s.prod.WaitUntil(func(status api.ChainStatus) bool { return status.Following.ForgeProblem == "" })

	// The commit of the merge is never seen, since another follows at once.
	s.repo.Git("checkout", "-q", "--detach", merge)
	next := s.repo.Commit(map[string]string{"db/prod.tfvars": "size = 11"})
	s.repo.Git("branch", "-f", "main", next)
	s.With(func(data *forgetest.Data) { data.Pulls[0].Merged = true })
	s.waitForComment("`prod` [awaits approval]")
	require.Contains(s.t, s.project.OK("chain", "review", "shop/prod"), "these are not the changes that pull request 1 showed, in db")
}

// The leader dies at the worst moment: the forge has stored the comment, and has not said so.
func TestAChangeOfLeaderNeitherRepeatsNorLosesAComment(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	leader := cluster.WaitHealthy()
	project := harness.NewProject(t, harness.RemoteEnv(leader.CreateToken("ann", "admin:*"), cluster.Members...)...)
	project.StartWorker("worker-1", harness.RemoteEnv(leader.CreateToken("worker", "work:default"), cluster.Members...))
	s := newStandIn(t, forge.GitHub, project, project.Instance(cluster.API(leader.CreateToken("reader", "admin:*")), "shop/prod"))
	leader = cluster.WaitHealthy()
	stored := make(chan struct{})
	killed := make(chan struct{})
	s.With(func(data *forgetest.Data) {
		data.AfterComment = func() {
			data.AfterComment = nil
			close(stored)
			<-killed
		}
	})
	head, _ := s.pushToPull("main", map[string]string{"db/prod.tfvars": "size = 20"})
	select {
	case <-stored:
	case <-time.After(time.Minute):
		t.Fatal("there is no comment")
	}
	leader.Kill()
	close(killed)
	s.waitForSuccess(head, "tfstate/plan/shop")
	s.waitForComment("- prod: replace terraform_data.disk in db")
}
