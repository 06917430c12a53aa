package cluster

import (
	"context"
	"errors"
	"sync"

	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"

	"tfstate/internal/config"
)

// ErrStartOver ends a member that should be started again at once, to join afresh or to deal with a fork.
var ErrStartOver = errors.New("the member must start over")

// memberLoop takes the member through its life, from the start of etcd to its stop.
type memberLoop struct {
	cfg       *Config
	life      *lifecycle
	record    *RecordFile
	port      *peerPort
	founder   *Founder
	joiner    *joiner
	selfCheck *selfCheck
	forks     *forkCheck
	integrity *Integrity
	watcher   *watcher

	leadership *Leadership
}

// run runs etcd until ctx ends or the member fails. If the member has to give up its data before it
// has come to vote, it goes back to being empty and etcd is started anew.
func (r *memberLoop) run(ctx context.Context) error {
	for {
		err := r.runNode(ctx)
		reason, explained := r.whyUnfit(err)
		switch {
		case explained == nil:
			return err
		case reason == reasonRemoved && !r.record.get().Voted:
			r.cfg.Log.Warn("this member was evicted before it had caught up, and joins afresh")
			if err := discardUnvotedData(r.cfg.Dir); err != nil {
				return err
			}
		case reason.mendedByRejoining() && r.cfg.hasPeers():
			if err := r.selfCheck.replaceData(ctx, reason, explained); err != nil {
				return err
			}
			if isClosed(r.life.voting) {
				return ErrStartOver // the rest of the process is bound to the node that has ended
			}
		case errors.Is(err, reason):
			return r.selfCheck.standDown(ctx, reason)
		default:
			r.selfCheck.stayOut(ctx, explained) // damaged files are not noted, since the next start checks them again
			return nil
		}
		r.life.enter(phaseEmpty, nil)
	}
}

// whyUnfit returns why the data must not be served, if that is what err says. Otherwise explained is nil.
func (r *memberLoop) whyUnfit(err error) (reason standDownReason, explained error) {
	if damage, ok := errors.AsType[*damagedFiles](err); ok {
		return reasonCorrupt, damage.explain(r.cfg)
	}
	if reason, ok := errors.AsType[standDownReason](err); ok {
		return reason, reason.explain(r.cfg)
	}
	return "", nil
}

// runNode starts etcd, and returns when it has been stopped again.
func (r *memberLoop) runNode(ctx context.Context) error {
	defer r.forks.history.close()
	n, err := r.start(ctx)
	if err != nil {
		return err
	}
	defer n.close()
	r.forks.history.noteRunning()
	err = r.supervise(ctx, n)
	if reason, ok := errors.AsType[standDownReason](err); ok {
		r.life.enterOut(reason.explain(r.cfg))
	}
	return err
}

// start starts etcd in the way that the data directory calls for.
func (r *memberLoop) start(ctx context.Context) (*node, error) {
	if reason := r.record.get().Out; reason != "" {
		return nil, reason
	}
	if err := requireNothingLost(r.cfg, r.record.get()); err != nil {
		return nil, &damagedFiles{cause: err}
	}
	switch {
	case HasData(r.cfg.Dir):
		return r.resume(ctx)
	case r.cfg.FoundAlone:
		return r.founder.found()
	default:
		return r.joiner.awaitCluster(ctx)
	}
}

// resume starts the member that the data directory holds, unless there is a reason not to serve that data.
func (r *memberLoop) resume(ctx context.Context) (*node, error) {
	data, err := r.selfCheck.checkFiles()
	if err != nil {
		return nil, err
	}
	if r.cfg.lone() {
		if err := requireOnlyMember(r.cfg.Dir, data); err != nil {
			return nil, err
		}
		return startNode(r.cfg, nil, nodeOptions{})
	}
	r.forks.history.open(data)
	if err := r.forks.awaitStart(ctx, data); err != nil {
		return nil, err
	}
	if _, moved := movedFrom(data, r.cfg.peerAddress()); moved {
		if err := filesIn(r.cfg.Dir, r.cfg.Log).saveMembers(r.atListedAddresses(data.Members)); err != nil {
			return nil, err
		}
	}
	return startNode(r.cfg, r.port, nodeOptions{})
}

// atListedAddresses returns the other members, with the addresses that they have in the member list.
// A member that has moved tells the cluster so through raft. But if all have moved, none could reach another to agree on that.
func (r *memberLoop) atListedAddresses(members []*membership.Member) []*membership.Member {
	var changed []*membership.Member
	for _, member := range members {
		listed, ok := config.Find(r.cfg.Members, member.Name)
		if ok && member.Name != r.cfg.Name {
			moved := member.Clone() // The keeper of the history reads the original meanwhile.
			moved.PeerURLs = []string{peerURL(listed.PeerAddress())}
			changed = append(changed, moved)
		}
	}
	return changed
}

// supervise looks after a running node until ctx ends or the member must stop serving.
func (r *memberLoop) supervise(ctx context.Context, n *node) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	background.Go(func() {
		select {
		case <-n.server.StopNotify(): // etcd stops by itself for no other reason
			cancel(reasonRemoved)
		case <-ctx.Done():
		}
	})

	resumed := r.record.get().Voted
	joining := r.record.get().Joining
	if err := r.becomeVoter(ctx, n); err != nil {
		return err
	}
	background.Go(func() { r.selfCheck.keepCheckpoints(ctx, n) })
	if !r.cfg.lone() {
		background.Go(func() { r.watcher.watchLeader(ctx, n) })
		background.Go(func() { r.leadership.electEarly(ctx, n, r.port.streams.ended) })
		background.Go(func() { cancel(r.watcher.watchMembers(ctx, n)) })
		background.Go(func() { r.integrity.watch(ctx, n) })
	}
	if awaitPublished(ctx, n, joining) {
		if !r.cfg.lone() {
			compared := r.selfCheck.beforeServing(ctx, n, resumed)
			background.Go(func() { r.selfCheck.afterSnapshots(ctx, n, compared) })
		}
		close(r.life.serving)
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// awaitPublished waits until the node has applied the entry in which it publishes its name. It returns false if ctx ends first.
func awaitPublished(ctx context.Context, n *node, justJoined bool) bool {
	// A learner often gets that entry inside its copy of the database. etcd misses it there, and tries again after more than 5 s.
	self := n.self()
	if justJoined && self != nil && self.IsStarted() {
		return true
	}
	select {
	case <-n.server.ReadyNotify():
		return true
	case <-ctx.Done():
		return false
	}
}

// becomeVoter waits for a learner to get its vote. The vote is recorded on disk before anything else may rely on it.
func (r *memberLoop) becomeVoter(ctx context.Context, n *node) error {
	if r.record.get().Joining {
		r.life.enter(phaseLearner, n)
		if err := r.joiner.awaitVote(ctx, n); err != nil {
			return err
		}
		r.cfg.Log.Info("this member has caught up, and votes")
	}
	if !r.record.get().Voted {
		err := r.record.update(func(rec *record) {
			rec.Voted = true
			rec.Joining = false
			rec.CaughtUp = false
		})
		if err != nil {
			return err
		}
	}
	r.life.enter(phaseVoter, n)
	close(r.life.voting)
	return nil
}
