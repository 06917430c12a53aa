package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"tfstate/internal/config"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

// joiner takes an empty member into a cluster, first as a learner and then as a voter.
// The other side of a join is Membership.handleJoin.
type joiner struct {
	cfg        *Config
	life       *lifecycle
	record     *RecordFile
	peers      *peerClient
	founder    *Founder
	membership *Membership

	loggedWaiting problem.Latest
}

// awaitCluster joins a cluster as soon as there is one, or founds it when asked to.
func (j *joiner) awaitCluster(ctx context.Context) (*node, error) {
	for {
		n, whyNot := j.tryToJoin(ctx)
		if n != nil {
			return n, nil
		}
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		j.life.setIdleReason(problem.New(problem.Unavailable, "member %s is empty and waiting: %w", j.cfg.Name, whyNot))
		logIfNew(j.cfg.Log, &j.loggedWaiting, slog.LevelWarn,
			"this member is empty and waiting: "+whyNot.Error(), problem.HintOf(whyNot))

		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(j.cfg.ElectionTimeout / 2):
		case result := <-j.founder.requests:
			if err := requireAllEmpty(j.cfg, j.peers.askListed(ctx)); err != nil {
				result <- err
				continue
			}
			n, err := j.founder.found()
			if err == nil {
				j.cfg.Log.Info("founded the cluster")
				j.life.enterForming()
			}
			result <- err
			return n, err
		}
	}
}

// tryToJoin returns a started learner, or why there is none yet.
func (j *joiner) tryToJoin(ctx context.Context) (*node, error) {
	voters, whyNot := votersToJoinThrough(j.cfg.Members, j.peers.askListed(ctx))
	for _, voter := range voters {
		n, err := j.joinThrough(ctx, voter)
		if err == nil {
			return n, nil
		}
		whyNot = fmt.Errorf("cannot join through %s: %w", voter.Name, err)
	}
	return nil, whyNot
}

// votersToJoinThrough returns the members that can admit this one, or why there are none.
// The results are in the order of the member list.
func votersToJoinThrough(listed []config.Member, results []helloResult) ([]helloResult, error) {
	newestEpoch := map[string]uint64{}
	for _, result := range results {
		newestEpoch[result.Store] = max(newestEpoch[result.Store], result.Epoch)
	}
	var whyNone error = problem.New(problem.Unavailable, "there is no cluster yet").
		Hint("for a new cluster, run `tfstate cluster init` once; an existing one is joined without a command")
	var voters []helloResult
	for i, result := range results {
		if result.err != nil {
			// A wrong key is the most telling reason, so no other replaces it.
			if problem.KindOf(whyNone) != problem.Forbidden {
				whyNone = fmt.Errorf("member %s: %w", listed[i].Name, result.err)
			}
			continue
		}
		superseded := result.Epoch < newestEpoch[result.Store]
		if result.Phase != phaseVoter || superseded {
			continue
		}
		if len(voters) > 0 && result.ClusterID != voters[0].ClusterID {
			return nil, problem.New(problem.Conflict, "members %s and %s belong to different clusters", voters[0].Name, result.Name).
				Hint("stop the one whose data you do not want, and move its data directory away")
		}
		voters = append(voters, result)
	}
	if len(voters) == 0 {
		return nil, whyNone
	}
	return voters, nil
}

// joinThrough has a voter add this member as a learner, and starts etcd as that.
func (j *joiner) joinThrough(ctx context.Context, voter helloResult) (*node, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*j.cfg.callTimeout())
	defer cancel()
	req := joinRequest{Name: j.cfg.Name, PeerAddress: j.cfg.peerAddress(), Boot: j.peers.boot}
	resp, err := call[joinResponse](ctx, j.peers.port, voter.address, joinPath, req)
	if err != nil {
		return nil, err
	}
	if len(resp.Others) == 0 {
		return nil, problem.New(problem.Internal, "it named no other member") // starting now would found a second cluster
	}
	joining := j.record.get().withoutData()
	joining.Joining = true
	joining.Store = voter.Store
	joining.Epoch = voter.Epoch
	if err := j.record.replace(joining); err != nil {
		return nil, err
	}
	if err := discardUnvotedData(j.cfg.Dir); err != nil {
		return nil, err
	}
	j.life.setIdleReason(nil)
	j.cfg.Log.Info("joining the cluster as a learner", "through", voter.Name)
	return startNode(j.cfg, j.peers.port, nodeOptions{others: resp.Others})
}

// awaitVote promotes this learner as soon as it has applied all that a quorum has.
func (j *joiner) awaitVote(ctx context.Context, n *node) error {
	lastHadLeader := time.Now()
	for wait.For(ctx, j.cfg.ElectionTimeout/20) {
		if !n.hasLeader() {
			// A learner that is evicted before it has got the membership is told by nobody, so it must conclude that itself.
			if !j.record.get().CaughtUp && time.Since(lastHadLeader) > j.cfg.JoinTimeout {
				return reasonRemoved
			}
			continue
		}
		lastHadLeader = time.Now()
		voting, err := j.askForVote(ctx, n)
		if err != nil {
			return err
		}
		if voting {
			return nil
		}
	}
	return context.Cause(ctx)
}

// askForVote reports whether this member votes, and asks to be promoted if not. Only a failure of the disk is an error.
func (j *joiner) askForVote(ctx context.Context, n *node) (voting bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, j.cfg.callTimeout())
	defer cancel()
	caughtUp := n.sync(ctx) == nil
	if !caughtUp {
		return false, nil
	}
	self := n.self()
	if self != nil && !self.IsLearner {
		return true, nil
	}
	if !j.record.get().CaughtUp {
		if err := j.record.update(func(rec *record) { rec.CaughtUp = true }); err != nil {
			return false, err
		}
	}
	j.membership.publishAddress(ctx, n)
	if _, err := n.server.PromoteMember(ctx, n.id()); err != nil {
		j.cfg.Log.Debug("not promoted yet", "error", err)
	}
	return false, nil
}
