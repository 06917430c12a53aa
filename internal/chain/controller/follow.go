package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/terraform/source/git"
)

// This file has what people ask for about a followed file. In commit.go, a commit of it comes into force.

// maxGitFile limits all that says where a followed file is.
const maxGitFile = 16 << 10

// Follow submits the instances of a chain file in git, and has the controller do so again at every commit.
func (s *Service) Follow(ctx context.Context, caller auth.Caller, params api.FollowParams) (api.FollowedFile, error) {
	followed, commit, err := s.newFollowed(ctx, caller, params.Body)
	if err != nil {
		return api.FollowedFile{}, err
	}
	instances, err := s.checkCommit(ctx, caller, followed, commit)
	if err != nil {
		return api.FollowedFile{}, err
	}
	followed.Chain = instances[0].parsed.Chain
	found := api.FollowedFile{GitFile: api.GitFile(followed.git()), Chain: followed.Chain, Commit: commit}
	for _, instance := range instances {
		comparison, err := s.compare(ctx, caller, instance, params.DryRun)
		if err != nil {
			return api.FollowedFile{}, err
		}
		if err := s.requireSubmittable(ctx, caller, instance); err != nil {
			return api.FollowedFile{}, err
		}
		found.Instances = append(found.Instances, comparison)
		found.Warnings = sortedSet(append(found.Warnings, instance.parsed.Warnings...))
	}
	_, err = s.requireFollowedManager(ctx, caller, followed.Chain)
	if err != nil || params.DryRun {
		return found, err
	}
	// The request is stored first. If this member then dies, the controller submits the instances.
	followed.Approved = commit
	followed.Requested = true
	stored, err := s.storeFollowed(ctx, caller, followed)
	if err != nil {
		return api.FollowedFile{}, err
	}
	return found, s.putInForce(ctx, taking{followed: stored, by: caller, commit: commit}, instances)
}

// requireSubmittable makes the last checks of trySubmit early. A request that is stored would be tried again after its refusal.
func (s *Service) requireSubmittable(ctx context.Context, caller auth.Caller, instance checked) error {
	id := instance.parsed.InstanceID
	stored, err := s.load(ctx, id)
	if err != nil {
		return err
	}
	rec, err := s.recordToBuildOn(ctx, id, stored)
	if err != nil {
		return err
	}
	_, err = s.formerSecrets(ctx, caller, rec, instance.submission.Prune)
	return err
}

// newFollowed checks a request as far as it can without the file, and finds the commit that it stands for.
func (s *Service) newFollowed(ctx context.Context, caller auth.Caller, request api.FollowRequest) (followedRecord, string, error) {
	file := gitFile(request.GitFile)
	file.File = path.Clean(cmp.Or(file.File, "chain.yaml"))
	if err := s.checkGitFile(ctx, caller, file, request.Server); err != nil {
		return followedRecord{}, "", err
	}
	repo, err := s.openRepo(ctx, file)
	if err == nil && repo.Ref == "" {
		repo.Ref, err = git.Client{}.DefaultBranch(ctx, repo)
	}
	if err != nil {
		return followedRecord{}, "", err
	}
	// Pull requests name the branch without this.
	file.Ref = strings.TrimPrefix(repo.Ref, "refs/heads/")
	commit, err := s.git.resolve(ctx, repo)
	submission := api.Submission{
		File: file.File, Vars: request.Vars, VarFiles: request.VarFiles, PlanOnly: request.PlanOnly, Prune: request.Prune,
		NewLayout: request.NewLayout, Git: (*api.GitFile)(&file),
	}
	return followedRecord{
		Request: rand.Text(), Submission: newSubmissionDocument(submission), Name: request.Name, Server: request.Server,
		By: person{Name: caller.Name, Owner: caller.Owner()}, Grants: caller.Identity().Grants,
	}, commit, err
}

