package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/space"
)

// Upload is a request to write a state.
type Upload struct {
	Name api.StateName
	Body io.Reader
	// Size is the announced length of Body, or -1.
	Size int64
	// MD5 is the announced checksum of Body, or nil.
	MD5    []byte
	LockID string
	Mode   Mode
	// Why replaces the usual reason for refusing a write in the mode Aside.
	Why string
}

// Write stores an upload. One that the rules refuse is kept as a refused
// version, and Write returns both that version and a Conflict.
func (s *Service) Write(ctx context.Context, caller auth.Caller, upload Upload) (out api.Outcome, err error) {
	if err := caller.Require(acl.Write, string(upload.Name)); err != nil {
		if !caller.CouldWrite(string(upload.Name)) {
			return out, err
		}
		// The caller's run has ended. Its state may be the only record of what it created, so it is kept as a refused write.
		if upload.Mode != ModeAside {
			upload.Mode = modeLate
			upload.LockID = ""
		}
	}
	if upload.Size > s.limits.Size {
		return out, s.tooLarge()
	}
	before, err := s.load(ctx, upload.Name, upload.LockID)
	if err != nil {
		return out, err
	}
	if err := before.requireMayUpload(caller, upload.Mode); err != nil {
		return out, err
	}
	if before.holds(upload.LockID) {
		stopRenewing := s.keepAlive(ctx, before.lock.Value)
		defer stopRenewing()
	}
	// A run that has had a lock, or that could not save, has changed resources. Its state is the last thing to be refused.
	if !before.lockRecord.Exists() && upload.Mode.canBecomeCurrent() {
		ctx = space.NewWork(ctx)
	}
	// A forced push is also how a damaged state is repaired. It must then store every chunk again.
	repairing := upload.Mode == ModeForcePush && s.currentIsDamaged(ctx, before)
	from := source{caller: caller, body: upload.Body, md5: upload.MD5, underLock: before.holds(upload.LockID)}
	if !repairing {
		from.bases = before.bases()
	}
	err = s.ingest(ctx, before, from, func(doc *document) (err error) {
		if s.legacy != nil && upload.Mode.canBecomeCurrent() {
			if err := s.legacy.BeforeWriting(ctx, upload.Mode); err != nil {
				return err
			}
		}
		// The upload may have taken long, so the rules are applied to a new snapshot.
		out, err = s.update(ctx, upload.Name, upload.LockID, func(snap snapshot) (api.Outcome, error) {
			if err := snap.requireMayUpload(caller, upload.Mode); err != nil {
				return api.Outcome{}, err
			}
			if err := doc.requireScopeOf(snap); err != nil {
				return api.Outcome{}, err
			}
			if snap.isCurrent(doc.ref.Digest) && !repairing {
				return snap.unchanged(), nil
			}
			return s.acceptOrRefuse(ctx, caller, snap, doc, upload)
		})
		return err
	})
	return out, err
}

// requireMayUpload is requireMayChange, but lets in a state that may be the only record of what an apply has created.
// If the chain has become protected meanwhile, that state is kept as a refused write.
func (snap snapshot) requireMayUpload(caller auth.Caller, mode Mode) error {
	switch {
	case mode == ModeAside:
		return nil
	case mode == modeLate, mayBeApply(snap.lockRecord.Value.Operation):
		return caller.RequirePassed(string(snap.name))
	}
	return snap.requireMayChange(caller)
}

// acceptOrRefuse stores a document that is not the current version, as the rules decide.
func (s *Service) acceptOrRefuse(
	ctx context.Context, caller auth.Caller, snap snapshot, doc *document, upload Upload,
) (api.Outcome, error) {
	if upload.Mode == ModeAside {
		known, err := s.inHistory(ctx, snap, doc)
		if err != nil {
			return snap.unchanged(), err
		}
		if known {
			return snap.unchanged(), nil
		}
	}
	change := s.newChange(snap)
	legacyReason, err := s.checkLegacyKeys(ctx, change, snap, upload)
	if err != nil {
		return api.Outcome{}, err
	}
	ver := s.nextVersion(snap, caller, doc)
	ver.Sender = senderOf(upload.LockID, upload.Mode)
	if ver.Sender == senderUnlockedRun {
		snap.ownRefusal, err = s.findOwnRefusal(ctx, snap, caller.Name)
		if err != nil {
			return api.Outcome{}, err
		}
	}
	ver.Reason = cmp.Or(legacyReason, upload.Why, whyRefused(snap, upload.LockID, upload.Mode, doc.header))
	if !ver.refused() && snap.requireUnprotected(caller) != nil {
		ver.Reason = "its chain became protected during the apply"
	}
	if upload.Mode == ModeCreate && (ver.refused() || snap.current.Exists()) {
		return api.Outcome{}, problem.New(problem.Conflict, "%s cannot be created: %s", snap.name, cmp.Or(ver.Reason, "it exists"))
	}
	if ver.refused() {
		return s.refuse(ctx, caller, snap, doc, ver)
	}

	ver.Flags = flagsFor(snap, upload.LockID, doc.header)
	if upload.Mode != ModeBackend {
		ver.Flags = append(ver.Flags, flagPushed)
	}
	nextHead := makeCurrent(change, snap, ver)
	if snap.lockRecord.Exists() {
		change.Put(lockRecordKey(snap.name, upload.LockID), snap.lockRecord.Value.afterWrite(nextHead, doc.header.Serial))
	}
	if err := s.commitDocument(ctx, change, doc, caller, writeEvent(snap.name, ver)); err != nil {
		return api.Outcome{}, err
	}
	return snap.changedTo(ver), nil
}

