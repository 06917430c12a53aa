package controller

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/space"
)

// maxSpec keeps a record, with its copies of the commits, within one etcd request.
const maxSpec = 256 << 10

// checked is a submission that its submitter has the rights for.
type checked struct {
	submission api.Submission
	parsed     *chain.Chain
	spec       spec
	// from is set once a commit of a followed file is brought into force.
	from *taking
}

// Submit makes a chain the desired state of its instance. If it is refused, the spec before it stays.
func (s *Service) Submit(ctx context.Context, caller auth.Caller, id api.InstanceID, sub api.Submission) (api.ChainStatus, error) {
	next, err := s.checkSubmission(ctx, caller, id, sub)
	if err != nil {
		return api.ChainStatus{}, err
	}
	local := slices.IndexFunc(next.spec.Modules, func(module specModule) bool { return module.Repo == "" })
	if local >= 0 && sub.Sources == "" {
		return api.ChainStatus{}, problem.New(problem.Invalid, "module %s has no repo, and no sources were uploaded", next.spec.Modules[local].Name)
	}
	if err := s.submit(ctx, caller, next); err != nil {
		return api.ChainStatus{}, err
	}
	return s.Status(ctx, caller, id)
}

func (s *Service) submit(ctx context.Context, caller auth.Caller, next checked) error {
	_, err := store.Update(s.Store, "chain "+next.parsed.String(), func() (struct{}, error) {
		return struct{}{}, s.trySubmit(ctx, caller, next)
	})
	return err
}

// checkSubmission parses what a person has sent, and fails unless they may submit it.
func (s *Service) checkSubmission(ctx context.Context, caller auth.Caller, id api.InstanceID, sub api.Submission) (checked, error) {
	if err := requireManager(caller, id, acl.Write); err != nil {
		return checked{}, err
	}
	if sub.Git != nil {
		return checked{}, problem.New(problem.Invalid, "the field git is for the cluster to set").Hint("use %s %s", api.FollowFile.Method, api.FollowFile.Path)
	}
	parsed, err := chain.FromSubmission(id, sub)
	if err != nil {
		return checked{}, err
	}
	return s.checkParsed(ctx, caller, parsed, sub)
}

func (s *Service) checkParsed(ctx context.Context, caller auth.Caller, parsed *chain.Chain, sub api.Submission) (checked, error) {
	id := parsed.InstanceID
	if err := cmp.Or(requireManager(caller, id, acl.Write), chain.CheckVarFiles(sub.VarFiles)); err != nil {
		return checked{}, err
	}
	instance, err := s.Instances.Describe(ctx, caller, id)
	if err != nil {
		return checked{}, err
	}
	next := newSpec(caller, parsed, sub, s.Now().UTC())
	next.States = namedStates(next.Modules, instance.Modules)
	if err := s.checkSpec(ctx, caller, id, next); err != nil {
		return checked{}, err
	}
	if err := s.requireForge(ctx, caller, next.Policy.PullRequests, sub.Git); err != nil {
		return checked{}, err
	}
	return checked{submission: sub, parsed: parsed, spec: next}, s.requireUnclaimed(ctx, parsed)
}

// checkSuccessor fails unless a person may put next in the place of the record's spec, if it has one.
func (r instanceRecord) checkSuccessor(caller auth.Caller, next checked) error {
	if next.submission.Git == nil {
		if err := r.requireNotFollowed("commit the change there"); err != nil {
			return err
		}
	}
	if err := next.parsed.CheckGuess(r.Spec.origins()); err != nil {
		return err
	}
	return requireAdminFor(weakening(r.Spec.Policy, next.spec.Policy), caller, next.parsed.InstanceID)
}

