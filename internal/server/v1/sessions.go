package v1

import (
	"tfstate/internal/api"
	"tfstate/internal/server"
)

// SessionRoutes returns the routes of the operations on sessions. Authority describes what this server's clients must trust.
func SessionRoutes(authority func() api.Authority) []server.Route {
	getAuthority := func(*server.Request, api.NoParams) (api.Authority, error) { return authority(), nil }
	return []server.Route{
		handle(api.GetAuthority, getAuthority),
		handle(api.ListSessions, listSessions),
		handle(api.BeginSession, beginSession),
		handle(api.AuthorizeClient, authorizeClient),
		handle(api.EndSession, endSession),
		handle(api.RevokeSession, revokeSession),
		handle(api.RevokeAllSessions, revokeAllSessions),
	}
}

func listSessions(r *server.Request, p api.ListSessionsParams) (api.Page[api.Session], error) {
	return r.Sessions.List(r.Context(), r.Caller, p.Name, p.Paging)
}

func beginSession(r *server.Request, p api.BeginSessionParams) (api.NewSession, error) {
	return r.Sessions.Begin(r.Context(), r.Caller, r.Login, p.Body.Client)
}

func authorizeClient(r *server.Request, p api.AuthorizeParams) (api.LoginCode, error) {
	return r.Sessions.Authorize(r.Context(), r.Caller, r.Login, p.Body)
}

func endSession(r *server.Request, p api.EndSessionParams) (api.Done, error) {
	if err := r.WaitForServices(); err != nil {
		return api.Done{}, err
	}
	ended, err := r.Sessions.End(r.Context(), p.Body.Token, r.RemoteHost())
	return api.Done{Changed: ended}, err
}

func revokeSession(r *server.Request, p api.SessionParams) (api.Done, error) {
	ended, err := r.Sessions.Revoke(r.Context(), r.Caller, p.ID)
	return api.Done{Changed: ended}, err
}

func revokeAllSessions(r *server.Request, p api.SessionsOfParams) (api.Done, error) {
	ended, err := r.Sessions.RevokeAll(r.Context(), r.Caller, p.Name)
	return api.Done{Changed: ended}, err
}
