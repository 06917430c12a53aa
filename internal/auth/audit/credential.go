package audit

import "strings"

// CredentialOf returns the credential whose share an actor uses. That is the actor itself, except for a run.
// Each run has a token of its own, named run:CHAIN/INSTANCE/NUMBER, and all runs of a chain share run:CHAIN.
// The runs of a workspace, run:workspaces/ORG/NAME/NUMBER, share only with each other.
func CredentialOf(actor string) string {
	if !strings.HasPrefix(actor, "run:") {
		return actor
	}
	if strings.Count(actor, "/") == 3 {
		return actor[:strings.LastIndex(actor, "/")]
	}
	chain, _, _ := strings.Cut(actor, "/")
	return chain
}
