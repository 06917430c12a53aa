package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"

	"tfstate/internal/problem"
)

// callTimeout bounds a call to another member, or one change of membership.
func (m *Member) callTimeout() time.Duration { return m.cfg.ElectionTimeout + time.Second }

// supervise looks after a running node until ctx ends or the node is removed.
func (m *Member) supervise(ctx context.Context, n *node) error {
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchers.Go(func() {
		select {
		case <-n.server.StopNotify(): // etcd stops by itself for no other reason
			cancel(errRemoved)
		case <-ctx.Done():
		}
	})

	if !m.record.Voted && m.record.Joining {
		m.enter(phaseLearner, n)
		if err := m.earnVote(ctx, n); err != nil {
			return err
		}
		m.log.Info("this member has caught up, and votes")
	}
	if !m.record.Voted {
		m.record = record{Voted: true}
		if err := m.saveRecord(); err != nil {
			return err
		}
	}
	m.enter(phaseVoter, n)
	close(m.voting)
	if m.peers != nil {
		watchers.Go(func() { m.reportLeaders(ctx, n) })
		watchers.Go(func() { m.watchPeers(ctx, n) })
	}
	select {
	case <-n.server.ReadyNotify():
		close(m.serving)
	case <-ctx.Done():
	}
	<-ctx.Done()
	return context.Cause(ctx)
}

// earnVote promotes this learner as soon as it has applied all that a quorum has.
func (m *Member) earnVote(ctx context.Context, n *node) error {
	for heard := time.Now(); pause(ctx, m.cfg.ElectionTimeout/20); {
		if n.server.Lead() == 0 {
			if !m.record.CaughtUp && time.Since(heard) > m.cfg.JoinTimeout {
				return errRemoved // nobody tells a learner that never got the membership
			}
			continue
		}
		heard = time.Now()
		if voting, err := m.askForVote(ctx, n); voting || err != nil {
			return err
		}
	}
	return context.Cause(ctx)
}

// askForVote reports whether this member votes. Only a failure of the disk is an error.
func (m *Member) askForVote(ctx context.Context, n *node) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, m.callTimeout())
	defer cancel()
	if behind := n.sync(ctx) != nil; behind {
		return false, nil
	}
	if self := n.self(); self != nil && !self.IsLearner {
		return true, nil
	}
	if !m.record.CaughtUp {
		m.record.CaughtUp = true
		if err := m.saveRecord(); err != nil {
			return false, err
		}
	}
	m.publishAddress(ctx, n)
	if _, err := n.server.PromoteMember(ctx, n.id()); err != nil {
		m.log.Debug("not promoted yet", "error", err)
	}
	return false, nil
}

// publishAddress tells the cluster where this member is, if that has changed. Each
// member speaks for itself only, so lists that differ for a while do no harm.
func (m *Member) publishAddress(ctx context.Context, n *node) {
	self := n.self()
	if self == nil || addressOf(self) == m.peerAddress() || n.server.Lead() == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, m.callTimeout())
	defer cancel()
	moved := membership.Member{ID: self.ID, RaftAttributes: membership.RaftAttributes{PeerURLs: []string{peerURL(m.peerAddress())}, IsLearner: self.IsLearner}}
	if _, err := n.server.UpdateMember(ctx, moved); err != nil {
		m.note("address", slog.LevelWarn, "cannot tell the cluster this member's new address yet: "+err.Error(), "")
		return
	}
	m.log.Info("told the cluster this member's new address", "address", m.peerAddress())
}

func (m *Member) reportLeaders(ctx context.Context, n *node) {
	for silent := 0; pause(ctx, m.cfg.ElectionTimeout/4); {
		if leader := n.server.Cluster().Member(n.server.Leader()); leader != nil {
			silent = 0
			m.note("leader", slog.LevelInfo, "the leader is "+leader.Name, "")
		} else if silent++; silent > 12 {
			m.note("leader", slog.LevelWarn, "there is no leader, so this member serves no states", "start the other members; `tfstate cluster status` shows which are missing")
		}
	}
}

// watchPeers logs in plain words what is wrong with other members, and on the leader evicts stalled learners.
func (m *Member) watchPeers(ctx context.Context, n *node) {
	progress := map[types.ID]learnerProgress{}
	for {
		m.publishAddress(ctx, n)
		rows := m.survey(ctx, n, helloRequest{})
		if ctx.Err() != nil {
			return
		}
		for _, row := range rows {
			if row.err != nil {
				m.note("member "+row.name, slog.LevelWarn, fmt.Sprintf("member %s: %v", row.name, row.err), problem.HintOf(row.err))
			} else if row.name != m.cfg.Name {
				m.note("member "+row.name, slog.LevelInfo, "member "+row.name+" answers", "")
			}
		}
		m.stillForming() // notices the end of the forming, which a later loss of a member must not undo
		progress = m.evictStalled(ctx, n, rows, progress)
		if !pause(ctx, m.cfg.ElectionTimeout) {
			return
		}
	}
}

// learnerProgress is when a learner last answered, and last applied anything.
type learnerProgress struct {
	answered, advanced time.Time
	applied            uint64
}

// A learner that answers may be receiving a large database, which shows no progress until it is whole.
const transferAllowance = 15

func (m *Member) evictStalled(ctx context.Context, n *node, rows []surveyed, before map[types.ID]learnerProgress) map[types.ID]learnerProgress {
	now, after := time.Now(), map[types.ID]learnerProgress{}
	for _, row := range rows {
		if !n.leading() || row.member == nil || row.votes() {
			continue
		}
		p, seen := before[row.member.ID]
		if !seen || row.err == nil {
			p.answered = now
		}
		if !seen || row.Applied > p.applied {
			p.advanced, p.applied = now, row.Applied
		}
		after[row.member.ID] = p
		if now.Sub(p.answered) > m.cfg.JoinTimeout || now.Sub(p.advanced) > transferAllowance*m.cfg.JoinTimeout {
			if _, err := m.removeID(ctx, removeRequest{ID: uint64(row.member.ID)}); err == nil {
				m.log.Warn("evicted a learner that had stalled; it joins afresh when it is back", "member", row.name)
			}
		}
	}
	return after
}
