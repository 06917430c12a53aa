package page

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestStepsOfAPage(t *testing.T) {
	const page = "<!-- test: run a\n  b -->\n<!-- test: fails -->\n```console\n$ c\nd\n$ e\n```\n\n" +
		"```yaml\nonly: shown\n```\n\n1. In a list:\n   ```sh\n   f\n   ```\n"
	steps, err := Steps([]byte(page))
	require.NoError(t, err)
	require.Equal(t, []Step{
		{Line: 1, Verb: "run", Argument: "a   b"},
		{Line: 5, Verb: "fails", Language: "console", Text: "$ c\nd\n$ e\n"},
		{Line: 16, Language: "sh", Text: "f\n"},
	}, steps)
	require.Equal(t, []Command{{Script: "c\n", Prints: "d\n"}, {Script: "e\n"}}, steps[1].Commands())

	blocks, err := Blocks([]byte(page))
	require.NoError(t, err)
	require.Equal(t, []Step{steps[1], {Line: 11, Language: "yaml", Text: "only: shown\n"}, steps[2]}, blocks)
}

func TestMistakesInAPageAreNotPassedOver(t *testing.T) {
	for _, page := range []string{
		"<!-- test: skipp -->\n```sh\na\n```\n",
		"<!-- test: retry -->\n",
		"<!-- test: retry -->\n```yaml\na: b\n```\n",
		"```console\na\n```\n",
		"```bash\na\n```\n",
	} {
		_, err := Steps([]byte(page))
		require.Error(t, err, page)
	}
}
