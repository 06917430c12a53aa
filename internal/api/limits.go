package api

import "time"

// Limits that both a server and its clients must know.
const (
	// MaxSecretValue limits a secret, in bytes.
	MaxSecretValue = 256 << 10
	// MaxUpload limits a module's packed source, its inputs and its plan, in bytes. The store takes no larger blob.
	MaxUpload = 1 << 30
	// MaxLogBatch limits one batch of a run's log, in bytes of JSON.
	MaxLogBatch = 512 << 10
	// MaxPlanJSON limits the JSON of a plan that policies are to check, in bytes.
	MaxPlanJSON = 64 << 20
	// MaxPolicy limits the files of a policy together, in bytes.
	MaxPolicy = 512 << 10
	// KeepAliveTTL is how long a keep-alive outlives its last renewal.
	KeepAliveTTL = 2 * time.Minute
)
