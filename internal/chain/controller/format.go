package controller

import (
	"context"
	"fmt"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// This file keeps the first release away from what it would ignore or misread, such as a safeguard.

// needsNewFormat reports whether a member or a worker of the first release would ignore a part of the policy.
func needsNewFormat(p chain.Policy) bool {
	hasNewWebhook := slices.ContainsFunc(p.Notify, func(webhook chain.Notification) bool { return webhook.URLFrom+webhook.Format != "" })
	return isGuarded(p) || p.DestructiveApproval || p.Retries > 0 || hasNewWebhook
}

// RaiseFormat makes change also raise the store's format, so that no member of the first release can open it, and no
// worker of that release gets a run. It fails while any of them is running.
func (s *Service) RaiseFormat(ctx context.Context, change *store.Change) error {
	format, err := s.Store.Format(ctx)
	if err != nil {
		return err
	}
	if format >= store.FormatOfPolicies {
		return nil
	}
	if err := s.requireUpgraded(ctx); err != nil {
		return fmt.Errorf("the first release would not understand this, and %w", err)
	}
	change.RaiseFormat(store.FormatOfPolicies)
	return nil
}

func (s *Service) requireUpgraded(ctx context.Context) error {
	if err := s.RequireFormat(ctx, store.FormatOfPolicies); err != nil {
		return err
	}
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	workers, err := s.presentWorkers(ctx)
	if err != nil {
		return err
	}
	for _, worker := range workers {
		if !worker.Staged {
			return problem.New(problem.Conflict, "worker %s of pool %s has not been upgraded", worker.Name, worker.Pool).
				Hint("upgrade or stop it first; one that was killed stays listed for %s", leaseTTL)
		}
	}
	return s.requireRunsStaged(ctx)
}

// requireRunsStaged fails while a run that reports no checks is active. A worker that is stopping has such runs, and is not listed.
func (s *Service) requireRunsStaged(ctx context.Context) error {
	records, err := s.records.Local(ctx)
	if err != nil {
		return err
	}
	for _, stored := range records {
		rec := stored.Value
		if rec.Active == nil {
			continue
		}
		run, err := s.loadRun(ctx, rec.id(), rec.Active.Number)
		if err != nil {
			return err
		}
		if run.Value.Stage == "" {
			return problem.New(problem.Conflict, "run %s of %s began before the upgrade", rec.Active.Name, rec.id()).Hint("try again when it has ended")
		}
	}
	return nil
}

// admitFirstRelease fails if a worker that reports no checks may no longer have runs.
func (s *Service) admitFirstRelease(ctx context.Context) error {
	format, err := s.Store.Format(ctx)
	if format >= store.FormatOfPolicies {
		return problem.New(problem.Forbidden, "this cluster has policies or chain keys that a worker of the first release would not enforce").
			Hint("upgrade this worker")
	}
	return err
}

// knowsLayout is false if a worker of the first release would run the instance's modules at other paths than they were applied at.
func (s *Service) knowsLayout(ctx context.Context, worker workerInfo, id api.InstanceID) (bool, error) {
	if worker.Staged {
		return true, nil
	}
	isNew, err := s.Instances.HasNewLayout(ctx, id)
	return !isNew, err
}
