package pulls

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/forge"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

const (
	// maxPlanned is how many of a chain's open pull requests are planned: those that were changed last.
	maxPlanned = 100
	// A forge makes the result of a merge in the background. The head is planned if that takes longer than these allow.
	mergeTries = 4
	mergePause = 500 * time.Millisecond
	maxProblem = 2000
)

// session asks a forge about each pull request only once, for all the chains of a repository.
type session struct {
	*Service
	forge *forge.Client
	files map[int64][]string
}

func (s *Service) newSession(client *forge.Client) *session {
	return &session{Service: s, forge: client, files: map[int64][]string{}}
}

// stopsAll reports whether a failure would only be repeated for the next pull request.
func stopsAll(ctx context.Context, err error) bool {
	_, isLimited := errors.AsType[forge.RateLimited](err)
	return isLimited || ctx.Err() != nil
}

// each calls work for every item, and returns the first failure. One that fails does not hold up the others.
func each[T any](ctx context.Context, items []T, work func(T) error) (first error) {
	for _, item := range items {
		err := work(item)
		if stopsAll(ctx, err) {
			return err
		}
		first = cmp.Or(first, err)
	}
	return first
}

// syncAll makes the records of a repository's chains agree with its open pull requests.
func (s *Service) syncAll(ctx context.Context, client *forge.Client, chains []controller.WithForge) error {
	open, err := client.OpenPulls(ctx)
	if err != nil {
		return err
	}
	shared := s.newSession(client)
	return each(ctx, chains, func(chain controller.WithForge) error { return shared.syncChain(ctx, chain, open) })
}

func (s *session) syncChain(ctx context.Context, chain controller.WithForge, open []forge.Pull) error {
	records, err := s.recordsOf(ctx, chain)
	if err != nil {
		return err
	}
	open = slices.DeleteFunc(slices.Clone(open), func(pull forge.Pull) bool { return pull.Base != chain.File.Ref || pull.Number == ofBranch })
	isOpen := map[int64]bool{}
	for _, pull := range open {
		isOpen[pull.Number] = true
	}
	var gone []store.Record[record]
	for number, stored := range records {
		if !isOpen[number] && !stored.Value.Merged && number != ofBranch {
			gone = append(gone, stored)
		}
	}
	goneErr := each(ctx, gone, func(stored store.Record[record]) error { return s.noteEnd(ctx, chain, stored) })
	if stopsAll(ctx, goneErr) {
		return goneErr
	}
	planErr := each(ctx, open[:min(len(open), maxPlanned)], func(pull forge.Pull) error {
		old := records[pull.Number]
		if old.Value.Head == pull.Head && !old.Value.Again {
			return nil
		}
		next, err := s.plan(ctx, chain, pull, old.Value, controller.Proposal{})
		if err != nil {
			return err
		}
		return s.save(ctx, old, next)
	})
	return cmp.Or(planErr, goneErr)
}

// noteEnd finds out what has become of a pull request that is no longer listed.
func (s *session) noteEnd(ctx context.Context, chain controller.WithForge, stored store.Record[record]) error {
	rec := stored.Value
	pull, err := s.forge.Pull(ctx, rec.Number)
	isForBranch := pull.Base == chain.File.Ref
	if err != nil && problem.KindOf(err) != problem.NotFound || pull.Open && isForBranch {
		return err
	}
	if err := s.cancelRuns(ctx, rec, record{}, "the end of its pull request"); err != nil {
		return err
	}
	if !pull.Merged || !isForBranch || rec.PostedComment == "" && !rec.hasNews() {
		return s.remove(ctx, stored)
	}
	rec.Merged = true
	rec.MergedAs = pull.MergedAs
	rec.Again = false
	rec.Settled = false
	return s.save(ctx, stored, rec)
}

// hasNews reports whether there is anything to comment on.
func (r record) hasNews() bool { return len(r.Instances) > 0 || r.Unasked || r.Problem != "" }

// cancelRuns cancels the runs that the old record has, and the next does not.
func (s *Service) cancelRuns(ctx context.Context, old, next record, by string) error {
	return each(ctx, old.Instances, func(one instance) error {
		stays := slices.ContainsFunc(next.Instances, func(other instance) bool { return other.Run == one.Run })
		if one.Run == "" || stays {
			return nil
		}
		return s.Chains.CancelRun(ctx, old.id(one), one.Run, by)
	})
}

// plan queues the runs of a pull request's head, and returns its next record. Asked has By set if a person wants them.
func (s *session) plan(ctx context.Context, chain controller.WithForge, pull forge.Pull, old record, asked controller.Proposal) (record, error) {
	next := record{
		Chain: chain.Name, Number: pull.Number, Repo: repoOf(chain), URL: problem.Shorten(pull.URL, maxProblem), Head: pull.Head, Fork: pull.Fork,
		PostedComment: old.PostedComment, PostedStatus: old.PostedStatus,
	}
	if old.Head != pull.Head {
		if err := s.cancelRuns(ctx, old, next, "a newer push"); err != nil {
			return next, err
		}
	}
	files, err := s.filesOf(ctx, chain, pull)
	if err != nil {
		return next, err
	}
	mayTouch, err := s.Chains.MayTouch(ctx, chain.Name, files)
	if err != nil || !mayTouch {
		return next, err
	}
	if pull.Fork && asked.By == nil {
		next.Unasked = true
		return next, nil
	}
	asked.Chain = chain.Name
	asked.Pull = api.PullRequest{Number: pull.Number, URL: next.URL}
	asked.Files = files
	if err := s.propose(ctx, chain, asked, &next); err != nil {
		return next, err
	}
	return next, s.cancelRuns(ctx, old, next, "a newer plan")
}

