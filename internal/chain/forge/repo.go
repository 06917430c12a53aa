package forge

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"tfstate/internal/problem"
	"tfstate/internal/terraform/source/git"
)

// The kinds of forge.
const (
	Gitea   = "gitea"
	Forgejo = "forgejo"
	GitHub  = "github"
	GitLab  = "gitlab"
)

// Repo is a repository on a forge.
type Repo struct {
	Kind string
	// URL is that of the forge's start page, with no slash at its end. For GitHub at ghe.com, it is that of the API.
	URL string
	// Path is OWNER/NAME. On GitLab, there may be further groups in between.
	Path string
}

// Locate finds the repository that git reaches at cloneURL. If forgeURL is empty, it is guessed.
func Locate(kind, forgeURL, cloneURL string) (Repo, error) {
	clone, err := git.ParseURL(cloneURL)
	if err != nil {
		return Repo{}, err
	}
	repo := Repo{Kind: kind, URL: strings.TrimRight(forgeURL, "/"), Path: strings.TrimSuffix(strings.Trim(clone.Path, "/"), ".git")}
	// A forge may be served under a path. Only GitLab has longer names than OWNER/NAME, so there that cannot be guessed.
	var under string
	if kind != GitLab {
		under = path.Dir(path.Dir(repo.Path))
	}
	if repo.URL == "" {
		repo.URL = guessURL(clone, under)
	}
	unknown := problem.New(problem.Invalid, "the forge's address is not known").Hint("give pullRequests a url, such as https://git.example.com")
	base, err := url.Parse(repo.URL)
	if err != nil || base.Host == "" || base.User != nil || (base.Scheme != "https" && base.Scheme != "http") {
		return Repo{}, unknown
	}
	if forgeURL == "" && base.Hostname() != clone.Hostname() {
		return Repo{}, unknown
	}
	if !git.SafeForLogins(base) {
		return Repo{}, problem.New(problem.Invalid, "the forge's token is not sent over plain http://").Hint("give pullRequests an https:// url")
	}
	if kind == GitHub && strings.HasSuffix(base.Host, ".ghe.com") {
		repo.URL = "https://api." + strings.TrimPrefix(base.Host, "api.")
	}
	if kind == GitLab && clone.Scheme != "ssh" {
		under = strings.Trim(base.Path, "/")
	}
	repo.Path = strings.TrimPrefix(repo.Path, under+"/")
	if !strings.Contains(repo.Path, "/") {
		return Repo{}, problem.New(problem.Invalid, "the repository's URL does not end in OWNER/NAME, so it cannot be found on the forge")
	}
	return repo, nil
}

func guessURL(clone *url.URL, under string) string {
	switch clone.Scheme {
	case "ssh":
		return "https://" + strings.TrimSuffix(clone.Host, ":"+clone.Port()) // An IPv6 address keeps its brackets.
	case "file":
		return ""
	}
	guess := url.URL{Scheme: clone.Scheme, Host: clone.Host, Path: path.Join("/", under)}
	return strings.TrimRight(guess.String(), "/")
}

func (r Repo) ownerAndName() (owner, name string) {
	owner, name, _ = strings.Cut(r.Path, "/")
	return owner, name
}

// HeadRef names the ref at which the repository itself has the newest commit of a pull request.
func (r Repo) HeadRef(number int64) string {
	if r.Kind == GitLab {
		return fmt.Sprintf("refs/merge-requests/%d/head", number)
	}
	return fmt.Sprintf("refs/pull/%d/head", number)
}
