package cluster

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"

	"tfstate/internal/host/wait"
)

// electEarly starts an election as soon as the leader's process is known to have ended. It returns when ctx ends.
//
// Raft alone would wait for a random time of one to two election timeouts, and as long again after a split vote.
// It still does so for a leader that only falls silent. A member that is mistaken here does no harm: the others
// refuse its pre-vote for as long as they hear the leader, whose next heartbeat makes it a follower again.
func (l *Leadership) electEarly(ctx context.Context, n *node, streamEnded <-chan string) {
	for {
		select {
		case <-ctx.Done():
			return
		case name := <-streamEnded:
			leader := n.server.Cluster().Member(n.server.Leader())
			if leader != nil && leader.Name == name && l.hasGone(ctx, n, leader) {
				l.replace(ctx, n, leader)
			}
		}
	}
}

// hasGone reports whether this member still follows a leader that does not answer, or that has been started again.
func (l *Leadership) hasGone(ctx context.Context, n *node, leader *membership.Member) bool {
	// Its last messages may still be on their way into raft, and would undo the forgetting.
	if !wait.For(ctx, l.cfg.heartbeat()) {
		return false
	}
	answer := l.peers.askOne(ctx, helloRequest{}, addressOf(leader))
	return answer.Leader != uint64(leader.ID) && n.server.Leader() == leader.ID
}

// replace makes this member ready to vote, and has it campaign if there is still no leader when its turn comes.
func (l *Leadership) replace(ctx context.Context, n *node, gone *membership.Member) {
	l.cfg.Log.Info("the leader " + gone.Name + " has gone, so there is an early election")
	n.tellRaft(ctx, raftpb.MsgForgetLeader)

	// Taking turns avoids a split vote. The first may lose, since its log may be the shorter.
	const heartbeatsPerTurn = 3
	candidates := slices.DeleteFunc(n.members(), func(m *membership.Member) bool { return m.IsLearner || m.ID == gone.ID })
	turn := slices.IndexFunc(candidates, func(m *membership.Member) bool { return uint64(m.ID) == n.id() })
	if wait.For(ctx, l.cfg.heartbeat()*time.Duration(1+turn*heartbeatsPerTurn)) && !n.hasLeader() {
		n.tellRaft(ctx, raftpb.MsgHup)
	}
}

// tellRaft does what raft's ForgetLeader and Campaign do, which etcd does not expose.
// If it fails, raft's own timer starts the election.
func (n *node) tellRaft(ctx context.Context, kind raftpb.MessageType) {
	// Raft drops a MsgHup unless its sender is local.
	_ = n.server.Process(ctx, &raftpb.Message{Type: &kind, From: new(raft.LocalAppendThread), To: new(n.id())})
}