// checkGitFile fails unless the caller may have a member fetch the file.
func (s *Service) checkGitFile(ctx context.Context, caller auth.Caller, file gitFile, server string) error {
	switch {
	case caller.Run != nil || len(caller.SubmitGrants()) == 0:
		return problem.New(problem.Forbidden, "%s may not submit a chain to any pool", caller.Name).Hint("that takes the grant submit:POOL")
	case len(fmt.Sprint(file, server)) > maxGitFile:
		return problem.New(problem.TooLarge, "the repository, the ref, the file and the host key may have %d KiB together", maxGitFile>>10)
	case !filepath.IsLocal(file.File):
		return problem.New(problem.Invalid, "the file %q is not within the repository", file.File).Hint("give its path from the repository's root")
	case git.IsFileURL(file.Repo) && caller.RequireAdmin() != nil:
		return fmt.Errorf("the file is read from the disks of the members and workers: %w", caller.RequireAdmin())
	}
	return s.requireStoredSecret(ctx, caller, file.Credentials, "open the repository")
}

// requireFollowedManager returns the chain's followed instances. It fails unless the caller manages them all.
func (s *Service) requireFollowedManager(ctx context.Context, caller auth.Caller, name string) ([]storedInstance, error) {
	followed, err := s.followedOf(ctx, name)
	for _, stored := range followed {
		err = cmp.Or(err, requireManager(caller, stored.Value.id(), acl.Write))
	}
	return followed, err
}

func (s *Service) loadFollowed(ctx context.Context, name string) (store.Record[followedRecord], error) {
	return store.Get[followedRecord](ctx, s.Store, followedKey(name))
}

func (s *Service) storeFollowed(ctx context.Context, caller auth.Caller, followed followedRecord) (store.Record[followedRecord], error) {
	if err := checkStoredSize(followed); err != nil {
		return store.Record[followedRecord]{}, err
	}
	change := s.Store.Change()
	if err := s.RaiseFormat(ctx, change); err != nil {
		return store.Record[followedRecord]{}, err
	}
	change.Put(followedKey(followed.Chain), followed)
	file := followed.git()
	event := audit.Event{Action: "chain.follow", Target: "chains/" + followed.Chain, Detail: fmt.Sprintf("%s at %s of %s", file.File, file.Ref, file.Repo)}
	if _, err := s.Audit.Commit(ctx, change, caller.Actor, event); err != nil {
		return store.Record[followedRecord]{}, err
	}
	stored, err := s.loadFollowed(ctx, followed.Chain)
	if err == nil && stored.Value.Request != followed.Request {
		return stored, errFollowedChanged
	}
	return stored, err
}

// Unfollow leaves a chain's instances at the commit that is in force. They can then be submitted by hand, or deleted.
func (s *Service) Unfollow(ctx context.Context, caller auth.Caller, name string) (api.Done, error) {
	if whole, _, isInstance := strings.Cut(name, "/"); isInstance {
		return api.Done{}, problem.New(problem.Invalid, "a file is followed with all its instances").Hint("give only the chain's name, %.100q", whole)
	}
	if err := api.CheckName("a chain", name); err != nil {
		return api.Done{}, err
	}
	instances, err := s.requireFollowedManager(ctx, caller, name)
	if err != nil {
		return api.Done{}, err
	}
	followed, err := s.loadFollowed(ctx, name)
	if err != nil {
		return api.Done{}, err
	}
	// A request whose first commit was never submitted has no instance to go by.
	if len(instances) == 0 {
		if err := requireManager(caller, api.InstanceID{Chain: name, Instance: "*"}, acl.Write); err != nil {
			return api.Done{}, err
		}
	}
	if len(instances) == 0 && !followed.Exists() {
		return api.Done{}, problem.New(problem.NotFound, "the cluster follows no file of a chain named %s", name).Hint("`tfstate chain list` shows the names")
	}
	change := s.Store.Change()
	change.Delete(followedKey(name))
	if _, err := s.Audit.CommitDeletes(ctx, change, caller.Actor, audit.Event{Action: "chain.unfollow", Target: "chains/" + name}); err != nil {
		return api.Done{}, err
	}
	// No commit can come into force from here on, so this list is complete.
	instances, err = s.requireFollowedManager(ctx, caller, name)
	for _, stored := range instances {
		err = cmp.Or(err, s.amendFollowing(ctx, stored.Value.id(), nil, func(f *following) string {
			*f = following{Git: f.Git, Commit: f.Commit, Newest: f.Commit, Left: true, Unfollowed: true}
			return ""
		}))
	}
	return api.Done{Changed: true}, err
}

