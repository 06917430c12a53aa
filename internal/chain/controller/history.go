package controller

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

const (
	// keptRuns is how many runs an instance keeps, not counting the idle ones.
	keptRuns = 20
	// keptIdleRuns is how many drift checks and deferred runs it keeps. They are counted apart,
	// so that they cannot crowd out the applies.
	keptIdleRuns = 3
	// keptPulls is for how many pull requests it keeps the newest run, to which their comments link.
	keptPulls = 100
	// keptSpeculations is how many other speculative runs it keeps.
	keptSpeculations = 10
)

// storedRunsOf returns an instance's runs as they are stored, newest first.
func (s *Service) storedRunsOf(ctx context.Context, id api.InstanceID) ([]runRecord, error) {
	var runs []runRecord
	err := store.Each(ctx, s.Store, store.Range{Prefix: runPrefix + id.Key()}, func(_ string, stored storedRun) bool {
		runs = append(runs, stored.Value)
		return true
	})
	return runs, err
}

// runsOf is storedRunsOf, with what has become of each run that has not ended.
func (s *Service) runsOf(ctx context.Context, id api.InstanceID) ([]runRecord, error) {
	runs, err := s.storedRunsOf(ctx, id)
	if err != nil {
		return nil, err
	}
	if id.IsWorkspace() {
		return s.withPlacesInQueue(ctx, id, runs)
	}
	for i := 0; i < len(runs) && err == nil; i++ {
		runs[i], err = s.withLoss(ctx, runs[i])
	}
	return runs, err
}

// findNewestRun returns the newest run that is wanted, as runsOf would, or nil.
func (s *Service) findNewestRun(ctx context.Context, id api.InstanceID, wanted func(runRecord) bool) (*runRecord, error) {
	var found *runRecord
	err := store.Each(ctx, s.Store, store.Range{Prefix: runPrefix + id.Key(), FirstPage: keptRuns}, func(_ string, stored storedRun) bool {
		if wanted(stored.Value) {
			found = &stored.Value
		}
		return found == nil
	})
	if found == nil {
		return nil, err
	}
	run, err := s.withLoss(ctx, *found)
	return &run, err
}

// newestRunNumber returns 0 if the instance has no runs.
func (s *Service) newestRunNumber(ctx context.Context, id api.InstanceID) (uint64, error) {
	var number uint64
	err := store.Each(ctx, s.Store, store.Range{Prefix: runPrefix + id.Key(), PageSize: 1}, func(_ string, newest storedRun) bool {
		number = newest.Value.Number
		return false
	})
	return number, err
}

// Runs lists an instance's runs, newest first. Those of a deleted instance are listed until they expire.
// It leaves out their resources, which take the rights of ReadLog.
func (s *Service) Runs(ctx context.Context, caller auth.Caller, id api.InstanceID) (api.Page[api.Run], error) {
	page := api.Page[api.Run]{Items: []api.Run{}}
	if err := caller.Require(acl.View, string(id.Name())); err != nil {
		return page, err
	}
	runs, err := s.runsOf(ctx, id)
	if err != nil {
		return page, err
	}
	if len(runs) == 0 && !id.IsWorkspace() {
		_, err := s.loadExisting(ctx, caller, id)
		return page, err
	}
	instance, err := s.load(ctx, id)
	if err != nil {
		return page, err
	}
	for _, run := range runs {
		listed := run.view(instance.Value)
		listed.Modules = convertAll(listed.Modules, api.ModuleResult.WithoutResources)
		page.Items = append(page.Items, listed)
	}
	return page, nil
}

// findRun returns the run with this name or number. An empty name is left to findShownRun.
func (s *Service) findRun(ctx context.Context, caller auth.Caller, id api.InstanceID, name string) (runRecord, error) {
	if name == "" {
		return s.findShownRun(ctx, caller, id)
	}
	found, err := s.loadRun(ctx, id, numberIn(name))
	if err != nil {
		return runRecord{}, err
	}
	if found.Exists() && (!strings.Contains(name, "-") || name == found.Value.Name) {
		return s.withLoss(ctx, found.Value)
	}
	// If the instance itself is unknown, that is the more helpful error.
	if _, err := s.Runs(ctx, caller, id); err != nil {
		return runRecord{}, err
	}
	return runRecord{}, problem.New(problem.NotFound, "%s has no run %.80q", id, name).
		Hint("`%s` shows those that are kept", runsCommand(id))
}

func runsCommand(id api.InstanceID) string {
	if id.IsWorkspace() {
		return "tfstate workspace runs " + id.Name().Arg()
	}
	return "tfstate chain runs " + problem.Arg(id.String())
}

// numberIn returns the number in a run's name, or 0.
func numberIn(name string) uint64 {
	digits, _, _ := strings.Cut(name, "-")
	number, _ := strconv.ParseUint(digits, 10, 64)
	return number
}

