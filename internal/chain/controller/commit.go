package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// This file brings a commit of a followed file into force, or notes why it cannot be.
//
// All instances are checked before any is changed. Each is then changed in a transaction of its own, which has its spec
// and its commit together. An instance that a crash has left behind is found by its following.Newest, and no run of it begins meanwhile.

// maxFollowed keeps a followedRecord within one etcd request.
const maxFollowed = 512 << 10

var errFollowedChanged = problem.New(problem.Unavailable, "someone has just changed which file the chain follows")

// taking is one try at a commit.
type taking struct {
	followed store.Record[followedRecord]
	by       auth.Caller
	commit   string
	// fence is that of the controller, or 0 if a person has asked for this.
	fence int64
}

// guard makes change require that the try is still the one that counts.
func (t *taking) guard(change *store.Change) {
	change.IfUnchanged(followedKey(t.followed.Value.Chain), t.followed.Rev)
	if t.fence != 0 {
		change.IfUnchanged(controllerKey, t.fence)
	}
}

// requireCurrent fails once guard would, so that a change is not tried again in vain.
func (s *Service) requireCurrent(ctx context.Context, t *taking) error {
	change := s.Store.Change()
	t.guard(change)
	holds, err := change.Commit(ctx)
	if err == nil && !holds {
		return errFollowedChanged
	}
	return err
}

func checkStoredSize(followed followedRecord) error {
	text, _ := json.Marshal(followed) // none of its fields can fail
	if len(text) > maxFollowed {
		return problem.New(problem.TooLarge, "with --repo, the values of --var and --var-file may have %d KiB together", maxFollowed>>10).
			Hint("put them in the repository, and name them under varFiles")
	}
	return nil
}

// checkCommit reads the file at a commit, and fails unless the caller may submit each of its instances.
func (s *Service) checkCommit(ctx context.Context, caller auth.Caller, followed followedRecord, commit string) ([]checked, error) {
	submission := followed.Submission.toAPI()
	var err error
	submission.Text, err = s.readFile(ctx, followed.git(), commit)
	if err != nil {
		return nil, err
	}
	chains, err := chain.File{Path: submission.File, Text: []byte(submission.Text), Git: submission.Git}.Parse(chain.Naming{Name: followed.Name})
	if err != nil {
		return nil, err
	}
	var instances []checked
	for _, parsed := range chains {
		switch {
		case parsed.Foreign || len(chains) != max(len(parsed.Instances), 1):
			return nil, problem.New(problem.Invalid, "%s cannot be followed, since it is not one chain in tfstate's own format", submission.File)
		case followed.Chain != "" && parsed.Chain != followed.Chain:
			return nil, problem.New(problem.Invalid, "%s has changed the chain's name to %s, which would leave its states behind", submission.File, parsed.Chain)
		}
		instance, err := s.checkParsed(ctx, caller, parsed, submission)
		if err != nil {
			return nil, err
		}
		instances = append(instances, instance)
	}
	return instances, nil
}

// takeCommit brings a commit into force with the grants of whoever asked to follow the file. It reports false if it has refused it.
// The controller calls it again for as long as any instance is behind.
func (s *Service) takeCommit(ctx context.Context, t taking) (taken bool, err error) {
	followed := t.followed.Value
	if t.by, err = followed.submitter(); err != nil {
		return false, err
	}
	// Otherwise the branch could be set back to that commit later, past any safeguard that has been added since.
	if followed.Approved != "" && followed.Approved != t.commit {
		followed.Approved = ""
		followed.Requested = false
		change := s.Store.Change()
		t.guard(change)
		change.Put(followedKey(followed.Chain), followed)
		_, err := change.Commit(ctx)
		return true, err
	}
	instances, err := s.checkCommit(ctx, t.by, followed, t.commit)
	var weakened map[api.InstanceID]following
	if err == nil {
		weakened, err = s.checkSuccessors(ctx, t, instances)
	}
	switch {
	case err == nil && len(weakened) == 0:
		return true, s.putInForce(ctx, t, instances)
	case err == nil:
		return true, s.refuseCommit(ctx, t, describeWeakened(weakened), weakened)
	case MayPass(err) || ctx.Err() != nil:
		return false, err
	}
	return false, s.refuseCommit(ctx, t, strings.ReplaceAll(err.Error(), "\n", "; "), nil)
}

// MayPass reports whether an error says nothing about a commit, so that a later try may succeed.
func MayPass(err error) bool {
	return slices.Contains([]problem.Kind{problem.Unavailable, problem.Internal, problem.NoSpace, problem.Damaged}, problem.KindOf(err))
}

