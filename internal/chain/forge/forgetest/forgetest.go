// Package forgetest stands in for the APIs of GitHub Enterprise Server and GitLab, as their documents describe them.
// It has one repository, acme/infra.
package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"tfstate/internal/chain/forge"
)

const (
	// Token is that of the user BotID.
	Token = "planted-forge-token"
	// BotID is the user that writes the comments.
	BotID = 7
	// maxPage is lower than the real ones, so that paging shows with little data.
	maxPage = 20
)

// Pull is a pull request. Its number is its place in Data.Pulls, counted from 1.
type Pull struct {
	Head, Base           string
	Fork, Closed, Merged bool
	// Merge is the result of merging it. It is empty if there are conflicts.
	Merge    string
	Files    []string
	Comments []Comment
	// DiffPending is set while GitLab has not made the diff. DiffTooLong is set if the last file has more lines than the forge takes.
	DiffPending, DiffTooLong bool
	// Pipeline is the one that GitLab shows for it.
	Pipeline *Pipeline
}

// Pipeline is one of GitLab's. Project is 1 for the repository, and 2 for a fork.
type Pipeline struct {
	Project int    `json:"project_id"`
	Commit  string `json:"sha"`
	Ref     string `json:"ref"`
}

// Comment is one on a pull request.
type Comment struct {
	ID, Author int64
	Body       string
}

// Data is all that the forge has.
type Data struct {
	Pulls []*Pull
	// Statuses has the newest of each context, by "COMMIT CONTEXT".
	Statuses map[string]Status
	// RefusedCommits has the HTTP status that any status of a commit is refused with.
	RefusedCommits map[string]int
	// Requests counts those to the API, by "METHOD PATH".
	Requests map[string]int
	// LimitedUntil is when the rate limit is reset. Failure, if set, is the status of every answer.
	LimitedUntil time.Time
	Failure      int
	// SecondaryLimit makes GitHub refuse every request as part of a burst, with no header that says so.
	SecondaryLimit bool
	// AfterComment, if set, is called once a comment has been stored, before the request is answered.
	AfterComment func()
	// Instead, if set, answers every request to the API.
	Instead http.HandlerFunc
}

// Forge is a running stand-in.
type Forge struct {
	Kind, URL string

	mu     sync.Mutex
	data   Data
	lastID int64
}

// Start serves the API until the test ends. Git, if not nil, serves the repository as /repo.
func Start(tb testing.TB, kind string, git http.Handler) *Forge {
	f := &Forge{Kind: kind, data: Data{Statuses: map[string]Status{}, Requests: map[string]int{}}}
	api := f.gitHubRoutes()
	if kind == forge.GitLab {
		api = f.gitLabRoutes()
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rest, isGit := strings.CutPrefix(r.URL.Path, "/acme/infra.git")
		if isGit {
			r.URL.Path = "/repo" + rest
			git.ServeHTTP(w, r)
			return
		}
		f.With(func(*Data) { f.serveAPI(w, r, api) })
	}))
	tb.Cleanup(server.Close)
	f.URL = server.URL
	return f
}

// CloneURL is where git reaches the repository.
func (f *Forge) CloneURL() string { return f.URL + "/acme/infra.git" }

// With calls use while no request is being answered.
func (f *Forge) With(use func(*Data)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	use(&f.data)
}

func (f *Forge) serveAPI(w http.ResponseWriter, r *http.Request, api http.Handler) {
	f.data.Requests[r.Method+" "+r.URL.Path]++
	reset := strconv.FormatInt(f.data.LimitedUntil.Unix()+1, 10)
	isLimited := time.Now().Before(f.data.LimitedUntil)
	switch {
	case f.data.Instead != nil:
		f.data.Instead(w, r)
	case f.data.Failure != 0:
		w.Header().Set("Location", "/elsewhere")
		refuse(w, f.data.Failure, "the request had the token "+Token)
	case r.Header.Get("Authorization") != "Bearer "+Token && r.Header.Get("Private-Token") != Token:
		refuse(w, http.StatusUnauthorized, "Bad credentials")
	case f.data.SecondaryLimit:
		w.Header().Set("X-RateLimit-Remaining", "4290")
		w.Header().Set("X-RateLimit-Reset", reset)
		reply(w, http.StatusForbidden, struct {
			Page string `json:"documentation_url"`
		}{"https://docs.github.com/rest/overview/rate-limits-for-the-rest-api#about-secondary-rate-limits"})
	case isLimited && f.Kind == forge.GitHub:
		w.Header().Set("X-RateLimit-Remaining", "0")
		w.Header().Set("X-RateLimit-Reset", reset)
		refuse(w, http.StatusForbidden, "API rate limit exceeded")
	case isLimited:
		w.Header().Set("RateLimit-Remaining", "0")
		w.Header().Set("RateLimit-Reset", reset)
		w.Header().Set("Retry-After", strconv.Itoa(int(time.Until(f.data.LimitedUntil).Seconds())+1))
		refuse(w, http.StatusTooManyRequests, "Retry later")
	default:
		api.ServeHTTP(w, r)
	}
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, struct {
		Message string `json:"message"`
	}{message})
}

