package cluster

import (
	"context"
	"slices"
	"strings"
	"sync"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"tfstate/internal/host/datadir"
	"tfstate/internal/problem"
	"tfstate/internal/store/cluster/etcdfile"
)

// selfCheck decides whether this member's own data may be served. It checks at five points:
//
//   - checkFiles, on etcd's files alone;
//   - beforeStart, on what those files hold and the other members' answers, while etcd is not running yet;
//   - beforeServing, once etcd runs, and before the first request is served;
//   - afterSnapshots, whenever the leader has sent it a copy of the database;
//   - whileRunning, after each poll of the members.
//
// A check that finds the data unfit returns a standDownReason. The rules are in selfcheck_rules.go, and what
// follows from a reason is in selfcheck_standdown.go and set_aside.go.
// A check that only has a doubt sets dataInDoubt instead,
// and the leader's Integrity then decides.
//
// A member stands down because of the answers to its own greetings, never because another has greeted it.
// So a restore drill cannot disturb production.
type selfCheck struct {
	cfg        *Config
	life       *lifecycle
	record     *RecordFile
	peers      *peerClient
	poller     *poller
	leadership *Leadership

	loggedWaiting problem.Latest

	mu    sync.Mutex
	state dataState
}

// dataState is what a member knows of damage to its own data. Members send each other these values.
type dataState string

const (
	dataTrusted dataState = ""
	// dataInDoubt differs from another member's. The leader has yet to find out whose is right.
	dataInDoubt dataState = "doubted"
	// dataQuarantined is damaged. The member stays only because the quorum needs its vote.
	dataQuarantined dataState = "quarantined"
	// dataToReplace is damaged, and is to be replaced by a copy of the leader's.
	// Released members send this spelling, so it must stay.
	dataToReplace dataState = "condemned"
)

func (s dataState) isDamaged() bool { return s == dataQuarantined || s == dataToReplace }

// requireOnlyMember fails if a member without a member list has the data of a larger cluster.
func requireOnlyMember(dir datadir.Dir, data *etcdfile.Data) error {
	if len(data.Members) <= 1 {
		return nil
	}
	return problem.New(problem.Invalid, "data directory %s belongs to a cluster of %s", dir, strings.Join(sortedNames(data.Members), ", ")).
		Hint("start it with the cluster's --members and --key-file; if the others are gone for good, run `tfstate cluster recover`")
}

// beforeStart asks the other members, and fails if etcd must not be started on the stored data. It returns their answers.
func (s *selfCheck) beforeStart(ctx context.Context, data *etcdfile.Data) ([]helloResult, error) {
	addresses := s.cfg.listedAddresses()
	former, moved := movedFrom(data, s.cfg.peerAddress())
	if moved && len(data.Members) > 1 && !slices.Contains(addresses, former) {
		// The data may be a copy of a member that still runs at the former address.
		addresses = append(addresses, former)
	}
	results := s.peers.askAll(ctx, helloRequest{Probe: true, About: data.Log.MemberID, History: true}, addresses)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	own := s.ownData()
	own.clusterID = data.Log.ClusterID
	own.memberID = data.Log.MemberID
	own.onlyVoter = isOnlyVoter(data)
	return results, own.checkAgainst(results)
}

// whileRunning returns the reason for a running member to stand down, if there is one.
func (s *selfCheck) whileRunning(ctx context.Context, n *node, members []polledMember) error {
	if s.dataState() == dataToReplace {
		s.leadership.HandOver()
		return reasonCorrupt
	}
	var results []helloResult
	for _, member := range members {
		results = append(results, member.raw)
	}
	// The list may name a member at another address than the membership does, as after a restore on new machines.
	for _, listed := range s.cfg.listedAddresses() {
		if !slices.ContainsFunc(members, func(member polledMember) bool { return member.peerAddress == listed }) {
			results = append(results, s.peers.askOne(ctx, helloRequest{}, listed))
		}
	}
	own := s.ownData()
	own.clusterID = n.clusterID()
	own.memberID = n.id()
	own.onlyVoter = countVoters(n.members()) == 1
	return own.checkAgainst(results)
}

// ownData returns what is known of this member's data without etcd. The caller adds the rest.
func (s *selfCheck) ownData() ownData {
	rec := s.record.get()
	return ownData{boot: s.peers.boot, store: rec.Store, epoch: rec.Epoch}
}

// requireTrusted fails while this member's data is known or suspected to be damaged.
func (s *selfCheck) requireTrusted(n *node) error {
	state := s.dataState()
	alarmed := n.alarms(etcdserverpb.AlarmType_CORRUPT)
	if state.isDamaged() {
		return problem.New(problem.Unavailable, "member %s holds damaged data, and serves nothing", s.cfg.Name).
			Hint("it gets the data from the others as soon as they can do without its vote")
	}
	// etcd raises the alarm for member 0 when it cannot tell which member is wrong.
	if state == dataInDoubt || slices.Contains(alarmed, n.id()) || slices.Contains(alarmed, 0) {
		return problem.New(problem.Unavailable, "the members' data differs, and it is not yet known whose is right").
			Hint("the leader is checking; if this lasts, start the missing members, or see the leader's log")
	}
	return nil
}

func (s *selfCheck) dataState() dataState {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state
}

func (s *selfCheck) setDataState(state dataState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.state = state
}

func (s *selfCheck) handleDataState(_ context.Context, req dataStateRequest) (nothing, error) {
	s.setDataState(req.State)
	return nothing{}, nil
}
