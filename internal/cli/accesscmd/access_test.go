package accesscmd

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command/commandtest"
	"tfstate/internal/problem"
)

func TestANewTokenIsAllThatAScriptReads(t *testing.T) {
	cli := commandtest.New(t, Token)
	commandtest.Reply(cli, api.CreateToken, api.NewToken{Value: "tfs_new"})
	// A member of the first release does not know the route, and the token must not be lost for that.
	commandtest.Refuse(cli, api.GetAuthority, problem.Invalid)
	line := "tfstate login " + cli.URL + " --token-stdin"

	result := cli.Run("token", "create", "ann", "--grant", "read:*")
	require.Equal(t, commandtest.Result{Stdout: "tfs_new\n", Stderr: "To log in with it: " + line + "\n"}, result)

	result = cli.Run("token", "create", "ann", "--grant", "read:*", "--json")
	require.Contains(t, result.Stdout, `"token": "tfs_new"`)
	require.Contains(t, result.Stdout, `"login_command": "`+line+`"`)
	require.Empty(t, result.Stderr)
}

func TestRevokingSessionsNeedsAnIDOrANameThatHasSome(t *testing.T) {
	cli := commandtest.New(t, Session)
	const id = "mfrggzdfmztwq2lknnwg"
	require.Contains(t, cli.Fails("session", "revoke"), "either a session's ID or --name")
	require.Contains(t, cli.Fails("session", "revoke", id, "--name", "ann"), "either a session's ID or --name")

	commandtest.ReplyList[api.ListSessionsParams, api.Session](cli, api.ListSessions)
	commandtest.Reply(cli, api.RevokeAllSessions, api.Done{})
	require.Contains(t, cli.Fails("session", "revoke", "--name", "nan", "--yes"), `there is no session with the name "nan"`)

	commandtest.ReplyList(cli, api.ListSessions, api.Session{ID: id, Name: "ann"})
	commandtest.Reply(cli, api.RevokeAllSessions, api.Done{Changed: true})
	require.Contains(t, cli.Fails("session", "revoke", "--name", "ann"), "not confirmed")
	cli.OK("session", "revoke", "--name", "ann", "--yes")
	require.Equal(t, []api.SessionsOfParams{{Name: "nan"}, {Name: "ann"}}, commandtest.Calls(cli, api.RevokeAllSessions))
}
