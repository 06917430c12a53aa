package nesting

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/stretchr/testify/require"
)

// treeDepth is a walker that notes how deep it has been.
type treeDepth struct{ now, deepest int }

func (d *treeDepth) Enter(hclsyntax.Node) hcl.Diagnostics {
	d.now++
	d.deepest = max(d.deepest, d.now)
	return nil
}

func (d *treeDepth) Exit(hclsyntax.Node) hcl.Diagnostics {
	d.now--
	return nil
}

// The pieces are repeated, so that a way to nest which is not counted stands out.
func FuzzNativeDepth(f *testing.F) {
	for _, seed := range [][4]string{
		{"a=", "[", "1", "]"}, {"a=", "f(1,", "1", ")"}, {"a=", "{b=", "1", "}"}, {"", "b {\n", "", "}\n"}, {"a=", `"${`, "1", `}"`},
		{"a=", "!", "b", ""}, {"a=", "b?c:", "d", ""}, {"a=", "", "1", "+1"}, {"a=", "", "b", "||c"}, {"a=", "", "b", "[*]"},
		{"a=", "", "b", "[c].d"}, {"a=", "(", "1", "/1/1/1/1/1/1)"}, {"a=", "[for k,v in b:", "1", "]"},
		{"a=", `"%{for b in c}${`, "1", `}%{endfor}"`},
	} {
		f.Add(seed[0], seed[1], seed[2], seed[3])
	}
	f.Fuzz(func(t *testing.T, start, opening, middle, closing string) {
		const repeats, nodesPerLevel, nodesAround = 40, 6, 10
		text := []byte(start + strings.Repeat(opening, repeats) + middle + strings.Repeat(closing, repeats))
		if len(text) > maxDepth {
			return
		}
		counted := nativeDepth(text)
		require.LessOrEqual(t, counted, len(text), "Check lets a short text pass unread")
		file, diags := hclsyntax.ParseConfig(text, "", hcl.InitialPos)
		if diags.HasErrors() {
			return
		}
		var walked treeDepth
		require.Empty(t, hclsyntax.Walk(file.Body.(*hclsyntax.Body), &walked))
		require.LessOrEqual(t, walked.deepest, nodesPerLevel*counted+nodesAround, "%s", text)
	})
}

func FuzzJSONDepth(f *testing.F) {
	for _, seed := range []string{`{"a":"${","b":[[[1]]]}`, ` ["\\",["\"[["],{"}":{}}]`, `"[["`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if !json.Valid(text) {
			return
		}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		depth, deepest := 0, 0
		for token, err := decoder.Token(); err == nil; token, err = decoder.Token() {
			switch token {
			case json.Delim('{'), json.Delim('['):
				depth++
			case json.Delim('}'), json.Delim(']'):
				depth--
			}
			deepest = max(deepest, depth)
		}
		require.Equal(t, deepest, jsonDepth(text))
	})
}
