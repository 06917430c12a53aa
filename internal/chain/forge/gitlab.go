package forge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"
)

const (
	// gitLabDiffPage is lower than pageSize, since some releases answer 500 if asked for more than 30 diffs.
	gitLabDiffPage = 25
	// gitLabMaxURL is the longest link that a status may have. GitLab refuses the whole status for a longer one.
	gitLabMaxURL = 255
)

type gitLabDriver struct {
	client  *gitlab.Client
	project string
}

func newGitLab(repo Repo, token string, httpClient *http.Client) (driver, error) {
	client, err := gitlab.NewClient(token, gitlab.WithBaseURL(repo.URL), gitlab.WithHTTPClient(httpClient),
		gitlab.WithoutRetries(), gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)))
	return gitLabDriver{client: client, project: repo.Path}, err
}

func gitLabPage(page int) gitlab.ListOptions {
	return gitlab.ListOptions{Page: int64(page), PerPage: pageSize}
}

func gitLabPull(from *gitlab.BasicMergeRequest) Pull {
	pull := Pull{
		Number: from.IID, URL: from.WebURL, Head: from.SHA, Base: from.TargetBranch, Fork: from.SourceProjectID != from.TargetProjectID,
		Open:   from.State == "opened" || from.State == "locked", // It is locked while it is being merged.
		Merged: from.State == "merged",
	}
	if pull.Merged {
		pull.MergedAs = cmp.Or(from.MergeCommitSHA, from.SquashCommitSHA, from.SHA)
	}
	return pull
}

