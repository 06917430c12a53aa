package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"

	"tfstate/internal/host/wait"
)

// When etcd finds that the members' data differs, it blames the minority. But a joiner copies the leader's
// damage, so the majority can be the damaged one. Every stored value is authenticated, so the leader has each
// member read its own copy, and goes by that first. Hashes decide only among copies that pass.

// These are how long a check is not repeated if nothing changes: one that has left damage unmended, and one that has found no majority.
const (
	recheckAfter          = time.Hour
	recheckUndecidedAfter = time.Minute
)

// lastCheck is what the leader remembers of such a check.
type lastCheck struct {
	until     time.Time
	situation string
	alarmed   bool
	undecided bool
}

// covers reports whether another check would only find the same. etcd raises its alarm for the same damage every minute.
func (c lastCheck) covers(situation string, alarmed bool) bool {
	return time.Now().Before(c.until) && situation == c.situation && (c.alarmed || !alarmed)
}

// watch has the leader find out whose data is damaged, whenever there is a sign that someone's is.
func (in *Integrity) watch(ctx context.Context, n *node) {
	var last lastCheck
	for wait.For(ctx, in.cfg.ElectionTimeout) {
		alarmed := len(n.alarms(etcdserverpb.AlarmType_CORRUPT)) > 0
		if !n.leading() {
			continue
		}
		if !alarmed && !slices.ContainsFunc(in.poller.lastPoll(), showsDamage) {
			continue
		}
		voters := in.healthyVoters(ctx, n)
		if !last.covers(situationOf(voters), alarmed) {
			last = in.checkAndRemember(ctx, n, voters, alarmed)
		}
		// An alarm that was raised meanwhile gets a check of its own.
		if alarmed && !last.undecided {
			in.clearAlarm(ctx, n)
		}
	}
}

func (in *Integrity) checkAndRemember(ctx context.Context, n *node, voters []polledMember, alarmed bool) lastCheck {
	unmended, err := in.findDamaged(ctx, n, voters)
	check := lastCheck{situation: situationOf(voters), alarmed: alarmed, undecided: err != nil}
	switch {
	case errors.Is(err, errNoMajority):
		check.until = time.Now().Add(recheckUndecidedAfter)
	case unmended:
		check.until = time.Now().Add(recheckAfter)
	}
	if err != nil {
		logIfNew(in.cfg.Log, &in.logged, slog.LevelError, "cannot tell yet whose data is right: "+err.Error(), undecidedHint)
		wait.For(ctx, in.cfg.ElectionTimeout)
	}
	return check
}

const undecidedHint = "start any missing members; if none is missing, see docs/operate/recovery.md"

func showsDamage(member polledMember) bool {
	return member.err == nil && (member.DataState != dataTrusted || member.Damaged > 0)
}

// situationOf sums up all that could make another check end differently: which processes answer, and what they report.
func situationOf(voters []polledMember) string {
	var situation strings.Builder
	for _, voter := range voters {
		fmt.Fprint(&situation, voter.Boot, voter.DataState == dataInDoubt, voter.Damaged, ";")
	}
	return situation.String()
}

func (in *Integrity) healthyVoters(ctx context.Context, n *node) []polledMember {
	members := in.poller.poll(ctx, n, helloRequest{Probe: true})
	return slices.DeleteFunc(members, func(member polledMember) bool { return !member.votes() || !member.answersInQuorum() })
}

// clearAlarm lets writes go on, which etcd's alarm stops on all members. A failure is made up for in the next round.
func (in *Integrity) clearAlarm(ctx context.Context, n *node) {
	ctx, cancel := context.WithTimeout(ctx, in.cfg.callTimeout())
	defer cancel()
	_ = n.disarm(ctx, etcdserverpb.AlarmType_CORRUPT)
}

// findDamaged checks the data of the voters that answer, and tells each the state of its own.
// It reports whether damage remains that nothing can be done about now.
func (in *Integrity) findDamaged(ctx context.Context, n *node, voters []polledMember) (unmended bool, err error) {
	quorum := majority(countVoters(n.members()))
	if len(voters) < quorum {
		return false, fmt.Errorf("only %d members answer", len(voters))
	}
	passing, err := in.passingVoters(ctx, voters)
	if err != nil {
		return false, err
	}
	hash := func(of []polledMember, req hashRequest) ([]hashResponse, error) { return in.hashAll(ctx, of, req) }
	sound, err := soundCopies(voters, passing, quorum, hash)
	if errors.Is(err, errNoMajority) {
		in.doubtAll(ctx, voters)
	}
	if err != nil {
		return false, err
	}
	// A member that joins afresh copies from the leader, so the leader must be sound first.
	if len(sound) > 0 && !slices.Contains(sound, n.id()) {
		ctx, cancel := context.WithTimeout(ctx, in.cfg.callTimeout())
		defer cancel()
		if err := n.server.MoveLeader(ctx, n.id(), sound[0]); err != nil {
			return false, err
		}
		return false, errors.New("a member with sound data has taken over")
	}
	if len(sound) == 0 {
		logIfNew(in.cfg.Log, &in.logged, slog.LevelError,
			"every member's data is damaged; the rest of it is still served", "`tfstate cluster check` names the repair")
	}
	states, unmended := decideDataStates(voters, sound, quorum)
	for i, voter := range voters {
		if states[i] != dataTrusted {
			in.cfg.Log.Error("a member's data is damaged, and it no longer serves", "member", voter.name)
		}
		req := dataStateRequest{State: states[i]}
		if _, err := callLong(ctx, in.peers, voter, dataStatePath, in.selfCheck.handleDataState, req); err != nil {
			return false, err
		}
	}
	return unmended, nil
}

// doubtAll keeps the voters from serving. A failure is made up for in the next round.
func (in *Integrity) doubtAll(ctx context.Context, voters []polledMember) {
	for _, voter := range voters {
		if voter.DataState == dataTrusted {
			_, _ = callLong(ctx, in.peers, voter, dataStatePath, in.selfCheck.handleDataState, dataStateRequest{State: dataInDoubt})
		}
	}
}

// passingVoters returns the voters whose data all authenticates.
func (in *Integrity) passingVoters(ctx context.Context, voters []polledMember) (passing []polledMember, err error) {
	for i, check := range in.checkAll(ctx, voters) {
		if check.Problem != "" {
			return nil, fmt.Errorf("member %s: %s", check.Name, check.Problem)
		}
		if check.Damaged == 0 {
			passing = append(passing, voters[i])
		}
	}
	return passing, nil
}

// hashAll has the first voter hash its newest revision, and the others the same one.
func (in *Integrity) hashAll(ctx context.Context, voters []polledMember, req hashRequest) ([]hashResponse, error) {
	hashes := make([]hashResponse, len(voters))
	for i, voter := range voters {
		hash, err := callLong(ctx, in.peers, voter, hashPath, in.handleHash, req)
		if err != nil {
			return nil, fmt.Errorf("member %s: %w", voter.name, err)
		}
		hashes[i] = hash
		req.Revision = hash.Revision
	}
	return hashes, nil
}
