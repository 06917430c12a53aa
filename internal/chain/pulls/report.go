package pulls

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/forge"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// maxChanges is how many of a plan's changes are read. No comment has room for more.
const maxChanges = 1000

// subject is what one report is about: a pull request or the followed branch, at a commit.
type subject struct {
	number int64
	commit string
}

// reportAll tells the forge what it has not been told about a chain's pull requests and its branch. It returns what has failed.
func (s *Service) reportAll(ctx context.Context, to login, w *watch, chain controller.WithForge) []failedReport {
	records, readErr := s.recordsOf(ctx, chain)
	newest, _ := newestCommit(chain)
	subjects := []subject{{number: ofBranch, commit: newest}} // The branch may have no record yet.
	for _, number := range slices.Sorted(maps.Keys(records)) {
		if number != ofBranch && !records[number].Value.Settled {
			subjects = append(subjects, subject{number: number, commit: records[number].Value.Head})
		}
	}
	return s.attemptEach(ctx, to, w, subjects, w.reports[chain.Name], func(of subject) error {
		switch {
		case readErr != nil:
			return readErr
		case of.number == ofBranch:
			return s.reportBranch(ctx, w.client, chain, records[ofBranch])
		}
		return s.reportPull(ctx, w.client, chain, records[of.number])
	})
}

// reportBranch sets the status of the followed branch's newest commit. Once that is a success, it stays one.
func (s *Service) reportBranch(ctx context.Context, client *forge.Client, chain controller.WithForge, old store.Record[record]) error {
	newest, agreed := newestCommit(chain)
	if !agreed || old.Value.Head == newest && old.Value.Settled {
		return nil
	}
	status := branchStatus(chain)
	next := record{Chain: chain.Name, Repo: repoOf(chain), Head: newest, PostedStatus: digestOf(newest, status), Settled: status.State == forge.Success}
	if next.PostedStatus == old.Value.PostedStatus {
		return nil
	}
	if err := client.SetStatus(ctx, forge.Commit{ID: newest, Branch: chain.File.Ref}, status); err != nil {
		return err
	}
	return s.save(ctx, old, next)
}

// newestCommit returns the last that the controller has looked at. It reports false while it is still doing so.
func newestCommit(chain controller.WithForge) (commit string, agreed bool) {
	commit = chain.Instances[0].Following.Newest
	return commit, !slices.ContainsFunc(chain.Instances, func(one api.Chain) bool { return one.Following.Newest != commit })
}

func digestOf(parts ...any) string {
	text, _ := json.Marshal(parts) // none of them can fail
	return fmt.Sprintf("%.16x", sha256.Sum256(text))
}

func (s *Service) reportPull(ctx context.Context, client *forge.Client, chain controller.WithForge, old store.Record[record]) error {
	r := report{record: old.Value, chain: chain}
	r.Instances = slices.Clone(r.Instances)
	if err := s.loadRuns(ctx, &r); err != nil {
		return err
	}
	if r.Merged {
		if err := s.followMerge(ctx, &r); err != nil {
			return err
		}
	}
	// What has been posted is stored even if the rest fails, so that it is not posted at every try.
	postErr := s.post(ctx, client, &r)
	r.Settled = postErr == nil && r.isFinal()
	switch {
	case r.Settled && r.Merged:
		return s.remove(ctx, old)
	case reflect.DeepEqual(r.record, old.Value):
		return postErr
	}
	return cmp.Or(postErr, s.save(ctx, old, r.record))
}

// loadRuns leaves out a run that is no longer kept.
func (s *Service) loadRuns(ctx context.Context, r *report) error {
	r.plans = map[string]api.Plan{}
	for _, one := range r.Instances {
		if one.Run == "" {
			continue
		}
		run, err := s.Chains.RunNamed(ctx, r.id(one), one.Run)
		if problem.KindOf(err) == problem.NotFound {
			continue
		}
		if err != nil {
			return err
		}
		r.plans[one.Name] = api.Plan{Run: run}
		r.Again = r.Again || run.Result == api.RunDeferred && !r.Fork && !r.Merged
	}
	return nil
}

