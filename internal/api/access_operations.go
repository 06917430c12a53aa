package api

import "time"

// The operations on identities, tokens and the audit log.
var (
	WhoAmI = declare[NoParams, Identity](Spec{
		Method: "GET", Path: "/whoami", Needs: credential, Quorum: QuorumForToken,
		Summary: "Say who the caller is, and what they may do",
	})
	KeepAlive = declare[KeepAliveParams, Done](Spec{
		Method: "PUT", Path: "/session", Needs: credential,
		Summary: "Begin or renew a keep-alive, which keeps the caller's JWT or session good for two more minutes, within its overtime",
	})
	EndKeepAlive = declare[KeepAliveParams, Done](Spec{
		Method: "DELETE", Path: "/session", Needs: credential,
		Summary: "End a keep-alive",
	})
	ListTokens = declare[Paging, Page[Token]](Spec{
		Method: "GET", Path: "/tokens", Needs: admin,
		Summary: "List the tokens, by name",
	})
	CreateToken = declare[CreateTokenParams, NewToken](Spec{
		Method: "POST", Path: "/tokens", Needs: admin,
		Summary: "Make a token",
		MaxBody: 256 << 10, Example: `{"name":"ci","grants":["write:prod/*"],"ttl":3600}`,
	})
	RevokeToken = declare[TokenParams, Token](Spec{
		Method: "DELETE", Path: "/token", Needs: admin,
		Summary: "Revoke a token",
	})
	ListAudit = declare[AuditParams, Page[AuditEntry]](Spec{
		Method: "GET", Path: "/audit", Needs: byHandler("`admin` on anything"),
		Summary: "List the audit entries of what the caller administers, or all with `admin:*`, newest first",
	})
)

// KeepAliveParams names a keep-alive.
type KeepAliveParams struct {
	// ID is chosen by the client: up to 64 letters, digits, _ and -.
	ID string `query:"id,required"`
}

// CreateTokenParams is for CreateToken.
type CreateTokenParams struct {
	// IdempotencyKey makes a repeat succeed: a second request with the same key replaces the token whose answer was lost.
	IdempotencyKey string `header:"Idempotency-Key"`
	Body           TokenRequest
}

// TokenParams names a token.
type TokenParams struct {
	Name string `query:"name,required"`
	// Created spares a token of that name that was made at another time.
	Created time.Time `query:"created"`
}

// AuditParams selects audit entries. An empty field selects everything.
type AuditParams struct {
	Target string `query:"target"`
	Actor  string `query:"actor"`
	// Action is a whole action, or the kind before its dot.
	Action string    `query:"action"`
	Since  time.Time `query:"since"`
	// Until keeps only the entries before this time.
	Until time.Time `query:"until"`
	// Contains is a part of the target, in any letter case.
	Contains string `query:"contains"`
	Paging
}
