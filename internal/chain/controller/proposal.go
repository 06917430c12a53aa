package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain"
	"tfstate/internal/chain/forge"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/terraform/source/git"
	"tfstate/internal/terraform/tree"
)

// This file has what package pulls needs to plan a pull request, and to report on it. A method that takes no caller checks no rights.

// WithForge is a followed chain that has the key pullRequests.
type WithForge struct {
	Name string
	File api.GitFile
	// Repo is the zero value if NoRepo says why the forge cannot be used.
	Repo   forge.Repo
	NoRepo error
	// Token names a secret, and Console is the address that links begin with.
	Token, Console string
	PollInterval   time.Duration
	// Instances are those that the file lists, by name. At least one is not paused.
	Instances []api.Chain
}

// Proposal is the newest commit of a pull request.
type Proposal struct {
	Chain string
	Pull  api.PullRequest
	// Commit is its head, or the result of merging that.
	Commit string
	// Files are those that it changes, or nil if that is not known.
	Files []string
	// By is who has asked for the plans, or nil if the cluster makes them by itself. Then Instance may choose one.
	By       *auth.Caller
	Instance string
}

func (s *Service) locateForge(pulls *chain.PullRequests, cloneURL string) (forge.Repo, error) {
	repo, err := forge.Locate(pulls.Forge, pulls.URL, cloneURL)
	if err != nil {
		return forge.Repo{}, err
	}
	return repo, s.checkGitHost(repo.URL)
}

// WithForges lists the chains whose pull requests are to be planned.
func (s *Service) WithForges(ctx context.Context) (all []WithForge, err error) {
	followed, err := s.followed.Local(ctx)
	if err != nil || len(followed) == 0 {
		return nil, err
	}
	records, err := s.records.Local(ctx)
	if err != nil {
		return nil, err
	}
	workers, err := s.presentWorkers(ctx)
	byChain := followedByChain(records)
	for _, stored := range followed {
		instances := byChain[stored.Value.Chain]
		active := slices.IndexFunc(instances, func(instance storedInstance) bool { return !instance.Value.Paused })
		if active < 0 || instances[active].Value.Spec.Policy.PullRequests == nil {
			continue
		}
		policy := instances[active].Value.Spec.Policy
		one := WithForge{
			Name: stored.Value.Chain, File: api.GitFile(stored.Value.git()), Token: policy.PullRequests.Token,
			Console: cmp.Or(policy.PullRequests.Console, stored.Value.Server), PollInterval: policy.PollInterval,
		}
		one.Repo, one.NoRepo = s.locateForge(policy.PullRequests, one.File.Repo)
		for _, instance := range instances {
			one.Instances = append(one.Instances, instance.Value.view(workers))
			one.PollInterval = min(one.PollInterval, instance.Value.Spec.Policy.PollInterval)
		}
		all = append(all, one)
	}
	return all, err
}

// WithForgeFor returns a chain for a caller who may have the named instance planned, or any instance if none is named.
func (s *Service) WithForgeFor(ctx context.Context, caller auth.Caller, name, instance string) (WithForge, error) {
	instances, err := s.followedOf(ctx, name)
	if err != nil {
		return WithForge{}, err
	}
	refusal := s.requirePlanner(ctx, caller, api.InstanceID{Chain: name, Instance: cmp.Or(instance, api.DefaultInstance)})
	for _, stored := range instances {
		if instance == "" && refusal != nil {
			refusal = s.requirePlanner(ctx, caller, stored.Value.id())
		}
	}
	all, err := s.WithForges(ctx)
	if err = cmp.Or(refusal, err); err != nil {
		return WithForge{}, err
	}
	i := slices.IndexFunc(all, func(one WithForge) bool { return one.Name == name })
	if i < 0 {
		return WithForge{}, problem.New(problem.Conflict, "chain %s has no pull requests", name).
			Hint("that takes the key pullRequests in a file that was submitted with --repo, and an instance that is not paused")
	}
	return all[i], all[i].NoRepo
}

// RunNamed describes one run.
func (s *Service) RunNamed(ctx context.Context, id api.InstanceID, name string) (api.Run, error) {
	run, err := s.findRun(ctx, auth.Unrestricted(), id, name)
	return run.toAPI(), err
}

// Tip returns the commit that a followed branch is at now.
func (s *Service) Tip(ctx context.Context, file api.GitFile) (string, error) {
	return s.resolveIn(ctx, gitFile(file), file.Ref)
}

