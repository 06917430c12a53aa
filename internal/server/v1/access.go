package v1

import (
	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/server"
)

// AccessRoutes returns the routes of the operations on identities, tokens and the audit log.
func AccessRoutes() []server.Route {
	return []server.Route{
		handle(api.WhoAmI, whoAmI),
		handle(api.KeepAlive, keepAlive),
		handle(api.EndKeepAlive, endKeepAlive),
		handle(api.ListTokens, listTokens),
		handle(api.CreateToken, createToken),
		handle(api.RevokeToken, revokeToken),
		handle(api.ListAudit, listAudit),
	}
}

func whoAmI(r *server.Request, _ api.NoParams) (api.Identity, error) {
	return r.Caller.Identity(), nil
}

func keepAlive(r *server.Request, p api.KeepAliveParams) (api.Done, error) {
	begun, err := r.Tokens.KeepAlive(r.Context(), r.Caller, p.ID)
	return api.Done{Changed: begun}, err
}

func endKeepAlive(r *server.Request, p api.KeepAliveParams) (api.Done, error) {
	ended, err := r.Tokens.EndKeepAlive(r.Context(), r.Caller, p.ID)
	return api.Done{Changed: ended}, err
}

func listTokens(r *server.Request, p api.Paging) (api.Page[api.Token], error) {
	return r.Tokens.List(r.Context(), r.Caller, p.After, p.Limit)
}

func createToken(r *server.Request, p api.CreateTokenParams) (api.NewToken, error) {
	return r.Tokens.Create(r.Context(), r.Caller, p.Body, p.IdempotencyKey)
}

func revokeToken(r *server.Request, p api.TokenParams) (api.Token, error) {
	return r.Tokens.Revoke(r.Context(), r.Caller, p)
}

func listAudit(r *server.Request, p api.AuditParams) (api.Page[api.AuditEntry], error) {
	query := audit.Query{
		Target: p.Target, Contains: p.Contains, Actor: p.Actor, Action: p.Action, Since: p.Since, Until: p.Until, After: p.After, Limit: p.Limit,
	}
	return auth.ListAudit(r.Context(), r.Audit, r.Caller, query)
}
