package accesscmd

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// Session returns `tfstate session`.
func Session() *cobra.Command {
	return command.Group("session", "List and revoke the sessions of people who have logged in",
		newSessionList(),
		newSessionRevoke(),
	)
}

func newSessionList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List your sessions, or everyone's with admin:*",
		Args:    command.ArgsFromUseLine,
	}
	name := cmd.Flags().String("name", "", "only the sessions of this `name`")
	cmd.RunE = command.WithClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		sessions, err := client.List(cmd.Context(), c, api.ListSessions, api.ListSessionsParams{Name: *name}, 0)
		if err != nil {
			return err
		}
		slices.SortFunc(sessions, func(a, b api.Session) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Created.Compare(b.Created)) })
		return command.PrintList(cmd, sessions, "No sessions.", "ID NAME CLIENT BY FROM BEGUN EXPIRES", sessionRow)
	})
	return command.AddJSONFlag(cmd)
}

func sessionRow(session api.Session) []string {
	expires := command.LocalTime(session.Expires)
	if session.Expired {
		expires = "expired"
	}
	if session.Current {
		expires += " (this one)"
	}
	return []string{session.ID, session.Name, session.Client, session.Method, session.Address, command.LocalTime(session.Created), expires}
}

func newSessionRevoke() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "revoke [ID]",
		SuggestFor: []string{"rm", "delete", "end"},
		Short:      "End a session at once, on every member",
		Example:    "  tfstate session revoke mfrggzdfmztwq2lknnwg\n  tfstate session revoke --name 'sso:ann#7'",
		Args:       command.ArgsFromUseLine,
	}
	name := cmd.Flags().String("name", "", "end all the sessions of this `name`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id := command.OptionalArg(args)
		if (id == "") == (*name == "") {
			return command.UsageError(cmd, "give either a session's ID or --name")
		}
		if id == "" {
			return command.UseClient(cmd, func(c *client.Client) error { return revokeSessionsOf(cmd, c, *name) })
		}
		// The user may have given the session's token, which must be neither printed nor put in a URL.
		if err := auth.CheckSessionID(id); err != nil {
			return err
		}
		return command.UseClient(cmd, func(c *client.Client) error { return revokeSession(cmd, c, id) })
	}
	return command.AddJSONFlag(cmd)
}

const listHint = "`tfstate session list` shows those that you may end"

func revokeSession(cmd *cobra.Command, c *client.Client, id string) error {
	sessions, err := client.List(cmd.Context(), c, api.ListSessions, api.ListSessionsParams{}, 0)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(sessions, func(s api.Session) bool { return s.ID == id })
	if i < 0 {
		return problem.New(problem.NotFound, "there is no session %s", id).Hint(listHint)
	}
	if err := command.Confirm(cmd, "Revoke this session of %s? A run that is using it will not be able to save.", sessions[i].Name); err != nil {
		return err
	}
	if _, err := client.Call(cmd.Context(), c, api.RevokeSession, api.SessionParams{ID: id}); err != nil {
		return err
	}
	return command.Report(cmd, api.Done{Changed: true}, "Revoked session %s of %s.", id, sessions[i].Name)
}

func revokeSessionsOf(cmd *cobra.Command, c *client.Client, name string) error {
	sessions, err := client.List(cmd.Context(), c, api.ListSessions, api.ListSessionsParams{Name: name}, 1)
	if err != nil {
		return err
	}
	if err := command.Confirm(cmd, "Revoke all the sessions of %s? A run that is using one will not be able to save.", name); err != nil {
		return err
	}
	// A name with no session may still have a code, which no list shows and which would become a session.
	revoked, err := client.Call(cmd.Context(), c, api.RevokeAllSessions, api.SessionsOfParams{Name: name})
	if err != nil {
		return err
	}
	// A misspelt name must not pass for a person who has been locked out.
	if len(sessions) == 0 && !revoked.Changed {
		return problem.New(problem.NotFound, "there is no session with the name %.200q", name).Hint(listHint)
	}
	return command.Report(cmd, api.Done{Changed: true}, "Revoked all the sessions of %s.", name)
}
