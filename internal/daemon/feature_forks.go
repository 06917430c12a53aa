package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tfstate/internal/backup/fork"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/store"
)

const (
	// A handover that has failed is tried again after a pause, which doubles from the first to the longest.
	firstHandoverPause   = time.Second
	longestHandoverPause = 5 * time.Minute
)

var (
	pendingForks  = metric("tfstate_fork_pending_copies", "Copies of forked data on this member's disk that the cluster does not have whole yet.")
	keptFromForks = metric("tfstate_fork_unresolved_items", "What was kept from forks, and has been neither adopted nor dismissed.")
)

// forksFeature keeps what a member held alone after a fork, and lets an administrator decide about it.
func (d *daemon) forksFeature() feature {
	f := feature{
		routes: v1.ForkRoutes(),
		open: func(s *openStore) {
			s.Forks = &fork.Service{
				Store: s.kv, Blobs: s.blobs, States: s.states, Secrets: s.Secrets, Tokens: s.Tokens, Audit: s.Audit,
				CheckRoom: d.etcd.checkHeadroom, Now: time.Now, Log: d.log,
			}
		},
		collect: d.collectKept,
	}
	if embedded, ok := d.etcd.(*embeddedEtcd); ok {
		f.run = embedded.handOverForks
		f.collect = func(s scrape) {
			pending, _ := embedded.forkStatus()
			s.gauge(pendingForks, float64(pending))
			d.collectKept(s)
		}
	}
	return f
}

func (d *daemon) collectKept(s scrape) {
	// A member counts in its own copy. With an external etcd there is none, and the scrape would only wait.
	wouldWait := d.cfg.UsesExternalEtcd() && !s.ready
	if s.store == nil || wouldWait {
		return
	}
	if count, err := s.store.Forks.Count(s.ctx); err == nil {
		s.gauge(keptFromForks, float64(count))
	}
}

func (e *embeddedEtcd) forks() fork.Folder { return fork.Folder(e.cfg.DataDir.Forks()) }

// saveFork is cluster.Config.SaveFork.
func (e *embeddedEtcd) saveFork(ctx context.Context, backend store.Backend, since int64) error {
	firstOwn := since + 1
	saved, err := e.forks().Save(ctx, backend, firstOwn, e.keys.Ring(), e.cfg.Name, time.Now())
	if err != nil {
		return fmt.Errorf("save this member's data in %s: %w", e.forks(), err)
	}
	if saved != "" {
		e.log.Warn("saved data that the cluster may lack; it is handed over once this member serves", "file", saved.Backup())
	}
	return nil
}

// forkStatus returns how many saved copies are still to be handed over, and why, if a try has failed.
func (e *embeddedEtcd) forkStatus() (pending int, why string) {
	copies, err := e.forks().Pending()
	if err != nil {
		return max(1, len(copies)), err.Error()
	}
	if len(copies) == 0 {
		return 0, ""
	}
	return len(copies), e.handoverProblem.Message()
}

// handOverForks goes on looking for copies, since one may be saved at any time, or be put there by an operator.
func (e *embeddedEtcd) handOverForks(ctx context.Context) {
	s := e.awaitServing(ctx)
	if s == nil {
		return
	}
	for failures := 0; ; failures++ {
		err := e.handOverPending(ctx, s.Forks)
		if ctx.Err() != nil {
			return
		}
		if e.handoverProblem.IsNew(err) {
			e.log.Error("cannot hand over the data of a fork yet; it stays on this member's disk", "error", err, "hint", problem.HintOf(err))
		}
		if err == nil {
			failures = 0
		}
		if !wait.For(ctx, wait.Backoff(firstHandoverPause, longestHandoverPause, failures)) {
			return
		}
	}
}

func (e *embeddedEtcd) handOverPending(ctx context.Context, service *fork.Service) error {
	copies, err := e.forks().Pending()
	for _, saved := range copies {
		err = errors.Join(err, e.handOver(ctx, service, saved))
	}
	return err
}

func (e *embeddedEtcd) handOver(ctx context.Context, service *fork.Service, saved fork.Copy) error {
	if err := service.HandOver(ctx, saved, e.keys.Ring()); err != nil {
		return err
	}
	// A member that has come to doubt its data may have compared the copy with that same data.
	if err := e.member.Readiness.WhyNotServing(); err != nil {
		return err
	}
	if err := e.forks().MarkHandedOver(saved); err != nil {
		return err
	}
	e.log.Info("handed over the data of a fork; `tfstate cluster fork list` shows if any awaits a decision", "file", saved.Backup())
	return nil
}
