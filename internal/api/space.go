package api

// Space says who holds how much of the answering member's database. Sizes are in bytes.
type Space struct {
	Quota int64 `json:"quota"`
	InUse int64 `json:"in_use"`
	// Holders has the one that has grown most first, and then the largest.
	Holders []SpaceHolder `json:"holders"`
}

// SpaceHolder is what one credential holds.
type SpaceHolder struct {
	// Credential is a name as in the audit log. All runs of a chain count as run:CHAIN.
	Credential string `json:"credential"`
	Bytes      int64  `json:"bytes"`
	// Growth is its part of the newest bytes, those that lie above 60% of the quota.
	Growth int64 `json:"growth"`
	// OverShare is set if it may begin nothing new, or has lately been refused by this member and space is still short.
	OverShare bool `json:"over_share"`
	// Parts has the largest first.
	Parts []SpacePart `json:"parts"`
}

// SpacePart is what a credential holds of one kind.
type SpacePart struct {
	// Kind is history, newest_versions, newest_encrypted_versions, deleted_states, refused_writes, locks, audit_log,
	// tokens, secrets, chains, runs, policies, workspaces or unfinished.
	Kind  string `json:"kind"`
	Bytes int64  `json:"bytes"`
	// Names counts the states, chains or secrets that it is in.
	Names int `json:"names"`
	// Largest is the one of those that has most of it.
	Largest string `json:"largest,omitempty"`
}
