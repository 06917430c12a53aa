package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

// watcher polls the members once every election timeout while this member votes, and passes on what it finds.
// It also logs in plain words what is wrong with the cluster.
type watcher struct {
	cfg        *Config
	life       *lifecycle
	port       *peerPort
	poller     *poller
	selfCheck  *selfCheck
	forks      *forkCheck
	membership *Membership
}

// watchLeader logs each change of leader, and the lack of one that lasts for more than three election timeouts.
func (w *watcher) watchLeader(ctx context.Context, n *node) {
	const looksPerTimeout = 4
	var logged problem.Latest
	looksWithoutLeader := 0
	for wait.For(ctx, w.cfg.ElectionTimeout/looksPerTimeout) {
		if leader := n.server.Cluster().Member(n.server.Leader()); leader != nil {
			looksWithoutLeader = 0
			logIfNew(w.cfg.Log, &logged, slog.LevelInfo, "the leader is "+leader.Name, "")
			continue
		}
		looksWithoutLeader++
		if looksWithoutLeader > 3*looksPerTimeout {
			logIfNew(w.cfg.Log, &logged, slog.LevelWarn, "there is no leader, so this member serves no states",
				"start the other members; `tfstate cluster status` shows which are missing")
		}
	}
}

// watchedMember is what watchMembers remembers of a member from one poll to the next.
type watchedMember struct {
	// lastMissed is when the last poll began that it did not answer.
	lastMissed time.Time
	logged     problem.Latest
}

// watchMembers returns when ctx ends, or with the reason for this member to stand down.
func (w *watcher) watchMembers(ctx context.Context, n *node) error {
	watched := map[string]*watchedMember{}
	var learners learnerProgresses
	for {
		w.membership.publishAddress(ctx, n)
		asked := time.Now()
		members := w.poller.poll(ctx, n, helloRequest{})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		w.poller.setLastPoll(members)
		if err := w.selfCheck.whileRunning(ctx, n, members); err != nil {
			return err
		}
		if err := w.forks.whileRunning(ctx, n); err != nil {
			return err
		}
		w.forks.history.follow(ctx, n, members)
		for _, member := range members {
			history := watched[member.name]
			if history == nil {
				history = &watchedMember{}
				watched[member.name] = history
			}
			if member.raw.err != nil {
				history.lastMissed = asked
			} else {
				w.port.streams.reset(member.name, history.lastMissed)
			}
			w.logMember(member, &history.logged)
		}
		// The end of the forming must be noticed while it lasts, or a later loss of a member would undo it.
		w.life.stillForming(len(w.cfg.Members))
		learners = w.membership.evictStalled(ctx, n, members, learners)
		if !wait.For(ctx, w.cfg.ElectionTimeout) {
			return context.Cause(ctx)
		}
	}
}

func (w *watcher) logMember(member polledMember, logged *problem.Latest) {
	subject := "member " + member.name
	switch {
	case member.err != nil:
		logIfNew(w.cfg.Log, logged, slog.LevelWarn, fmt.Sprintf("%s: %v", subject, member.err), problem.HintOf(member.err))
	case member.ShortOfDisk:
		logIfNew(w.cfg.Log, logged, slog.LevelWarn, subject+" is short of disk space", "free some; it stops when its disk is full")
	case member.name != w.cfg.Name:
		logIfNew(w.cfg.Log, logged, slog.LevelInfo, subject+" answers", "")
	}
}
