package forgetest

import (
	"fmt"
	"net/http"
	"slices"
)

const (
	gitHubMaxComment     = 65536
	gitHubMaxDescription = 140
	gitHubMaxFiles       = 3000
)

type gitHubBranch struct {
	Ref  string `json:"ref"`
	SHA  string `json:"sha"`
	Repo withID `json:"repo"`
}

type gitHubPull struct {
	Number      int          `json:"number"`
	State       string       `json:"state"`
	URL         string       `json:"html_url"`
	Head        gitHubBranch `json:"head"`
	Base        gitHubBranch `json:"base"`
	Merged      bool         `json:"merged"`
	Mergeable   bool         `json:"mergeable"`
	MergeCommit string       `json:"merge_commit_sha"`
}

type gitHubFile struct {
	Name string `json:"filename"`
}

type gitHubComment struct {
	ID   int64  `json:"id"`
	User withID `json:"user"`
	Body string `json:"body"`
}

func (f *Forge) gitHubPull(number int, pull *Pull) gitHubPull {
	out := gitHubPull{
		Number: number, State: "open", URL: fmt.Sprintf("%s/acme/infra/pull/%d", f.URL, number),
		Head: gitHubBranch{Ref: "topic", SHA: pull.Head, Repo: withID{1}}, Base: gitHubBranch{Ref: pull.Base, Repo: withID{1}},
		Merged: pull.Merged, Mergeable: pull.Merge != "", MergeCommit: pull.Merge,
	}
	if pull.Closed || pull.Merged {
		out.State = "closed"
	}
	if pull.Fork {
		out.Head.Repo = withID{2}
	}
	return out
}

func (f *Forge) gitHubRoutes() http.Handler {
	const repo = " /api/v3/repos/acme/infra"
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v3/user", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, withID{BotID}) })
	mux.HandleFunc("GET"+repo+"/pulls", func(w http.ResponseWriter, r *http.Request) { listOpen(f, w, r, f.gitHubPull) })
	mux.HandleFunc("GET"+repo+"/pulls/{number}", f.onPull(func(w http.ResponseWriter, _ *http.Request, number int, pull *Pull) {
		reply(w, http.StatusOK, f.gitHubPull(number, pull))
	}))
	mux.HandleFunc("GET"+repo+"/pulls/{number}/files", f.onPull(func(w http.ResponseWriter, r *http.Request, _ int, pull *Pull) {
		if pull.DiffTooLong {
			refuse(w, http.StatusUnprocessableEntity, "The diff takes too long to generate")
			return
		}
		var files []gitHubFile
		for _, name := range pull.Files[:min(len(pull.Files), gitHubMaxFiles)] {
			files = append(files, gitHubFile{name})
		}
		replyPage(f, w, r, files)
	}))
	mux.HandleFunc("GET"+repo+"/issues/{number}/comments", f.onPull(func(w http.ResponseWriter, r *http.Request, _ int, pull *Pull) {
		var comments []gitHubComment
		for _, one := range pull.Comments {
			comments = append(comments, gitHubComment{ID: one.ID, User: withID{one.Author}, Body: one.Body})
		}
		replyPage(f, w, r, comments)
	}))
	mux.HandleFunc("POST"+repo+"/issues/{number}/comments", f.addComment(gitHubMaxComment))
	mux.HandleFunc("PATCH"+repo+"/issues/comments/{id}", f.changeComment(gitHubMaxComment))
	mux.HandleFunc("DELETE"+repo+"/issues/comments/{id}", f.changeComment(gitHubMaxComment))
	mux.HandleFunc("POST"+repo+"/statuses/{commit}", f.setStatus(func(_ string, status *Status, _ Status) int {
		isKnown := slices.Contains([]string{"error", "failure", "pending", "success"}, status.State)
		if !isKnown || len([]rune(status.Description)) > gitHubMaxDescription {
			return http.StatusUnprocessableEntity
		}
		return 0
	}))
	return mux
}