func (d gitLabDriver) openPulls(ctx context.Context, page int) (pulls []Pull, next int, err error) {
	options := &gitlab.ListProjectMergeRequestsOptions{ListOptions: gitLabPage(page), State: new("opened"), OrderBy: new("updated_at")}
	listed, response, err := d.client.MergeRequests.ListProjectMergeRequests(d.project, options, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	for _, one := range present(listed) {
		pulls = append(pulls, gitLabPull(one))
	}
	return pulls, int(response.NextPage), nil
}

func (d gitLabDriver) mergeRequest(ctx context.Context, number int64) (*gitlab.MergeRequest, error) {
	found, _, err := d.client.MergeRequests.GetMergeRequest(d.project, number, nil, gitlab.WithContext(ctx))
	return cmp.Or(found, &gitlab.MergeRequest{}), err
}

func (d gitLabDriver) pull(ctx context.Context, number int64) (Pull, error) {
	found, err := d.mergeRequest(ctx, number)
	if err != nil {
		return Pull{}, err
	}
	return gitLabPull(&found.BasicMergeRequest), nil
}

// mergeResult has GitLab bring the ref of the merge up to date. The library has no method for that.
func (d gitLabDriver) mergeResult(ctx context.Context, number int64) (string, error) {
	path := fmt.Sprintf("projects/%s/merge_requests/%d/merge_ref", gitlab.PathEscape(d.project), number)
	request, err := d.client.NewRequest(http.MethodGet, path, nil, []gitlab.RequestOptionFunc{gitlab.WithContext(ctx)})
	if err != nil {
		return "", err
	}
	var merged struct {
		Commit string `json:"commit_id"`
	}
	_, err = d.client.Do(request, &merged)
	if hasStatus(err, http.StatusBadRequest) { // It has conflicts.
		return "", nil
	}
	return merged.Commit, err
}

// checkDiffIsWhole fails unless GitLab has stored all of a diff. It stops at a limit on files or on lines, and the list just ends there.
// The count then reads like "1000+". It is empty while the diff is being made.
func (d gitLabDriver) checkDiffIsWhole(ctx context.Context, number int64) error {
	request, err := d.mergeRequest(ctx, number)
	if err != nil {
		return err
	}
	if _, err := strconv.Atoi(request.ChangesCount); err != nil {
		return errFilesUnknown
	}
	return nil
}

func (d gitLabDriver) files(ctx context.Context, number int64, page int) (files []string, next int, err error) {
	if page == 1 {
		if err := d.checkDiffIsWhole(ctx, number); err != nil {
			return nil, 0, err
		}
	}
	options := &gitlab.ListMergeRequestDiffsOptions{ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: gitLabDiffPage}}
	listed, response, err := d.client.MergeRequests.ListMergeRequestDiffs(d.project, number, options, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	for _, diff := range present(listed) {
		files = append(files, diff.NewPath, diff.OldPath)
	}
	return files, int(response.NextPage), nil
}

func (d gitLabDriver) ownUser(ctx context.Context) (int64, error) {
	user, _, err := d.client.Users.CurrentUser(gitlab.WithContext(ctx))
	if err != nil || user == nil {
		return 0, err
	}
	return user.ID, nil
}

func (d gitLabDriver) comments(ctx context.Context, number int64, page int) (comments []comment, next int, err error) {
	options := &gitlab.ListMergeRequestNotesOptions{ListOptions: gitLabPage(page), Sort: new("asc")}
	listed, response, err := d.client.Notes.ListMergeRequestNotes(d.project, number, options, gitlab.WithContext(ctx))
	if err != nil {
		return nil, 0, err
	}
	for _, note := range present(listed) {
		comments = append(comments, comment{id: note.ID, author: note.Author.ID, body: note.Body})
	}
	return comments, int(response.NextPage), nil
}

func (d gitLabDriver) addComment(ctx context.Context, number int64, body string) error {
	options := &gitlab.CreateMergeRequestNoteOptions{Body: &body}
	_, _, err := d.client.Notes.CreateMergeRequestNote(d.project, number, options, gitlab.WithContext(ctx))
	return err
}

func (d gitLabDriver) editComment(ctx context.Context, number, id int64, body string) error {
	options := &gitlab.UpdateMergeRequestNoteOptions{Body: &body}
	_, _, err := d.client.Notes.UpdateMergeRequestNote(d.project, number, id, options, gitlab.WithContext(ctx))
	return err
}

func (d gitLabDriver) deleteComment(ctx context.Context, number, id int64) error {
	_, err := d.client.Notes.DeleteMergeRequestNote(d.project, number, id, gitlab.WithContext(ctx))
	return err
}

var gitLabStates = map[State]gitlab.BuildStateValue{Success: gitlab.Success, Pending: gitlab.Pending, Failure: gitlab.Failed}

func (d gitLabDriver) setStatus(ctx context.Context, commit Commit, status Status) error {
	ref, err := d.pipelineRef(ctx, commit)
	if err != nil {
		return err
	}
	options := gitlab.SetCommitStatusOptions{Ref: &ref, Context: &status.Context, Description: &status.Description}
	if status.URL != "" && len(status.URL) <= gitLabMaxURL {
		options.TargetURL = &status.URL
	}
	post := func(state gitlab.BuildStateValue) error {
		options.State = state
		_, _, err := d.client.Commits.SetCommitStatus(d.project, commit.ID, &options, gitlab.WithContext(ctx))
		return err
	}
	err = post(gitLabStates[status.State])
	if status.State != Pending || !hasStatus(err, http.StatusBadRequest) {
		return err
	}
	// A pending status cannot be edited. It can only be ended, and followed by another. Being canceled lets nothing be merged meanwhile.
	if err := post(gitlab.Canceled); err != nil {
		return err
	}
	return post(gitlab.Pending)
}

// pipelineRef returns the ref of the pipeline that a status belongs in.
// Without one, GitLab takes the commit's newest pipeline on any branch, and refuses a commit that is on no branch.
func (d gitLabDriver) pipelineRef(ctx context.Context, commit Commit) (string, error) {
	if commit.Pull == 0 {
		return commit.Branch, nil
	}
	request, err := d.mergeRequest(ctx, commit.Pull)
	if err != nil {
		return "", err
	}
	shown := request.HeadPipeline
	switch {
	case shown != nil && shown.SHA == commit.ID && shown.ProjectID == request.TargetProjectID:
		return shown.Ref, nil
	case request.SourceProjectID != request.TargetProjectID:
		// The fork's branch may have the name of one of the project's own, such as main.
		return Repo{Kind: GitLab}.HeadRef(commit.Pull), nil
	}
	return request.SourceBranch, nil
}
