package cli

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/command/commandtest"
	"tfstate/internal/config"
	"tfstate/internal/problem"
)

func TestEveryCommandChecksItsArgumentsAndSaysWhatItDoes(t *testing.T) {
	var visit func(cmd *cobra.Command)
	visit = func(cmd *cobra.Command) {
		require.NotEmpty(t, cmd.Short, cmd.CommandPath())
		require.NotNil(t, cmd.Args, cmd.CommandPath())
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(Root())
}

func TestHelpShowsAFlagWithoutAValueAsItIsTyped(t *testing.T) {
	cmd, _, err := Root().Find([]string{"state", "list"})
	require.NoError(t, err)
	usage := cmd.UsageString()
	require.Regexp(t, `--json +print JSON`, usage)
	require.Regexp(t, `--yes +answer yes`, usage)
}

func TestExitStatuses(t *testing.T) {
	// The commands of this CLI are not used, but it supplies the server and the environment.
	cli := commandtest.New(t)
	commandtest.Reply(cli, api.DiffVersions, api.Diff{Changes: api.Counts{Added: 1}})
	commandtest.Refuse(cli, api.ListLocks, problem.Forbidden)
	for commandLine, want := range map[string]int{
		"version":                          0,
		"state":                            0,
		"state diff s":                     0,
		"state diff s --detailed-exitcode": 2,
		"state locks":                      1,
		"state lsit":                       1,
		"completion fsh":                   1,
		"version --no-such-flag":           1,
	} {
		root := Root()
		root.SetArgs(strings.Fields(commandLine))
		root.SetOut(io.Discard)
		root.SetErr(io.Discard)
		require.Equal(t, want, command.Execute(t.Context(), root), commandLine)
	}
}

func TestWithoutArgumentsItServesOnlyInPlaceOfTheOlderBackend(t *testing.T) {
	t.Chdir(t.TempDir())
	t.Setenv(config.LegacyFileVariable, "")
	require.Empty(t, impliedArgs())

	require.NoError(t, os.WriteFile(config.LegacyFile, []byte("etcd_client:\n  endpoints: [etcd:2379]\n"), 0o600))
	require.Equal(t, []string{"serve", "--config", config.LegacyFile}, impliedArgs())

	t.Setenv(config.LegacyFileVariable, "elsewhere.yml")
	require.Equal(t, []string{"serve"}, impliedArgs())
}
