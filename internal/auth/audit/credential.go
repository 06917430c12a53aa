package audit

import (
	"path"
	"strings"
)

// Each run has a token of its own, whose name is one of these prefixes and CHAIN/INSTANCE/NUMBER.
const (
	RunPrefix         = "run:"
	SpeculativePrefix = "speculative:"
)

// CredentialOf returns the credential whose share an actor uses. That is the actor itself, except for a run.
//
// The runs of an instance or of a workspace share one. Grants tell one instance from the next, so those share nothing.
// Speculative runs share another, since whoever may start one may have no right to write.
func CredentialOf(actor string) string {
	if !strings.HasPrefix(actor, RunPrefix) && !strings.HasPrefix(actor, SpeculativePrefix) {
		return actor
	}
	return path.Dir(actor)
}