// checkLegacyKeys makes change depend on the state's legacy keys, or returns why they stand in the way of the write.
func (s *Service) checkLegacyKeys(ctx context.Context, change *store.Change, snap snapshot, upload Upload) (string, error) {
	if s.legacy == nil || !upload.Mode.canBecomeCurrent() {
		return "", nil
	}
	var endedLockRev int64
	if !snap.holds(upload.LockID) {
		endedLockRev = snap.lockRecord.Rev
	}
	return s.legacy.Writing(ctx, change, upload.Mode, endedLockRev)
}

// inHistory reports whether some version, refused or not, has the document's bytes.
func (s *Service) inHistory(ctx context.Context, snap snapshot, doc *document) (found bool, err error) {
	keys := store.Range{Prefix: under(snap.name, versionPrefix), Rev: snap.rev}
	err = store.Each(ctx, s.kv, keys, func(_ string, rec store.Record[version]) bool {
		found = rec.Value.Blob.Digest == doc.ref.Digest
		return !found
	})
	return found, err
}

// bases are the blobs that the next version is likely to resemble.
func (snap snapshot) bases() []blob.Ref {
	if !snap.current.Exists() {
		return nil
	}
	return []blob.Ref{snap.current.Value.Blob}
}

func (s *Service) nextVersion(snap snapshot, caller auth.Caller, doc *document) version {
	return version{
		Number: snap.head.Value.Last + 1, Time: s.now().UTC(), Actor: caller.Name,
		Who: snap.lockRecord.Value.Who, Operation: snap.lockRecord.Value.Operation, Header: doc.header, Blob: doc.ref,
		SecretGrants: secretGrantsOf(caller), Scope: doc.scope,
	}
}

// writeEvent is the audit log's entry for an accepted write.
func writeEvent(name api.StateName, ver version) audit.Event {
	detail := fmt.Sprintf("serial %d", ver.Header.Serial)
	for _, flag := range ver.Flags {
		detail += ", " + strings.ReplaceAll(string(flag), "_", " ")
	}
	return audit.Event{Action: "state.write", Target: string(name), Version: ver.Number, Detail: detail}
}

// makeCurrent adds to change what makes ver the current version, and returns the head that results.
func makeCurrent(change *store.Change, snap snapshot, ver version) head {
	next := snap.head.Value.afterChange(ver.Number)
	change.Put(headKey(snap.name), next)
	change.Put(currentKey(snap.name), ver)
	change.Put(versionKey(snap.name, ver.Number), ver)
	return next
}

// addToHistory adds to change what stores ver without making it the current version.
func addToHistory(change *store.Change, snap snapshot, ver version) {
	next := snap.head.Value
	next.Last = ver.Number
	change.Put(headKey(snap.name), next)
	change.Put(versionKey(snap.name, ver.Number), ver)
	if ver.refused() {
		change.Put(refusedKey(snap.name, ver.Number), refusal{Number: ver.Number, Digest: ver.Blob.Digest, Fork: ver.Fork})
	}
}

// refuse keeps a refused write in the history, and returns it together with a Conflict.
func (s *Service) refuse(ctx context.Context, caller auth.Caller, snap snapshot, doc *document, ver version) (api.Outcome, error) {
	if snap.isLatestRefusal(doc.ref.Digest) {
		ver.Number = snap.refusal.Value.Number
	} else {
		change := s.newChange(snap)
		addToHistory(change, snap, ver)
		event := audit.Event{Action: "state.refuse", Target: string(snap.name), Version: ver.Number, Detail: ver.Reason}
		if err := s.commitDocument(ctx, change, doc, caller, event); err != nil {
			return api.Outcome{}, err
		}
	}
	conflict := problem.New(problem.Conflict, "write to %s refused: %s; it is kept as version %d", snap.name, ver.Reason, ver.Number).
		Hint("adopt it with `tfstate state rollback %s --version %d`, or run `tfstate state dismiss %[1]s`",
			snap.name.Arg(), ver.Number)
	if snap.moved.Exists() {
		conflict = conflict.Hint("`tfstate state pull %s --version %d` prints it, to push under the new name; then run `tfstate state dismiss %[1]s`",
			snap.name.Arg(), ver.Number)
	}
	return api.Outcome{Name: string(snap.name), Version: ver.view(0)}, conflict
}

// commitDocument commits change with the document's bytes in it.
func (s *Service) commitDocument(
	ctx context.Context, change *store.Change, doc *document, caller auth.Caller, event audit.Event,
) error {
	doc.writer.Stage(change)
	err := store.Committed(s.audit.Commit(ctx, change, caller.Actor, event))
	if errors.Is(err, store.ErrChanged) {
		// If the condition that failed was the blob's, another try could not succeed.
		if lost := doc.writer.Check(ctx); lost != nil {
			return lost
		}
	}
	doc.stored = err == nil
	return err
}
