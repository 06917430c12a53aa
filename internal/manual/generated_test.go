package main

import (
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"tfstate/internal/config"
)

func TestGeneratedPagesAreCurrent(t *testing.T) {
	for path, generate := range generatedPages {
		t.Run(path, func(t *testing.T) {
			want, err := generate()
			require.NoError(t, err)
			stored := readFile(t, repo, path)
			require.True(t, string(want) == string(stored), "%s is stale; run `make generate`", path)
		})
	}
}

func TestFlagsAreDescribedWithTheirDefaults(t *testing.T) {
	cmd := &cobra.Command{Use: "logs NAME"}
	cmd.Flags().BoolP("follow", "f", false, "keep printing")
	cmd.Flags().Int("limit", 50, "show this `number` of lines")
	cmd.Flags().String("internal", "", "")
	cmd.Flag("internal").Hidden = true

	require.Equal(t, []flag{
		{Spelling: "-f, --follow", Meaning: "keep printing"},
		{Spelling: "--limit NUMBER", Default: "50", Meaning: "show this number of lines"},
	}, describeCommand(cmd).Flags)
}

func TestSettingsGetTheirCommentsFromTheSampleFile(t *testing.T) {
	const sample = "# The name.\nname:\n# About logs.\nlog:\n  # The level.\n  # Really.\n  level: info\n  format: text\n"
	name := config.Setting{Key: "name"}
	level := config.Setting{Key: "log.level"}

	sections, err := describeSettings([]config.Setting{name, level}, []byte(sample))
	require.NoError(t, err)
	require.Equal(t, []section{
		{Settings: []setting{{Setting: name, Meaning: "The name."}}},
		{Name: "log", Introduction: "About logs.", Settings: []setting{{Setting: level, Meaning: "The level.\nReally."}}},
	}, sections)

	_, err = describeSettings([]config.Setting{{Key: "log.format"}}, []byte(sample))
	require.ErrorContains(t, err, "needs a comment above log.format")
}

func TestPlainTextSurvivesAsMarkdown(t *testing.T) {
	require.Equal(t, "admin:\\* or `admin:*`, a\\|b", tableCell("admin:* or `admin:*`, a|b"))
	require.Equal(t, "Like\nthis:\n\n```text\na: *\n  b\n```\n\nDone.", prose("Like\nthis:\n  a: *\n    b\n\nDone."))
	require.Equal(t, "```text\na\n\nb\n```", prose("  a\n\n  b"))
}
