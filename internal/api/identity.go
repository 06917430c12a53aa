package api

import "time"

// Identity is who a caller is, and what they may do.
type Identity struct {
	// Name is as in locks and the audit log.
	Name   string   `json:"name"`
	Grants []string `json:"grants"`
	// The rest is for a JWT or a certificate. Notes say why rules gave no grant.
	Expires time.Time           `json:"expires,omitzero"`
	Claims  map[string][]string `json:"claims,omitempty"`
	Notes   []string            `json:"notes,omitempty"`
}
