package cluster

import (
	"context"
	"slices"
	"time"

	"go.etcd.io/etcd/server/v3/storage/backend"

	"tfstate/internal/host/wait"
)

// beforeServing compares this member's data with that of the voters that answer. If etcd ran its own comparison
// at a start, a difference would stop the sound member along with the damaged one, and leave the log locked.
//
// It returns the database that it has compared, or nil if nobody could be asked.
func (s *selfCheck) beforeServing(ctx context.Context, n *node, resumed bool) backend.Backend {
	voters := s.pollVoters(ctx, n)
	compared, differs := s.compareKeys(ctx, n, voters)
	// etcd's comparison also covers the values. But it would wait for a silent member, and a start is safe without it.
	// A member that has just joined has the leader's values.
	allAnswer := !slices.ContainsFunc(voters, func(member polledMember) bool { return member.err != nil })
	if !differs && allAnswer && resumed {
		differs = n.guard.use(ctx, func(context.Context) error { return n.server.CorruptionChecker().InitialCheck() }) != nil
	}
	if differs && ctx.Err() == nil {
		s.doubt()
	}
	return compared
}

// afterSnapshots compares the keys of each database that is not the compared one, until ctx ends.
// etcd builds its index from a copy that the leader sends, so a key that is damaged in the leader's file would seem not to exist.
func (s *selfCheck) afterSnapshots(ctx context.Context, n *node, compared backend.Backend) {
	unanswered := 0
	for wait.For(ctx, wait.Backoff(s.cfg.heartbeat(), time.Minute, unanswered)) {
		if n.server.Backend() == compared {
			continue
		}
		var differs bool
		compared, differs = s.compareKeys(ctx, n, s.pollVoters(ctx, n))
		if differs {
			s.doubt()
		}
		unanswered++
		if compared != nil {
			unanswered = 0
		}
	}
}

func (s *selfCheck) pollVoters(ctx context.Context, n *node) []polledMember {
	return slices.DeleteFunc(s.poller.poll(ctx, n, helloRequest{}), func(member polledMember) bool { return !member.votes() })
}

func (s *selfCheck) doubt() {
	s.cfg.Log.Warn("this member's data differs from another's, so it waits for the leader to check both")
	s.setDataState(dataInDoubt)
}

// compareKeys reports whether a voter has another digest than this member has, at this member's revision.
// Compared is this member's database, or nil if no voter has answered.
func (s *selfCheck) compareKeys(ctx context.Context, n *node, voters []polledMember) (compared backend.Backend, differs bool) {
	others := slices.DeleteFunc(slices.Clone(voters), func(voter polledMember) bool {
		return voter.err != nil || s.peers.isSelf(voter) || voter.DataState.isDamaged()
	})
	if len(others) == 0 {
		return nil, false
	}
	ctx, cancel := context.WithTimeout(ctx, 2*s.cfg.callTimeout())
	defer cancel()
	database := n.server.Backend()
	own, err := n.hash(ctx, hashRequest{DigestOnly: true})
	if err != nil {
		return nil, false
	}
	for _, voter := range others {
		theirs, err := call[hashResponse](ctx, s.peers.port, voter.peerAddress, hashPath, hashRequest{Revision: own.Revision, DigestOnly: true})
		if err == nil {
			compared = database
			differs = differs || theirs.Digest != 0 && theirs.Digest != own.Digest
		}
	}
	return compared, differs
}
