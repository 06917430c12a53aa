package config

import (
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"tfstate/internal/problem"
)

// maxText limits one value within a tree, in bytes.
const maxText = 1024

// Text is a value, with the file and line that it is on.
type Text struct{ Value, Where string }

// tree is a part of a setting that has parts.
type tree struct {
	*yaml.Node
	// source is the file or the variable that it is in.
	source string
}

// treeSetting is written as YAML, in a variable too.
func treeSetting[T any](key string, value *T, parse func(tree) (T, error)) setting {
	s := setting{key: key, shape: nested, setTree: intoTree(value, parse)}
	s.set = func(text string) error {
		var doc yaml.Node
		if err := yaml.Unmarshal([]byte(text), &doc); err != nil || len(doc.Content) == 0 {
			return problem.New(problem.Invalid, "it is not valid YAML")
		}
		return s.setTree(tree{doc.Content[0], s.variable()})
	}
	return s
}

func intoTree[T any](value *T, parse func(tree) (T, error)) func(tree) error {
	return func(t tree) (err error) {
		*value, err = parse(t)
		return err
	}
}

func (t tree) at(n *yaml.Node) tree { return tree{resolved(n), t.source} }
func (t tree) where() string        { return fmt.Sprintf("%s:%d", t.source, t.Line) }
func (t tree) null() bool           { return t.ShortTag() == "!!null" }

func (t tree) invalid(format string, args ...any) *problem.Error {
	return problem.New(problem.Invalid, "%s: %w", t.where(), fmt.Errorf(format, args...))
}

// spelled is the tree as text, by which a change is noticed. An empty one is "".
func (t tree) spelled() string {
	if t.null() || t.Kind == yaml.SequenceNode && len(t.Content) == 0 {
		return ""
	}
	text, err := yaml.Marshal(t.Node)
	if err != nil {
		return t.where()
	}
	return string(text)
}

func (t tree) path(text string) (string, error) { return absolute(t.source, text), nil }

func (t tree) items(what string, most int) (items []tree, err error) {
	switch {
	case t.null():
	case t.Kind != yaml.SequenceNode:
		return nil, t.invalid("%s takes a list", what).Hint("begin each entry with a dash")
	case len(t.Content) > most:
		return nil, t.invalid("%s may have at most %d entries", what, most)
	}
	for _, n := range t.Content {
		items = append(items, t.at(n))
	}
	return items, nil
}

func (t tree) text(what string) (Text, error) {
	switch {
	case t.Kind != yaml.ScalarNode:
		return Text{}, t.invalid("%s takes plain values only", what).Hint("put quotes around a value that holds `: `, or begins with a sign")
	case t.null() || t.Value == "":
		return Text{}, t.invalid("%s is empty", what)
	case len(t.Value) > maxText:
		return Text{}, t.invalid("%s may have at most %d bytes", what, maxText)
	}
	return Text{t.Value, t.where()}, nil
}

// texts takes one value, or a list of them.
func (t tree) texts(what string, most int) (texts []Text, err error) {
	items := []tree{t}
	if t.Kind == yaml.SequenceNode {
		if items, err = t.items(what, most); err != nil {
			return nil, err
		}
	}
	for _, item := range items {
		text, err := item.text(what)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}

// field is a key that a mapping may have.
type field struct {
	key string
	set func(tree) error
}

func plain(key string, set func(string) error) field {
	return field{key, func(t tree) error {
		text, err := t.text(key)
		if err != nil {
			return err
		}
		if err := set(strings.TrimSpace(text.Value)); err != nil {
			return t.invalid("%s: %w", key, err)
		}
		return nil
	}}
}

// fields passes over keys without a value, as the rest of the file does.
func (t tree) fields(what string, fields []field) error {
	var keys, seen []string
	for _, f := range fields {
		keys = append(keys, f.key)
	}
	known := "its keys are " + strings.Join(keys, ", ")
	if t.Kind != yaml.MappingNode {
		return t.invalid("expected `key: value` lines in %s", what).Hint("%s", known)
	}
	for pair := range slices.Chunk(t.Content, 2) {
		key, value := strings.ToLower(pair[0].Value), t.at(pair[1])
		switch i := slices.Index(keys, key); {
		case i < 0:
			if meant := problem.Closest(key[:min(len(key), 80)], keys); meant != "" {
				known = "did you mean " + meant + "?"
			}
			return t.at(pair[0]).invalid("unknown key %.80q in %s", key, what).Hint("%s", known)
		case slices.Contains(seen, key):
			return t.at(pair[0]).invalid("%s has %s twice", what, key)
		case !value.null():
			if err := fields[i].set(value); err != nil {
				return err
			}
		}
		seen = append(seen, key)
	}
	return nil
}
