package auth

import (
	"context"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/audit"
)

// ListAudit returns the audit entries that the caller may see: those of the
// states that they administer, or all of them with admin:*.
func ListAudit(ctx context.Context, log *audit.Log, caller Caller, q audit.Query) (api.Page[api.AuditEntry], error) {
	denied := caller.RequireAdmin()
	if !slices.ContainsFunc(caller.Grants, func(g Grant) bool { return g.Right == Admin }) {
		return api.Page[api.AuditEntry]{}, denied
	}
	return log.List(ctx, q, func(e api.AuditEntry) bool {
		return denied == nil || strings.HasPrefix(e.Action, "state.") && caller.Can(Admin, e.Target)
	})
}
