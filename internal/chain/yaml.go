package chain

import (
	"bytes"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// Limits on a chain file. The last three count what its aliases expand to.
const (
	MaxFile    = 4 << 20
	MaxModules = 256
	maxChains  = 256

	maxValues   = 500_000
	maxExpanded = 32 << 20
	maxDepth    = 100
)

// kind is the shape of a Value. The numbers are part of Chain.Digest.
type kind int

const (
	kindNull kind = iota
	kindScalar
	kindList
	kindMapping
)

// Value is a piece of YAML as it is written, with aliases and merges expanded.
// A scalar is only text, until a variable gives it a type.
type Value struct {
	kind kind
	text string
	// quoted is set if the scalar was written so that it can only be a string.
	quoted bool
	items  []Value
	fields []Field
	line   int
}

// Field is one entry of a mapping.
type Field struct {
	Name  string `json:"Name"`
	Line  int    `json:"-"`
	Value Value  `json:"Value"`
}

func (v Value) isCollection() bool { return v.kind == kindList || v.kind == kindMapping }

// get returns the value of a mapping's key. For a key that is absent, that is null and has the mapping's line.
func (v Value) get(name string) Value {
	if field, ok := findField(v.fields, name); ok {
		return field.Value
	}
	return Value{line: v.line}
}

// with returns a copy of a mapping that has these entries, in place of any with the same names.
func (v Value) with(entries ...Field) Value {
	v = v.without(namesOf(entries)...)
	v.fields = append(v.fields, entries...)
	return v
}

// without returns a copy of a mapping that lacks the entries with these names.
func (v Value) without(names ...string) Value {
	unwanted := map[string]bool{}
	for _, name := range names {
		unwanted[name] = true
	}
	v.fields = slices.DeleteFunc(slices.Clone(v.fields), func(f Field) bool { return unwanted[f.Name] })
	return v
}

func namesOf(fields []Field) (names []string) {
	for _, field := range fields {
		names = append(names, field.Name)
	}
	return names
}

func findField(fields []Field, name string) (Field, bool) {
	for _, field := range fields {
		if field.Name == name {
			return field, true
		}
	}
	return Field{}, false
}

var syntaxErrorPrefix = lazyregexp.New(`^yaml: (line \d+: )?`)

// documents returns the file's documents, without the empty ones. It returns none if the file is not YAML or is too large.
func documents(text []byte, report *Report) []Value {
	var docs []Value
	expansion := expander{report: report}
	stream := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var doc yaml.Node
		err := stream.Decode(&doc)
		if errors.Is(err, io.EOF) {
			return docs
		}
		if err != nil {
			reason := syntaxErrorPrefix().ReplaceAllString(err.Error(), "")
			report.Add(textfile.YAMLLine(text, err), mistake("not valid YAML: %.200s", reason).Hint("%s", textfile.YAMLHint(text)))
			return nil
		}
		for _, root := range doc.Content {
			value := expansion.expand(root, 0)
			if expansion.overLimit {
				report.Add(root.Line, problem.New(problem.TooLarge,
					"with its aliases expanded, the file has more than %d values, %d MiB or %d levels",
					maxValues, maxExpanded>>20, maxDepth))
				return nil
			}
			if value.kind != kindNull {
				docs = append(docs, value)
			}
		}
	}
}

// expander turns YAML nodes into Values. It counts what it makes, since a few aliases can stand for gigabytes.
type expander struct {
	report       *Report
	values, size int
	overLimit    bool
}

var standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq"}

func (e *expander) expand(node *yaml.Node, depth int) Value {
	e.values++
	e.size += len(node.Value)
	if e.values > maxValues || e.size > maxExpanded || depth > maxDepth {
		e.overLimit = true
	}
	if e.overLimit {
		return Value{}
	}
	tagged := node.Style&yaml.TaggedStyle != 0
	if tagged && !slices.Contains(standardTags, node.ShortTag()) {
		e.report.Add(node.Line, mistake("YAML tags are not supported").Hint("put a value that begins with ! in quotes"))
	}
	switch node.Kind {
	case yaml.AliasNode:
		return e.expand(node.Alias, depth+1)
	case yaml.SequenceNode:
		list := Value{kind: kindList, line: node.Line}
		for _, item := range node.Content {
			list.items = append(list.items, e.expand(item, depth+1))
		}
		return list
	case yaml.MappingNode:
		return Value{kind: kindMapping, fields: e.fields(node, depth), line: node.Line}
	}
	if node.ShortTag() == "!!null" {
		return Value{line: node.Line}
	}
	quoted := node.Style != 0 && node.ShortTag() == "!!str"
	return Value{kind: kindScalar, text: node.Value, quoted: quoted, line: node.Line}
}

// fields expands the entries of a mapping. Those that come from a merge key (<<) are last, and replace no other.
func (e *expander) fields(node *yaml.Node, depth int) []Field {
	var fields, merged []Field
	lineOf := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		keyNode := pair[0]
		key := e.expand(keyNode, depth+1)
		value := e.expand(pair[1], depth+1)
		if key.kind == kindNull {
			key.text = keyNode.Value // a key such as "null" is a word like any other
		}
		firstLine, repeated := lineOf[key.text]
		switch {
		case e.overLimit:
			return nil
		case keyNode.ShortTag() == "!!merge":
			// The value is one mapping, or a list of them.
			merged = append(merged, value.fields...)
			for _, item := range value.items {
				merged = append(merged, item.fields...)
			}
		case key.isCollection():
			e.report.Add(key.line, mistake("a key must be a plain word").Hint("put a value that begins with { or [ in quotes"))
		case repeated:
			e.report.Add(keyNode.Line, mistake("%.80q is already set on line %d", key.text, firstLine))
		default:
			lineOf[key.text] = keyNode.Line
			fields = append(fields, Field{Name: key.text, Line: keyNode.Line, Value: value})
		}
	}
	for _, field := range merged {
		if _, set := lineOf[field.Name]; !set {
			lineOf[field.Name] = field.Line
			fields = append(fields, field)
		}
	}
	return fields
}
