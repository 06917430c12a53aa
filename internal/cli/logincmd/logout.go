package logincmd

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/profile"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// Logout returns `tfstate logout`.
func Logout() *cobra.Command {
	return &cobra.Command{
		Use:   "logout",
		Short: "End the session of `tfstate login`, and forget its token",
		Long: `End the session of ` + "`tfstate login`" + ` on every member. Remove the profile, and take its token out of
the credentials file of terraform and tofu. A token that was given with --token-stdin is only forgotten.`,
		Args: command.ArgsFromUseLine,
		RunE: runLogout,
	}
}

func runLogout(cmd *cobra.Command, _ []string) error {
	saved, err := profile.Load()
	if err != nil {
		command.Say(cmd, "The profile cannot be read, so it is only removed. `tfstate session list` shows what is left to revoke.")
		return profile.Remove()
	}
	if !saved.Exists() {
		return command.PrintLine(cmd, "You are not logged in.")
	}
	// The token leaves this machine even if the server cannot be told.
	if err := errors.Join(endSession(cmd, saved), takeFromEngines(saved), profile.Remove()); err != nil {
		return err
	}
	if err := command.PrintLine(cmd, "Logged out of %s.", strings.Join(saved.Servers, ", ")); err != nil {
		return err
	}
	if saved.Token != "" && api.SessionID(saved.Token) == "" {
		command.Say(cmd, "The token itself stays good, until an administrator revokes it.")
	}
	return nil
}

func endSession(cmd *cobra.Command, saved profile.Profile) error {
	id := api.SessionID(saved.Token)
	if id == "" {
		return nil
	}
	_, err := client.Call(cmd.Context(), clientOf(saved), api.EndSession, api.EndSessionParams{Body: api.SessionToken{Token: saved.Token}})
	if err == nil {
		return nil
	}
	return problem.New(problem.KindOf(err), "this machine has forgotten the login, but its session was not ended: %w", err).
		Hint("once the server answers, log in and run `tfstate session revoke %s`", id)
}
