package git

import (
	"net"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

const urlForms = "write https://HOST/PATH, ssh://USER@HOST/PATH, USER@HOST:PATH or file:///PATH"

var (
	hasScheme    = lazyregexp.New(`^[A-Za-z][A-Za-z0-9+.-]*://`)
	scpLike      = lazyregexp.New(`^(?:([^@/:\s]+)@)?([\w.-]+|\[[0-9A-Fa-f:.]+\]):([^:\\].*)$`)
	windowsDrive = lazyregexp.New(`^[A-Za-z]:[/\\]`)
)

// shortestToken is the length of the shortest token that a forge is known to issue.
const shortestToken = 20

// CheckURL returns an error unless rawURL can name a repository.
// The error never repeats the URL, which may hold a credential.
func CheckURL(rawURL string) error {
	_, err := ParseURL(rawURL)
	return err
}

// IsFileURL reports whether rawURL names a repository on this machine.
func IsFileURL(rawURL string) bool { return strings.HasPrefix(strings.ToLower(rawURL), "file:") }

// ParseURL parses and checks a repository's URL.
func ParseURL(raw string) (*url.URL, error) {
	parsed, err := splitURL(raw)
	if err != nil {
		return nil, err
	}
	if err := checkParts(parsed); err != nil {
		return nil, err
	}
	return parsed, nil
}

func splitURL(raw string) (*url.URL, error) {
	switch {
	case raw == "":
		return nil, badURL("is empty", urlForms)
	case strings.ContainsFunc(raw, unicode.IsControl):
		return nil, badURL("holds a control character", urlForms)
	case strings.HasPrefix(raw, "-"):
		return nil, badURL("starts with a dash", urlForms)
	case strings.HasPrefix(raw, "git::"):
		return nil, badURL("starts with git::", "leave that out, and give the folder as path and the version as ref")
	case hasScheme().MatchString(raw):
		parsed, err := url.Parse(raw)
		if err != nil {
			return nil, badURL("is not well formed", urlForms)
		}
		return parsed, nil
	case IsFileURL(raw):
		return nil, badURL("is not well formed", urlForms)
	case scpLike().MatchString(raw) && !windowsDrive().MatchString(raw):
		return splitSCPLike(raw)
	case strings.Contains(raw, "::"):
		return nil, badURL("names a remote helper", urlForms)
	}
	return nil, badURL("has no scheme",
		"for a repository on this machine write file:///ABSOLUTE/PATH; for one elsewhere, https://HOST/PATH")
}

// splitSCPLike turns [USER@]HOST:PATH into an ssh URL, whose path may be relative.
func splitSCPLike(raw string) (*url.URL, error) {
	match := scpLike().FindStringSubmatch(raw)
	user, host, path := match[1], match[2], match[3]
	if user != "" {
		return &url.URL{Scheme: "ssh", User: url.User(user), Host: host, Path: path}, nil
	}
	if strings.Contains(path, "@") { // It was USER:PASSWORD@HOST:PATH.
		return nil, credentialInURL()
	}
	return &url.URL{Scheme: "ssh", Host: host, Path: path}, nil
}

func checkParts(u *url.URL) error {
	_, hasPassword := u.User.Password()
	user := u.User.Username()
	// A token may stand where the user's name does. A short name is not one. Nor is a mail address, or a name that
	// the path repeats, as in the URLs that Azure DevOps and Bitbucket offer.
	isName := len(user) < shortestToken || strings.Contains(user, "@") || slices.Contains(strings.Split(u.Path, "/"), user)
	mayBeToken := u.Scheme != "ssh" && !isName
	isThisMachine := u.Host == "" || u.Host == "localhost"
	switch {
	case !slices.Contains([]string{"https", "http", "ssh", "file"}, u.Scheme):
		return badURL("has the scheme "+u.Scheme+"://, which is not supported", urlForms)
	case hasPassword || mayBeToken:
		return credentialInURL()
	case u.RawQuery != "" || u.ForceQuery || u.Fragment != "":
		return badURL("has a ? or # part", "give the version as ref, and a token as a stored secret")
	case strings.ContainsFunc(user+u.Path, unicode.IsControl):
		return badURL("holds a control character", urlForms)
	case strings.HasPrefix(u.Host, "-") || strings.HasPrefix(user, "-") || strings.HasPrefix(u.Path, "-"):
		return badURL("has a part that starts with a dash", urlForms)
	case u.Scheme == "file" && (!isThisMachine || u.Path == ""):
		return badURL("is not an absolute path", "write file:///ABSOLUTE/PATH, with three slashes")
	case u.Scheme != "file" && u.Hostname() == "":
		return badURL("has no host", urlForms)
	case u.Scheme == "ssh" && u.Path == "":
		return badURL("has no path", urlForms)
	}
	return nil
}

func badURL(why, hint string) error {
	return problem.New(problem.Invalid, "the repository's URL %s", why).Hint("%s", hint)
}

func credentialInURL() error {
	return badURL("holds a password or token, or a name that may be one",
		"remove what stands before the @; keep the token in a stored secret, or set "+tokenVariable)
}

// SafeForLogins reports whether what is sent to u is encrypted, or stays on this machine.
func SafeForLogins(u *url.URL) bool {
	return u.Scheme != "http" || u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
}
