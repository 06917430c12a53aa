package auth

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v3"
	"golang.org/x/crypto/bcrypt"

	"tfstate/internal/auth/acl"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

const maxUserName = 128

var bcryptHash = lazyregexp.New(`^\$2[aby]\$[0-9]{2}\$`)

// readUsers parses a basic-auth file. Its errors never quote a password.
// It walks the YAML itself, so that passwords such as 007 and true stay as they are typed.
func readUsers(path string) (map[string]*basicUser, error) {
	text, err := textfile.ReadUTF8("basic-auth file", path)
	if err != nil {
		return nil, err
	}
	users := map[string]*basicUser{}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return users, nil
		}
		if err != nil {
			return nil, invalidBasicFile(path, textfile.YAMLLine(text, err), "not valid YAML")
		}
		root := doc.Content[0]
		if root.Kind != yaml.MappingNode && root.ShortTag() != "!!null" {
			return nil, invalidBasicFile(path, root.Line, "expected `user: password` lines")
		}
		for pair := range slices.Chunk(root.Content, 2) {
			key, value := pair[0], pair[1]
			if err := addUser(users, key.Value, value); err != nil {
				return nil, invalidBasicFile(path, key.Line, err.Error())
			}
		}
	}
}

func invalidBasicFile(path string, line int, mistake string) error {
	return problem.New(problem.Invalid, "%s:%d: %s", path, line, mistake).
		Hint("write `user: password`, with quotes if it begins with a sign, or `user: {password: …, grants: [\"read:*\"]}`")
}

func addUser(users map[string]*basicUser, name string, node *yaml.Node) error {
	if name == "" || len(name) > maxUserName || strings.Contains(name, ":") || strings.ContainsFunc(name, unicode.IsControl) {
		return errors.New("a user's name has from 1 to 128 bytes, and no colon")
	}
	if users[name] != nil {
		return errors.New("this user is there twice")
	}
	user, err := parseUser(resolveAlias(node))
	if err != nil {
		return err
	}
	users[name] = user
	return nil
}

// parseUser takes a password, or a mapping with a password and grants.
func parseUser(node *yaml.Node) (*basicUser, error) {
	password := node
	grants := []acl.Grant{{Right: acl.Write, Pattern: "*"}}
	if node.Kind == yaml.MappingNode {
		password = &yaml.Node{}
		for pair := range slices.Chunk(node.Content, 2) {
			key, value := pair[0], resolveAlias(pair[1])
			var err error
			switch strings.ToLower(key.Value) {
			case "password":
				password = value
			case "grants":
				grants, err = parseUserGrants(value)
			default:
				err = errors.New("a user has only a password and grants")
			}
			if err != nil {
				return nil, err
			}
		}
	}
	if err := checkPassword(password); err != nil {
		return nil, err
	}
	return &basicUser{password: password.Value, grants: grants, queues: newPasswordQueues(time.Now)}, nil
}

func parseUserGrants(node *yaml.Node) ([]acl.Grant, error) {
	var texts []string
	if err := node.Decode(&texts); err != nil {
		return nil, errors.New("grants takes a list")
	}
	return parseGrants(texts)
}

func checkPassword(node *yaml.Node) error {
	if bcryptHash().MatchString(node.Value) {
		if _, err := bcrypt.Cost([]byte(node.Value)); err != nil {
			return errors.New("the bcrypt hash is cut off")
		}
	}
	// YAML takes the first word of an unquoted password that begins with ! for a tag.
	isTagged := node.Style&yaml.TaggedStyle != 0 && node.Tag != "!!str"
	if node.Kind != yaml.ScalarNode || node.Value == "" || isTagged {
		return errors.New("the password is empty, or not plain text")
	}
	return nil
}

func resolveAlias(node *yaml.Node) *yaml.Node { return cmp.Or(node.Alias, node) }
