package source

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"tfstate/internal/host/lazyregexp"
)

// references are the relative paths in one configuration file.
type references struct {
	modules  []string  // the sources of local modules
	mentions []mention // any other text that looks like a path through ".."
}

// mention is a piece of text that may be a relative path, such as an argument of file() or of a shell command.
type mention struct {
	path string
	from origin
}

// origin is the folder that a path starts from.
type origin int

const (
	fromEither origin = iota // the text does not say which
	fromModule               // the module that holds the file
	fromRoot                 // the module that Terraform runs in
)

// maxLexed bounds memory, since tokens can take a hundred times their text. A
// larger file is searched as plain text.
const maxLexed = 4 << 20

// findReferences searches one configuration file. It finds what it can in a file that is not valid,
// and leaves it to Terraform to report the mistake.
func findReferences(name string, text []byte) references {
	var refs references
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	switch {
	case len(text) > maxLexed:
		refs.scanText(string(text))
	case strings.HasSuffix(name, ".json"):
		var doc any
		_ = json.Unmarshal(text, &doc)
		refs.scanJSON(doc, nil)
	case bytes.Contains(text, []byte("./")), bytes.Contains(text, []byte("/..")), bytes.Contains(text, []byte(`.\`)):
		refs.scanHCL(text) // Lexing is slow, so it is skipped for a file without any relative path.
	}
	return refs
}

// scanHCL finds the sources of module blocks among the tokens, and searches the rest of the file as text.
func (r *references) scanHCL(text []byte) {
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	// Comments and module sources are blanked out in this copy, so that scanText does not find paths in them.
	code := bytes.Clone(text)
	tokens = slices.DeleteFunc(tokens, func(t hclsyntax.Token) bool {
		if t.Type == hclsyntax.TokenComment {
			clear(code[t.Range.Start.Byte:t.Range.End.Byte])
		}
		return t.Type == hclsyntax.TokenComment
	})

	depth := 0
	inModule := false
	for i, token := range tokens {
		switch {
		case token.Type == hclsyntax.TokenOBrace:
			depth++
		case token.Type == hclsyntax.TokenCBrace:
			depth--
			inModule = inModule && depth > 0
		case token.Type != hclsyntax.TokenIdent:
		case depth == 0 && string(token.Bytes) == "module":
			inModule = inModule || startsLine(tokens, i)
		case depth == 1 && inModule && string(token.Bytes) == "source" && assignsString(tokens[i+1:]):
			literal := tokens[i+3]
			source := strings.ReplaceAll(string(literal.Bytes), `\\`, "/")
			if isLocalSource(source) {
				r.modules = append(r.modules, source)
				clear(code[literal.Range.Start.Byte:literal.Range.End.Byte])
			}
		}
	}
	r.scanText(string(code))
}

// startsLine tells the type of a block from the unquoted label of another, as in `resource module x {`.
func startsLine(tokens hclsyntax.Tokens, i int) bool {
	if i == 0 {
		return true
	}
	previous := tokens[i-1]
	return previous.Type == hclsyntax.TokenNewline || previous.Range.End.Line < tokens[i].Range.Start.Line
}

// assignsString reports whether the tokens begin with = and a string without interpolation.
func assignsString(tokens hclsyntax.Tokens) bool {
	want := []hclsyntax.TokenType{hclsyntax.TokenEqual, hclsyntax.TokenOQuote, hclsyntax.TokenQuotedLit, hclsyntax.TokenCQuote}
	return len(tokens) >= len(want) &&
		slices.EqualFunc(tokens[:len(want)], want, func(t hclsyntax.Token, w hclsyntax.TokenType) bool { return t.Type == w })
}

// scanJSON searches a value of a .tf.json file. The keys are those that lead to it from the top.
func (r *references) scanJSON(value any, keys []string) {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if key != "//" { // This key holds a comment.
				r.scanJSON(v[key], append(keys, key))
			}
		}
	case []any:
		for _, item := range v {
			r.scanJSON(item, keys)
		}
	case string:
		isSource := len(keys) == 3 && keys[0] == "module" && keys[2] == "source"
		source := toSlashes(v)
		if isSource && isLocalSource(source) {
			r.modules = append(r.modules, source)
		} else {
			r.scanText(v)
		}
	}
}

func isLocalSource(source string) bool {
	return strings.HasPrefix(source, "./") || strings.HasPrefix(source, "../")
}

var (
	// word matches up to the next character that ends a path in HCL or in a shell command.
	word = lazyregexp.New("[^\\s\\x00\"'`$%{}()\\[\\]<>|;&,=:\\\\*?]+")
	// restOfString matches from the end of a word to the closing quote, since a path may hold spaces.
	restOfString = lazyregexp.New("^[^\\n\\x00\"'`$%{\\\\*?]{1,255}")
)

// scanText finds the words that look like a path through "..".
func (r *references) scanText(text string) {
	for _, span := range word().FindAllStringIndex(text, -1) {
		before := text[:span[0]]
		candidate := text[span[0]:span[1]]
		after := text[span[1]:]
		if !strings.Contains(candidate, "/") || !strings.Contains("/"+candidate+"/", "/../") {
			continue
		}
		from := fromEither
		switch {
		case endsIn(before, "$%"): // $DIR/../x or format("%s/../x", ...)
			_, candidate, _ = strings.Cut(candidate, "/")
		case candidate[0] != '/': // a plain relative path
		case strings.HasSuffix(before, "path.module}"):
			from = fromModule
		case strings.HasSuffix(before, "path.root}"), strings.HasSuffix(before, "path.cwd}"):
			from = fromRoot
		case !endsIn(before, `})`) && !strings.HasPrefix(candidate, "/.."):
			continue // an absolute path or a URL
		}
		r.addMention(candidate, after, from)
		if rest := restOfString().FindString(after); rest != "" {
			r.addMention(candidate+rest, after[len(rest):], from)
		}
	}
}

// addMention records a path. If an interpolation or a wildcard follows it, the file's name is not known,
// so it records the whole folder.
func (r *references) addMention(candidate, after string, from origin) {
	if after != "" && strings.ContainsRune("$%{[*?", rune(after[0])) {
		candidate = candidate[:strings.LastIndexByte(candidate, '/')+1]
	}
	r.mentions = append(r.mentions, mention{path: strings.TrimPrefix(candidate, "/"), from: from})
}

func endsIn(s, chars string) bool {
	return s != "" && strings.IndexByte(chars, s[len(s)-1]) >= 0
}
