package state

import (
	"context"
	"fmt"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// A move copies no bytes: the new name takes over the old name's scope of blobs.
//
// One transaction gives the new name the current version, and makes the old name refuse. The other versions do not
// fit in it. They follow in batches, so each is always under exactly one of the names. Until the last has arrived,
// head.MovingFrom is set, and whoever needs the whole history calls finishMove.

// versionsPerBatch leaves room in a transaction for the head.
const versionsPerBatch = store.MaxOps/2 - 2

// MoveRequest asks for a state to get another name.
type MoveRequest struct {
	From, To api.StateName
	// Along, if set, has further conditions and operations for the transaction that moves it.
	// The caller need then have no plan that has passed, since the move is a part of recording one.
	Along *store.Change
}

// Move gives a state and its history another name. Repeating it changes nothing.
func (s *Service) Move(ctx context.Context, caller auth.Caller, req MoveRequest) (api.Outcome, error) {
	if err := req.checkRights(caller); err != nil {
		return api.Outcome{}, err
	}
	out, err := s.update(ctx, req.From, "", func(from snapshot) (api.Outcome, error) { return s.tryMove(ctx, caller, req, from) })
	if err != nil {
		return out, err
	}
	if err := s.finishMove(ctx, req.To); err != nil {
		return out, fmt.Errorf("%s is now %s, but a part of its history has yet to follow: %w", req.From, req.To, err)
	}
	return out, nil
}

func (req MoveRequest) checkRights(caller auth.Caller) error {
	if req.From == req.To {
		return problem.New(problem.Invalid, "the old and the new name are both %s", req.From)
	}
	for _, name := range []string{string(req.From), string(req.To)} {
		if err := caller.Require(acl.Write, name); err != nil {
			return err
		}
		if req.Along != nil {
			continue
		}
		if err := caller.RequirePassed(name); err != nil {
			return err
		}
	}
	if caller.Can(acl.Admin, string(req.To)) && !caller.Can(acl.Admin, string(req.From)) {
		return fmt.Errorf("under the new name you could purge its history: %w", caller.Require(acl.Admin, string(req.From)))
	}
	return nil
}

// tryMove is one try of store.Update.
func (s *Service) tryMove(ctx context.Context, caller auth.Caller, req MoveRequest, from snapshot) (api.Outcome, error) {
	to, err := s.load(ctx, req.To, "")
	if err != nil {
		return api.Outcome{}, err
	}
	if from.moved.Value.To == to.name && to.current.Exists() {
		return to.unchanged(), nil
	}
	if err := s.checkMove(ctx, caller, from, to); err != nil {
		return api.Outcome{}, err
	}
	change := s.newChange(from)
	change.Join(s.newChange(to))
	if req.Along != nil {
		change.Join(req.Along)
	}
	if err := s.RaiseFormat(ctx, change); err != nil {
		return api.Outcome{}, err
	}
	current := from.current.Value
	current.Scope = current.scope(from.name)
	oldHead, newHead := from.head.Value, to.head.Value
	change.Put(headKey(to.name), head{
		Last: max(oldHead.Last, newHead.Last), ChangeCount: newHead.ChangeCount + 1, Scope: from.scope(), MovingFrom: from.name,
	})
	change.Put(currentKey(to.name), current)
	change.Put(versionKey(to.name, current.Number), current)
	change.Delete(movedKey(to.name))

	change.Put(headKey(from.name), head{Last: oldHead.Last, ChangeCount: oldHead.ChangeCount + 1, Scope: blob.NewScope()})
	change.Delete(currentKey(from.name))
	change.Delete(versionKey(from.name, current.Number))
	change.Put(movedKey(from.name), movedName{To: to.name, Last: oldHead.Last, Scope: from.scope()})

	s.audit.AddEntry(change, caller.Actor, audit.Event{Action: "state.move", Target: string(from.name), Detail: "to " + string(to.name)})
	event := audit.Event{Action: "state.move", Target: string(to.name), Detail: "from " + string(from.name)}
	if err := store.Committed(s.audit.Commit(ctx, change, caller.Actor, event)); err != nil {
		return api.Outcome{}, err
	}
	return to.changedTo(current), nil
}

// checkMove fails unless the state can leave the one name and take the other.
func (s *Service) checkMove(ctx context.Context, caller auth.Caller, from, to snapshot) error {
	if !from.live() {
		return from.absent()
	}
	for _, snap := range []snapshot{from, to} {
		if err := snap.requireUnprotected(caller); err != nil {
			return err
		}
		if err := snap.requireUnlocked(); err != nil {
			return err
		}
		if snap.unresolved > 0 {
			return problem.New(problem.Conflict, "%s has a refused write that awaits a decision", snap.name).
				Hint("see `tfstate state history %s`, and adopt or dismiss it first", snap.name.Arg())
		}
		if err := s.finishMovesOf(ctx, snap); err != nil {
			return err
		}
	}
	versions, err := s.countVersions(ctx, to.name)
	switch {
	case err != nil:
		return err
	case to.live():
		return problem.New(problem.Conflict, "there is a state named %s already", to.name).Hint("choose another name, or move that state first")
	case to.moved.Exists() && to.moved.Value.Scope != from.scope():
		return problem.New(problem.Conflict, "%s is the former name of a state that was moved to %s", to.name, to.moved.Value.To).
			Hint("choose another name; or, once nothing uses it any more, free it with `tfstate state rm %s --purge`", to.name.Arg())
	case versions > 0:
		return problem.New(problem.Conflict, "the name %s still has the history of another state", to.name).
			Hint("choose another name; or remove that for good with `tfstate state rm %s --purge`", to.name.Arg())
	}
	return nil
}

// loadWithHistory is load for a caller that needs all of the name's versions, and no others.
func (s *Service) loadWithHistory(ctx context.Context, name api.StateName) (snapshot, error) {
	snap, err := s.load(ctx, name, "")
	if err != nil {
		return snap, err
	}
	if snap.head.Value.MovingFrom == "" && !snap.moved.Exists() {
		return snap, nil
	}
	if err := s.finishMovesOf(ctx, snap); err != nil {
		return snap, err
	}
	return s.load(ctx, name, "")
}

// finishMovesOf finishes a move to or from the name, if one was cut off.
func (s *Service) finishMovesOf(ctx context.Context, snap snapshot) error {
	switch {
	case snap.head.Value.MovingFrom != "":
		return s.finishMove(ctx, snap.name)
	case snap.moved.Exists():
		return s.finishMove(ctx, snap.moved.Value.To)
	}
	return nil
}

// finishMove brings the versions that are still under a state's former name, if there are any.
func (s *Service) finishMove(ctx context.Context, name api.StateName) error {
	for {
		out, err := s.update(ctx, name, "", func(to snapshot) (api.Outcome, error) {
			if to.head.Value.MovingFrom == "" {
				return api.Outcome{}, nil
			}
			return api.Outcome{Changed: true}, s.moveBatch(ctx, to)
		})
		if err != nil || !out.Changed {
			return err
		}
	}
}

// moveBatch brings the newest of the versions that are left. With the last of them, it ends the move.
func (s *Service) moveBatch(ctx context.Context, to snapshot) error {
	from, err := s.load(ctx, to.head.Value.MovingFrom, "")
	if err != nil {
		return err
	}
	change := s.kv.Change()
	change.IfUnchanged(headKey(to.name), to.head.Rev)
	count := 0
	// A version with a higher number is a refused write that came to the old name after the move.
	keys := store.Range{Prefix: under(from.name, versionPrefix), From: versionKey(from.name, from.moved.Value.Last), PageSize: versionsPerBatch}
	err = store.Each(ctx, s.kv, keys, func(key string, rec store.Record[version]) bool {
		ver := rec.Value
		ver.Scope = ver.scope(from.name)
		change.IfUnchanged(key, rec.Rev)
		change.Delete(key)
		change.Put(versionKey(to.name, ver.Number), ver)
		count++
		return count < versionsPerBatch
	})
	if err != nil {
		return err
	}
	if count < versionsPerBatch {
		finished := to.head.Value
		finished.MovingFrom = ""
		change.Put(headKey(to.name), finished)
	}
	return store.Committed(change.Commit(ctx))
}

// requireNotMoved fails for a name that a state has left.
func (snap snapshot) requireNotMoved() error {
	if !snap.moved.Exists() {
		return nil
	}
	return problem.New(problem.Moved, "%s has been moved to %s", snap.name, snap.moved.Value.To).
		Hint("use the new name; to free the old one for another state, run `tfstate state rm %s --purge`", snap.name.Arg())
}