// findShownRun returns the instance's shownRun, or else its newest run, which is all that a deleted instance has.
func (s *Service) findShownRun(ctx context.Context, caller auth.Caller, id api.InstanceID) (runRecord, error) {
	instance, err := s.load(ctx, id)
	if err != nil {
		return runRecord{}, err
	}
	shown, err := s.loadRun(ctx, id, instance.Value.shownRun())
	if err != nil {
		return runRecord{}, err
	}
	if shown.Exists() {
		return shown.Value, nil
	}
	runs, err := s.Runs(ctx, caller, id)
	if err != nil {
		return runRecord{}, err
	}
	if len(runs.Items) == 0 && id.IsWorkspace() {
		return runRecord{}, problem.New(problem.NotFound, "%s has had no remote run lately", id)
	}
	if len(runs.Items) == 0 {
		return runRecord{}, problem.New(problem.NotFound, "%s has had no run yet", id).
			Hint("`tfstate chain status %s` says why", problem.Arg(id.String()))
	}
	return s.findRun(ctx, caller, id, runs.Items[0].Name)
}

// pruneRuns removes the runs beyond those that are kept of their kind, except for those that the record still refers to.
func (s *Service) pruneRuns(ctx context.Context, id api.InstanceID, rec instanceRecord) error {
	runs, err := s.storedRunsOf(ctx, id)
	if err != nil {
		return err
	}
	var idleRuns, speculations, otherRuns int
	pulls := map[int64]bool{}
	// A client knows a remote run by its plan, so that stays as long as its apply.
	appliesKept := map[uint64]bool{}
	for _, run := range runs {
		var surplus bool
		switch {
		case run.pullNumber() != 0 && !pulls[run.pullNumber()]:
			pulls[run.pullNumber()] = true
			surplus = len(pulls) > keptPulls
		case run.toAPI().Speculative:
			speculations++
			surplus = speculations > keptSpeculations
		case run.Kind == api.RunDrift || run.Result == api.RunDeferred:
			idleRuns++
			surplus = idleRuns > keptIdleRuns
		default:
			otherRuns++
			surplus = otherRuns > keptRuns
		}
		if surplus && run.Remote == nil {
			// It may never have been ended. The controller sees to that only for a remote run.
			if run, err = s.withLoss(ctx, run); err != nil {
				return err
			}
		}
		if !surplus || rec.needsRun(run) || s.mayBeRead(run) || appliesKept[run.Number] {
			appliesKept[run.Applies] = run.Remote != nil
			continue
		}
		if err := s.removeRun(ctx, run); err != nil {
			return err
		}
	}
	return nil
}

// mayBeRead reports whether it is a remote run whose client may not have seen its end yet.
func (s *Service) mayBeRead(run runRecord) bool {
	return run.Remote != nil && s.Now().Sub(run.Finished) < time.Minute
}

func (r instanceRecord) needsRun(run runRecord) bool {
	isLast := r.Last != nil && run.Number == r.Last.Number
	madePlan := r.Plan != nil && run.Number == r.Plan.Number
	isOpenRemote := run.Remote != nil && run.Remote.Open
	return isLast || madePlan || isOpenRemote || run.Number == r.shownRun() || !run.toAPI().HasEnded()
}

func (s *Service) removeRun(ctx context.Context, run runRecord) error {
	change := s.Store.Change()
	change.Delete(runKey(run.ID.toAPI(), run.Number))
	change.Delete(runLogPrefix(run.ID.toAPI(), run.Number), clientv3.WithPrefix())
	run.deleteTokens(change)
	_, err := change.Commit(ctx)
	return err
}

func (r runRecord) deleteTokens(change *store.Change) {
	auth.DeleteRunToken(change, r.TokenHash)
	if r.ModuleTokenHash != "" {
		auth.DeleteRunToken(change, r.ModuleTokenHash)
	}
}

// Expire removes the runs of the instances that were dropped longer ago than keepFor.
func (s *Service) Expire(ctx context.Context, keepFor time.Duration) error {
	var removeErr error
	scanErr := store.Each(ctx, s.Store, store.Range{Prefix: droppedPrefix}, func(key string, dropped store.Record[droppedRecord]) bool {
		if s.Now().Sub(dropped.Value.Time) > keepFor {
			removeErr = s.removeHistory(ctx, key, dropped)
		}
		return removeErr == nil
	})
	return cmp.Or(scanErr, removeErr)
}

// removeHistory removes all the runs of a dropped instance, unless it has been submitted again meanwhile.
func (s *Service) removeHistory(ctx context.Context, key string, dropped store.Record[droppedRecord]) error {
	queue, err := s.queueOf(ctx, dropped.Value.ID.toAPI())
	if err != nil || len(queue) > 0 {
		return err // A workspace keeps its runs while any is in its queue.
	}
	change := s.Store.Change()
	change.IfUnchanged(key, dropped.Rev) // a submit deletes this key
	change.Delete(key)
	if err := s.removeRuns(ctx, change, dropped.Value.ID.toAPI()); err != nil {
		return err
	}
	_, err = change.Commit(ctx)
	return err
}

// removeRuns adds to change the removal of all of an instance's runs, with their logs and tokens.
func (s *Service) removeRuns(ctx context.Context, change *store.Change, id api.InstanceID) error {
	runs, err := s.storedRunsOf(ctx, id)
	if err != nil {
		return err
	}
	for _, run := range runs[:min(len(runs), store.MaxOps/3)] {
		run.deleteTokens(change)
	}
	change.Delete(runPrefix+id.Key(), clientv3.WithPrefix())
	change.Delete(logPrefix+id.Key(), clientv3.WithPrefix())
	return nil
}
