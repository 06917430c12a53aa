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
// member read its own copy, and goes by that first. Hashes decide only among copies that are alike in that.

// recheckAfter is how long damage that cannot be mended is left alone, if nothing else changes.
const recheckAfter = time.Hour

// watch has the leader find out whose data is damaged, whenever there is a sign that someone's is.
func (in *Integrity) watch(ctx context.Context, n *node) {
	// unmendedIn is the situation in which the last check left damage unmended, or "".
	var unmendedIn string
	var lastChecked time.Time
	for wait.For(ctx, in.cfg.ElectionTimeout) {
		alarmed := len(n.alarms(etcdserverpb.AlarmType_CORRUPT)) > 0
		if !n.leading() {
			continue
		}
		if !alarmed && !slices.ContainsFunc(in.poller.lastPoll(), showsDamage) {
			continue
		}
		voters := in.healthyVoters(ctx, n)
		situation := situationOf(voters)
		if alarmed || situation != unmendedIn || time.Since(lastChecked) > recheckAfter {
			unmended, err := in.findDamaged(ctx, n, voters)
			lastChecked = time.Now()
			unmendedIn = ""
			if unmended {
				unmendedIn = situation
			}
			if err != nil {
				logIfNew(in.cfg.Log, &in.logged, slog.LevelError,
					"cannot tell yet whose data is right: "+err.Error(), "start the missing members")
				wait.For(ctx, in.cfg.ElectionTimeout)
				continue
			}
		}
		// An alarm that was raised meanwhile gets a check of its own.
		if alarmed {
			in.clearAlarm(ctx, n)
		}
	}
}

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
	best, err := bestCopies(voters, passing, quorum, hash)
	if err != nil {
		return false, err
	}
	noneIsSound := len(passing) == 0
	// A member that joins afresh copies from the leader, so the leader must be sound first.
	if !slices.Contains(best, n.id()) {
		ctx, cancel := context.WithTimeout(ctx, in.cfg.callTimeout())
		defer cancel()
		if err := n.server.MoveLeader(ctx, n.id(), best[0]); err != nil {
			return false, err
		}
		return false, errors.New("a member with sound data has taken over")
	}
	if noneIsSound {
		logIfNew(in.cfg.Log, &in.logged, slog.LevelError,
			"every member's data is damaged; the rest of it is still served", "`tfstate cluster check` names the repair")
	}
	states, unmended := decideDataStates(voters, best, noneIsSound, quorum)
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

// hasher is Integrity.hashAll.
type hasher func([]polledMember, hashRequest) ([]hashResponse, error)

// bestCopies returns the IDs of the voters that are to serve. Without an error, there is at least one.
//
// A copy that has lost a key still passes, so those that pass must also agree. If they do not, or if none passes,
// the keys of all voters decide. A damaged value does not change those.
func bestCopies(voters, passing []polledMember, quorum int, hash hasher) ([]uint64, error) {
	if len(passing) == 1 {
		return []uint64{passing[0].MemberID}, nil
	}
	if len(passing) > 0 {
		hashes, err := hash(passing, hashRequest{})
		if err != nil {
			return nil, err
		}
		agreeing, err := agreeingMajority(passing, hashes, min(quorum, len(passing)))
		if err == nil || len(passing) == len(voters) {
			return agreeing, err
		}
	}
	digests, err := digestsOf(voters, hash)
	if err != nil {
		return nil, err
	}
	sameKeys, err := agreeingMajority(voters, digests, quorum)
	if err != nil || len(passing) == 0 {
		return sameKeys, err
	}
	hasOtherKeys := func(voter polledMember) bool { return !slices.Contains(sameKeys, voter.MemberID) }
	rest := slices.DeleteFunc(slices.Clone(passing), hasOtherKeys)
	if len(rest) == 0 || len(rest) == len(passing) {
		return nil, errNoMajority
	}
	return bestCopies(voters, rest, quorum, hash)
}

// digestsOf leaves out etcd's hash, which a member of the first release sends even if it is not asked for.
func digestsOf(voters []polledMember, hash hasher) ([]hashResponse, error) {
	hashes, err := hash(voters, hashRequest{DigestOnly: true})
	for i, full := range hashes {
		hashes[i] = hashResponse{Digest: full.Digest}
	}
	return hashes, err
}

var errNoMajority = errors.New("no majority has the same data")

// agreeingMajority returns the IDs of a quorum of voters that have the same data. The hashes are in the order of the voters.
func agreeingMajority(voters []polledMember, hashes []hashResponse, quorum int) ([]uint64, error) {
	compactedAlike := !slices.ContainsFunc(hashes, func(hash hashResponse) bool { return hash.Compacted != hashes[0].Compacted })
	allHaveDigests := !slices.ContainsFunc(hashes, func(hash hashResponse) bool { return hash.Digest == 0 })
	alike := map[hashResponse][]uint64{}
	for i, hash := range hashes {
		var compared hashResponse
		if compactedAlike {
			compared.Hash = hash.Hash
		}
		if allHaveDigests {
			compared.Digest = hash.Digest
		}
		alike[compared] = append(alike[compared], voters[i].MemberID)
	}
	for _, ids := range alike {
		if (compactedAlike || allHaveDigests) && len(ids) >= quorum {
			return ids, nil
		}
	}
	return nil, errNoMajority
}

// decideDataStates returns the state of each voter's data, given the IDs of the best copies.
//
// A member loses its vote while its data is replaced. So one is replaced at a time, and only if the quorum can do without it.
// If no copy is sound, none is replaced, and the best go on serving what they can read.
func decideDataStates(voters []polledMember, best []uint64, noneIsSound bool, quorum int) (states []dataState, unmended bool) {
	states = make([]dataState, len(voters))
	unmended = noneIsSound
	mayReplaceOne := len(voters) > quorum && !noneIsSound
	for i, voter := range voters {
		switch {
		case slices.Contains(best, voter.MemberID):
			states[i] = dataTrusted
		case mayReplaceOne:
			states[i] = dataToReplace
			mayReplaceOne = false
		default:
			states[i] = dataQuarantined
			unmended = true
		}
	}
	return states, unmended
}
