package state

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/state/statefile"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// The keys of one state. A name holds no NUL, so nothing under one name can collide with another.
//
//	head/<name>                   head: outlives everything else once the state is written, so that no number is used twice
//	state/<name>                  version: a copy of the current one, or of the last before a deletion
//	version/<name> NUL <number>   version, newest first
//	refused/<name> NUL <number>   refusal: there until the refused write is adopted or dismissed
//	lock/<name>                   heldLock: there while the lock is held
//	tenure/<name> NUL <ID hash>   lockRecord: what is remembered of a lock, held or ended
//	moved/<name>                  movedName: there from the state's move to another name until this one is purged
//	owner/<name>                  Owner: there while a module of a chain has taken the state over
//
// Unlocking, pruning and purging only delete keys, so they work in a full database.
const (
	headPrefix       = "head/"
	currentPrefix    = "state/"
	versionPrefix    = "version/"
	refusedPrefix    = "refused/"
	lockPrefix       = "lock/"
	lockRecordPrefix = "tenure/"
	movedPrefix      = "moved/"
	ownerPrefix      = "owner/"
)

func headKey(name api.StateName) string    { return headPrefix + string(name) }
func currentKey(name api.StateName) string { return currentPrefix + string(name) }
func lockKey(name api.StateName) string    { return lockPrefix + string(name) }
func movedKey(name api.StateName) string   { return movedPrefix + string(name) }
func ownerKey(name api.StateName) string   { return ownerPrefix + string(name) }

// under begins the keys of a kind of which a state has many.
func under(name api.StateName, prefix string) string { return prefix + string(name) + "\x00" }

// nameIn returns the state's name in a key that begins with prefix.
func nameIn(key []byte, prefix string) api.StateName {
	name, _, _ := bytes.Cut(key[len(prefix):], []byte{0})
	return api.StateName(name)
}

func versionKey(name api.StateName, number uint64) string {
	return under(name, versionPrefix) + store.Descending(number)
}

func refusedKey(name api.StateName, number uint64) string {
	return under(name, refusedPrefix) + store.Descending(number)
}

func lockRecordKey(name api.StateName, lockID string) string {
	sum := sha256.Sum256([]byte(lockID))
	return under(name, lockRecordPrefix) + hex.EncodeToString(sum[:16])
}

// scopeOr returns the scope that a record has stored, or else that of a state whose name has never been part of a move.
func scopeOr(stored blob.Scope, name api.StateName) blob.Scope {
	return cmp.Or(stored, blob.ScopeOf("state", string(name)))
}

// Transient reports whether key belongs to a run in progress, and so has no place in a restored store.
func Transient(key string) bool { return strings.HasPrefix(key, lockPrefix) || blob.Transient(key) }

// head is rewritten by every change that adds something, locks included. Its
// revision only ever rises, so a delayed proposal cannot find its conditions true again.
type head struct {
	// Last is the highest version number given out.
	Last uint64 `json:"last"`
	// ChangeCount counts the times that the current version changed.
	ChangeCount uint64 `json:"changes"`
	// Scope is where new versions have their blobs. It is set on both names of a move.
	Scope blob.Scope `json:"scope,omitempty"`
	// MovingFrom is the state's former name, for as long as some of its versions are still there.
	MovingFrom api.StateName `json:"moving_from,omitempty"`
}

// movedName is what a state leaves under its former name.
type movedName struct {
	To api.StateName `json:"to"`
	// Last is the highest number of the versions that have moved, or are to follow.
	Last uint64 `json:"last"`
	// Scope is that of the state. It goes with the state from name to name, and so tells it from any other.
	Scope blob.Scope `json:"scope"`
}

// afterChange is the head once the version with this number has become current.
func (h head) afterChange(number uint64) head {
	h.Last = max(h.Last, number)
	h.ChangeCount++
	return h
}

// version is one write of a state, accepted or refused.
type version struct {
	Number     uint64           `json:"number"`
	Time       time.Time        `json:"time"`
	Actor      string           `json:"actor"`
	Who        string           `json:"who,omitempty"`
	Operation  string           `json:"operation,omitempty"`
	Header     statefile.Header `json:"header"`
	Blob       blob.Ref         `json:"blob"`
	Flags      []versionFlag    `json:"flags,omitempty"`
	RollbackOf uint64           `json:"rollback_of,omitempty"`
	// Reason is set if the write was refused.
	Reason string `json:"reason,omitempty"`
	// Resolution is what a person has decided about a refused write: adopted, dismissed, or nothing yet.
	Resolution string `json:"resolution,omitempty"`
	// Fork is set if it was refused because only one member had it, after a fork.
	Fork *forkOrigin `json:"fork,omitempty"`
	// Deleted is when the state was deleted with this as its last version.
	Deleted time.Time `json:"deleted,omitzero"`
	// Restored is set if a deletion was undone, so that repeating the request succeeds.
	Restored bool `json:"restored,omitempty"`
	// Sender is empty if no client sent this version, or if a release that did not record it stored the version.
	Sender sender `json:"sender,omitempty"`
	// SecretGrants are the grants over stored secrets that whoever wrote the content had. The first release did not record them.
	SecretGrants []string `json:"secret_grants,omitempty"`
	// Scope is that of Blob, if it does not follow from the state's name.
	Scope blob.Scope `json:"scope,omitempty"`
}

func (v version) scope(name api.StateName) blob.Scope { return scopeOr(v.Scope, name) }

