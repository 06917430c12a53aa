// Package state keeps the versions and locks of states, and applies the rules of a write.
//
// Every change reads a state's records at one revision, decides, and commits on
// the condition that those records are unchanged. If they are not, it starts over.
//
// Begin with records.go for what is stored, snapshot.go for that loop, and write.go and rules.go for a write.
package state

import (
	"context"
	"sync/atomic"
	"time"

	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/fair"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// Limits bound what uploads may use.
type Limits struct {
	// Size is the largest state, in bytes.
	Size int64
	// Uploads is how many may be in progress at once; each takes a few MiB of memory.
	Uploads int
	// UploadTime is how long one may take.
	UploadTime time.Duration
	// Headroom, if set, fails when the space that is left must be kept for applies that are already running.
	Headroom func(context.Context) error
}

// NewUploadSlots returns a queue that lets in as many uploads at once as the limits allow.
func (l Limits) NewUploadSlots() *fair.Queue {
	return fair.New(fair.Config{What: "uploads", Hint: "try again, or raise limits.uploads", Slots: l.Uploads, SlowAfter: time.Second})
}

// Service is all states. Its methods take the caller, and check their rights first.
type Service struct {
	// RaiseFormat makes a change also keep out the first release, which knows neither moves nor owners.
	RaiseFormat func(context.Context, *store.Change) error

	kv      *store.Store
	blobs   *blob.Store
	audit   *audit.Log
	limits  Limits
	now     func() time.Time
	uploads *fair.Queue
	outputs fair.Lanes
	// These are pointers because the service gets copied.
	pruning        *pruneSchedule
	lastForgetting *atomic.Pointer[noLockToForget]
	// legacy is set only in the copy of the service that handles one request on an external etcd. See legacy_keys.go.
	legacy LegacyKeys
}

// New returns the states in kv.
func New(kv *store.Store, blobs *blob.Store, log *audit.Log, limits Limits, now func() time.Time) *Service {
	return &Service{
		kv: kv, blobs: blobs, audit: log, limits: limits, now: now,
		uploads: limits.NewUploadSlots(), outputs: newOutputSlots(),
		pruning: &pruneSchedule{}, lastForgetting: &atomic.Pointer[noLockToForget]{},
		RaiseFormat: func(context.Context, *store.Change) error { return nil },
	}
}