// replyPage sends the page that was asked for. GitHub names the next one in Link, and GitLab in X-Next-Page.
func replyPage[T any](f *Forge, w http.ResponseWriter, r *http.Request, all []T) {
	query := r.URL.Query()
	page, _ := strconv.Atoi(query.Get("page"))
	page = max(page, 1)
	switch {
	case page*maxPage >= len(all):
	case f.Kind == forge.GitHub:
		query.Set("page", strconv.Itoa(page+1))
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?%s>; rel="next"`, f.URL, r.URL.Path, query.Encode()))
	default:
		w.Header().Set("X-Next-Page", strconv.Itoa(page+1))
	}
	reply(w, http.StatusOK, append([]T{}, all[min((page-1)*maxPage, len(all)):min(page*maxPage, len(all))]...))
}

// onPull wraps the handler of a route that has {number} in it.
func (f *Forge) onPull(handle func(http.ResponseWriter, *http.Request, int, *Pull)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, _ := strconv.Atoi(r.PathValue("number"))
		if number < 1 || number > len(f.data.Pulls) {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		handle(w, r, number, f.data.Pulls[number-1])
	}
}

// listOpen sends the open pull requests, each in the form that convert gives it.
func listOpen[T any](f *Forge, w http.ResponseWriter, r *http.Request, convert func(int, *Pull) T) {
	var open []T
	for i, pull := range slices.Backward(f.data.Pulls) {
		if !pull.Closed && !pull.Merged {
			open = append(open, convert(i+1, pull))
		}
	}
	replyPage(f, w, r, open)
}

// withID is any object of which only the ID matters.
type withID struct {
	ID int64 `json:"id"`
}

// readComment answers the request itself if the comment has more than limit characters.
func readComment(w http.ResponseWriter, r *http.Request, limit int) (body string, ok bool) {
	var sent struct {
		Body string `json:"body"`
	}
	if json.NewDecoder(r.Body).Decode(&sent) != nil || sent.Body == "" || len([]rune(sent.Body)) > limit {
		refuse(w, http.StatusUnprocessableEntity, "Body is missing, or too long")
		return "", false
	}
	return sent.Body, true
}

func (f *Forge) addComment(limit int) http.HandlerFunc {
	return f.onPull(func(w http.ResponseWriter, r *http.Request, _ int, pull *Pull) {
		body, ok := readComment(w, r, limit)
		if !ok {
			return
		}
		f.lastID++
		pull.Comments = append(pull.Comments, Comment{ID: f.lastID, Author: BotID, Body: body})
		if f.data.AfterComment != nil {
			f.data.AfterComment()
		}
		reply(w, http.StatusCreated, withID{f.lastID})
	})
}

// changeComment edits or deletes the one that the route has as {id}.
func (f *Forge) changeComment(limit int) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		for _, pull := range f.data.Pulls {
			i := slices.IndexFunc(pull.Comments, func(c Comment) bool { return strconv.FormatInt(c.ID, 10) == r.PathValue("id") })
			switch {
			case i < 0:
				continue
			case r.Method == http.MethodDelete:
				pull.Comments = slices.Delete(pull.Comments, i, i+1)
				w.WriteHeader(http.StatusNoContent)
			default:
				if body, ok := readComment(w, r, limit); ok {
					pull.Comments[i].Body = body
					reply(w, http.StatusOK, withID{pull.Comments[i].ID})
				}
			}
			return
		}
		refuse(w, http.StatusNotFound, "Not Found")
	}
}

// Status is a commit status, as it was sent.
type Status struct {
	State       string  `json:"state"`
	Context     string  `json:"context"`
	Description string  `json:"description"`
	URL         *string `json:"target_url"`
	// Ref is that of its pipeline, on GitLab.
	Ref string `json:"ref"`
}

// setStatus stores a status unless check returns the HTTP status of a refusal. Check also gets the one that its context has had so far.
func (f *Forge) setStatus(check func(commit string, status *Status, before Status) (refusal int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var status Status
		if err := json.NewDecoder(r.Body).Decode(&status); err != nil {
			refuse(w, http.StatusBadRequest, err.Error())
			return
		}
		commit := r.PathValue("commit")
		key := commit + " " + status.Context
		refusal := cmp.Or(f.data.RefusedCommits[commit], check(commit, &status, f.data.Statuses[key]))
		if refusal != 0 {
			refuse(w, refusal, http.StatusText(refusal))
			return
		}
		f.data.Statuses[key] = status
		reply(w, http.StatusCreated, withID{1})
	}
}