// ApproveCommit lets a commit come into force although it weakens a safeguard.
func (s *Service) ApproveCommit(ctx context.Context, caller auth.Caller, params api.ApproveCommitParams) (api.Done, error) {
	if err := requireManager(caller, params.InstanceID, acl.Approve); err != nil {
		return api.Done{}, err
	}
	if len(params.Commit) < minDigest {
		return api.Done{}, problem.New(problem.Invalid, "give at least %d characters of the commit", minDigest)
	}
	return store.Update(s.Store, "chain "+params.Chain, func() (api.Done, error) {
		followed, err := s.loadFollowed(ctx, params.Chain)
		if err != nil {
			return api.Done{}, err
		}
		change := s.Store.Change()
		commit, err := s.checkHeld(ctx, change, caller, params)
		if err != nil || followed.Value.Approved == commit {
			return api.Done{}, err
		}
		followed.Value.Approved = commit
		followed.Value.Requested = false
		change.IfUnchanged(followedKey(params.Chain), followed.Rev)
		change.IfExists(followedKey(params.Chain))
		change.Put(followedKey(params.Chain), followed.Value)
		event := audit.Event{Action: "chain.approve", Target: string(params.Name()), Detail: "commit " + commit}
		committed, err := s.Audit.Commit(ctx, change, caller.Actor, event)
		return api.Done{Changed: committed}, store.Committed(committed, err)
	})
}

// checkHeld returns the commit that awaits approval. It fails unless that is the one asked for, and the caller may approve it.
func (s *Service) checkHeld(ctx context.Context, change *store.Change, caller auth.Caller, params api.ApproveCommitParams) (string, error) {
	named, err := s.loadExisting(ctx, caller, params.InstanceID)
	if err != nil {
		return "", err
	}
	held := named.Value.Following
	if !named.Value.isFollowed() || !held.Held || !strings.HasPrefix(held.Newest, strings.ToLower(params.Commit)) {
		return "", problem.New(problem.Conflict, "no commit %.80q of %s awaits approval", params.Commit, params.InstanceID).
			Hint("`tfstate chain status %s` shows the one that does", problem.Arg(params.String()))
	}
	change.IfUnchanged(submittedPrefix+params.Key(), named.Rev)
	instances, err := s.followedOf(ctx, params.Chain)
	for _, stored := range instances {
		rec, f := stored.Value, stored.Value.Following
		switch {
		case f.Newest != held.Newest || !f.Held:
			return "", problem.New(problem.Unavailable, "that commit is still being looked at").Hint("try again")
		case f.NeedsAdmin:
			err = cmp.Or(err, requireAdminFor(f.Weakens, caller, rec.id()))
		case f.Weakens != "":
			err = cmp.Or(err, requireManager(caller, rec.id(), acl.Approve))
		}
	}
	return held.Newest, err
}

// requireNotFollowed fails for an instance that the next commit would change again.
func (r instanceRecord) requireNotFollowed(otherwise string) error {
	if !r.isFollowed() {
		return nil
	}
	file := r.Following.Git
	return problem.New(problem.Conflict, "%s follows %s at %s of %s", r.id(), file.File, file.Ref, file.Repo).
		Hint("%s; or run `tfstate chain unfollow %s` first", otherwise, problem.Arg(r.ID.Chain))
}

// requireForge fails unless the spec's key pullRequests can be followed with the caller's rights.
func (s *Service) requireForge(ctx context.Context, caller auth.Caller, pulls *chain.PullRequests, file *api.GitFile) error {
	if pulls == nil {
		return nil
	}
	if file == nil {
		return problem.New(problem.Invalid, "pullRequests needs a file that the cluster follows").
			Hint("submit it with `tfstate chain submit --repo URL --file PATH`")
	}
	if _, err := s.locateForge(pulls, file.Repo); err != nil {
		return err
	}
	return s.requireStoredSecret(ctx, caller, pulls.Token, "log in to the forge")
}
