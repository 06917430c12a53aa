package applied

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/fair"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// maxInputsToParse is far more than an engine would take as values.
const maxInputsToParse = 64 << 20

// newParseSlots bounds the inputs that are in memory.
func newParseSlots() *fair.Queue {
	return fair.New(fair.Config{What: "reads of lock files", Hint: "try again", Slots: 2, SlowAfter: 5 * time.Second})
}

// LockFile returns the lock file that a module was last applied with, or nothing.
// It is stored among the module's inputs, whose other fields a caller who only plans may not read.
func (s *Service) LockFile(ctx context.Context, caller auth.Caller, id api.InstanceID, module string) ([]byte, error) {
	if err := caller.Require(acl.Read, string(id.State(module))); err != nil {
		return nil, err
	}
	stored, err := store.Get[moduleRecord](ctx, s.kv, moduleKey(id, module))
	if err != nil {
		return nil, err
	}
	ref, found := stored.Value.Blobs[api.PartInputs]
	if !found {
		return nil, problem.New(problem.NotFound, "%s has no applied module %.100q", id, module)
	}
	// A runner that gets this kind of error reads the inputs itself.
	if ref.Size > maxInputsToParse {
		return nil, problem.New(problem.Invalid, "the inputs of %s are larger than %s", id.State(module), problem.Size(maxInputsToParse))
	}
	ctx, release, err := s.parseSlots.Acquire(ctx, fair.Request{Owner: caller.SlotOwner(), MaxWait: s.kv.Hold()})
	if err != nil {
		return nil, err
	}
	defer release()
	content, err := s.Open(ctx, id, ref, stored.Rev)
	if err != nil {
		return nil, err
	}
	body, _, err := content.Read(ctx, api.ByteRange{})
	if err != nil {
		return nil, err
	}
	var inputs struct {
		LockFile []byte `json:"lock_file"`
	}
	if err := json.NewDecoder(body).Decode(&inputs); err != nil {
		return nil, fmt.Errorf("read the inputs of %s: %w", id.State(module), err)
	}
	return inputs.LockFile, nil
}