// checkSuccessors fails unless each instance may take the place of what is stored. It returns those that wait for an approval.
func (s *Service) checkSuccessors(ctx context.Context, t taking, instances []checked) (map[api.InstanceID]following, error) {
	approved := t.followed.Value.Approved == t.commit
	weakened := map[api.InstanceID]following{}
	for _, instance := range instances {
		id := instance.parsed.InstanceID
		stored, err := s.load(ctx, id)
		if err != nil {
			return nil, err
		}
		rec := stored.Value
		old, next := rec.Spec.Policy, instance.spec.Policy
		switch {
		case rec.Active != nil && rec.Active.Kind == api.RunDestroy:
			return nil, problem.New(problem.Conflict, "%s is being destroyed", id)
		case approved && t.followed.Value.Requested:
			// The instance may have got safeguards since the request was checked.
			if err := requireAdminFor(weakening(old, next), t.by, id); err != nil {
				return nil, err
			}
		case stored.Exists() && (rec.Following == nil || rec.Following.Unfollowed):
			return nil, problem.New(problem.Conflict, "%s has been submitted by hand; submit the file with --repo again to take it over", id)
		case loosening(old, next) != "" && !rec.isFollowed():
			// An approval is checked against the instances that are in the file, so it would not cover this one.
			return nil, problem.New(problem.Conflict, "%s cannot return to the file together with %s; make that change in a later commit", id, loosening(old, next))
		case approved:
		case loosening(old, next) != "":
			weakened[id] = following{Weakens: loosening(old, next), NeedsAdmin: weakening(old, next) != ""}
		default:
			if err := requireAdminFor(weakening(old, next), t.by, id); err != nil {
				return nil, err
			}
		}
	}
	return weakened, nil
}

func describeWeakened(weakened map[api.InstanceID]following) string {
	var all []string
	for id, how := range weakened {
		all = append(all, how.Weakens+" in "+id.String())
	}
	return listSome(sortedSet(all), 0)
}

// putInForce submits the instances of a commit, and marks those that it no longer lists.
func (s *Service) putInForce(ctx context.Context, t taking, instances []checked) error {
	for _, instance := range instances {
		instance.from = &t
		if err := s.submit(ctx, t.by, instance); err != nil {
			return err
		}
	}
	return s.amendAll(ctx, t, func(id api.InstanceID, f *following) string {
		if slices.ContainsFunc(instances, func(listed checked) bool { return listed.parsed.InstanceID == id }) {
			return ""
		}
		*f = following{Git: f.Git, Commit: f.Commit, Newest: t.commit, Left: true}
		return fmt.Sprintf("commit %.12s has taken it out of the chain file. Nothing is destroyed until it is deleted", t.commit)
	})
}

// inForce returns what an instance's record has once the commit is submitted.
func (t *taking) inForce(before *following) *following {
	next := &following{Git: t.followed.Value.git(), Request: t.followed.Value.Request, Commit: t.commit, Newest: t.commit}
	if before != nil && before.Git == next.Git {
		next.Paths = before.Paths
		next.ForgeProblem = before.ForgeProblem
	}
	return next
}

// refuseCommit leaves the instances as they are, and tells of that. Weakened is nil unless an approval would mend it.
func (s *Service) refuseCommit(ctx context.Context, t taking, why string, weakened map[api.InstanceID]following) error {
	return s.amendAll(ctx, t, func(id api.InstanceID, f *following) string {
		isNews := f.Newest != t.commit || f.Problem == ""
		f.Request = t.followed.Value.Request
		f.Newest = t.commit
		f.Problem = clipMessage(why)
		f.Held = weakened != nil
		f.Weakens = weakened[id].Weakens
		f.NeedsAdmin = weakened[id].NeedsAdmin
		switch {
		case !isNews:
			return ""
		case f.Held:
			return f.describeProblem(id)
		}
		// A notification quotes no mistake, since that may hold a value.
		return fmt.Sprintf("the chain file of commit %.12s is refused, so commit %.12s stays in force", t.commit, f.Commit)
	})
}

func (f *following) describeProblem(id api.InstanceID) string {
	if f.Held {
		return fmt.Sprintf("commit %.12s awaits approval, for %s. To let it come into force: tfstate chain approve %s --commit %.12s",
			f.Newest, f.Problem, problem.Arg(id.String()), f.Newest)
	}
	return fmt.Sprintf("commit %.12s is refused, so commit %.12s stays in force: %s", f.Newest, f.Commit, f.Problem)
}

func (s *Service) amendAll(ctx context.Context, t taking, amend func(api.InstanceID, *following) (news string)) error {
	instances, err := s.followedOf(ctx, t.followed.Value.Chain)
	for _, stored := range instances {
		id := stored.Value.id()
		err = errors.Join(err, s.amendFollowing(ctx, id, &t, func(f *following) string { return amend(id, f) }))
	}
	return err
}

// amendFollowing changes how a followed instance stands with its file. If amend returns news, that is sent as a notification.
func (s *Service) amendFollowing(ctx context.Context, id api.InstanceID, t *taking, amend func(*following) (news string)) error {
	_, err := store.Update(s.Store, "chain "+id.String(), func() (done struct{}, err error) {
		old, err := s.load(ctx, id)
		if err != nil || !old.Value.isFollowed() {
			return done, err
		}
		rec := old.Value
		rec.Following = new(*rec.Following)
		news := amend(rec.Following)
		if reflect.DeepEqual(rec.Following, old.Value.Following) {
			return done, nil
		}
		change := s.replace(old, rec)
		if news != "" {
			s.addNotifications(change, rec, api.Notification{Event: api.NotifyCommit}, news)
		}
		if t != nil {
			t.guard(change)
			if err := s.requireCurrent(ctx, t); err != nil {
				return done, err
			}
		}
		return done, store.Committed(change.Commit(ctx))
	})
	return err
}
