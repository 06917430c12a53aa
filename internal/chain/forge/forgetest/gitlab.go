package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

const (
	gitLabMaxComment  = 1_000_000
	gitLabMaxFiles    = 1000
	gitLabMaxDiffPage = 30
	gitLabMaxURL      = 255
)

type gitLabPull struct {
	IID           int    `json:"iid"`
	State         string `json:"state"`
	URL           string `json:"web_url"`
	SHA           string `json:"sha"`
	Source        string `json:"source_branch"`
	Target        string `json:"target_branch"`
	SourceProject int    `json:"source_project_id"`
	TargetProject int    `json:"target_project_id"`
	MergeCommit   string `json:"merge_commit_sha,omitempty"`
}

// gitLabDetails has what the list of merge requests leaves out.
type gitLabDetails struct {
	gitLabPull
	ChangesCount *string   `json:"changes_count"`
	HeadPipeline *Pipeline `json:"head_pipeline"`
}

type gitLabDiff struct {
	OldPath string `json:"old_path"`
	NewPath string `json:"new_path"`
}

type gitLabNote struct {
	ID     int64  `json:"id"`
	Author withID `json:"author"`
	Body   string `json:"body"`
}

func (f *Forge) gitLabPull(number int, pull *Pull) gitLabPull {
	out := gitLabPull{
		IID: number, State: "opened", URL: fmt.Sprintf("%s/acme/infra/-/merge_requests/%d", f.URL, number),
		SHA: pull.Head, Source: "topic", Target: pull.Base, SourceProject: 1, TargetProject: 1,
	}
	switch {
	case pull.Merged:
		out.State = "merged"
		out.MergeCommit = pull.Merge
	case pull.Closed:
		out.State = "closed"
	}
	if pull.Fork {
		out.SourceProject = 2
	}
	return out
}

// storedDiff returns the files that GitLab has stored, and its count of them.
func storedDiff(pull *Pull) (files []string, count *string) {
	switch {
	case pull.DiffPending:
		return nil, nil
	case pull.DiffTooLong, len(pull.Files) > gitLabMaxFiles:
		files = pull.Files[:min(len(pull.Files)-1, gitLabMaxFiles)]
		return files, new(fmt.Sprint(len(files), "+"))
	}
	return pull.Files, new(strconv.Itoa(len(pull.Files)))
}

func (f *Forge) gitLabRoutes() http.Handler {
	const project = " /api/v4/projects/acme%2Finfra"
	const request = project + "/merge_requests/{number}"
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v4/user", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, withID{BotID}) })
	mux.HandleFunc("GET"+project+"/merge_requests", func(w http.ResponseWriter, r *http.Request) { listOpen(f, w, r, f.gitLabPull) })
	mux.HandleFunc("GET"+request, f.onPull(func(w http.ResponseWriter, _ *http.Request, number int, pull *Pull) {
		_, count := storedDiff(pull)
		reply(w, http.StatusOK, gitLabDetails{gitLabPull: f.gitLabPull(number, pull), ChangesCount: count, HeadPipeline: pull.Pipeline})
	}))
	mux.HandleFunc("GET"+request+"/merge_ref", f.onPull(func(w http.ResponseWriter, _ *http.Request, _ int, pull *Pull) {
		if pull.Merge == "" {
			refuse(w, http.StatusBadRequest, "Merge request is not mergeable")
			return
		}
		reply(w, http.StatusOK, struct {
			Commit string `json:"commit_id"`
		}{pull.Merge})
	}))
	mux.HandleFunc("GET"+request+"/diffs", f.onPull(func(w http.ResponseWriter, r *http.Request, _ int, pull *Pull) {
		perPage, _ := strconv.Atoi(r.URL.Query().Get("per_page"))
		if perPage > gitLabMaxDiffPage {
			refuse(w, http.StatusInternalServerError, "500 Internal Server Error")
			return
		}
		files, _ := storedDiff(pull)
		var diffs []gitLabDiff
		for _, name := range files {
			diffs = append(diffs, gitLabDiff{OldPath: name, NewPath: name})
		}
		replyPage(f, w, r, diffs)
	}))
	mux.HandleFunc("GET"+request+"/notes", f.onPull(func(w http.ResponseWriter, r *http.Request, _ int, pull *Pull) {
		var notes []gitLabNote
		for _, one := range pull.Comments {
			notes = append(notes, gitLabNote{ID: one.ID, Author: withID{one.Author}, Body: one.Body})
		}
		replyPage(f, w, r, notes)
	}))
	mux.HandleFunc("POST"+request+"/notes", f.addComment(gitLabMaxComment))
	mux.HandleFunc("PUT"+request+"/notes/{id}", f.changeComment(gitLabMaxComment))
	mux.HandleFunc("DELETE"+request+"/notes/{id}", f.changeComment(gitLabMaxComment))
	mux.HandleFunc("POST"+project+"/statuses/{commit}", f.setStatus(f.checkGitLabStatus))
	return mux
}

func (f *Forge) checkGitLabStatus(commit string, status *Status, before Status) (refusal int) {
	isOnNoBranch := slices.ContainsFunc(f.data.Pulls, func(pull *Pull) bool { return pull.Fork && pull.Head == commit })
	if status.Ref == "" && isOnNoBranch {
		return http.StatusNotFound
	}
	status.Ref = cmp.Or(status.Ref, "any-branch-with-the-commit")
	isKnown := slices.Contains([]string{"pending", "running", "success", "failed", "canceled", "skipped"}, status.State)
	hasBadURL := status.URL != nil && (*status.URL == "" || len(*status.URL) > gitLabMaxURL)
	staysPending := status.State == "pending" && before.State == "pending" && status.Ref == before.Ref
	if !isKnown || hasBadURL || staysPending {
		return http.StatusBadRequest
	}
	return 0
}
