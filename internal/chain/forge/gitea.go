package forge

import (
	"context"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"
)

// giteaDriver also serves Forgejo, which has the same API for all that is used here.
type giteaDriver struct {
	client      *gitea.Client
	owner, name string
}

func newGitea(repo Repo, token string, httpClient *http.Client) (driver, error) {
	// An empty version keeps the library from asking for it. Forgejo's would not compare with Gitea's anyway.
	client, err := gitea.NewClient(repo.URL, gitea.SetHTTPClient(httpClient), gitea.SetToken(token), gitea.SetGiteaVersion(""))
	owner, name := repo.ownerAndName()
	return giteaDriver{client: client, owner: owner, name: name}, err
}

func (d giteaDriver) with(ctx context.Context) *gitea.Client {
	d.client.SetContext(ctx)
	return d.client
}

func giteaPage(page int) gitea.ListOptions { return gitea.ListOptions{Page: page, PageSize: pageSize} }

func giteaPull(from *gitea.PullRequest) Pull {
	pull := Pull{Number: from.Index, URL: from.HTMLURL, Fork: true, Open: from.State == gitea.StateOpen, Merged: from.HasMerged}
	if from.MergedCommitID != nil {
		pull.MergedAs = *from.MergedCommitID
	}
	if from.Head == nil || from.Base == nil {
		return pull
	}
	pull.Head = from.Head.Sha
	pull.Base = from.Base.Ref
	// With AGit, anyone who can read the repository opens a pull request in it. That has no branch, only refs/pull/N/head.
	pull.Fork = from.Head.RepoID != from.Base.RepoID || strings.HasPrefix(from.Head.Ref, "refs/")
	return pull
}

func (d giteaDriver) openPulls(ctx context.Context, page int) (pulls []Pull, next int, err error) {
	options := gitea.ListPullRequestsOptions{ListOptions: giteaPage(page), State: gitea.StateOpen, Sort: "recentupdate"}
	listed, response, err := d.with(ctx).ListRepoPullRequests(d.owner, d.name, options)
	if err != nil {
		return nil, 0, err
	}
	for _, one := range present(listed) {
		pulls = append(pulls, giteaPull(one))
	}
	return pulls, response.NextPage, nil
}

func (d giteaDriver) pull(ctx context.Context, number int64) (Pull, error) {
	found, _, err := d.with(ctx).GetPullRequest(d.owner, d.name, number)
	if err != nil {
		return Pull{}, err
	}
	return giteaPull(found), nil
}

func (giteaDriver) mergeResult(context.Context, int64) (string, error) { return "", nil }

func (d giteaDriver) files(ctx context.Context, number int64, page int) (files []string, next int, err error) {
	options := gitea.ListPullRequestFilesOptions{ListOptions: giteaPage(page)}
	listed, response, err := d.with(ctx).ListPullRequestFiles(d.owner, d.name, number, options)
	if err != nil {
		return nil, 0, err
	}
	for _, file := range present(listed) {
		files = append(files, file.Filename, file.PreviousFilename)
	}
	return files, response.NextPage, nil
}

func (d giteaDriver) ownUser(ctx context.Context) (int64, error) {
	user, _, err := d.with(ctx).GetMyUserInfo()
	if err != nil {
		return 0, err
	}
	return user.ID, nil
}

func (d giteaDriver) comments(ctx context.Context, number int64, page int) (comments []comment, next int, err error) {
	options := gitea.ListIssueCommentOptions{ListOptions: giteaPage(page)}
	listed, response, err := d.with(ctx).ListIssueComments(d.owner, d.name, number, options)
	if err != nil {
		return nil, 0, err
	}
	for _, one := range present(listed) {
		if one.Poster != nil {
			comments = append(comments, comment{id: one.ID, author: one.Poster.ID, body: one.Body})
		}
	}
	return comments, response.NextPage, nil
}

func (d giteaDriver) addComment(ctx context.Context, number int64, body string) error {
	_, _, err := d.with(ctx).CreateIssueComment(d.owner, d.name, number, gitea.CreateIssueCommentOption{Body: body})
	return err
}

func (d giteaDriver) editComment(ctx context.Context, _, id int64, body string) error {
	_, _, err := d.with(ctx).EditIssueComment(d.owner, d.name, id, gitea.EditIssueCommentOption{Body: body})
	return err
}

func (d giteaDriver) deleteComment(ctx context.Context, _, id int64) error {
	_, err := d.with(ctx).DeleteIssueComment(d.owner, d.name, id)
	return err
}

func (d giteaDriver) setStatus(ctx context.Context, commit Commit, status Status) error {
	_, _, err := d.with(ctx).CreateStatus(d.owner, d.name, commit.ID, gitea.CreateStatusOption{
		State: gitea.StatusState(status.State), Context: status.Context, Description: status.Description, TargetURL: status.URL,
	})
	return err
}
