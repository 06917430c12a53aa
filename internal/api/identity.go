package api

import "time"

// Identity is who a caller is, and what they may do.
type Identity struct {
	// Name is as in locks and the audit log.
	Name   string   `json:"name"`
	Grants []string `json:"grants"`
	// Expires is set for a JWT, a certificate or a session.
	Expires time.Time `json:"expires,omitzero"`
	// Session is the ID of the caller's session, if they came with one.
	Session string `json:"session,omitempty"`
	// Claims are those of a JWT, a certificate or single sign-on, as the server's rules see them.
	Claims map[string][]string `json:"claims,omitempty"`
	// Notes say why rules gave no grant.
	Notes []string `json:"notes,omitempty"`
}
