package workspacecmd

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command/commandtest"
)

func TestSetSendsOnlyWhatIsGiven(t *testing.T) {
	cli := commandtest.New(t, Workspace)
	commandtest.Reply(cli, api.SetWorkspace, api.Workspace{
		Name: "acme/app", Execution: "local", Vars: map[string]string{"motd": "a\x1b[2Jb"}, Env: map[string]string{"KEY": "cloud/key"}, Changed: true,
	})
	line := `workspace set acme/app --var zones=["a","b=c"] --env KEY=from:cloud/key --tag app --tag env=prod --unset-var old --working-directory=`
	result := cli.Run(strings.Fields(line)...)
	require.Zero(t, result.Status, result.Stderr)
	require.Equal(t, []api.SetWorkspaceParams{{StateParams: api.OfState("acme/app"), Body: api.WorkspaceChange{
		Vars: map[string]string{"zones": `["a","b=c"]`}, Env: map[string]string{"KEY": "cloud/key"},
		Tags: map[string]string{"app": "", "env": "prod"}, RemoveVars: []string{"old"}, WorkingDirectory: new(""),
	}}}, commandtest.Calls(cli, api.SetWorkspace))
	require.Contains(t, result.Stdout, "KEY=from:cloud/key")
	require.NotContains(t, result.Stdout, "\x1b")
	require.Contains(t, result.Stderr, "add --execution remote")
}

func TestAValueInTheWrongPlaceIsNeitherSentNorShown(t *testing.T) {
	for _, flag := range []string{"--env=KEY=hunter2", "--env=hunter2", "--var=hunter2"} {
		result := commandtest.New(t, Workspace).Run("workspace", "set", "acme/app", flag)
		require.Equal(t, 1, result.Status)
		require.Contains(t, result.Stderr, "write --")
		require.NotContains(t, result.Stderr, "hunter2")
	}
}

func TestRmLeavesAWorkspaceThatIsWrittenDuringTheQuestion(t *testing.T) {
	cli := commandtest.New(t, Workspace)
	commandtest.Reply(cli, api.GetWorkspace, api.Workspace{}, api.Workspace{State: &api.State{Version: 1, Size: 100, UpdatedBy: "bob"}})
	result := cli.RunAnswering(func() {}, "workspace", "rm", "acme/app")
	require.Equal(t, 1, result.Status)
	require.Regexp(t, "nothing was done.*bob", result.Stderr)
}