// newSpec returns the part of a spec that does not depend on what is stored. trySubmit adds the rest.
func newSpec(caller auth.Caller, parsed *chain.Chain, sub api.Submission, now time.Time) spec {
	next := spec{
		PlanOnly: sub.PlanOnly, Policy: parsed.Policy, ByAdmin: caller.RequireAdmin() == nil, By: caller.Name, Owner: caller.Owner(), Time: now,
	}
	var inputs, credentials []string
	if sub.Git != nil {
		credentials = append(credentials, sub.Git.Credentials) // a speculative run reads the file itself
	}
	for _, module := range parsed.Modules {
		next.Modules = append(next.Modules, specModule{
			Name: module.Name, Origin: parsed.Origin(module),
			Ref: module.Ref, Credentials: module.Credentials, HostKey: module.HostKey, State: module.State, WithFile: module.WithFile,
		})
		credentials = append(credentials, module.Credentials)
		for _, used := range module.Secrets {
			if used.Recipe != nil {
				next.Generated = append(next.Generated, used.Name)
			} else {
				inputs = append(inputs, used.Name)
			}
		}
		for _, env := range module.Env {
			inputs = append(inputs, env.From)
		}
	}
	next.Inputs = slices.DeleteFunc(sortedSet(inputs), func(name string) bool { return slices.Contains(next.Generated, name) })
	next.Readable = sortedSet(slices.Concat(credentials, next.Inputs))
	return next
}

func (s spec) checkSize() error {
	text, _ := json.Marshal(s) // none of its fields can fail
	if len(text) > maxSpec {
		return problem.New(problem.TooLarge, "the names of the chain's repositories and secrets take more than %d KiB", maxSpec>>10)
	}
	return nil
}

// supersedes reports whether s makes a new generation after old. An administrator's submission of the same chain does,
// since it lets the workers inside members take the runs.
func (s spec) supersedes(old spec) bool {
	addsState := slices.ContainsFunc(s.States, func(name string) bool { return !slices.Contains(old.States, name) })
	return s.Digest != old.Digest || !reflect.DeepEqual(s.Policy, old.Policy) || addsState || s.ByAdmin && !old.ByAdmin
}

// trySubmit is one try of store.Update.
func (s *Service) trySubmit(ctx context.Context, caller auth.Caller, next checked) error {
	id := next.parsed.InstanceID
	old, err := s.load(ctx, id)
	if err != nil {
		return err
	}
	rec, err := s.recordToBuildOn(ctx, id, old)
	if err != nil {
		return err
	}
	if next.from == nil {
		err = rec.checkSuccessor(caller, next)
	} else {
		err = s.requireCurrent(ctx, next.from) // all instances of the commit have been checked together
	}
	if err != nil {
		return err
	}
	claims, err := s.storeSpec(ctx, caller, &rec, next)
	if err != nil {
		return err
	}
	change := s.Store.Change()
	detail := "unchanged"
	if rec.Spec.Generation != old.Value.Spec.Generation {
		change.Join(claims) // otherwise the upload of the sources stays unclaimed, and expires
		detail = "changed"
	}
	rec.Following = nil
	if next.from != nil {
		rec.Following = next.from.inForce(old.Value.Following)
		next.from.guard(change)
		detail += fmt.Sprintf(", by commit %.12s", next.from.commit)
		mayBeLost, err := s.isFirstSinceRestore(ctx, change, next.parsed)
		if err != nil {
			return err
		}
		if mayBeLost && !old.Exists() {
			rec.Paused = true
			detail += "; paused, since " + whyRestored
		}
	}
	if next.from != nil && reflect.DeepEqual(rec, old.Value) {
		return nil // a person and the controller have both taken the commit
	}
	if old.Value.Deleting != nil {
		detail += "; the deletion is called off"
	}
	rec.PollsRequested++
	rec.Deferred = deferral{}

	change.Join(s.replace(old, rec))
	change.Delete(droppedPrefix + id.Key())
	change.IfUnchanged(runKey(id, rec.Runs+1), 0) // a local run may have taken that number
	event := audit.Event{Action: "chain.submit", Target: string(id.Name()), Version: rec.Spec.Generation, Detail: detail}
	return store.Committed(s.Audit.Commit(space.NewWork(ctx), change, caller.Actor, event))
}

// storeSpec makes a submission the record's next generation, unless it changes nothing. It returns what must be committed with that.
func (s *Service) storeSpec(ctx context.Context, caller auth.Caller, rec *instanceRecord, from checked) (claims *store.Change, err error) {
	next, sub := from.spec, from.submission
	claims = s.Store.Change()
	if needsNewFormat(next.Policy) || from.parsed.NeedsNewRelease || sub.NewLayout {
		if err := s.RaiseFormat(ctx, claims); err != nil {
			return nil, err
		}
	}
	state.SetProtected(claims, rec.id(), next.Policy.Protected)
	next.Sources, err = s.claimSources(ctx, claims, caller, *rec, sub.Sources)
	if err != nil {
		return nil, err
	}
	next.Digest = specDigest(from.parsed, next.Sources, sub)
	// A followed spec takes in later commits, so it must not keep the rights of whoever followed it before.
	givesUpAdmin := sub.Git != nil && rec.Spec.ByAdmin && !next.ByAdmin
	if !next.supersedes(rec.Spec) && !givesUpAdmin {
		return claims, nil
	}
	next.Document, err = s.storeDocument(ctx, claims, caller, rec.id(), sub)
	if err != nil {
		return nil, err
	}
	former, err := s.formerSecrets(ctx, caller, *rec, sub.Prune)
	next.Readable = sortedSet(slices.Concat(next.Readable, former))
	rec.setSpec(next)
	return claims, err
}

