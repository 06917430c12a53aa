package console

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReadmeKeepsItsMarkupAndNothingElse(t *testing.T) {
	for source, want := range map[string]string{
		"# Net":                               "<h3>Net</h3>",
		"[docs](https://example.test/a?b&c)":  `<p><a href="https://example.test/a?b&amp;c">docs</a></p>`,
		"```hcl\n<b>\n```":                    "<pre><code class=\"language-hcl\">&lt;b&gt;\n</code></pre>",
		"<script>alert(1)</script>":           "<!-- raw HTML omitted -->",
		"a <img src=x onerror=alert(1)>":      "<p>a <!-- raw HTML omitted --></p>",
		"[*a* b](javascript:alert(1))":        "<p><em>a</em> b</p>",
		"[a](&#106;avascript:alert(1))":       "<p>a</p>",
		"<javascript:alert(1)>":               "<p>javascript:alert(1)</p>",
		"[a](/ui/logout) [b](//example.test)": "<p>a b</p>",
		"[![badge](/ui/audit/export)](./x)":   "<p>badge</p>",
	} {
		require.Equal(t, want, strings.TrimSpace(string(renderMarkdown(source))), source)
	}
	require.Contains(t, renderMarkdown("| a |\n|--:|\n| b |"), `<td align="right">b</td>`)
}

func TestMarkupThatWouldTakeLongIsShownAsText(t *testing.T) {
	for _, piece := range []string{"[a](", "> ", "*a_ ", "|a\n||||||||||||\n", "- ", "[a][b]"} {
		require.True(t, strings.HasPrefix(string(renderMarkdown(strings.Repeat(piece, 20_000))), "<pre>"), piece)
	}
	generated := "| Name | Type | Default |\n|---|---|---|\n" +
		strings.Repeat("| <a name=\"input_a_b\"></a> [public\\_subnet\\_ids](#input\\_a\\_b) | `list(string)` | `[]` |\n", 2000)
	require.Contains(t, renderMarkdown(generated), "<table>", "as terraform-docs writes it for a very large module")
}
