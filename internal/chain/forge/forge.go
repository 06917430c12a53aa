// Package forge talks to the API of Gitea, Forgejo, GitHub and GitLab about one repository.
//
// Begin with [Client]. It does the paging and all else that the forges share. Each forge has a driver, in a file of its name.
// Every request goes through transport.go, which words the failures.
package forge

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"
)

const (
	// MaxComment is below GitHub's limit of 65,536 characters, which is the lowest.
	MaxComment = 60_000
	// MaxPulls is how many open pull requests are listed.
	MaxPulls = 500
	// maxNames counts two names for each file. It must stay below the 3,000 files at which GitHub's list ends without a word.
	maxNames    = 3000
	maxComments = 5000
	// pageSize is the most that a stock Gitea sends.
	pageSize       = 50
	requestTimeout = 30 * time.Second
)

// Pull is a pull request, or a merge request.
type Pull struct {
	Number int64
	URL    string
	// Head is its newest commit, and Base the name of the branch that it is to be merged into.
	Head, Base string
	// Fork is set unless Head is on a branch of the repository itself.
	Fork         bool
	Open, Merged bool
	// MergedAs is the commit that the merge has put on Base, if the forge says so.
	MergedAs string
}

// State is that of a commit status.
type State string

// The states, from the best to the worst.
const (
	Success State = "success"
	Pending State = "pending"
	Failure State = "failure"
)

// Status is a commit status.
type Status struct {
	State State
	// Context names the check. A newer status with the same one replaces the older.
	Context, Description, URL string
}

// Commit is what a status is set on. GitLab keeps statuses in pipelines, so it must also know whose commit that is.
type Commit struct {
	ID string
	// Pull is the pull request that has it as its head. If that is 0, the commit is on Branch.
	Pull   int64
	Branch string
}

// errFilesUnknown is a driver's answer if the forge has no list of a pull request's files, or only a part of it.
var errFilesUnknown = errors.New("the forge does not list all files")

type comment struct {
	id, author int64
	body       string
}

// driver is what differs between forges. A method that takes a page also returns the next, or 0 after the last.
type driver interface {
	// openPulls lists those that were changed last first.
	openPulls(ctx context.Context, page int) ([]Pull, int, error)
	pull(ctx context.Context, number int64) (Pull, error)
	// mergeResult returns a ref or a commit that has the result of merging an open pull request, or "".
	mergeResult(ctx context.Context, number int64) (string, error)
	// files has both names of a file that was renamed. It may fail with errFilesUnknown.
	files(ctx context.Context, number int64, page int) ([]string, int, error)
	ownUser(ctx context.Context) (int64, error)
	comments(ctx context.Context, number int64, page int) ([]comment, int, error)
	addComment(ctx context.Context, number int64, body string) error
	editComment(ctx context.Context, number, id int64, body string) error
	deleteComment(ctx context.Context, number, id int64) error
	setStatus(ctx context.Context, commit Commit, status Status) error
}

// Client is for one goroutine.
type Client struct {
	driver driver
	// user is the ID of the token's user, or 0 until that is needed.
	user int64
}

// New makes no request.
func New(repo Repo, token string) (*Client, error) {
	httpClient := &http.Client{Transport: transport{}, Timeout: requestTimeout}
	token = strings.TrimSpace(token)
	var client Client
	var err error
	switch repo.Kind {
	case GitHub:
		client.driver, err = newGitHub(repo, token, httpClient)
	case GitLab:
		client.driver, err = newGitLab(repo, token, httpClient)
	default:
		client.driver, err = newGitea(repo, token, httpClient)
	}
	return &client, err
}

// collect reads pages until it has limit items. It reports whether those are all that there are.
func collect[T any](limit int, read func(page int) ([]T, int, error)) (all []T, complete bool, err error) {
	for page := 1; len(all) < limit; {
		items, next, err := read(page)
		if err != nil {
			return nil, false, plain(err)
		}
		all = append(all, items...)
		if next <= page || len(items) == 0 {
			return all, len(all) < limit, nil
		}
		page = next
	}
	return all, false, nil
}

// present drops the nulls from a list. Gitea sends one for what it cannot load.
func present[T any](list []*T) []*T {
	return slices.DeleteFunc(list, func(item *T) bool { return item == nil })
}

// OpenPulls returns about MaxPulls at the most. Those that were changed last come first.
func (c *Client) OpenPulls(ctx context.Context) ([]Pull, error) {
	pulls, _, err := collect(MaxPulls, func(page int) ([]Pull, int, error) { return c.driver.openPulls(ctx, page) })
	return pulls, err
}

// Pull describes one, whether it is open or not.
func (c *Client) Pull(ctx context.Context, number int64) (Pull, error) {
	pull, err := c.driver.pull(ctx, number)
	return pull, plain(err)
}

// MergeResult returns a ref or a commit that has the result of merging an open pull request, or "" if the forge has none.
// That may be the result for an earlier head.
func (c *Client) MergeResult(ctx context.Context, number int64) (string, error) {
	ref, err := c.driver.mergeResult(ctx, number)
	return ref, plain(err)
}

// Files lists what a pull request changes. It returns nil if that is too much to list, or if the forge does not know it yet.
func (c *Client) Files(ctx context.Context, number int64) ([]string, error) {
	files, complete, err := collect(maxNames, func(page int) ([]string, int, error) { return c.driver.files(ctx, number, page) })
	if errors.Is(err, errFilesUnknown) {
		return nil, nil
	}
	if !complete {
		return nil, err
	}
	return slices.DeleteFunc(files, func(name string) bool { return name == "" }), nil
}

// KeepComment makes body the one comment of the token's user that begins with marker. Repeating it changes nothing.
func (c *Client) KeepComment(ctx context.Context, number int64, marker, body string) error {
	own, err := c.ownComments(ctx, number, marker)
	body = marker + "\n" + body
	switch {
	case err != nil:
		return err
	case len(own) == 0:
		return plain(c.driver.addComment(ctx, number, body))
	}
	// There is more than one if a former leader's request arrived late.
	for _, surplus := range own[1:] {
		if err := c.driver.deleteComment(ctx, number, surplus.id); err != nil {
			return plain(err)
		}
	}
	if strings.TrimSpace(own[0].body) == strings.TrimSpace(body) {
		return nil
	}
	return plain(c.driver.editComment(ctx, number, own[0].id, body))
}

// ownComments goes by the author too, since anyone can copy a marker.
func (c *Client) ownComments(ctx context.Context, number int64, marker string) (own []comment, err error) {
	if c.user == 0 {
		if c.user, err = c.driver.ownUser(ctx); err != nil {
			return nil, plain(err)
		}
	}
	_, _, err = collect(maxComments, func(page int) ([]struct{}, int, error) {
		comments, next, err := c.driver.comments(ctx, number, page)
		for _, one := range comments {
			if one.author == c.user && strings.HasPrefix(one.body, marker) {
				own = append(own, one)
			}
		}
		return make([]struct{}, len(comments)), next, err // the others are only counted
	})
	return own, err
}

// SetStatus sets a commit status.
func (c *Client) SetStatus(ctx context.Context, commit Commit, status Status) error {
	return plain(c.driver.setStatus(ctx, commit, status))
}