// sender is the kind of client that sent a version.
type sender string

const (
	senderLockedRun   sender = "locked_run"
	senderUnlockedRun sender = "unlocked_run"
	// senderOther sends one file and no more, as `tfstate state push` does, or can no longer write at all.
	senderOther sender = "other"
)

// versionFlag marks something unusual about a version. The API shows it as the api.Flag with the same text.
type versionFlag string

const (
	flagLowerSerial    versionFlag = "lower_serial"
	flagSameSerial     versionFlag = "same_serial"
	flagLineageChanged versionFlag = "lineage_changed"
	flagLockEnded      versionFlag = "lock_ended"
	flagSerialKept     versionFlag = "serial_kept"
	flagInherited      versionFlag = "inherited"
	flagPushed         versionFlag = "pushed"
)

// The resolutions of a refused write.
const (
	adopted   = "adopted"
	dismissed = "dismissed"
)

func (v version) refused() bool { return v.Reason != "" }
func (v version) deleted() bool { return !v.Deleted.IsZero() }

// resources returns nil if they cannot be counted: the state is encrypted, or older than Terraform 0.12.
func (v version) resources() *int {
	if v.Header.Format < 4 {
		return nil
	}
	return new(max(v.Header.Resources, v.Header.Instances))
}

// view describes v in a history whose current version has the given number.
func (v version) view(current uint64) *api.Version {
	status := api.StatusPast
	if v.refused() {
		status = api.StatusRefused
	} else if v.Number == current && !v.deleted() {
		status = api.StatusCurrent
	}
	flags := make([]api.Flag, len(v.Flags))
	for i, flag := range v.Flags {
		flags[i] = api.Flag(flag)
	}
	return &api.Version{
		Version: v.Number, Serial: v.Header.Serial, Status: status, Lineage: v.Header.Lineage, Size: v.Blob.Size,
		Time: v.Time, Actor: v.Actor, Who: v.Who, Operation: v.Operation, TerraformVersion: v.Header.TerraformVersion,
		Encrypted: v.Header.Encrypted, Resources: v.resources(), Flags: flags,
		RollbackOf: v.RollbackOf, Reason: v.Reason, Resolution: v.Resolution, Deleted: v.Deleted,
	}
}

// refusal marks a refused write as unresolved. It has the digest, so that a repeat of the write is recognized.
type refusal struct {
	Number uint64 `json:"number"`
	Digest string `json:"digest"`
	// Fork is that of the version.
	Fork *forkOrigin `json:"fork,omitempty"`
}

// lockInfo is what Terraform sent with its LOCK request.
type lockInfo struct {
	ID        string    `json:"ID"`
	Operation string    `json:"Operation"`
	Info      string    `json:"Info"`
	Who       string    `json:"Who"`
	Version   string    `json:"Version"`
	Created   time.Time `json:"Created"`
	Path      string    `json:"Path"`
}

// heldLock is a lock that is held. It never changes: renewing a lock renews only its lease.
type heldLock struct {
	Info  lockInfo    `json:"info"`
	Actor string      `json:"actor"`
	Since time.Time   `json:"since"`
	TTL   int64       `json:"ttl,omitempty"` // seconds
	Lease store.Lease `json:"lease,omitempty"`
	// JWT is the ID of the JWT or the session that took the lock, if one did.
	JWT string `json:"jwt,omitempty"`
	// ByWriter is set if a JWT or a certificate with the write right took the lock. Another one can have
	// the same name and fewer rights, and must not be able to release it.
	ByWriter bool `json:"by_writer,omitempty"`
	// LegacyKey is the key of the older backend's lock, if that was taken in the same transaction.
	LegacyKey string `json:"along,omitempty"`
}

func (l heldLock) view(name api.StateName) *api.Lock {
	return &api.Lock{
		Name: string(name), ID: l.Info.ID, Who: l.Info.Who, Operation: l.Info.Operation, Info: l.Info.Info,
		Actor: l.Actor, Since: l.Since, LeaseTTL: l.TTL,
	}
}

// holder names the lock's holder in a message.
func (l heldLock) holder() string {
	if l.Info.Who == "" {
		return "token " + l.Actor
	}
	return l.Info.Who + " (token " + l.Actor + ")"
}

// describe names the lock in the audit log.
func (l heldLock) describe() string {
	return strings.TrimSpace(l.Info.ID + " " + l.Info.Who + " " + l.Info.Operation)
}

// lockRecord is what is remembered of a lock, also after it has ended.
// It is written when the lock begins, because ending a lock must need only a delete.
type lockRecord struct {
	Began     time.Time `json:"began"`
	Who       string    `json:"who,omitempty"`
	Operation string    `json:"operation,omitempty"`
	JWT       string    `json:"jwt,omitempty"`
	// Actor is empty in a record of the first release.
	Actor string `json:"actor,omitempty"`
	// ChangeCount is head.ChangeCount as of the lock's beginning or its last write. If
	// the head has moved on from it, someone else has written.
	ChangeCount uint64 `json:"changes"`
	// Serial is the highest that was accepted under this lock.
	Serial uint64 `json:"serial,omitempty"`
}

// afterWrite is the record once a write under its lock has been accepted, and has led to the head next.
func (r lockRecord) afterWrite(next head, serial uint64) lockRecord {
	r.ChangeCount = next.ChangeCount
	r.Serial = serial
	return r
}
