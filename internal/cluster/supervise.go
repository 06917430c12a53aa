package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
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
			cancel(removed)
		case <-ctx.Done():
		}
	})

	if m.recorded().Joining {
		m.enter(phaseLearner, n)
		if err := m.earnVote(ctx, n); err != nil {
			return err
		}
		m.log.Info("this member has caught up, and votes")
	}
	if !m.recorded().Voted {
		if err := m.amend(func(r *record) { r.Voted, r.Joining, r.CaughtUp = true, false, false }); err != nil {
			return err
		}
	}
	m.enter(phaseVoter, n)
	close(m.voting)
	if m.peers != nil {
		watchers.Go(func() { m.reportLeaders(ctx, n) })
		watchers.Go(func() { cancel(m.watchPeers(ctx, n)) })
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
			if !m.recorded().CaughtUp && time.Since(heard) > m.cfg.JoinTimeout {
				return removed // nobody tells a learner that never got the membership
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
	if !m.recorded().CaughtUp {
		if err := m.amend(func(r *record) { r.CaughtUp = true }); err != nil {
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

// watchPeers logs in plain words what is wrong with other members, and does the leader's
// chores of membership. It returns when ctx ends, or with the reason for this member to stand down.
func (m *Member) watchPeers(ctx context.Context, n *node) error {
	progress, missed := map[types.ID]learnerProgress{}, map[string]time.Time{}
	for {
		m.publishAddress(ctx, n)
		asked := time.Now()
		rows := m.survey(ctx, n, helloRequest{})
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		m.mu.Lock()
		m.surveyed = rows
		m.mu.Unlock()
		if err := m.judgeSelf(ctx, n, rows); err != nil {
			return err
		}
		m.releaseCorrupt(ctx, n, rows)
		for _, row := range rows {
			if row.heard.err != nil {
				missed[row.name] = asked
			} else {
				m.peers.streams.reset(row.name, missed[row.name])
			}
			if row.err != nil {
				m.note("member "+row.name, slog.LevelWarn, fmt.Sprintf("member %s: %v", row.name, row.err), problem.HintOf(row.err))
			} else if row.ShortOfDisk {
				m.note("member "+row.name, slog.LevelWarn, "member "+row.name+" is short of disk space", "free some; it stops when its disk is full")
			} else if row.name != m.cfg.Name {
				m.note("member "+row.name, slog.LevelInfo, "member "+row.name+" answers", "")
			}
		}
		m.stillForming() // notices the end of the forming, which a later loss of a member must not undo
		progress = m.evictStalled(ctx, n, rows, progress)
		if !pause(ctx, m.cfg.ElectionTimeout) {
			return context.Cause(ctx)
		}
	}
}

func (m *Member) lastSurvey() []surveyed {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.surveyed
}

// judgeSelf returns the reason for a running member to stand down, if there is one.
func (m *Member) judgeSelf(ctx context.Context, n *node, rows []surveyed) error {
	if slices.Contains(n.alarms(etcdserverpb.AlarmType_CORRUPT), n.id()) {
		m.HandOver()
		return corrupt
	}
	var greetings []greeting
	for _, row := range rows {
		greetings = append(greetings, row.heard)
	}
	// The list may name a member at another address than the membership does, as after a restore on new machines.
	for _, listed := range peerAddresses(m.cfg.Members) {
		if !slices.ContainsFunc(rows, func(r surveyed) bool { return r.peerAddress == listed }) {
			greetings = append(greetings, m.greet(ctx, helloRequest{}, listed)...)
		}
	}
	return m.judgePeers(greetings, uint64(n.server.Cluster().ID()), n.id(), voters(n.members()) == 1)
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
