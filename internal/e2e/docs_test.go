package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Every link in the manual leads to a file and a heading that exist, and the README leads to every page.
func TestManualLinksAreWhole(t *testing.T) {
	t.Parallel()
	var (
		fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```")
		link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
		heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
		punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	)
	prose := func(page string) string {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		return fenced.ReplaceAllString(string(text), "")
	}
	anchors := func(page string) (all []string) {
		for _, h := range heading.FindAllStringSubmatch(prose(page), -1) {
			all = append(all, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
		}
		return all
	}

	readme := filepath.Join(repository, "README.md")
	pages, err := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	var fromReadme []string
	for _, page := range append(pages, readme) {
		for _, l := range link.FindAllStringSubmatch(prose(page), -1) {
			if strings.Contains(l[1], "://") {
				continue
			}
			path, anchor, _ := strings.Cut(l[1], "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if page == readme {
				fromReadme = append(fromReadme, target)
			}
			if _, err := os.Stat(target); assert.NoError(t, err, "%s links to %s", page, l[1]) && anchor != "" {
				assert.Contains(t, anchors(target), anchor, "%s links to %s", page, l[1])
			}
		}
	}
	assert.Subset(t, fromReadme, pages, "the README must link to every page")
}