// recordToBuildOn returns a new record, or the stored one with any deletion called off.
func (s *Service) recordToBuildOn(ctx context.Context, id api.InstanceID, old storedInstance) (instanceRecord, error) {
	if !old.Exists() {
		// The runs of a deleted instance of this name may still be there, so the numbers go on from those.
		newest, err := s.newestRunNumber(ctx, id)
		return instanceRecord{ID: storedID(id), Runs: newest}, err
	}
	rec := old.Value
	if rec.Active != nil && rec.Active.Kind == api.RunDestroy {
		return instanceRecord{}, problem.New(problem.Conflict, "%s is being destroyed", id).
			Hint("wait until it is gone, or cancel that first")
	}
	if rec.Deleting != nil {
		rec.Deleting = nil
		rec.Queued = nil
		rec.Once = nil
		rec.Retry = true // a destroy may have removed some of the resources
	}
	return rec, nil
}

func (s spec) origins() map[string]chain.Origin {
	origins := map[string]chain.Origin{}
	for _, module := range s.Modules {
		origins[module.Name] = module.Origin
	}
	return origins
}

// claimSources adds to claims what keeps the upload of the local modules, if there is one.
func (s *Service) claimSources(
	ctx context.Context, claims *store.Change, caller auth.Caller, rec instanceRecord, upload string,
) (blob.Ref, error) {
	switch upload {
	case "":
		return blob.Ref{}, nil
	case rec.Spec.Sources.ID:
		return rec.Spec.Sources, nil // this is a repeat of a request whose answer was lost
	default:
		return s.Instances.Claim(ctx, claims, caller, rec.id(), upload)
	}
}

// storeDocument uploads the submission, and adds to claims what keeps that upload.
func (s *Service) storeDocument(
	ctx context.Context, claims *store.Change, caller auth.Caller, id api.InstanceID, sub api.Submission,
) (blob.Ref, error) {
	document, _ := json.Marshal(newSubmissionDocument(sub)) // none of its fields can fail
	upload, err := s.Instances.Upload(ctx, caller, id, "", bytes.NewReader(document))
	if err != nil {
		return blob.Ref{}, err
	}
	return s.Instances.Claim(ctx, claims, caller, id, upload.ID)
}

// setSpec makes next the record's next generation.
func (r *instanceRecord) setSpec(next spec) {
	// The pool and the reads are no part of the hash, so changing them starts no run.
	// But they may be why the last run failed, and then it is worth another try.
	failed := r.Last != nil && r.Last.Result == api.RunFailed
	accessChanged := r.Spec.Policy.Pool != next.Policy.Pool || !slices.Equal(r.Spec.Policy.Reads, next.Policy.Reads)
	if failed && accessChanged {
		r.Retry = true
	}
	switch {
	case next.Digest != r.Spec.Digest:
		r.SubmittedBefore = nil
		r.RetriedBy = person{}
		r.Once = nil
	case !r.isApplied() && !slices.Contains(r.SubmittedBefore, r.Spec.submitter()):
		r.SubmittedBefore = append(slices.Clone(r.SubmittedBefore), r.Spec.submitter())
	}
	if r.Active != nil && r.Active.Replaced == nil && r.Active.SpecDigest != next.Digest {
		r.Active = new(*r.Active)
		r.Active.Replaced = &replacedSpec{
			ManualApproval: r.Spec.Policy.ManualApproval, DestructiveApproval: r.Spec.Policy.DestructiveApproval,
			Modules: convertAll(r.Spec.Modules, func(module specModule) string { return module.Name }),
		}
	}
	next.Generation = r.Spec.Generation + 1
	r.Spec = next
	r.Queued = nil
}
