package state

import (
	"context"
	"crypto/rand"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
)

// This file is for the protocol of the cloud block. Its requests do not say whether they come under a lock,
// or what a lock is for. Once that has been worked out here, they meet the same rules as any other.

// credentialLockPrefix begins the ID of a lock whose holder is a credential, and not one run of a client.
const credentialLockPrefix = "credential-" //nolint:gosec // it is no credential itself

// planOrApplyOperation is the operation of a lock whose client has not named one.
const planOrApplyOperation = "plan or apply"

// NewCredentialLockID returns the ID for a lock under which every request of its credential counts.
func NewCredentialLockID() string { return credentialLockPrefix + rand.Text() }

// UnnamedOperation returns the operation for a lock whose client has named none. Only a caller who may write can be applying.
func UnnamedOperation(caller auth.Caller, name api.StateName) string {
	if caller.Can(acl.Write, string(name)) {
		return planOrApplyOperation
	}
	return planOperation
}

func mayBeApply(operation string) bool {
	return operation == applyOperation || operation == planOrApplyOperation
}

// OwnLock returns the ID of the lock that a request of the caller comes under, or "" if there is none.
// That is lockID if the caller has taken that lock, even if it has ended. Otherwise it is a lock that their credential holds.
func (s *Service) OwnLock(ctx context.Context, caller auth.Caller, name api.StateName, lockID string) (string, error) {
	snap, err := s.load(ctx, name, lockID)
	if err != nil {
		return "", err
	}
	if snap.lockRecord.Exists() && snap.lockRecord.Value.Actor == caller.Name {
		return lockID, nil
	}
	held := snap.lock.Value
	// The jobs of one pipeline have the same name, but each has its own JWT. So do the machines of one person, with their sessions.
	sameCredential := held.Actor == caller.Name && held.JWT == caller.ExpiringID()
	if sameCredential && strings.HasPrefix(held.Info.ID, credentialLockPrefix) {
		return held.Info.ID, nil
	}
	return "", nil
}