func (s *session) propose(ctx context.Context, chain controller.WithForge, proposal controller.Proposal, next *record) error {
	merge, err := s.mergeOf(ctx, chain, next.Number, next.Head)
	var proposed []api.InstanceProposal
	if err == nil {
		next.OfMerge = merge != ""
		proposal.Commit = cmp.Or(merge, next.Head)
		proposed, err = s.Chains.Propose(ctx, proposal)
	}
	if err != nil && !controller.MayPass(err) {
		next.Problem = problem.Shorten(err.Error(), maxProblem)
		return nil
	}
	for _, one := range proposed {
		next.Instances = append(next.Instances, instance{Name: one.Instance, Run: one.Run, Refusal: one.Refusal, Note: one.Note})
	}
	return err
}

// filesOf returns what the pull request changes, or nil if that is not known.
func (s *session) filesOf(ctx context.Context, chain controller.WithForge, pull forge.Pull) ([]string, error) {
	if files, known := s.files[pull.Number]; known {
		return files, nil
	}
	// A forge moves the pull request's own ref some time after a push, and lists the earlier files until then.
	ofPull := chain.File
	ofPull.Ref = chain.Repo.HeadRef(pull.Number)
	tip, err := s.Chains.Tip(ctx, ofPull)
	if err == nil && tip != pull.Head {
		err = errors.New("its ref is at another commit than the forge says")
	}
	if err != nil {
		return nil, problem.New(problem.Unavailable, "pull request %d: %w", pull.Number, err)
	}
	files, err := s.forge.Files(ctx, pull.Number)
	if err == nil {
		s.files[pull.Number] = files
	}
	return files, err
}

// mergeOf returns the commit that has the result of merging the head, or "" if the forge has none.
func (s *session) mergeOf(ctx context.Context, chain controller.WithForge, number int64, head string) (string, error) {
	for range mergeTries {
		ref, err := s.forge.MergeResult(ctx, number)
		if err != nil || ref == "" {
			return "", err
		}
		merge, err := s.Chains.MergeOf(ctx, chain.File, ref, head)
		if err != nil || merge != "" {
			return merge, err
		}
		if !wait.For(ctx, mergePause) {
			return "", context.Cause(ctx)
		}
	}
	return "", nil
}

// Ask plans a pull request for a person, also if it is from a fork. That holds only for the commit that is its head now.
func (s *Service) Ask(ctx context.Context, caller auth.Caller, params api.PlanPullParams) (api.Page[api.InstanceProposal], error) {
	page := api.Page[api.InstanceProposal]{Items: []api.InstanceProposal{}}
	chain, err := s.Chains.WithForgeFor(ctx, caller, params.Chain, params.Instance)
	if err != nil {
		return page, err
	}
	client, err := s.connect(ctx, loginOf(chain))
	if err != nil {
		return page, err
	}
	pull, err := client.Pull(ctx, int64(params.Pull))
	if err = cmp.Or(err, checkAsked(chain, pull, params.Commit)); err != nil {
		return page, err
	}
	key := record{Chain: chain.Name, Number: pull.Number}.key()
	old, err := store.Get[record](ctx, s.Store, key)
	if err != nil {
		return page, err
	}
	if old.Value.Repo != repoOf(chain) {
		old.Value = record{Chain: chain.Name, Instances: old.Value.Instances} // Only its runs matter, which are to be cancelled.
	}
	next, err := s.newSession(client).plan(ctx, chain, pull, old.Value, controller.Proposal{By: &caller, Instance: params.Instance})
	if err != nil {
		return page, err
	}
	// The record is replaced whatever the leader has stored meanwhile. If that was for a newer head, it does so again.
	change := s.Store.Change()
	change.Put(key, next)
	if _, err := change.Commit(ctx); err != nil {
		return page, err
	}
	if next.Problem != "" {
		return page, problem.New(problem.Invalid, "%s", next.Problem)
	}
	for _, one := range next.Instances {
		if params.Instance == "" || params.Instance == one.Name {
			page.Items = append(page.Items, api.InstanceProposal{InstanceID: next.id(one), Run: one.Run, Refusal: one.Refusal, Note: one.Note})
		}
	}
	return page, nil
}

func checkAsked(chain controller.WithForge, pull forge.Pull, commit string) error {
	switch {
	case !pull.Open:
		return problem.New(problem.Conflict, "pull request %d is not open", pull.Number)
	case pull.Base != chain.File.Ref:
		return problem.New(problem.Conflict, "pull request %d is for the branch %.100q, and the chain follows %s", pull.Number, pull.Base, chain.File.Ref)
	case commit != "" && len(commit) < shortCommit:
		return problem.New(problem.Invalid, "give at least %d characters of the commit", shortCommit)
	case !strings.HasPrefix(pull.Head, strings.ToLower(commit)):
		return problem.New(problem.Conflict, "pull request %d is now at commit %.12s, and not at %.40s", pull.Number, pull.Head, commit).
			Hint("read what has been pushed since, and then give that commit")
	}
	return nil
}