// MergeOf returns the commit that ref names if that is a merge of head, and otherwise "".
func (s *Service) MergeOf(ctx context.Context, file api.GitFile, ref, head string) (string, error) {
	commit, err := s.resolveIn(ctx, gitFile(file), ref)
	if git.LacksRef(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	var isMerge bool
	err = s.readCommit(ctx, gitFile(file), commit, func(files *git.Tree) error {
		isMerge = files.HasParent(head)
		return nil
	})
	if !isMerge {
		return "", err
	}
	return commit, err
}

// MayTouch reports whether changing these files may change any of a chain's instances. It fetches nothing.
func (s *Service) MayTouch(ctx context.Context, name string, files []string) (bool, error) {
	instances, err := s.followedOf(ctx, name)
	return slices.ContainsFunc(instances, func(stored storedInstance) bool {
		f := stored.Value.Following
		return f.uses(files) || slices.Contains(files, f.Git.File)
	}), err
}

// uses reports whether the instance's modules may read one of the files. Nil stands for any files.
func (f *following) uses(files []string) bool {
	return f.Paths == nil || files == nil || slices.ContainsFunc(files, func(file string) bool {
		return slices.ContainsFunc(f.Paths, func(used string) bool { return tree.Within(file, used) })
	})
}

// Propose queues a speculative run for each instance that a pull request touches, and cancels those of its earlier commits.
// Unless a person asks for it, repeating it queues nothing more.
func (s *Service) Propose(ctx context.Context, proposal Proposal) ([]api.InstanceProposal, error) {
	followed, err := s.loadFollowed(ctx, proposal.Chain)
	if err != nil || !followed.Exists() {
		return nil, cmp.Or[error](err, errFollowedChanged)
	}
	instances, err := s.checkAsSubmitter(ctx, followed.Value, proposal.Commit)
	if err != nil {
		return nil, err
	}
	var all []api.InstanceProposal
	for _, instance := range instances {
		files := slices.DeleteFunc(slices.Clone(proposal.Files), func(file string) bool { return isOnlyForOthers(file, instance, instances) })
		one, err := s.proposeInstance(ctx, proposal, instance, files)
		if err != nil {
			return nil, err
		}
		if one != (api.InstanceProposal{}) {
			one.InstanceID = instance.parsed.InstanceID
			all = append(all, one)
		}
	}
	inForce, err := s.followedOf(ctx, proposal.Chain)
	for _, stored := range inForce {
		id := stored.Value.id()
		isListed := slices.ContainsFunc(instances, func(instance checked) bool { return instance.parsed.InstanceID == id })
		if !isListed && proposal.changes(followed.Value.git().File) {
			all = append(all, api.InstanceProposal{InstanceID: id, Note: "it leaves the chain file, and is not destroyed until someone deletes it"})
		}
	}
	return all, err
}

func (p Proposal) changes(file string) bool { return p.Files == nil || slices.Contains(p.Files, file) }

// isOnlyForOthers reports whether a file is among the varFiles of other instances, and not of this one.
func isOnlyForOthers(file string, own checked, all []checked) bool {
	isVarFileOf := func(instance checked) bool { return slices.Contains(instance.parsed.VarFilesWithFile(), file) }
	return !isVarFileOf(own) && slices.ContainsFunc(all, isVarFileOf)
}

// proposeInstance returns the zero value for an instance that the pull request does not touch.
func (s *Service) proposeInstance(ctx context.Context, proposal Proposal, proposed checked, files []string) (one api.InstanceProposal, err error) {
	stored, err := s.load(ctx, proposed.parsed.InstanceID)
	if err != nil {
		return one, err
	}
	rec := stored.Value
	changesFile := proposal.changes(proposed.submission.File)
	if !rec.isFollowed() {
		if changesFile {
			one.Note = "it is new, and has no pool or secrets to be planned with until the merge"
		}
		return one, nil
	}
	how := loosening(rec.Spec.Policy, proposed.spec.Policy)
	if how != "" && changesFile {
		one.Note = "after the merge, the commit will await approval for " + how
	}
	changesSpec := changesFile && specDigest(proposed.parsed, rec.Spec.Sources, proposed.submission) != rec.Spec.Digest
	if !changesSpec && !rec.Following.uses(files) {
		return one, nil
	}
	one.Run, err = s.queueForPull(ctx, proposal, rec, proposed)
	if err != nil && !MayPass(err) {
		one.Refusal = clipMessage(err.Error())
		return one, nil
	}
	return one, err
}

func (s *Service) queueForPull(ctx context.Context, proposal Proposal, rec instanceRecord, proposed checked) (run string, err error) {
	request := speculationRequest{id: rec.id(), by: audit.System, reason: fmt.Sprintf("pull request %d, at %.12s", proposal.Pull.Number, proposal.Commit)}
	request.Pull = new(pullRequest(proposal.Pull))
	last, err := s.findNewestRun(ctx, rec.id(), func(run runRecord) bool { return run.pullNumber() == proposal.Pull.Number })
	if err != nil {
		return "", err
	}
	var notAsked error
	if proposal.By != nil {
		request.by = proposal.By.Actor
		notAsked = s.requireAskedFor(ctx, proposal, rec.id())
	}
	isCurrent := last != nil && last.Speculation.Commit == proposal.Commit && last.Speculation.CancelledBy == "" && last.Result != api.RunDeferred
	isAsked := proposal.By != nil && notAsked == nil
	if isCurrent && !isAsked {
		return last.Name, nil
	}
	if err := cmp.Or(notAsked, s.atCommit(ctx, &request, rec, proposed, proposal.Commit)); err != nil {
		return "", err
	}
	queued, err := s.queueSpeculation(ctx, request)
	return queued.Name, err
}

func (s *Service) requireAskedFor(ctx context.Context, proposal Proposal, id api.InstanceID) error {
	if proposal.Instance != "" && proposal.Instance != id.Instance {
		return problem.New(problem.Conflict, "nobody has asked for its plan")
	}
	return s.requirePlanner(ctx, *proposal.By, id)
}

// pullNumber is 0 unless it is the run of a pull request.
func (r runRecord) pullNumber() int64 {
	if r.Speculation == nil || r.Speculation.Pull == nil {
		return 0
	}
	return r.Speculation.Pull.Number
}

// CancelRun cancels a speculative run, if that is still kept and has not ended.
func (s *Service) CancelRun(ctx context.Context, id api.InstanceID, name, by string) error {
	_, err := s.cancelSpeculation(ctx, runRecord{ID: storedID(id), Number: numberIn(name)}, by)
	return err
}

// NoteLanded says from which commit on the followed branch has what a speculative run has planned.
func (s *Service) NoteLanded(ctx context.Context, id api.InstanceID, name, commit string) error {
	_, err := s.amendSpeculation(ctx, runRecord{ID: storedID(id), Number: numberIn(name)}, func(run *runRecord, _ *store.Change) bool {
		isNews := run.Speculation.Landed != commit
		run.Speculation.Landed = commit
		return isNews
	})
	return err
}

// NoteForgeProblem puts a problem in the status of a chain's instances. An empty one takes it out.
func (s *Service) NoteForgeProblem(ctx context.Context, of WithForge, message string) (err error) {
	message = clipMessage(message)
	for _, instance := range of.Instances {
		if instance.Following.ForgeProblem == message {
			continue
		}
		err = cmp.Or(err, s.amendFollowing(ctx, api.InstanceID{Chain: of.Name, Instance: instance.Instance}, nil, func(f *following) string {
			f.ForgeProblem = message
			return ""
		}))
	}
	return err
}

// reviewsOf compares a run's plans with those of the pull requests that its commit has merged.
func (s *Service) reviewsOf(ctx context.Context, run runRecord, checks []checkRecord) (reviews []api.Reviewed, err error) {
	if run.FileCommit == "" || run.Speculation != nil {
		return nil, nil
	}
	runs, err := s.storedRunsOf(ctx, run.ID.toAPI())
	for _, earlier := range runs {
		if earlier.pullNumber() == 0 || earlier.Speculation.Landed != run.FileCommit {
			continue
		}
		shown, err := s.checksOf(ctx, run.ID.toAPI(), earlier.Number)
		if err != nil {
			return nil, err
		}
		differing := run.differingModules(checks, shown, runs)
		pull := api.PullRequest(*earlier.Speculation.Pull)
		reviews = append(reviews, api.Reviewed{PullRequest: pull, Run: earlier.Name, Differing: differing})
	}
	return reviews, err
}

// differingModules names those whose plans in the run are not the ones that were shown, or have no changes any more.
// Runs are all those of the instance.
func (r runRecord) differingModules(checks, shown []checkRecord, runs []runRecord) []string {
	digests := map[string]string{}
	for _, check := range shown {
		digests[check.Module] = check.Digest
	}
	differing := []string{}
	for _, check := range checks {
		if digests[check.Module] != check.Digest {
			differing = append(differing, check.Module)
		}
		delete(digests, check.Module)
	}
	for _, module := range r.Modules {
		// A module that the run did not plan has a message, which says why.
		foundNoChanges := module.Status == api.ModuleUnchanged && module.Message == ""
		appliedIt := func(other runRecord) bool { return other.FileCommit == r.FileCommit && other.hasApplied(module.Name) }
		if foundNoChanges && digests[module.Name] != "" && !slices.ContainsFunc(runs, appliedIt) {
			differing = append(differing, module.Name)
		}
	}
	return differing
}

func (r runRecord) hasApplied(module string) bool {
	return slices.ContainsFunc(r.Modules, func(result moduleResult) bool { return result.Name == module && result.Status == api.ModuleApplied })
}
