package console

import (
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/html"
)

// FuzzNextPage checks that a login never leads out of the console.
func FuzzNextPage(f *testing.F) {
	for _, asked := range []string{"/ui/state?name=a.b", "//other.invalid", `/ui/\away`, "/ui/../states/a", "/ui/%2e%2e/states/a", "/ui/\t/x"} {
		f.Add(asked)
	}
	base := &url.URL{Scheme: "https", Host: "own.invalid", Path: "/ui/login"}
	f.Fuzz(func(t *testing.T, asked string) {
		next, err := base.Parse(nextPage(asked))
		if err != nil {
			return
		}
		require.Equal(t, base.Host, next.Host)
		require.True(t, next.Path == "/" || strings.HasPrefix(next.Path, Prefix), next)
		require.NotContains(t, strings.Split(next.Path, "/"), "..", "browsers take %2e for a dot")
	})
}

// FuzzMarkdown reads the result as a browser does. It must load nothing, run nothing, and link only to the web.
func FuzzMarkdown(f *testing.F) {
	for _, source := range []string{
		"# a\n[b](https://c.invalid \"d\") ![e](f) <g@h.invalid> <i:j>", "| a |\n|:-:|\n| ~~b~~ |", "```a\"b\n<i>\n```\n3. <b onclick=x>", "[a]\n\n[a]: data:x",
	} {
		f.Add(source)
	}
	tags := strings.Fields("a blockquote br code del em h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul")
	f.Fuzz(func(t *testing.T, source string) {
		tokens := html.NewTokenizer(strings.NewReader(string(renderMarkdown(source))))
		for tokens.Next() != html.ErrorToken {
			token := tokens.Token()
			if token.Type == html.TextToken || token.Type == html.CommentToken {
				continue
			}
			require.Contains(t, tags, token.Data)
			for _, attribute := range token.Attr {
				require.Contains(t, []string{"align", "class", "href", "start", "title"}, attribute.Key)
				if attribute.Key == "href" {
					require.Regexp(t, `(?i)^https?://`, attribute.Val)
				}
			}
		}
	})
}
