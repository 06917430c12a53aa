package cluster

import (
	"context"
	"os"
	"slices"
	"strings"

	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"

	"tfstate/internal/host/datadir"
	"tfstate/internal/problem"
	"tfstate/internal/store/cluster/etcdfile"
)

// Recover makes the stopped member in a locked data directory a cluster of one.
// It works on a copy, and returns where the data as it was has been kept. It calls
// confirm, with the names of the members that are given up, before it changes anything.
// With force, it also recovers a member that has stood down.
func Recover(ctx context.Context, cfg Config, force bool, confirm func(lost []string) error, fill Fill) (kept string, err error) {
	rec, err := readRecord(cfg.Dir, cfg.Ring())
	if err != nil {
		return "", err
	}
	if !HasData(cfg.Dir) || rec.neverAskedToVote() {
		return "", problem.New(problem.Invalid, "data directory %s holds no member's data", cfg.Dir).
			Hint("recover the member that has it; if none has, use `tfstate backup restore`")
	}
	if rec.Out != "" && !force {
		return "", problem.New(problem.Conflict, "%w", rec.Out.explain(&cfg)).
			Hint("recovering it would make every other member stand down for its data; if that is what you want, add --force")
	}
	lost, err := membersToGiveUp(ctx, &cfg, rec)
	if err != nil {
		return "", err
	}
	if err := confirm(sortedNames(lost)); err != nil {
		return "", err
	}
	// The others may have come back while the question was open.
	if _, err := membersToGiveUp(ctx, &cfg, rec); err != nil {
		return "", err
	}
	return rebuild(ctx, &cfg, fill, func(staging datadir.Dir) error { return copyForRecovery(&cfg, staging) })
}

// membersToGiveUp returns the other members of the stored membership. It fails unless a recovery is the only way on.
func membersToGiveUp(ctx context.Context, cfg *Config, rec record) ([]*membership.Member, error) {
	data, err := etcdfile.Check(cfg.Dir, cfg.Ring())
	if err != nil {
		return nil, problem.New(problem.KindOf(err), "%w", err).Hint("recover another member, or use `tfstate backup restore`")
	}
	log, members := data.Log, data.Members
	isSelf := func(member *membership.Member) bool { return uint64(member.ID) == log.MemberID }
	if !slices.ContainsFunc(members, isSelf) {
		return nil, problem.New(problem.Conflict, "this member was removed from its cluster, so it cannot lead a recovery").
			Hint("recover another member, or use `tfstate backup restore`")
	}
	// etcd would remove the others and not promote this one, and raft panics without a voter.
	if isLearner(data) {
		return nil, problem.New(problem.Conflict, "this member was still joining its cluster, so it cannot lead a recovery").
			Hint("recover another member, or use `tfstate backup restore`")
	}
	others := slices.DeleteFunc(slices.Clone(members), isSelf)
	results, err := askWhileStopped(ctx, cfg, others)
	if err != nil {
		return nil, err
	}
	own := ownData{store: rec.Store, epoch: rec.Epoch, clusterID: log.ClusterID}
	if err := requireLostMajority(cfg.Dir, own, countVoters(members), results); err != nil {
		return nil, err
	}
	return others, nil
}

// askWhileStopped asks the other members, at both their listed and their stored addresses, without opening the peer port.
func askWhileStopped(ctx context.Context, cfg *Config, others []*membership.Member) ([]helloResult, error) {
	port, err := newPeerPort(cfg)
	if err != nil {
		return nil, err
	}
	addresses := cfg.listedAddresses()
	for _, other := range others {
		addresses = append(addresses, addressOf(other))
	}
	slices.Sort(addresses)
	stopped := func(context.Context, helloRequest) (hello, error) { return hello{Phase: phaseEmpty}, nil }
	peers := &peerClient{cfg: cfg, port: port, ownHello: stopped}
	return peers.askAll(ctx, helloRequest{Probe: true}, slices.Compact(addresses)), nil
}

// requireLostMajority fails if the answers show that the cluster can go on without a recovery, or has had one.
func requireLostMajority(dir datadir.Dir, own ownData, voters int, results []helloResult) error {
	var alive []string
	for _, other := range results {
		if other.Phase != phaseVoter {
			continue
		}
		if other.Store == own.store && other.Epoch > own.epoch {
			return problem.New(problem.Conflict, "the cluster has already been recovered or restored, on member %s", other.Name).
				Hint("to join it, move %s away and start this member", dir.Etcd())
		}
		if other.ClusterID == own.clusterID {
			alive = append(alive, other.Name)
		}
	}
	withThisMember := len(alive) + 1
	if len(alive) > 0 && withThisMember >= majority(voters) {
		return problem.New(problem.Conflict, "a majority is still there: this member and %s", strings.Join(alive, ", ")).
			Hint("no recovery is needed; start this member, and then the lost ones empty")
	}
	return nil
}

func copyForRecovery(cfg *Config, staging datadir.Dir) error {
	if err := os.CopyFS(staging.Etcd(), os.DirFS(cfg.Dir.Etcd())); err != nil {
		return problem.New(problem.Internal, "copy the data: %w", err).
			Hint("a recovery needs room for a second copy; nothing was changed")
	}
	// etcd would drop the entries that this member does not know to be committed, although the others may have
	// acknowledged them to a client. Keeping one that never was acknowledged is harmless: it is like a write whose answer was lost.
	return filesIn(staging, cfg.Log).commitWholeLog()
}
