package forge

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/go-github/v93/github"
)

type gitHubDriver struct {
	client      *github.Client
	owner, name string
}

func newGitHub(repo Repo, token string, httpClient *http.Client) (driver, error) {
	options := []github.ClientOptionsFunc{github.WithHTTPClient(httpClient), github.WithAuthToken(token), github.WithDisableRateLimitCheck()}
	if repo.URL != "https://github.com" {
		options = append(options, github.WithEnterpriseURLs(repo.URL, repo.URL))
	}
	client, err := github.NewClient(options...)
	owner, name := repo.ownerAndName()
	return gitHubDriver{client: client, owner: owner, name: name}, err
}

// isSecondaryLimit recognises GitHub's limit on bursts. That may differ from a lack of rights only in the page that it links to.
func isSecondaryLimit(response *http.Response) bool {
	if response.StatusCode != http.StatusForbidden {
		return false
	}
	var body struct {
		Page string `json:"documentation_url"`
	}
	_ = json.NewDecoder(io.LimitReader(response.Body, maxAnswer)).Decode(&body) // Any other body names no page.
	return strings.HasSuffix(body.Page, "secondary-rate-limits") || strings.HasSuffix(body.Page, "abuse-rate-limits")
}

func gitHubPage(page int) github.ListOptions {
	return github.ListOptions{Page: page, PerPage: pageSize}
}

func gitHubPull(from *github.PullRequest) Pull {
	head, base := from.GetHead(), from.GetBase()
	pull := Pull{
		Number: int64(from.GetNumber()), URL: from.GetHTMLURL(), Head: head.GetSHA(), Base: base.GetRef(),
		Fork: head.GetRepo() == nil || head.GetRepo().GetID() != base.GetRepo().GetID(),
		Open: from.GetState() == "open", Merged: from.GetMerged(),
	}
	if pull.Merged {
		pull.MergedAs = from.GetMergeCommitSHA()
	}
	return pull
}

func (d gitHubDriver) openPulls(ctx context.Context, page int) (pulls []Pull, next int, err error) {
	options := &github.PullRequestListOptions{ListOptions: gitHubPage(page), State: "open", Sort: "updated", Direction: "desc"}
	listed, response, err := d.client.PullRequests.List(ctx, d.owner, d.name, options)
	if err != nil {
		return nil, 0, err
	}
	for _, one := range listed {
		pulls = append(pulls, gitHubPull(one))
	}
	return pulls, response.NextPage, nil
}

func (d gitHubDriver) pull(ctx context.Context, number int64) (Pull, error) {
	found, _, err := d.client.PullRequests.Get(ctx, d.owner, d.name, int(number))
	return gitHubPull(found), err
}

// mergeResult asks for the pull request, since that is what makes GitHub bring the ref up to date.
func (d gitHubDriver) mergeResult(ctx context.Context, number int64) (string, error) {
	found, _, err := d.client.PullRequests.Get(ctx, d.owner, d.name, int(number))
	if err != nil {
		return "", err
	}
	hasConflicts := found != nil && found.Mergeable != nil && !*found.Mergeable
	if hasConflicts {
		return "", nil
	}
	return fmt.Sprintf("refs/pull/%d/merge", number), nil
}

func (d gitHubDriver) files(ctx context.Context, number int64, page int) (files []string, next int, err error) {
	listed, response, err := d.client.PullRequests.ListFiles(ctx, d.owner, d.name, int(number), new(gitHubPage(page)))
	if hasStatus(err, http.StatusUnprocessableEntity) { // The diff takes too long to make.
		return nil, 0, errFilesUnknown
	}
	if err != nil {
		return nil, 0, err
	}
	for _, file := range listed {
		files = append(files, file.GetFilename(), file.GetPreviousFilename())
	}
	return files, response.NextPage, nil
}

func (d gitHubDriver) ownUser(ctx context.Context) (int64, error) {
	user, _, err := d.client.Users.Get(ctx, "")
	return user.GetID(), err
}

func (d gitHubDriver) comments(ctx context.Context, number int64, page int) (comments []comment, next int, err error) {
	options := &github.IssueListCommentsOptions{ListOptions: gitHubPage(page)}
	listed, response, err := d.client.Issues.ListComments(ctx, d.owner, d.name, int(number), options)
	if err != nil {
		return nil, 0, err
	}
	for _, one := range listed {
		comments = append(comments, comment{id: one.GetID(), author: one.GetUser().GetID(), body: one.GetBody()})
	}
	return comments, response.NextPage, nil
}

func (d gitHubDriver) addComment(ctx context.Context, number int64, body string) error {
	_, _, err := d.client.Issues.CreateComment(ctx, d.owner, d.name, int(number), github.IssueCommentRequest{Body: body})
	return err
}

func (d gitHubDriver) editComment(ctx context.Context, _, id int64, body string) error {
	_, _, err := d.client.Issues.UpdateComment(ctx, d.owner, d.name, id, github.IssueCommentRequest{Body: body})
	return err
}

func (d gitHubDriver) deleteComment(ctx context.Context, _, id int64) error {
	_, err := d.client.Issues.DeleteComment(ctx, d.owner, d.name, id)
	return err
}

func (d gitHubDriver) setStatus(ctx context.Context, commit Commit, status Status) error {
	_, _, err := d.client.Repositories.CreateStatus(ctx, d.owner, d.name, commit.ID, github.RepoStatus{
		State: new(string(status.State)), Context: &status.Context, Description: &status.Description, TargetURL: &status.URL,
	})
	return err
}