// post tells the forge what has changed since it was last told, and notes that in the record.
func (s *Service) post(ctx context.Context, client *forge.Client, r *report) error {
	progress := r.progress()
	if progress != r.PostedComment && (r.hasNews() || r.PostedComment != "") {
		if err := s.postComment(ctx, client, *r); err != nil {
			return err
		}
		r.PostedComment = progress
	}
	status := r.status()
	digest := digestOf(r.Head, status)
	if digest != r.PostedStatus && !r.Merged {
		if err := client.SetStatus(ctx, forge.Commit{ID: r.Head, Pull: r.Number}, status); err != nil {
			return err
		}
		r.PostedStatus = digest
	}
	return nil
}

func (s *Service) postComment(ctx context.Context, client *forge.Client, r report) (err error) {
	r.plans = maps.Clone(r.plans)
	for name, plan := range r.plans {
		if !plan.Run.HasEnded() {
			continue
		}
		params := api.GetPlanParams{InstanceID: r.id(instance{Name: name}), Run: plan.Run.Name, Paging: api.Paging{Limit: maxChanges}}
		if r.plans[name], err = s.Chains.Plan(ctx, auth.Unrestricted(), params); err != nil {
			return err
		}
	}
	// The worker has masked what its run was given. The readers of a comment may read no other secret.
	secrets, err := s.Secrets.ToMask(ctx, nil)
	if err != nil {
		return err
	}
	marker := fmt.Sprintf("<!-- tfstate %s -->", digestOf(s.Store.Identity().ID, r.Chain))
	return client.KeepComment(ctx, r.Number, marker, r.comment(secrets.Mask))
}

// followMerge notes in the record how the real runs of a merged pull request stand.
func (s *Service) followMerge(ctx context.Context, r *report) error {
	if r.Landed == "" {
		err := s.findLanding(ctx, r)
		if err != nil || r.Landed == "" {
			return err
		}
	}
	for i, one := range r.Instances {
		j := slices.IndexFunc(r.chain.Instances, func(listed api.Chain) bool { return listed.Instance == one.Name })
		switch {
		case j >= 0 && !one.After.isFinalAt(r.chain.Instances[j]):
			r.Instances[i].After = outcomeOf(r.chain.Instances[j])
		case j < 0 && r.chain.Instances[0].Following.Problem != "":
			r.Instances[i].After = outcomeOf(r.chain.Instances[0])
		case j < 0:
			r.Instances[i].After = outcome{State: forge.Success, Text: "it is not in the chain file"}
		}
	}
	return nil
}

// findLanding sets Landed once the controller has looked at a commit that has the merge.
func (s *Service) findLanding(ctx context.Context, r *report) error {
	newest, agreed := newestCommit(r.chain)
	if !agreed {
		return nil
	}
	// The controller may have passed over the commit of the merge. Any that the branch is at now has the merge too.
	if newest != r.MergedAs {
		if r.NotLanded == newest {
			return nil
		}
		tip, err := s.Chains.Tip(ctx, r.chain.File)
		if err != nil {
			return err
		}
		if tip != newest {
			r.NotLanded = newest
			return nil
		}
	}
	for _, one := range r.Instances {
		if one.Run == "" {
			continue
		}
		if err := s.Chains.NoteLanded(ctx, r.id(one), one.Run, newest); err != nil {
			return err
		}
	}
	if len(r.Instances) == 0 { // Nothing was planned, so any instance may be touched.
		for _, listed := range r.chain.Instances {
			r.Instances = append(r.Instances, instance{Name: listed.Instance})
		}
	}
	r.Landed = newest
	return nil
}

// isFinalAt reports whether an outcome is the last to tell of. A failure may be mended by a retry, until another commit comes.
func (o outcome) isFinalAt(now api.Chain) bool {
	return o.State == forge.Success || o.State == forge.Failure && o.Commit != now.Following.Newest
}

// isFinal reports whether nothing more will happen until the pull request changes.
func (r report) isFinal() bool {
	for _, plan := range r.plans {
		if !plan.Run.HasEnded() {
			return false
		}
	}
	if !r.Merged {
		return true
	}
	return r.Landed != "" && !slices.ContainsFunc(r.Instances, func(one instance) bool { return !one.After.isFinalAt(r.chain.Instances[0]) })
}
